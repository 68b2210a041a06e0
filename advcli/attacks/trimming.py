"""Examples that change no more than they need to.

Where the attacker chooses among columns, the strongest move takes every number to its end and changes every category
that it can afford. A reader wants to know which of those changes did the work, and how small they could have been.
"""

from collections.abc import Iterator

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.objectives import Objective
from advcli.robustness.referee import Referee

CLEARANCE = 0.01
"""A trimmed example stays past the boundary by this share of the clean margin, to survive a later rounding."""

HALVINGS = 10


def trim(referee: Referee, rows: Ints) -> None:
    """Undo each change that a broken row's example can do without, and then shrink its numbers together."""
    problem, threat = referee.problem, referee.problem.threat
    if not (threat.discrete and len(rows)):
        return
    perturbed, numbers, u = problem.perturbed.take(rows), len(threat.movable), referee.moves[rows]
    limit = -CLEARANCE * referee.shortfall(rows, problem.clean_scores[rows])

    def keep_if_broken(which: Ints, candidates: Floats) -> Ints:
        broken = referee.shortfall(rows[which], perturbed.take(which).trace(candidates).scores) <= limit[which]
        u[which[broken]] = candidates[broken]
        return which[broken]

    changes = threat.columns
    gradient = Objective(away_from=problem.labels[rows]).gradient(perturbed.network, perturbed.trace(u))
    for which, change in _weakest_first(changes, u, gradient):
        keep_if_broken(which, u[which] * (changes != change[:, None]))

    which = np.flatnonzero(u[:, :numbers].any(axis=1))
    whole, lattice = u[which, :numbers], problem.room.take(rows[which]).lattice
    share = np.ones(len(rows))
    for step in 0.5 ** np.arange(1, HALVINGS + 1):
        candidates, shrunk = u[which], whole * (share[which, None] - step)
        candidates[:, :numbers] = shrunk if lattice is None else lattice.nearest(shrunk)
        share[keep_if_broken(which, candidates)] -= step

    radii = referee.broken_at[rows]
    if not threat.norm.convex:  # With fewer columns, it may break the row at a smaller ε.
        changed = threat.norm.length(u[:, :numbers])[:, 0] + (u[:, numbers:] > 0).sum(axis=1)
        radii = np.minimum(radii, problem.grid[np.searchsorted(problem.grid[:-1], changed)])
    shorter = np.flatnonzero((u != referee.moves[rows]).any(axis=1))
    referee.replace_examples(rows[shorter], radii[shorter], u[shorter])


def _weakest_first(changes: Ints, u: Floats, gradient: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Each row's changes, in the order of their gains on the gradient: the rows that have one more, and which it is."""
    row, entry = np.nonzero(u)
    pairs, pair = np.unique(row * len(changes) + changes[entry], return_inverse=True)
    row, change = np.divmod(pairs, len(changes))
    order = np.lexsort((np.bincount(pair, (gradient * u)[u != 0]), row))
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    for turn in range(rank.max(initial=-1) + 1):
        yield row[rank == turn], change[order][rank == turn]
