"""`certify: bounds`. CROWN (Zhang et al., 2018), with tuned slopes on near misses (Xu et al., 2021), along ε."""

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.scene import Scene, slices
from advcli.attacks.search import edge
from advcli.certify.levels import CARRIED_VALUES, Bounder, Level, carry
from advcli.threat.box import dot
from advcli.threat.region import Region

NEAR = 0.35
"""Slopes are tuned where a bound misses by less than this share of the clean margin."""

COSTLY = 100_000
"""From this many weights, a proof that is all but sure to fail is not tried."""

TUNING_STEPS = (0.5, 0.4, 0.3, 0.2, 0.1)


def certify(scene: Scene, broken: Ints) -> Ints:
    """The last position in the ε grid that is proved for each row (−1 for none), searched only below its break."""
    bounder, rows, proved = Bounder(scene), np.flatnonzero(broken > 0), np.full(len(broken), -1)
    start: Ints = np.zeros_like(rows)
    stride = max(1, len(scene.epsilons) // 16)
    deep, hopeless = len(scene.network.layers) > 2, np.full(len(broken), np.inf)

    def loosely(rows: Ints, at: Ints) -> Flags:
        return ~(spent(bounder, rows, at, tight=False) < 1)

    def tightly(rows: Ints, at: Ints) -> Flags:
        # A deep network's bound grows faster than ε, so one proof's slack tells how far the next could reach at most.
        failed, tried = np.ones(len(rows), bool), np.flatnonzero(scene.epsilons[at] < hopeless[rows])
        shares = spent(bounder, rows[tried], at[tried], tight=True)
        failed[tried] = ~(shares < 1)
        if deep and scene.network.size > COSTLY:
            hopeless[rows[tried]] = scene.epsilons[at[tried]] * np.where(shares > 0, 1.1 / shares, np.inf)
            hopeless[rows[failed]] = np.inf
        return failed

    if deep:  # Intervals alone cost a tenth as much, and settle the smallest ε.
        start = edge(loosely, rows, start, broken[rows], stride)
    proved[rows] = edge(tightly, rows, start, broken[rows], stride if deep else 0)
    return proved


def spent(bounder: Bounder, rows: Ints, at: Ints, tight: bool) -> Floats:
    """The largest share of a clean margin that the bounds let the attacker take. Below 1, the row is proved."""
    scene, shares = bounder.scene, np.empty(len(rows))
    for part in slices(len(rows), max(1, 4 * CARRIED_VALUES // (scene.network.outputs * bounder.widest))):
        region = scene.region(rows[part], at[part])
        levels = bounder.levels(rows[part], region, tight)
        shares[part] = 1 + excess(bounder, rows[part], region, levels, tight).max(axis=1)
    return shares


def rivals_of(labels: Ints, classes: int) -> Ints:
    return (labels[:, None] + np.arange(1, classes)) % classes


def excess(bounder: Bounder, rows: Ints, region: Region, levels: list[Level], tuned: bool) -> Floats:
    """An upper bound on each rival's lead, as a share of its clean margin. A row is proved when all are below 0."""
    scene, weight, bias = bounder.scene, bounder.weights[-1], bounder.layers[-1].bias
    index, labels, others = (
        np.arange(len(rows))[:, None],
        scene.labels[rows, None],
        rivals_of(scene.labels[rows], len(bias)),
    )
    doubt = scene.rounding(0) * (levels[-1].largest @ bounder.sizes[-1] + np.abs(bias))
    leads, head_start = weight[others] - weight[labels], (bias + doubt)[index, others] - (bias - doubt)[index, labels]
    functions, constant, _ = carry(levels, leads)
    bounds: Floats = region.ceiling(functions) + constant + head_start
    margins = scene.clean[rows[:, None], labels] - scene.clean[rows[:, None], others]
    if tuned:
        row, rival = np.nonzero((bounds >= 0) & (bounds < NEAR * margins).all(axis=1, keepdims=True))
        if len(row):
            relu = [layer.activation == "relu" for layer in bounder.layers]
            best = tune([level.take(row) for level in levels], relu, region.take(row), leads[row, rival])
            bounds[row, rival] = np.fmin(bounds[row, rival], best + head_start[row, rival])
    return np.asarray(np.where(margins > 0, bounds / margins, np.inf))


def tune(levels: list[Level], relu: list[bool], region: Region, leads: Floats) -> Floats:
    """The least bound found on one function for each region, maximised exactly over ball ∩ box.

    Under an unstable ReLU any slope from 0 to 1 is sound. The bound's derivative in that slope has the sign of the
    unit's input at the relaxation's own worst point, so a forward pass along the lines gives a descent step.
    """
    best = np.full(len(leads), np.inf, leads.dtype)
    for size in (*TUNING_STEPS, None):
        functions, constant, coefficients = carry(levels, leads[:, None])
        values = region.maximise(functions[:, 0])
        best = np.fmin(best, (dot(functions[:, 0], values) + constant)[:, 0])
        if size is None or not any(relu):
            break
        for level, tunable, coefficient in zip(levels, relu, coefficients, strict=False):
            z, lines, lower = values @ level.weight.T + level.bias, level.lines, coefficient[:, 0] < 0
            values = np.where(
                lower, lines.lower_slope * z + lines.lower_offset, lines.upper_slope * z + lines.upper_offset
            )
            step = size * np.sign(z) * (lower & (level.low < 0) & (level.high > 0) & tunable)
            np.clip(lines.lower_slope + step, 0, 1, out=lines.lower_slope)
    return best
