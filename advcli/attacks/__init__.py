"""Searches for misclassified points: the upper curve. `ATTACKS` has each by its kind in a spec."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from advcli.attacks import auto, bim, one_step, pgd, whole_budget
from advcli.attacks.objectives import Objective
from advcli.attacks.settings import Attack, AttackResult, Mover
from advcli.robustness.problem import RobustnessProblem


@dataclass(frozen=True)
class AttackMethod:
    run: Callable[[Attack, RobustnessProblem, np.random.Generator], AttackResult]
    mover: Callable[[Attack, RobustnessProblem, Objective, np.random.Generator], Mover]
    gradient_steps: int | None  # For a row at one ε, if the spec's `steps` does not say. A guide to the cost.
    at_every_epsilon: bool  # Otherwise it searches along ε.
    random: bool


ATTACKS = {
    "noise": AttackMethod(one_step.noise, one_step.noise_mover, gradient_steps=0, at_every_epsilon=True, random=True),
    "fgsm": AttackMethod(one_step.fgsm, one_step.fgsm_mover, gradient_steps=1, at_every_epsilon=True, random=False),
    "bim": AttackMethod(bim.run, bim.mover, gradient_steps=None, at_every_epsilon=True, random=False),
    "pgd": AttackMethod(pgd.run, whole_budget.pgd, gradient_steps=None, at_every_epsilon=False, random=True),
    "auto": AttackMethod(auto.run, whole_budget.auto, gradient_steps=100, at_every_epsilon=False, random=True),
}


def gradient_steps(attack: Attack) -> int:
    steps = ATTACKS[attack.kind].gradient_steps
    return attack.steps if steps is None else steps


def cost(attack: Attack, epsilons: int) -> int:
    """A guess at the passes through the network for each row."""
    return max(gradient_steps(attack), 1) * (epsilons if ATTACKS[attack.kind].at_every_epsilon else 1)


def uses_seed(attack: Attack) -> bool:
    return ATTACKS[attack.kind].random or attack.target == "random"
