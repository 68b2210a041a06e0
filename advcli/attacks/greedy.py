"""Under L0: change one more column at a time, choosing among the changes by their scores alone.

A change may cross a column's whole range, so the gradient at the clean row can say little about it. A network that was
hardened against the gradient's choice learns to make use of that.
"""

from typing import TYPE_CHECKING

import numpy as np

from advcli.arrays import Flags, Floats, Ints, positive_part, slices
from advcli.attacks.ascent import NEAR_BOUNDARY
from advcli.attacks.objectives import Objective
from advcli.robustness.perturbed import PerturbedNetwork
from advcli.robustness.referee import Referee
from advcli.robustness.search import next_below, undecided
from advcli.threat.region import Region
from advcli.threat.threat import Threat

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SHARES = (1, -1, 0.4, -0.4, 0.15, -0.15)
"""How far a number is tried towards each end of its room. A hardened network is often weakest inside, so the
inner shares are drawn afresh each time, from half to twice these."""

BATCH_VALUES = 400_000

STEP_PRODUCTS = 4_000_000
"""Changes × weights for one row's step. That is every change on a typical table; of more, a sample is tried."""

MOST_RESTARTS = 12
MOST_SWAPS = 4
WORTHWHILE_SHARE = 0.002
"""Restarts go on while each breaks this share of the rows sooner."""


def greedy_search(referee: Referee, rng: np.random.Generator) -> None:
    """Add changes from the clean row. Then, just below each row's break, swap changes from random starts."""
    problem, grid, columns = referee.problem, referee.problem.grid, referee.problem.threat.columns
    rows: Ints = np.arange(len(problem.labels))
    u = np.zeros_like(referee.moves)
    for count in range(1, int(min(grid[-1], columns.max() + 1)) + 1):
        radius = grid[np.searchsorted(grid, count)]
        rows = rows[referee.broken_at[rows] > radius]
        u[rows] = _step(referee, rows, np.full(len(rows), radius), u[rows], rng)

    for _ in range(MOST_RESTARTS):
        before, rows = referee.broken_at.copy(), undecided(grid, 0, referee.broken_at)
        if not len(rows):
            break
        radii = next_below(grid, before[rows])
        u = problem.region(rows, radii - 1).sample(rng)
        for _ in range(MOST_SWAPS):
            u = _step(referee, rows, radii, u, rng)
            left = referee.broken_at[rows] > radii
            rows, radii, u = rows[left], radii[left], u[left]
            u *= columns != columns[(rng.random(u.shape, np.float32) * (u != 0)).argmax(axis=1), None]
        if np.mean(referee.broken_at < before) < WORTHWHILE_SHARE:
            break


def _step(referee: Referee, rows: Ints, radii: Floats, u: Floats, rng: np.random.Generator) -> Floats:
    if not len(rows):
        return u
    problem, most = referee.problem, max(STEP_PRODUCTS // referee.problem.network.size, 32)
    perturbed, objective = problem.perturbed.take(rows), Objective(away_from=problem.labels[rows])
    region = problem.region(rows, radii)
    u = add_best_change(perturbed, objective, problem.threat, region, u, rng, most)
    referee.submit(rows, radii, region, u, objective.lead(perturbed.trace(u).scores) >= -NEAR_BOUNDARY)
    return u


def _count_changes(threat: Threat) -> int:
    numbers = len(threat.movable)
    return len(SHARES) * (int(threat.columns[:numbers].max()) + 1) + threat.features - numbers


def add_best_change(
    perturbed: PerturbedNetwork,
    objective: Objective,
    threat: Threat,
    region: Region,
    u: Floats,
    rng: np.random.Generator,
    most: int,
) -> Floats:
    """u, or else the best of it with one column set anew, among at most `most` such changes. It stays in the region."""
    columns, numbers, u = threat.columns, len(threat.movable), u.copy()
    column, category, towards = _changes(threat, rng, most)
    own, up, down = columns == column[:, None], positive_part(towards), positive_part(-towards)
    weight = perturbed.network.layers[0].weight
    trace = perturbed.trace(u)
    best = objective.lead(trace.scores)
    # A change clears its column, and then sets a pixel's channels or one category.
    sets = np.nonzero(own & ((np.arange(u.shape[1]) < numbers) | (towards > 0)))
    units = max(layer.weight.shape[1] for layer in perturbed.network.layers)
    for part in slices(len(u), max(1, BATCH_VALUES // (len(column) * units))):
        rows, (low, high) = np.arange(len(u))[part], region.box.take(part)
        low, high = np.broadcast_to(low, u[part].shape), np.broadcast_to(high, u[part].shape)
        clearing = -u[part]
        clearing[:, numbers:] += low[:, numbers:]
        values = up[sets] * high[:, sets[1]] + down[sets] * low[:, sets[1]]
        z = (_differences(clearing, own, sets, values) @ weight).reshape(len(rows), len(column), -1)
        z += trace.before[0][part, None]
        scores = perturbed.network.trace(z.reshape(-1, z.shape[2])).scores
        leads = objective.take(rows.repeat(len(column))).lead(scores).reshape(len(rows), len(column))

        changed = np.zeros((len(rows), columns.max() + 1), bool)
        row, entry = np.nonzero(u[part])
        changed[row, columns[entry]] = True
        allowed = changed[:, column] | (changed.sum(axis=1, keepdims=True) + 1 <= region.radius[part])
        allowed &= (category < numbers) | (high[:, category] > 0)
        leads[~(allowed & (leads > best[part, None]))] = -np.inf
        better = np.flatnonzero((leads > -np.inf).any(axis=1))
        won = leads[better].argmax(axis=1)
        improved, to_ends = rows[better], up[won] * high[better] + down[won] * low[better]
        moves = np.where(own[won], to_ends, u[improved])
        u[improved] = moves
    return region.round(u)


def _differences(clearing: Floats, own: Flags, sets: tuple[Ints, ...], values: Floats) -> csr_array:
    """What each change adds to each row's move. It is sparse, so the first layer costs nothing for other columns."""
    from scipy.sparse import csr_array

    count, features = own.shape
    row, entry = np.nonzero(clearing)
    change, cleared = np.nonzero(own[:, entry])
    row, entry = row[cleared], entry[cleared]
    starts = count * np.arange(len(clearing))[:, None]
    positions = np.r_[count * row + change, (starts + sets[0]).ravel()], np.r_[entry, np.tile(sets[1], len(clearing))]
    return csr_array((np.r_[clearing[row, entry], values.ravel()], positions), (count * len(clearing), features))


def _changes(threat: Threat, rng: np.random.Generator, most: int) -> tuple[Ints, Ints, Floats]:
    """Each change's column, its category's entry in a move or 0, and the share of its room that each entry takes.

    A pixel's channels go their own ways. A category's entry rises, and of all the others only the row's own can fall.
    """
    numbers, total = len(threat.movable), _count_changes(threat)
    chosen = rng.choice(total, min(total, most), replace=False)
    entry = chosen + threat.features - total  # The categories come last, as in a move.
    is_number = entry < numbers
    pixel, share = np.divmod(chosen, len(SHARES))
    shares = np.take(SHARES, share) * np.where(share < 2, 1, rng.uniform(0.5, 2, len(share)))
    of_numbers = shares[:, None] * rng.choice([-1, 1], threat.features)
    towards = np.where(is_number[:, None], of_numbers, 2 * (np.arange(threat.features) == entry[:, None]) - 1)
    entry = np.where(is_number, 0, entry)
    return np.where(is_number, pixel, threat.columns[entry]), entry, towards.astype(np.float32)
