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
from advcli.robustness.search import RadiusTest, bisect_radius, count_certified, count_unbroken, next_below, undecided
from advcli.threat.threat import Threat

Splitting = Callable[[Referee, list[ProofLayer], Ints, Floats, int, Budget], Floats]
"""Tries to prove some rows, each at its radius, with trees of a given width: the most nodes in one level.

It gives 0 for a row that is proved, and otherwise the width that the row seems to need. That is ∞ where no width would
do, since the row is broken or too near a tie for this precision.
"""

FIRST_WIDTH = 16
NARROW_FIRST_WIDTH = 4
SCARCE_WORK = 0.02
"""With less work than this for each row, the first round is narrow, so that the budget lasts for all of them."""

GROWTH = 2
"""Each round starts its trees afresh, but a tree that will not fit is given up early, so small steps cost little."""

FIRST_RELEASE = 0.125
RELEASE_FOR_CLOSING = 2
"""`certify_while_it_pays` starts with an eighth of its budget, and gains twice the share of the band that it closes.

Where the search is of use, its first round closes a third of the band or more. Where it is not, a few hundredths.
"""

FAIR_TRIAL = 0.25
"""It starts with at least this much work, since on a large network one attempt can take a fifth of that."""

COARSE_VALUES = 300
"""A fine grid, such as that of `distances`, is thinned to about this many ε for the rows that are not settled."""

GROUP_VALUES = 1_000_000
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


def certify_while_it_pays(referee: Referee, certified_to: Floats, work: float) -> Floats:
    """A search that hardly narrows the band ends early, even if it decides a row now and then."""
    budget = Budget(work, referee.problem.progress, released=min(max(FIRST_RELEASE, FAIR_TRIAL / work), 1))
    return _search(referee, certified_to, referee.problem.grid, budget)


def certify_few_columns(referee: Referee, certified_to: Floats, work: float) -> Floats:
    """Under L0, the ε that are to be exact. The search goes on for as long as its budget lasts."""
    grid = referee.problem.grid[referee.problem.grid <= column_splitting.ALWAYS_ENUMERATED]
    return _search(referee, certified_to, grid, Budget(work, referee.problem.progress, patience=1))


def _search(referee: Referee, certified_to: Floats, grid: Floats, budget: Budget) -> Floats:
    problem = referee.problem
    if not can_split(problem.network, problem.threat):
        return certified_to
    certified_to = certified_to.copy()
    needed = np.zeros(len(certified_to))  # The width that each row seemed to need at its last failure.

    def band() -> int:
        return int((count_unbroken(grid, referee.broken_at) - count_certified(grid, certified_to)).sum())

    first_band, first_release = band(), budget.released

    def fails(width: int, rows: Ints, radii: Floats) -> Flags:
        widths = _try_in_both_precisions(referee, rows, radii, width, budget)
        proved = widths == 0
        certified_to[rows[proved]] = radii[proved]  # Only larger ε are ever tried.
        decided = proved | (referee.broken_at[rows] <= radii)
        needed[rows] = np.where(decided, 0, widths)
        if decided.any():
            budget.last_success = budget.spent
            budget.released = min(first_release + RELEASE_FOR_CLOSING * (1 - band() / first_band), 1)
        return np.asarray(~proved)

    units = _node_size(problem)
    width = NARROW_FIRST_WIDTH if budget.total < SCARCE_WORK * len(needed) else FIRST_WIDTH
    while not budget.exhausted and width * units <= MAX_VALUES:
        rows = undecided(grid, certified_to, referee.broken_at)
        rows = rows[np.argsort(needed[rows], kind="stable")]
        rows = rows[np.isfinite(needed[rows])]
        # A group is kept well below a block, since the work on it is lost when the budget ends.
        together = int(np.clip(GROUP_VALUES // (width * max(units, 64)), 1, block_rows(problem.network) // 16))
        for part in slices(len(rows), together):
            if budget.exhausted:
                break
            group = rows[part]
            _climb(partial(fails, width), group, grid, certified_to[group], referee.broken_at[group])
        width *= GROWTH
    return certified_to


def _climb(fails: RadiusTest, rows: Ints, grid: Floats, certified_to: Floats, broken_at: Floats) -> None:
    """Try each row at ever larger ε. `fails` keeps what is proved."""
    if len(grid) < 2 * COARSE_VALUES:
        bisect_radius(fails, rows, grid, certified_to, broken_at, stride=max(1, len(grid) // 16))
        return
    # The attack is seldom far out, so one proof just below its break mostly saves the whole climb.
    last = next_below(grid, broken_at)
    left = fails(rows, last)
    bisect_radius(fails, rows[left], grid[:: len(grid) // COARSE_VALUES], certified_to[left], last[left])


def _node_size(problem: RobustnessProblem) -> int:
    """Its hidden units, unless its point is larger, which has an entry for every category."""
    units = sum(len(layer.bias) for layer in problem.network.layers[:-1])
    return max(units, problem.threat.features // 2) if problem.threat.discrete else units


def _try_in_both_precisions(referee: Referee, rows: Ints, radii: Floats, width: int, budget: Budget) -> Floats:
    """Near-ties are tried again in float64, since the allowance for float32 can be a thousandth of a margin."""
    widths = _try_splittings(referee, rows, radii, width, budget)
    near_ties = np.flatnonzero(np.isinf(widths) & (referee.broken_at[rows] > radii))
    if len(near_ties) and referee.problem.dtype != np.float64 and not budget.exhausted:
        finer = Referee(referee.problem.take(rows[near_ties]).in_float64())
        widths[near_ties] = _try_splittings(finer, np.arange(len(near_ties)), radii[near_ties], width, budget)
        referee.adopt(finer, rows[near_ties])
    return widths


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
    """The kinds that apply, the quickest first."""
    threat, has_relus = problem.threat, problem.network.piecewise_linear
    if threat.discrete:
        columns = partial(column_splitting.prove, _try_splittings)
        if not has_relus:
            return [columns]
        if not threat.norm.convex and threat.features <= FEW_CHOICES:
            return [columns, relu_splitting.prove]
        return [relu_splitting.prove, columns]

    chosen_by_l0 = problem.free is not None
    features = len(threat.movable) if problem.free is None else problem.free.sum(axis=1).max()
    if not has_relus:
        return [input_splitting.prove] if features <= FEW_FEATURES else []
    if features > FEW_FEATURES_WITH_RELU:
        return [relu_splitting.prove]
    return [input_splitting.prove] if chosen_by_l0 else [relu_splitting.prove, input_splitting.prove]
