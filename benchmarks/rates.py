"""The share of one core's float32 matrix rate that each hot loop reaches, counting only its matrix products."""

import numpy as np
from advcli.attacks.goals import Goal
from advcli.attacks.scene import Scene
from advcli.certify.levels import Bounder
from advcli.training.batches import Recipe
from advcli.training.descent import train
from threadpoolctl import threadpool_limits

from advcli.attacks import steps
from advcli.attacks.ascent import Move, climb
from advcli.threat.norms import NORMS
from advcli.threat.region import Threat
from advcli.training.objective import Adversary, Rows
from benchmarks.common import dataset, matrix_rate, network, rows_for, sweep, timed


def _threat(norm):
    ones = np.ones(784)
    return Threat(NORMS[norm], np.arange(784), ones, 0 * ones, ones, ones > 0, ones > 0, ones < 0)


def _loops():
    net, (x, y), data = network("plain"), rows_for("plain", 500), dataset("fashion_mnist")
    everyone, forward, first = np.arange(len(x)), 2 * net.size, 2 * net.layers[0].weight.size
    for norm in NORMS:
        scene = Scene(net, _threat(norm), x, y, np.array([0, *sweep("plain", norm)]))
        region = scene.region(everyone, np.full(len(x), 2))
        for name, moves in (
            ("pgd", [Move(0.06)] * 20),
            ("auto", steps.moves(steps.towards, 20, (1, 0.1), (0.7, 0.02))),
        ):
            start = scene.view, Goal(fall=y), region, region.origin(), moves, lambda live, scores: np.ones(len(live))
            yield f"{name} step, {norm}", 41 * forward * len(x), lambda start=start: climb(*start)
        if norm == "linf":
            bounder = Bounder(scene)
            below, above = bounder.levels(everyone, region, tight=False)
            carried = 2 * ((above.low < 0) & (above.high > 0)).sum(axis=1) @ below.alive.sum(axis=1)
            yield "CROWN's tightening, linf", 2 * 784 * carried, lambda b=bounder, r=region: b.levels(everyone, r, True)
    rows = Rows(data.x_train[:25600], data.y_train[:25600], 10, np.zeros(784), np.ones(784))
    recipe, update = Recipe((256, 128), "relu", epochs=1), 3 * forward - first
    yield "training", update * len(rows.x), lambda: train(rows, recipe, None, 0)
    adversary = Adversary(0.5, _threat("linf"), 0.1)
    yield "adversarial training", (2 * update + 6 * forward) * len(rows.x), lambda: train(rows, recipe, adversary, 0)


def rates():
    network("plain")
    with threadpool_limits(1):
        peak = matrix_rate.__wrapped__()
        print(f"  one core: {peak:.0f} GFLOP/s")
        for name, flop, work in _loops():
            print(f"  {name}: {flop / timed(work, 3)[0] / 1e9 / peak:.0%}", flush=True)
