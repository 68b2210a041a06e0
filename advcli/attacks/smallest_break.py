"""Finding each row's smallest breaking ε, instead of attacking it at every ε."""

from collections.abc import Sequence

import numpy as np

from advcli.arrays import Flags, Floats, Ints, safe_divide
from advcli.attacks.ascent import NEAR_BOUNDARY, Step, ascend_until_success
from advcli.attacks.objectives import Objective
from advcli.robustness.referee import Referee
from advcli.robustness.search import RadiusTest, bisect_radius, next_below, undecided
from advcli.threat.region import Region


def find_smallest_break(referee: Referee, rows: Ints, cheap: RadiusTest, strong: RadiusTest) -> None:
    """Bisect with the cheap attack, then spend the strong one just below each row's smallest break, until it fails.

    Both attacks report their successes to the referee.
    """
    grid, stride = referee.problem.grid, 0
    while len(rows := rows[undecided(grid, 0, referee.broken_at[rows])]):
        bisect_radius(cheap, rows, grid, np.zeros(len(rows)), referee.broken_at[rows], stride)
        rows = rows[undecided(grid, 0, referee.broken_at[rows])]
        if len(rows):
            rows = rows[strong(rows, next_below(grid, referee.broken_at[rows]))]
        stride = -1  # After the strong attack, the next break is most likely just below.


class WarmStart:
    """Each row's latest move as a share of its ε, so that an attack at another ε can carry on from there."""

    def __init__(self, referee: Referee, objective: Objective) -> None:
        self.referee = referee
        self.objective = objective
        self.latest = np.zeros_like(referee.moves)
        clean_shortfall = referee.shortfall(np.arange(len(self.latest)), referee.problem.clean_scores)
        self._gap_scale = safe_divide(1.0, np.abs(clean_shortfall) + 1e-30)

    def resume(self, steps: Sequence[Step], rows: Ints, radii: Floats) -> Flags:
        region = self.referee.problem.region(rows, radii)
        return self.attack(rows, radii, region, region.box.clip(self.latest[rows] * region.radius), steps)

    def attack(
        self, rows: Ints, radii: Floats, region: Region, u: Floats, steps: Sequence[Step], patience: int | None = None
    ) -> Flags:
        def gap(live: Ints, scores: Floats) -> Floats:
            return self.referee.shortfall(rows[live], scores) * self._gap_scale[rows[live]]

        perturbed = self.referee.problem.perturbed.take(rows)
        points, gaps = ascend_until_success(perturbed, self.objective.take(rows), region, u, steps, gap, patience)
        self.latest[rows] = points * safe_divide(1.0, region.radius)
        return self.referee.submit(rows, radii, region, points, gaps <= NEAR_BOUNDARY)
