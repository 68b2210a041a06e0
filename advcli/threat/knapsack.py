"""Whether a linear function can reach a target on a lattice inside an L1 or L2 ball: a knapsack problem.

    maximise Σ gain · move   subject to   Σ move^power ≤ budget,   each move on its lattice and in [least, most]

For any price ≥ 0 on the budget, price · budget + Σ max (gain · move − price · move^power) is an upper bound, and each
feature's maximum is found on its own. Bisection finds the price at which the budget just runs out. If the features'
choices then leave one of them between two steps, the problem is split there (branch and bound).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints, row_dot, row_sum, safe_divide, slices
from advcli.threat.box import Box
from advcli.threat.lattice import EPSILON_ROUNDING, Lattice, neighbours

MAX_WORK = 2_000_000
"""Nodes × features for one row: a few seconds. A row that needs more is left undecided."""

BATCH_VALUES = 100_000
"""Nodes × features bounded at once, which stay in the cache."""

PRICES = (1e-18, 1e12)
BISECTIONS = 48
"""With gains and radius scaled to 1, these find any price that matters to 13 digits."""

IdealMove = Callable[[Floats, Floats], Floats]
"""Given gains and a price, the move of 0 or more that maximises gain · move − price · move^power."""


class Knapsacks(NamedTuple):
    """Problems in the sizes of moves, each feature going the way that gains."""

    gain: Floats
    start: Floats
    step: Floats
    least: Floats
    most: Floats
    budget: Floats


def search(
    g: Floats, targets: Floats, radius: Floats, box: Box, lattice: Lattice, power: float, ideal: IdealMove
) -> tuple[Flags, Floats]:
    """For each row, whether g·u may reach its target, and the best point found. In float64."""
    largest = np.abs(g).max(axis=1, keepdims=True)
    gain = safe_divide(np.abs(g), largest)
    targets = safe_divide(targets[:, None], largest * radius)[:, 0]
    most: Floats
    start, step, most = (size / radius for size in (lattice.start.extent(g), lattice.step, box.extent(g)))
    roots = Knapsacks(gain, start, step, np.zeros_like(gain), most, _usable_budget(start, step, most, power))

    reachable = np.zeros(len(g), bool)
    best = np.zeros_like(gain)
    work = np.zeros(len(g), np.int64)
    batch = max(1, BATCH_VALUES // g.shape[1])
    stack: list[tuple[Ints, Floats, Floats]] = [
        (np.arange(len(g))[part], roots.least[part], most[part]) for part in slices(len(g), batch)
    ]
    while stack:
        rows, least, most = stack.pop()
        live = ~reachable[rows] & (row_sum(least**power) <= roots.budget[rows])[:, 0]
        rows = rows[live]
        nodes = Knapsacks(gain[rows], start[rows], step[rows], least[live], most[live], roots.budget[rows])
        bound, relaxed = _relax(nodes, power, ideal)
        inner, outer = neighbours(relaxed, nodes.start, nodes.step)
        found = row_dot(nodes.gain, inner)[:, 0] >= targets[rows]
        best[rows[found]] = inner[found]

        loss = np.where(inner < nodes.most, nodes.gain * (relaxed - inner), 0)  # From rounding down to a step.
        unsettled = ~(bound < targets[rows])
        work += np.bincount(rows, minlength=len(g)) * g.shape[1]
        can_split = (loss.max(axis=1) > 0) & (work[rows] < MAX_WORK)
        given_up = unsettled & ~can_split
        reachable[rows[found | given_up]] = True

        split = np.flatnonzero(unsettled & ~reachable[rows])
        feature = loss[split].argmax(axis=1)
        halves = 2 * np.arange(len(split))
        parents = split.repeat(2)
        least, most = nodes.least[parents], nodes.most[parents]
        most[halves, feature] = inner[split, feature]
        least[halves + 1, feature] = outer[split, feature]
        stack += [(rows[parents][part], least[part], most[part]) for part in slices(len(parents), batch)]
    return reachable, np.copysign(best * radius, g)


def _usable_budget(start: Floats, step: Floats, most: Floats, power: float) -> Floats:
    """Where all moves are multiples of one step, so are their costs. Leaving out the remainder saves most branching."""
    budget = (1 + EPSILON_ROUNDING) ** power
    common = step.max(axis=1, keepdims=True)
    uniform = ((most == 0) | (step == common) & (start == 0)).all(axis=1, keepdims=True) & (common > 0)
    whole_costs = np.floor(safe_divide(budget, common**power)) * common**power
    return np.asarray(np.where(uniform, whole_costs * (1 + 1e-13), budget))  # For the rounding of the costs' sum.


def _relax(nodes: Knapsacks, power: float, ideal: IdealMove) -> tuple[Floats, Floats]:
    """An upper bound for each node, and moves within its budget that come close to it, some between two steps."""
    low_price, high_price = np.multiply.outer(PRICES, np.ones_like(nodes.budget))
    within, beyond = nodes.least, nodes.most
    bound = row_dot(nodes.gain, nodes.most)
    for _ in range(BISECTIONS):
        price = np.sqrt(low_price * high_price)
        moves = _best_moves(nodes, price, power, ideal)
        spare = nodes.budget - row_sum(moves**power)
        bound = np.minimum(bound, row_dot(nodes.gain, moves) + price * (spare + 1e-15))  # For the rounding of `spare`.
        fits = spare >= 0
        within, beyond = np.where(fits, moves, within), np.where(fits, beyond, moves)
        low_price, high_price = np.where(fits, low_price, price), np.where(fits, price, high_price)
    spent = row_sum(within**power)
    share = np.minimum(safe_divide(nodes.budget - spent, row_sum(beyond**power) - spent), 1)
    return bound[:, 0], within + share * (beyond - within)


def _best_moves(nodes: Knapsacks, price: Floats, power: float, ideal: IdealMove) -> Floats:
    """The best move is the allowed one nearest to the ideal, or else none at all across the gap before `start`."""
    shortest = np.maximum(nodes.least, nodes.start)
    moves = np.clip(ideal(nodes.gain, price), shortest, nodes.most)
    steps = np.rint(safe_divide(moves - nodes.start, nodes.step))
    moves = np.where((nodes.step > 0) & (moves > nodes.start), nodes.start + steps * nodes.step, moves)
    return np.where((nodes.least > 0) | (nodes.gain * moves > price * moves**power), moves, 0)
