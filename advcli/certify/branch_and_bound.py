"""Spending a budget of branch and bound where it decides most rows.

Most rows need a few nodes and a few need millions, and no one knows which beforehand. So the search goes in rounds,
each with trees twice as wide as the last. In a round, the rows that seem to need least go first, and each
climbs along ε until its tree grows too wide.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from advcli.arrays import Flags, Floats, Ints, slices
from advcli.certify import column_splitting, input_splitting, relu_splitting
from advcli.certify.budget import Budget
from advcli.models.network import Network
from advcli.robustness.layer_bounds import ProofLayer, proof_layers
from advcli.robustness.problem import RobustnessProblem, block_rows
from advcli.robustness.referee import Referee
from advcli.robustness.search import bisect_radius, undecided
from advcli.threat.threat import Threat

Splitting = Callable[[Referee, list[ProofLayer], Ints, Floats, int, Budget], Floats]

FIRST_WIDTH = 16
GROWTH = 2
"""Each round starts its trees afresh, but a tree that will not fit is given up early, so small steps cost little."""

BATCH_VALUES = 1_000_000
MAX_VALUES = 6_500_000
"""Width × hidden units: for the rows that are searched together, and at most, which takes up to 1.5 GB."""

FEW_FEATURES = 16
FEW_FEATURES_WITH_RELU = 6
"""Up to this many, the input is split. The boxes multiply with each feature, and ReLUs can be split instead."""

FEW_CHOICES = 256
"""Under L0, columns are split before ReLUs up to this many numbers and categories. On MNIST, ReLUs are quicker."""


def can_split(network: Network, threat: Threat) -> bool:
    """Whether any kind of splitting applies. If none does, no budget proves more than the bounds."""
    return threat.discrete or network.piecewise_linear or len(threat.movable) <= FEW_FEATURES


def certify(referee: Referee, certified_to: Floats, work: float) -> Floats:
    return _search(referee, certified_to, referee.problem.grid, Budget(work, referee.problem.progress))


def certify_few_columns(referee: Referee, certified_to: Floats, work: float) -> Floats:
    """Under L0, the ε that are to be exact. The search goes on for as long as its budget lasts."""
    grid = referee.problem.grid[referee.problem.grid <= column_splitting.ALWAYS_ENUMERATED]
    return _search(referee, certified_to, grid, Budget(work, referee.problem.progress, patience=1))


def _search(referee: Referee, certified_to: Floats, grid: Floats, budget: Budget) -> Floats:
    problem = referee.problem
    certified_to = certified_to.copy()
    needed = np.zeros(len(certified_to))  # The width that each row seemed to need at its last failure.

    def fails(rows: Ints, radii: Floats) -> Flags:
        widths = _try_splittings(referee, rows, radii, width, budget)
        near_ties = np.flatnonzero(np.isinf(widths) & (referee.broken_at[rows] > radii))
        if len(near_ties) and problem.dtype != np.float64 and not budget.exhausted:
            # The allowance for float32's rounding can be a thousandth of a margin.
            finer = Referee(problem.take(rows[near_ties]).in_float64())
            widths[near_ties] = _try_splittings(finer, np.arange(len(near_ties)), radii[near_ties], width, budget)
            referee.adopt(finer, rows[near_ties])
        decided = (widths == 0) | (referee.broken_at[rows] <= radii)
        needed[rows] = np.where(decided, 0, widths)
        if decided.any():
            budget.last_success = budget.spent
        return np.asarray(widths != 0)

    units = sum(len(layer.bias) for layer in problem.network.layers[:-1])
    if problem.threat.discrete:  # A node's point has an entry for every category, which can outweigh its units.
        units = max(units, problem.threat.features // 2)
    width, stride = FIRST_WIDTH, max(1, len(grid) // 16)
    while _splittings(problem) and not budget.exhausted and width * units <= MAX_VALUES:
        rows = undecided(grid, certified_to, referee.broken_at)
        rows = rows[np.argsort(needed[rows], kind="stable")]
        rows = rows[np.isfinite(needed[rows])]
        together = int(np.clip(BATCH_VALUES // (width * max(units, 64)), 1, block_rows(problem.network) // 16))
        for part in slices(len(rows), together):
            if not budget.exhausted:
                ends = certified_to[rows[part]], referee.broken_at[rows[part]]
                certified_to[rows[part]] = bisect_radius(fails, rows[part], grid, *ends, stride)
        width *= GROWTH
    return certified_to


def _try_splittings(referee: Referee, rows: Ints, radii: Floats, width: int, budget: Budget) -> Floats:
    """0 for each row that is proved, and otherwise the least width that any kind of splitting seems to need."""
    layers = proof_layers(referee.problem.perturbed.network)
    widths = np.full(len(rows), np.inf)
    for prove in _splittings(referee.problem):
        left = np.flatnonzero((widths != 0) & (referee.broken_at[rows] > radii))
        if len(left) and not budget.exhausted:
            widths[left] = np.minimum(widths[left], prove(referee, layers, rows[left], radii[left], width, budget))
    return widths


def _splittings(problem: RobustnessProblem) -> list[Splitting]:
    if problem.threat.discrete:
        kinds: list[Splitting] = [partial(column_splitting.prove, _try_splittings)]
        if problem.network.piecewise_linear:
            few_choices = not problem.threat.norm.convex and problem.threat.features <= FEW_CHOICES
            kinds.insert(1 if few_choices else 0, relu_splitting.prove)
        return kinds
    features = len(problem.threat.movable)
    if problem.free is not None and (features := problem.free.sum(axis=1).max()) <= FEW_FEATURES_WITH_RELU:
        return [input_splitting.prove]
    if not problem.network.piecewise_linear:
        return [input_splitting.prove] if features <= FEW_FEATURES else []
    return [relu_splitting.prove, *([input_splitting.prove] if features <= FEW_FEATURES_WITH_RELU else [])]
