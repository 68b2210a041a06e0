"""Proofs against published methods: `certify: bounds` against CROWN at every ε, and `exact` on ERAN's network."""

from functools import partial

import numpy as np

import advcli
from benchmarks.common import (
    SCRATCH,
    UNIT_BOX,
    curve,
    data_file,
    dataset,
    evaluate,
    network,
    report,
    rows_for,
    sweep,
    timed,
    timings,
)

BATCH_SIZES = (4, 16, 64)


def peer_curve(net, x, y, epsilons, batch):
    """How many rows bound-propagation's CROWN proves at each ε. A row that fails is not tried at a larger one."""
    import torch

    torch.jit.script = lambda function: function  # The peer uses this decorator, which torch has dropped.
    from bound_propagation import BoundModelFactory, HyperRectangle

    def linear(weight, bias):
        layer = torch.nn.Linear(*weight.shape)
        layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
        return layer

    *hidden, last = net.layers
    body = [module for layer in hidden for module in (linear(layer.weight, layer.bias), torch.nn.ReLU())]
    proved = np.zeros(len(epsilons), int)
    for label in np.unique(y):
        leads = linear(
            np.delete(last.weight - last.weight[:, [label]], label, 1), np.delete(last.bias - last.bias[label], label)
        )
        bounded = BoundModelFactory(adaptive_relu=True).build(torch.nn.Sequential(*body, leads))
        left = torch.tensor(x[y == label], dtype=torch.float32)
        for place, epsilon in enumerate(epsilons):
            if not len(left):
                break
            boxes = (
                HyperRectangle((rows - epsilon).clamp(0, 1), (rows + epsilon).clamp(0, 1)) for rows in left.split(batch)
            )
            with torch.no_grad():
                upper = torch.cat([bounded.crown(box, bound_lower=False).concretize().upper for box in boxes])
            left = left[(upper < 0).all(dim=1)]
            proved[place] += len(left)
    return proved.tolist()


def bounds(count=1000):
    for name in ("plain", "hardened"):
        epsilons = sweep(name, "linf")
        seconds = []
        for _ in range(3):
            run = evaluate(name, count, "linf", epsilons, "auto", "bounds", out=SCRATCH / "bounds")
            seconds.append(timings(run.folder)["certify"])
        ours = np.rint(count * curve(run, "certified")).astype(int).tolist()
        peer = partial(peer_curve, network(name).astype(np.float32), *rows_for(name, count), epsilons)
        peer_seconds, theirs = min(timed(partial(peer, batch)) for batch in BATCH_SIZES)
        report(name, min(seconds), peer_seconds, "bound-propagation", f"Rows proved: {ours} against {theirs}.")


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
