"""What an attack is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.ascent import TOTAL_STEP, Step
from advcli.attacks.objectives import Objective
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.scores import without
from advcli.threat.region import Region

Mover = Callable[[Ints, Region], Floats]
"""Given some rows and their region, the move that an attack makes with all of that budget."""


@dataclass(frozen=True)
class Attack:
    kind: str
    steps: int = 40
    step_size: float | None = None
    restarts: int = 1
    target: int | Literal["least_likely", "random"] | None = None

    @property
    def schedule(self) -> list[Step]:
        step = Step(share=TOTAL_STEP / self.steps) if self.step_size is None else Step(fixed=self.step_size)
        return [step] * self.steps


@dataclass(frozen=True)
class AttackResult:
    referee: Referee
    correct: Ints  # At each ε, the rows that this attack leaves correct.
    hits: Ints | None = None  # At each ε, the rows that are predicted as their target.
    aimed: int = 0  # The rows that had a target.
    certified_to: Floats | None = None  # From an attack that is known to be optimal.


def aim(attack: Attack, referee: Referee, rng: np.random.Generator) -> tuple[Objective, Ints]:
    """What the attack climbs, and the rows that it has work on."""
    labels, targets = referee.problem.labels, _targets(attack, referee.problem, rng)
    if targets is None:
        return Objective(away_from=labels), np.flatnonzero(referee.broken_at > 0)
    return Objective(towards=targets), np.flatnonzero(targets != labels)


def _targets(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> Ints | None:
    labels, classes = problem.labels, problem.network.outputs
    match attack.target:
        case "least_likely":
            return np.asarray(without(-problem.clean_scores, labels).argmax(axis=1))
        case "random":
            return (labels + rng.integers(1, classes, len(labels))) % classes
        case int(target):
            return np.full_like(labels, target)
    return None
