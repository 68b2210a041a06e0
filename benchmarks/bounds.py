"""Proofs against published methods: `certify: bounds` against CROWN at every ε, and `exact` on ERAN's network."""

import numpy as np

import advcli
from benchmarks.common import (
    SCRATCH,
    UNIT_BOX,
    curve,
    data_file,
    dataset,
    evaluate,
    matrix_rate,
    network,
    report,
    rows_for,
    sweep,
    timings,
)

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
            seconds.append(timings(run.folder)["certify"])
        layers = [(each.weight.T.copy(), each.bias) for each in network(name).astype(np.float32).layers]
        left, theirs = range(len(x)), []
        for epsilon in epsilons:
            left = [row for row in left if plain_crown(layers, x[row], y[row], epsilon)]
            theirs.append(len(left))
        remark = f"Rows proved: {np.rint(1000 * curve(run, 'certified')).astype(int).tolist()} against {theirs}."
        report(name, min(seconds), PEER_GFLOP / matrix_rate(), f"at {matrix_rate():.0f} GFLOP/s", remark)


def eran(count=1000):
    """Of the first 1,000 rows, PRIMA's authors report 510 proved at 159 s a row, and β-CROWN's report 686."""
    data, epsilon = dataset("mnist"), 0.026
    model, x, y = data_file("networks/eran_6x100.onnx"), data.x_test[:count], data.y_test[:count]
    run = advcli.evaluate(
        model, x, y, epsilon=epsilon, attack="auto", certify="exact", out=SCRATCH / "eran", **UNIT_BOX
    )
    proved, unbroken = (round(count * run.accuracy(epsilon, method)) for method in ("certified", "worst"))
    seconds = timings(run.folder)["total"] / count
    print(f"  6x100 at ε = {epsilon}: {proved} of {count} rows proved, {unbroken} unbroken; {seconds:.2f} s a row")
