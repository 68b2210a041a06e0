"""`bim`, the basic iterative method (Kurakin et al., 2016): from the clean row, and judged at its last point."""

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.ascent import ascend
from advcli.attacks.every_epsilon import judge_every_point, tally
from advcli.attacks.objectives import Objective
from advcli.attacks.settings import Attack, AttackResult, Mover, aim
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.threat.region import Region


def run(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    referee = Referee(problem)
    objective, rows = aim(attack, referee, rng)
    judged = judge_every_point(referee, rows, mover(attack, problem, objective, rng))
    return tally(referee, rows, objective.towards, judged)


def mover(attack: Attack, problem: RobustnessProblem, objective: Objective, rng: np.random.Generator) -> Mover:
    def iterate(rows: Ints, region: Region) -> Floats:
        return ascend(problem.perturbed.take(rows), objective.take(rows), region, None, attack.schedule)

    return iterate
