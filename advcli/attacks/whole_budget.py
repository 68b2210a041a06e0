"""`pgd` and `auto` at one ε, without stopping at the first success.

An example that only just crosses one model's boundary says little about another model, so these go as far as they can.
"""

from collections.abc import Iterable

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.ascent import ascend, frank_wolfe_update
from advcli.attacks.objectives import Objective
from advcli.attacks.pgd import SHORT_ASCENT
from advcli.attacks.schedule import BISECTION_STEPS, RIVALS, shrinking
from advcli.attacks.settings import Attack, Mover
from advcli.robustness.perturbed import PerturbedNetwork
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.scores import likeliest_rivals, margin
from advcli.threat.region import Region

FINAL_STEPS = shrinking(frank_wolfe_update, count=20, first=1, last=0.05, blur=0.5)
"""Like the longest ascents of `auto`'s search."""


def pgd(attack: Attack, problem: RobustnessProblem, objective: Objective, rng: np.random.Generator) -> Mover:
    """The best of its short ascent from the clean row, and its restarts."""

    def move(rows: Ints, region: Region) -> Floats:
        perturbed, own = problem.perturbed.take(rows), objective.take(rows)
        ends = (ascend(perturbed, own, region, region.sample(rng), attack.schedule) for _ in range(attack.restarts))
        return _furthest(perturbed, own, [ascend(perturbed, own, region, None, SHORT_ASCENT[: attack.steps]), *ends])[0]

    return move


def auto(attack: Attack, problem: RobustnessProblem, objective: Objective, rng: np.random.Generator) -> Mover:
    """A short ascent for each of the likeliest rivals, and a long one for the best of them."""
    ranked = likeliest_rivals(problem.clean_scores, problem.labels)[:, :RIVALS]

    def move(rows: Ints, region: Region) -> Floats:
        perturbed, labels, rivals = problem.perturbed.take(rows), problem.labels[rows], ranked[rows]
        short = (ascend(perturbed, Objective(labels, rival), region, None, BISECTION_STEPS) for rival in rivals.T)
        u, best = _furthest(perturbed, Objective(labels), short)
        long = ascend(perturbed, Objective(labels, rivals[np.arange(len(rows)), best]), region, u.copy(), FINAL_STEPS)
        return _furthest(perturbed, Objective(labels), [u, long])[0]

    return move


def _furthest(perturbed: PerturbedNetwork, objective: Objective, moves: Iterable[Floats]) -> tuple[Floats, Ints]:
    """For each row, the move that serves the objective best, and its position among the moves."""
    candidates = np.array(list(moves))
    scores = [perturbed.trace(u).scores for u in candidates]
    leads = [objective.lead(each) if objective.towards is None else margin(each, objective.towards) for each in scores]
    best = np.argmax(leads, axis=0)
    return candidates[best, np.arange(len(best))], best
