"""`pgd` (Madry et al., 2018): from random starts, judged at every point, and searched along ε."""

from functools import partial

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.ascent import Step
from advcli.attacks.objectives import Objective
from advcli.attacks.settings import Attack, AttackResult, aim
from advcli.attacks.smallest_break import WarmStart, find_smallest_break
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.search import count_unbroken

SHORT_ASCENT = (Step(share=1.4), Step(share=0.7), Step(share=0.35))
"""Longer than ε at first, so that a feature can change sides. Together they break most rows that 40 steps would."""

LEAST_PATIENCE = 20
"""No row is given up before this many steps, or half of them all."""


def run(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    referee = Referee(problem)
    objective, rows = aim(attack, referee, rng)
    _search(attack, referee, objective, rows, rng)
    if objective.towards is None:
        return AttackResult(referee, count_unbroken(problem.grid, referee.broken_at))

    # A row can break long before it hits its target, so that takes a search of its own. A hit is also a break.
    on_target = Referee(problem, objective.towards)
    _search(attack, on_target, objective, rows, rng)
    sooner = rows[on_target.broken_at[rows] < referee.broken_at[rows]]
    referee.broken_at[sooner] = on_target.broken_at[sooner]
    referee.moves[sooner] = on_target.moves[sooner]
    hits = len(rows) - count_unbroken(problem.grid, on_target.broken_at[rows])
    return AttackResult(referee, count_unbroken(problem.grid, referee.broken_at), hits, aimed=len(rows))


def _search(attack: Attack, referee: Referee, objective: Objective, rows: Ints, rng: np.random.Generator) -> None:
    problem, warm_start = referee.problem, WarmStart(referee, objective)
    cheap = partial(warm_start.resume, SHORT_ASCENT[: attack.steps])
    # On a saturated network an ascent may crawl for long, and then race.
    patience = None if problem.network.saturates else max(LEAST_PATIENCE, attack.steps // 2)

    def strong(rows: Ints, radii: Floats) -> Flags:
        broken = cheap(rows, radii)  # The bisection's try here may have begun at the clean row. This one starts warm.
        for _ in range(attack.restarts):
            left = np.flatnonzero(~broken)
            region = problem.region(rows[left], radii[left])
            start = region.sample(rng)
            broken[left] = warm_start.attack(rows[left], radii[left], region, start, attack.schedule, patience)
        return broken

    find_smallest_break(referee, rows, cheap, strong)
