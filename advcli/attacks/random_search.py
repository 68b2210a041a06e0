"""Random points at every ε. Where few features move, they find the pockets to which no gradient points."""

import numpy as np

from advcli.arrays import slices
from advcli.robustness.problem import block_rows
from advcli.robustness.referee import Referee
from advcli.robustness.search import undecided

FEW_FEATURES = 4
"""With more, a pocket is too small a share of the ball to be hit."""

OVERSHOOT = 1.5
"""Points are drawn this far out and projected back, since a pocket that ε has only just reached lies on the surface."""

FIRST_POINTS, MOST_POINTS = 32, 8192
SATURATED_POINTS = 512  # At least, where units saturate. It costs about as much as the rest of the attack.
WORTHWHILE_SHARE = 0.005
"""A round that breaks this share of the rows sooner earns two more, each with four times the points for a row."""


def random_search(referee: Referee, rng: np.random.Generator) -> None:
    problem, grid = referee.problem, referee.problem.grid
    points = FIRST_POINTS
    limit = SATURATED_POINTS if problem.network.saturates else FIRST_POINTS
    while points <= limit and len(rows := undecided(grid, 0, referee.broken_at)):
        before = referee.broken_at.copy()
        for part in slices(points * len(rows), block_rows(problem.network)):
            chosen = rows[np.arange(part.start, part.stop) % len(rows)]
            # A pocket that fills much of a small ball is lost in a large one, so every ε below the break has its turn.
            radii = grid[rng.integers(1, np.maximum(np.searchsorted(grid, referee.broken_at[chosen]), 2))]
            ascending = np.argsort(radii, kind="stable")
            chosen, radii = chosen[ascending], radii[ascending]
            region = problem.region(chosen, radii)
            u = region.round(region.project(OVERSHOOT * region.sample(rng)))
            scores = problem.perturbed.take(chosen).trace(u).scores
            referee.submit(chosen, radii, region, u, referee.shortfall(chosen, scores) <= 0)
        if np.mean(referee.broken_at < before) >= WORTHWHILE_SHARE:
            limit = max(limit, min(16 * points, MOST_POINTS))
        points *= 4
