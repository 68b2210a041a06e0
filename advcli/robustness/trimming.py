"""Examples that change no more than they need to.

Where the attacker chooses among columns, the strongest move takes every number to its end and changes every category
that it can afford. A reader wants to know which of those changes did the work, and how small they could have been.
"""

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.robustness.referee import Referee
from advcli.threat.categories import spans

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

    single_numbers = [] if threat.norm.convex else np.flatnonzero(u[:, :numbers].any(axis=0)).tolist()
    for part in [np.s_[:numbers], *spans(threat.categories, numbers), *(np.s_[at : at + 1] for at in single_numbers)]:
        if len(which := np.flatnonzero(u[:, part].any(axis=1))):
            candidates = u[which]
            candidates[:, part] = 0
            keep_if_broken(which, candidates)

    which = np.flatnonzero(u[:, :numbers].any(axis=1))
    whole, lattice = u[which, :numbers], problem.room.take(rows[which]).lattice
    share = np.ones(len(rows))
    for step in 0.5 ** np.arange(1, HALVINGS + 1):
        candidates, shorter = u[which], whole * (share[which, None] - step)
        candidates[:, :numbers] = shorter if lattice is None else lattice.nearest(shorter)
        share[keep_if_broken(which, candidates)] -= step

    radii = referee.broken_at[rows]
    if not threat.norm.convex:  # With fewer columns, it may break the row at a smaller ε.
        changed = threat.norm.length(u[:, :numbers])[:, 0] + (u[:, numbers:] > 0).sum(axis=1)
        radii = np.minimum(radii, problem.grid[np.searchsorted(problem.grid[:-1], changed)])
    shorter = np.flatnonzero((u != referee.moves[rows]).any(axis=1))
    referee.replace_examples(rows[shorter], radii[shorter], u[shorter])
