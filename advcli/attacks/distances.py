"""An attack's smallest breaking ε for each row, off the sweep. The problem's grid is a far finer and longer one."""

from dataclasses import replace

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks import ATTACKS, auto, minimum_norm
from advcli.attacks.settings import Attack, aim
from advcli.robustness import linear
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.search import bisect_radius, next_below, significant

WITHIN = 1.01
"""Two values for a distance agree if their ratio is at most this."""

CLIMB = 16
"""Past the end of the sweep, the first stride along the fine grid: about 15% of ε."""

SUBDIVISIONS, PASSES, DIGITS = 128, 2, 7
"""Two passes cut a linear model's bracket of 1% to a millionth."""

HALVINGS = 4
"""Of the last step of the grid, by shrinking the example alone. Each costs one forward pass."""

CHECKED_WEIGHTS, LEAST_CHECKED = 1_500_000, 16
"""`auto` first checks this many rows × weights, which take it about a twentieth of a second, or this many rows."""

CHECK_GROWTH = 4
"""Each further batch is this much larger, since a run of `auto` has a large fixed cost."""

WORTH_FINDING = 1.005
"""`auto` looks at least this far below an example. Any closer, it would mostly polish the same one."""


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


def search_attack(
    attack: Attack, problem: RobustnessProblem, rng: np.random.Generator, near: float, broken_at: Floats
) -> Referee:
    """For an attack that searches along ε. Far from the data gradients mislead, so it looks within `near` first.

    An attack with a target looks no further, since a second run would draw other random targets.
    """
    run, grid = ATTACKS[attack.kind].run, problem.grid
    nearby = replace(problem, grid=grid[grid <= near])
    if attack.kind == "auto" and minimum_norm.applies(problem):
        referee = _checked_minimum_norm(nearby, rng, broken_at)
    else:
        referee = run(attack, nearby, rng).referee
        _shrink(referee, grid)
    if grid[-1] > near and len(rows := np.flatnonzero(referee.broken_at == np.inf)) and attack.target is None:
        far = replace(problem.take(rows), grid=grid[(grid == 0) | (grid > near)])
        found = run(attack, far, rng).referee
        _shrink(found, grid)
        referee.broken_at[rows], referee.moves[rows] = found.broken_at, found.moves
    return referee


def _checked_minimum_norm(problem: RobustnessProblem, rng: np.random.Generator, swept: Floats) -> Referee:
    """The minimum-norm attack takes a fifth of `auto`'s time, but masked gradients can fool it.

    So `auto` tries to beat it on batches of rows, until it fails on a whole batch. The most doubtful rows go first:
    those that the last rounds or the sweep brought closer.
    """
    referee = Referee(replace(problem, network=problem.network.without_last_activation()))
    early = minimum_norm.search(referee, problem.grid[-1], rng)
    known = np.minimum(referee.broken_at, swept)
    rows = np.flatnonzero(known > 0)
    broken, ratio = referee.broken_at[rows] < np.inf, early[rows] / known[rows]
    doubt = np.where(broken, ratio, np.inf)
    rows = rows[np.argsort(-doubt, kind="stable")]

    count = max(CHECKED_WEIGHTS // problem.network.size, LEAST_CHECKED, np.isinf(doubt).sum())
    while len(rows):
        checked, rows = np.sort(rows[:count]), rows[count:]
        before = referee.broken_at[checked]
        _improve(referee, checked, known[checked], rng)
        if (WITHIN * np.minimum(referee.broken_at[checked], swept[checked]) >= before).all():
            break
        count *= CHECK_GROWTH
    return referee


def _improve(referee: Referee, rows: Ints, known: Floats, rng: np.random.Generator) -> None:
    """Run `auto` below the `known` breaks of some rows."""
    strong = Referee(referee.problem.take(rows))
    strong.broken_at = known / WORTH_FINDING
    auto.improve(strong, rng)
    better = np.flatnonzero(strong.broken_at < known / WORTH_FINDING)
    minimum_norm.pull_back(strong, better)
    referee.broken_at[rows[better]], referee.moves[rows[better]] = strong.broken_at[better], strong.moves[better]


def _shrink(referee: Referee, grid: Floats) -> None:
    if referee.problem.threat.discrete:
        return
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
        grid = np.union1d(np.concatenate([gaps.ravel(), [0]]), between)
        finer, proved = linear.solve(replace(problem.take(rows), grid=grid).in_float64())
        referee.adopt(finer, rows)
        certified_to[rows] = np.maximum(certified_to[rows], proved)
    return referee, certified_to
