"""Linear models, exactly. Each rival's lead is linear in u, so its largest value over the region decides the row."""

from dataclasses import replace

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.referee import Referee
from advcli.attacks.scene import Scene
from advcli.attacks.search import edge
from advcli.threat.norms import Norm


def solve(scene: Scene) -> tuple[Referee, Ints]:
    """The optimal attack, and the last position in the ε grid that is proved for each row (−1 for none).

    What float32 leaves open is done again in float64. The two then meet unless a row is within rounding of a tie,
    or integer features keep the optimum out of reach.
    """
    referee = Referee(scene)
    proved = np.where(referee.first > 0, 0, -1)
    for label in np.unique(scene.labels) if len(scene.epsilons) > 1 else ():
        if len(rows := np.flatnonzero((scene.labels == label) & (referee.first > 0))):
            _solve_class(referee, proved, rows, int(label))
    if scene.dtype != np.float64 and len(close := np.flatnonzero(proved + 1 < referee.first)):
        finer, proved[close] = solve(replace(scene.take(close), dtype=np.float64))
        referee.adopt(finer, close)
    return referee, proved


def _solve_class(referee: Referee, proved: Ints, group: Ints, label: int) -> None:
    scene, others = referee.scene, np.arange(referee.scene.network.outputs) != label
    weight, (own, attacker), epsilons = scene.view.network.layers[0].weight, scene.sizes, scene.epsilons
    leads = np.ascontiguousarray((weight[:, others] - weight[:, [label]]).T)
    # Each margin, less all that rounding and underflow could have added to it, is margins − ε drift.
    share, floor = 2 * scene.rounding(scene.network.inputs), np.sqrt(np.finfo(scene.dtype).tiny)
    doubt, margins = share * own[group] + floor, np.empty((len(scene.x), len(leads)))
    margins[group] = (scene.clean[group] - doubt)[:, [label]] - (scene.clean[group] + doubt)[:, others]
    drift = share * (attacker[label] + attacker[others]) + 2 * floor

    def unproved(rows: Ints, at: Ints) -> Flags:
        region = scene.region(rows, at)
        reached, points = region.breach(leads, margins[rows] - epsilons[at, None] * drift)
        proved[rows[~reached]] = np.maximum(proved[rows], at)[~reached]
        referee.submit(rows, at, region, region.snap(points), reached)
        return reached

    def broken(rows: Ints, at: Ints) -> Flags:
        return unproved(rows, at) & (referee.first[rows] <= at)

    # The largest lead is concave in ε, so its growth up to the first ε caps its growth beyond. Whole steps are not.
    relaxed = replace(scene.threat, integer=np.zeros_like(scene.threat.integer))
    growth = relaxed.region(scene.room.take(group), np.full(len(group), epsilons[1])).ceiling(leads) / epsilons[1]
    safe = np.nan_to_num(margins[group] / (growth + drift)).min(axis=1)
    proved[group] = np.maximum(proved[group], np.searchsorted(epsilons, safe) - 1)
    edge(broken, group, proved[group], referee.first[group], gallop=1)
    edge(unproved, group, proved[group], referee.first[group])


def vulnerability(weight: Floats, norm: Norm) -> tuple[float, Floats]:
    """The largest dual norm of the difference of two classes' weights, and each feature's share in all such norms."""
    largest, shares = 0.0, np.zeros(len(weight))
    for label in range(weight.shape[1] - 1):
        gaps = np.abs(weight[:, label + 1 :] - weight[:, [label]])
        largest = max(largest, float(np.linalg.norm(gaps, norm.dual, axis=0).max()))
        shares += (gaps * norm.steepest(gaps.T, np.ones(1)).T).sum(axis=1)
    return largest, shares / max(shares.sum(), np.finfo(float).tiny)
