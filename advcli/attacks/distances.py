"""An attack's smallest breaking ε for each row, off the sweep. The problem's grid is a far finer and longer one."""

from dataclasses import replace

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks import ATTACKS
from advcli.attacks.settings import Attack, aim
from advcli.robustness import linear
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.search import bisect_radius, next_below, significant

CLIMB = 16
"""Past the end of the sweep, the first stride along the fine grid: about 15% of ε."""

SUBDIVISIONS, PASSES, DIGITS = 128, 2, 7
"""Two passes cut a linear model's bracket of 1% to a millionth."""

HALVINGS = 4
"""Of the last step of the grid, by shrinking the example alone. Each costs one forward pass."""


def bisect_attack(
    attack: Attack, problem: RobustnessProblem, rng: np.random.Generator, sweep: Floats, broken_at: Floats
) -> Referee:
    """For an attack that runs afresh at each ε: between its first break on the sweep, and the ε before that."""
    referee = Referee(problem)
    objective, rows = aim(attack, referee, rng)
    move = ATTACKS[attack.kind].mover(attack, problem, objective, rng)

    def breaks(rows: Ints, radii: Floats) -> Flags:
        region = problem.region(rows, radii)
        return referee.submit(rows, radii, region, move(rows, region), np.ones(len(rows), bool))

    rows = rows[broken_at[rows] > 0]
    for own, stride in (rows[broken_at[rows] < np.inf], 0), (rows[broken_at[rows] == np.inf], CLIMB):
        bisect_radius(breaks, own, problem.grid, next_below(sweep, broken_at[own]), broken_at[own], stride)
    return referee


def search_attack(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator, near: float) -> Referee:
    """For an attack that searches along ε. Far from the data gradients mislead, so it looks within `near` first.

    An attack with a target looks no further, since a second run would draw other random targets.
    """
    run, grid = ATTACKS[attack.kind].run, problem.grid
    referee = run(attack, replace(problem, grid=grid[grid <= near]), rng).referee
    if grid[-1] > near and len(rows := np.flatnonzero(referee.broken_at == np.inf)) and attack.target is None:
        far = replace(problem.take(rows), grid=grid[(grid == 0) | (grid > near)])
        found = run(attack, far, rng).referee
        referee.broken_at[rows], referee.moves[rows] = found.broken_at, found.moves
    if not problem.threat.discrete:
        _shrink(referee, grid)
    return referee


def _shrink(referee: Referee, grid: Floats) -> None:
    rows = np.flatnonzero((referee.broken_at > grid[1]) & (referee.broken_at < np.inf))
    low = next_below(grid, referee.broken_at[rows])
    for _ in range(HALVINGS if len(rows) else 0):
        radii = significant((low + referee.broken_at[rows]) / 2, DIGITS)
        region = referee.problem.region(rows, radii)
        referee.replace_examples(rows, radii, region.round(region.project(referee.moves[rows])))
        low = np.where(referee.broken_at[rows] > radii, radii, low)


def solve_linear(problem: RobustnessProblem) -> tuple[Referee, Floats]:
    """The examples and the certified radii. Each pass solves again, on a grid that fills the gaps between the two."""
    referee, certified_to = linear.solve(problem)
    rows = np.flatnonzero((referee.broken_at > 0) & (referee.broken_at < np.inf))
    for _ in range(PASSES if len(rows) and problem.threat.norm.convex else 0):
        gaps = np.unique([certified_to[rows], referee.broken_at[rows]], axis=1)
        between = significant(np.linspace(gaps[0], gaps[1], SUBDIVISIONS + 1)[1:-1], DIGITS)
        grid = np.union1d(np.append(gaps, 0), between)
        finer, proved = linear.solve(replace(problem.take(rows), grid=grid).in_float64())
        referee.adopt(finer, rows)
        certified_to[rows] = np.maximum(certified_to[rows], proved)
    return referee, certified_to
