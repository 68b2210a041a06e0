"""The parts of a model that advcli cannot handle, in the user's terms. A refusal names all of them."""

from collections.abc import Sequence
from typing import NamedTuple

from advcli.errors import InputError, Problem

MOST_NAMED = 8
DENSE_ONLY = "advcli takes linear models and dense networks; docs/models.md lists their parts"
FOR_TREES = "advcli has no attack on trees; `model: [logistic, mlp]` trains models that it can test on the same data"
FOR_DEEP_LEARNING = "advcli takes only dense layers; for other networks, try AutoAttack and α,β-CROWN"


class Obstacle(NamedTuple):
    name: str
    tip: str = DENSE_ONLY


def unsupported(message: str) -> InputError:
    return InputError(message, tip=DENSE_ONLY)


def cannot_handle(obstacles: Sequence[Obstacle]) -> InputError:
    """One problem for each thing to do next."""
    problems = []
    for tip in dict.fromkeys(obstacle.tip for obstacle in obstacles):
        *names, last = dict.fromkeys(obstacle.name for obstacle in obstacles if obstacle.tip == tip)
        if len(names) >= MOST_NAMED:
            names, last = names[:MOST_NAMED], f"{len(names) + 1 - MOST_NAMED} more"
        problems.append(Problem(f"advcli cannot handle {', '.join(names)}{' or ' if names else ''}{last}", tip=tip))
    return InputError.of(problems)
