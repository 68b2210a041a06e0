"""Linear models, exactly: the optimal attack and the proof are one calculation.

A rival's lead over the label is its clean lead plus (w_rival − w_label)·u. That is linear in u, so its largest value
over the region decides the row, and the maximiser is the example.
"""

import numpy as np

from advcli.arrays import Flags, Floats, Ints, row_dot
from advcli.models.network import Network
from advcli.robustness.perturbed import reading_moves
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.rounding import worst_error, worst_move_error
from advcli.robustness.search import bisect_radius, undecided
from advcli.threat.category_region import CategoryRegion
from advcli.threat.region import Region
from advcli.threat.room import Room
from advcli.threat.threat import Threat

SAMPLE_ROWS = 200
"""Of each class, enough to see which ways its rows can move."""


def solve(problem: RobustnessProblem) -> tuple[Referee, Floats]:
    """The examples, and the radius to which each row is certified.

    What float32 leaves undecided is done again in float64. The two then meet unless a row is within rounding of a tie.
    """
    referee = Referee(problem)
    certified_to = np.where(referee.broken_at > 0, 0, -np.inf)
    rows = undecided(problem.grid, certified_to, referee.broken_at)
    for label in np.unique(problem.labels[rows]).tolist():
        _solve_class(referee, certified_to, np.flatnonzero(problem.labels == label), label)
    if problem.dtype != np.float64 and len(rows := undecided(problem.grid, certified_to, referee.broken_at)):
        finer, certified_to[rows] = solve(problem.take(rows).in_float64())
        referee.adopt(finer, rows)
    return referee, certified_to


def _solve_class(referee: Referee, certified_to: Floats, members: Ints, label: int) -> None:
    """Rows of one class share the linear functions that the attacker maximises."""
    problem, grid = referee.problem, referee.problem.grid
    rivals = np.arange(problem.network.outputs) != label
    gains = _gains(problem.perturbed.network, label)

    # Each margin, less all that rounding and underflow could have added to it, is margins − ε drift.
    sums, underflow = problem.first_layer_sums, np.sqrt(np.finfo(problem.dtype).tiny)
    scores = problem.clean_scores[members]
    error = 2 * worst_error(0, problem.dtype) * sums.clean[members] + underflow
    margins = np.empty((len(problem.x), len(gains)))
    margins[members] = (scores - error)[:, [label]] - (scores + error)[:, rivals]
    move_error = 2 * worst_move_error(problem.network.inputs, problem.dtype)
    drift = move_error * (sums.moved[label] + sums.moved[rivals]) + 2 * underflow

    def unproved(rows: Ints, radii: Floats) -> Flags:
        region = problem.region(rows, radii)
        lengths = region.radius if problem.threat.curves else radii[:, None]
        reached, points = _reach(region, gains, margins[rows] - lengths * drift)
        proved = rows[~reached]
        certified_to[proved] = np.maximum(certified_to[proved], radii[~reached])
        referee.submit(rows, radii, region, points, reached)
        return reached

    def broken(rows: Ints, radii: Floats) -> Flags:
        return unproved(rows, radii) & (referee.broken_at[rows] <= radii)

    if not (problem.threat.categories or problem.threat.curves):
        certified_to[members] = _extrapolate(referee, members, gains, margins[members], drift)
    bisect_radius(broken, members, grid, certified_to[members], referee.broken_at[members], stride=1)
    bisect_radius(unproved, members, grid, certified_to[members], referee.broken_at[members])


def _extrapolate(referee: Referee, rows: Ints, gains: Floats, margins: Floats, drift: Floats) -> Floats:
    """The radius to which a straight line certifies each row. Most rows break at the next ε, and are attacked there.

    Without the lattice, the largest gain is concave in ε, so its growth up to the first ε caps its growth beyond.
    """
    problem, grid = referee.problem, referee.problem.grid
    continuous = Room(problem.room.box.take(rows), None, problem.dtype)
    growth = problem.threat.region(continuous, np.full(len(rows), grid[1])).upper_bound(gains) / grid[1]
    safe_below = np.nan_to_num(margins / (growth + drift))
    first_unsafe = np.searchsorted(grid, safe_below.min(axis=1))

    radii = grid[np.clip(first_unsafe, 1, len(grid) - 1)]
    if np.mean(first_unsafe < len(grid)) > 0.5:  # Taking them all then costs less than gathering those that break.
        region = problem.region(rows, radii)
        u = region.round(region.maximise(gains[safe_below.argmin(axis=1)], rough=True))
        referee.record(rows, radii, u.__getitem__, referee.judge(rows, radii, region, u))
    last_safe: Floats = grid[np.maximum(first_unsafe - 1, 0)]
    return np.where(referee.broken_at[rows] > 0, last_safe, -np.inf)


def _gains(moving: Network, label: int) -> Floats:
    """For each rival, what a unit of each feature adds to its lead over the label."""
    weight = moving.layers[0].weight
    return np.ascontiguousarray((np.delete(weight, label, axis=1) - weight[:, [label]]).T)


def _reach(region: Region, gains: Floats, targets: Floats) -> tuple[Flags, Floats]:
    """For each row, whether any rival's gain may reach its target in the region, and a point that does.

    The quick upper bound rules most out; the rest are maximised exactly, the likeliest first. NaN counts as reached.
    """
    excess = np.fmin(region.upper_bound(gains) - targets, np.inf)
    reached, points = np.zeros(len(targets), bool), region.origin()
    while len(rows := np.flatnonzero(~reached & (excess >= 0).any(axis=1))):
        rival = excess[rows].argmax(axis=1)
        reached[rows], points[rows] = _reach_one(region.take(rows), gains[rival], targets[rows, rival])
        excess[rows, rival] = -np.inf
    return reached, points


def _reach_one(region: Region, gains: Floats, targets: Floats) -> tuple[Flags, Floats]:
    if isinstance(region, CategoryRegion):
        return _reach_with_categories(region, gains, targets)
    points = region.maximise(gains)
    reached = ~(row_dot(gains, points)[:, 0] < targets)
    if region.lattice is None:
        return reached, points
    points = region.round(points)
    lost_in_rounding = np.flatnonzero(reached & ~(row_dot(gains, points)[:, 0] >= targets))
    if gains.dtype == np.float64 and len(rows := lost_in_rounding):
        radius, box, lattice = region.radius[rows], region.box.take(rows), region.lattice.take(rows)
        reached[rows], points[rows] = region.norm.search_lattice(gains[rows], targets[rows], radius, box, lattice)
    return reached, points


def _reach_with_categories(region: CategoryRegion, gains: Floats, targets: Floats) -> tuple[Flags, Floats]:
    """Each choice of categories that could be the best leaves a problem in the numbers alone."""
    choices, gained = region.choices(gains)
    on_numbers, rest = gains[choices.row, : region.numbers], targets[choices.row] - gained
    reached, numbers = _reach_one(region.number_region(choices.left, choices.row), on_numbers, rest)
    best = choices.best(gained + row_dot(on_numbers, numbers)[:, 0])
    overflowed = ~np.isfinite(gains).all(axis=1)
    reached = overflowed | (np.bincount(choices.row, reached, len(targets)) > 0)
    return reached, region.move(numbers[best], choices.categories[best])


def sensitivity(
    network: Network, threat: Threat, x: Floats, labels: Ints, epsilon: float
) -> tuple[float | None, Floats]:
    """The most that a margin falls for each unit of ε, and each movable feature's share in all such falls.

    Only the rows' classes and their rivals count, and only the directions in which some row can move at `epsilon`.
    Behind a curve there is no one such rate.
    """
    if threat.curves:
        return None, np.zeros(len(threat.movable))
    moving = reading_moves(network, threat.movable, threat.rules.unit)
    largest, shares = 0.0, np.zeros(len(threat.movable))
    for label in np.unique(labels).tolist():
        sample = x[np.flatnonzero(labels == label)[:SAMPLE_ROWS]]
        box = threat.region(threat.room(sample, x.dtype), np.full(len(sample), epsilon)).box
        gains = _gains(moving, label)
        if threat.rivals is not None and not len(gains := gains[np.delete(threat.rivals[label], label)]):
            continue
        gains = gains * np.where(gains > 0, (box.high > 0).any(axis=0), (box.low < 0).any(axis=0))
        largest = max(largest, float(threat.norm.dual_length(gains).max()))
        shares += (gains * threat.norm.steepest(gains.copy(), np.ones(1))).sum(axis=0)
    return largest, shares / max(shares.sum(), np.finfo(float).tiny)
