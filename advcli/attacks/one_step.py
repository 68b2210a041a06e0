"""`fgsm` (Goodfellow et al., 2015) and `noise`: the whole of each ε in one direction for each row."""

from collections.abc import Iterator

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.every_epsilon import Judged, count, judge_every_point
from advcli.attacks.settings import Attack, AttackResult, aim
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee

RAY_PRODUCTS = 20_000_000
"""Below this many rows × weights, scoring every point takes less time than importing scipy.sparse."""


def fgsm(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    referee = Referee(problem)
    objective, rows = aim(attack, referee, rng)
    gradient = objective.gradient(problem.perturbed.network, problem.perturbed.trace(None))
    direction = problem.threat.steepest_allowed(gradient)
    return count(referee, rows, objective.towards, _judge_along(direction, referee, rows))


def noise(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    referee = Referee(problem)
    _, rows = aim(attack, referee, rng)
    shape = referee.moves.shape
    direction = rng.standard_normal(shape) if problem.threat.discrete else problem.threat.norm.surface(rng, shape)
    direction = direction.astype(problem.dtype)
    return count(referee, rows, None, _judge_along(direction, referee, rows))


def _judge_along(direction: Floats, referee: Referee, rows: Ints) -> Iterator[Judged]:
    problem = referee.problem
    if len(rows) * problem.network.size >= RAY_PRODUCTS and len(problem.grid) > 1 and not problem.threat.discrete:
        widest = problem.region(rows, np.full(len(rows), problem.grid[-1]))
        if widest.lattice is None:
            from advcli.attacks.rays import judge_rays

            return judge_rays(referee, rows, direction[rows], widest.box)
    return judge_every_point(referee, rows, lambda rows, region: region.along(direction[rows]))
