"""`auto`'s schedule of successive halving. `benchmarks/ablation.py` shows what each part of it gains."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from advcli.attacks.ascent import Step, Update, frank_wolfe_update, projected_update
from advcli.attacks.objectives import blurred_chain_rule

RIVALS = 9
"""A row's rivals that take part. That is all of them among ten classes."""

FIRST_GAP = 0.6
GAP_RATIO = 2.4
HALVINGS = 4
"""A pair goes on while its gap, as a share of the clean margin, is within a limit that falls by this ratio."""


@dataclass(frozen=True)
class Round:
    """Of a row's rivals, the `best` take part if their gap is `within` the limit, and the `always` best in any case."""

    steps: list[Step]
    best: int
    within: float
    always: int = 0
    restarts: int = 0  # Random starts. With none, each pair carries on from its best point.


def shrinking(update: Update, count: int, first: float, last: float, blur: float = 0.0) -> list[Step]:
    """Steps whose size, as a share of ε, shrinks geometrically. Their blur shrinks with the square of it."""
    steps = []
    for share in np.geomspace(first, last, count).tolist():
        step = Step(share, update=update)
        steps.append(
            step._replace(chain_rule=partial(blurred_chain_rule, blur * (share / first) ** 2)) if blur else step
        )
    return steps


def schedule(effort: int, blur: float) -> list[Round]:
    """Two short rounds rank the rivals. Each halving then gives the closest a finer ascent, and twice the restarts.

    A larger `effort` takes more steps before it ranks, and lets more pairs through.
    """
    rounds = [
        Round(
            shrinking(frank_wolfe_update, 2 * effort**2, 1, 0.5 / effort, blur / 3),
            best=RIVALS,
            within=1,
            always=RIVALS,
        ),
        Round(
            shrinking(frank_wolfe_update, 4 * effort, 0.7, 0.2, blur / 3),
            best=5,
            within=FIRST_GAP * effort**0.5,
            always=2 * effort,
            restarts=effort - 1,
        ),
    ]
    for halving in range(1, HALVINGS + 1):
        within = effort * FIRST_GAP / GAP_RATIO**halving
        # Frank-Wolfe and projected steps end in different local optima, and so do blurred and sharp gradients.
        odd = halving % 2 == 1
        finer = shrinking(frank_wolfe_update, 10 + 4 * halving, 1 / halving, 0.1 / halving, blur if odd else blur / 5)
        afresh = shrinking(frank_wolfe_update if odd else projected_update, 10, 1, 0.1)
        rounds.append(Round(finer, best=3, within=within, always=int(halving == 1)))
        rounds.append(Round(afresh, best=3, within=0.6 * within, restarts=effort * 2 ** (halving - 1)))
    return rounds


USUAL = schedule(effort=1, blur=0.5)
"""Blur sees past the dead ReLUs of an ordinary network."""

FOR_MASKED_GRADIENTS = schedule(effort=2, blur=0.1)
"""Where most units are dead or saturated, blur misleads, and short ascents rank the rivals wrongly."""

BISECTION_STEPS = shrinking(frank_wolfe_update, 2, 1, 0.5, blur=0.3)
