"""`certify: bounds` against CROWN run at every ε."""

import json

import numpy as np

from benchmarks.common import SCRATCH, curve, evaluate, matrix_rate, network, report, rows_for, sweep

PEER_GFLOP = 4400
"""auto_LiRPA's release no longer imports. For 1,000 rows and ten ε it took as long as this much of numpy's products."""


def plain_crown(layers, x, label, epsilon):
    """Whether CROWN as published proves one row under L∞. It shares no code with advcli."""
    low, high, lines = np.maximum(x - epsilon, 0), np.minimum(x + epsilon, 1), []

    def upper(rows, constants):
        for (weight, bias), (under, over, lift) in zip(layers[: len(lines)][::-1], lines[::-1], strict=True):
            constants = constants + np.maximum(rows, 0) @ lift
            rows = np.where(rows > 0, rows * over, rows * under)
            rows, constants = rows @ weight, constants + rows @ bias
        return rows @ ((high + low) / 2) + np.abs(rows) @ ((high - low) / 2) + constants

    for weight, bias in layers[:-1]:
        least, most = np.minimum(-upper(-weight, -bias), 0), np.maximum(upper(weight, bias), 0)
        over = most / np.maximum(most - least, 1e-12)
        lines.append(((over > 0.5).astype(np.float32), over, -least * over))
    weight, bias = layers[-1]
    return bool((np.delete(upper(weight - weight[label], bias - bias[label]), label) < 0).all())


def bounds():
    for name in ("plain", "hardened"):
        epsilons, seconds, (x, y) = sweep(name, "linf"), [], rows_for(name, 1000)
        for _ in range(3):
            run = evaluate(name, 1000, "linf", epsilons, "auto", "bounds", out=SCRATCH / "bounds")
            seconds.append(json.loads((run.folder / "timings.json").read_text())["certify"])
        layers = [(each.weight.T.copy(), each.bias) for each in network(name).astype(np.float32).layers]
        left, theirs = range(len(x)), []
        for epsilon in epsilons:
            left = [row for row in left if plain_crown(layers, x[row], y[row], epsilon)]
            theirs.append(len(left))
        remark = f"Rows proved: {np.rint(1000 * curve(run, 'certified')).astype(int).tolist()} against {theirs}."
        report(name, min(seconds), PEER_GFLOP / matrix_rate(), f"at {matrix_rate():.0f} GFLOP/s", remark)
