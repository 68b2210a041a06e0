"""`fgsm` (Goodfellow et al., 2015) and `noise`: the whole of each ε in one direction for each row."""

from collections.abc import Iterator

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.every_epsilon import Judged, judge_every_point, tally
from advcli.attacks.objectives import Objective
from advcli.attacks.settings import Attack, AttackResult, Mover, aim
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee

RAY_PRODUCTS = 20_000_000
"""Below this many rows × weights, scoring every point takes less time than importing scipy.sparse."""


def fgsm(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    referee = Referee(problem)
    objective, rows = aim(attack, referee, rng)
    return tally(referee, rows, objective.towards, _judge_along(_steepest(problem, objective), referee, rows))


def noise(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    referee = Referee(problem)
    _, rows = aim(attack, referee, rng)
    return tally(referee, rows, None, _judge_along(_random(problem, rng), referee, rows))


def fgsm_mover(attack: Attack, problem: RobustnessProblem, objective: Objective, rng: np.random.Generator) -> Mover:
    return _along(_steepest(problem, objective))


def noise_mover(attack: Attack, problem: RobustnessProblem, objective: Objective, rng: np.random.Generator) -> Mover:
    return _along(_random(problem, rng))


def _steepest(problem: RobustnessProblem, objective: Objective) -> Floats:
    gradient = objective.gradient(problem.perturbed.network, problem.perturbed.trace(None))
    return problem.threat.steepest_allowed(gradient)


def _random(problem: RobustnessProblem, rng: np.random.Generator) -> Floats:
    shape = len(problem.x), problem.threat.features
    direction = rng.standard_normal(shape) if problem.threat.discrete else problem.threat.norm.surface(rng, shape)
    return direction.astype(problem.dtype)


def _along(direction: Floats) -> Mover:
    return lambda rows, region: region.along(direction[rows])


def _judge_along(direction: Floats, referee: Referee, rows: Ints) -> Iterator[Judged]:
    problem = referee.problem
    if len(rows) * problem.network.size >= RAY_PRODUCTS and len(problem.grid) > 1 and not problem.threat.discrete:
        widest = problem.region(rows, np.full(len(rows), problem.grid[-1]))
        if widest.lattice is None:
            from advcli.attacks.rays import judge_rays

            return judge_rays(referee, rows, direction[rows], widest.box)
    return judge_every_point(referee, rows, _along(direction))
