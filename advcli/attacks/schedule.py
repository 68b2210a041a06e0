"""`auto`'s schedule of successive halving. `benchmarks/ablation.py` shows what each part of it gains."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from advcli.attacks.ascent import Step, Update, frank_wolfe_update, projected_update
from advcli.attacks.objectives import blurred_chain_rule, scaled_chain_rule

RIVALS = 9
"""A row's rivals that take part. That is all of them among ten classes."""

FIRST_GAP = 0.6
GAP_RATIO = 2.4
HALVINGS = 4
"""A pair goes on while its gap, as a share of the clean margin, is within a limit that falls by this ratio."""

BLUR_FALL, WHOLE_BLUR_FALL = 5, 120
"""Blur falls by at most these factors in a step, and over a whole ascent."""


@dataclass(frozen=True)
class Round:
    """Of a row's rivals, the `best` take part if their gap is `within` the limit, and the `always` best in any case."""

    steps: list[Step]
    best: int
    within: float
    always: int = 0
    restarts: int = 0  # Random starts. With none, each pair carries on from its best point.


def shrinking(update: Update, count: int, first: float, last: float, blur: float = 0.0) -> list[Step]:
    """Steps whose size, as a share of ε, falls evenly.

    Blur leads the first steps past dead units. It falls geometrically, since the last steps need the true gradient.
    """
    fall = min(BLUR_FALL ** (count - 1), WHOLE_BLUR_FALL)
    blurs = blur / np.geomspace(1, fall, count)
    return [
        Step(share, update=update, chain_rule=partial(blurred_chain_rule, width) if blur else scaled_chain_rule)
        for share, width in zip(np.linspace(first, last, count).tolist(), blurs.tolist(), strict=True)
    ]


def schedule(effort: int, blur: float) -> list[Round]:
    """Two short rounds rank the rivals. Each halving then gives the closest a finer ascent, and twice the restarts.

    A larger `effort` takes more steps, and lets more pairs through. The sizes and counts of the steps are the cheapest
    that broke as many rows just past their true distance, on 14 networks for images and tables.
    """
    first_look = shrinking(frank_wolfe_update, count=2 * effort, first=1, last=1, blur=blur)
    second_look = shrinking(frank_wolfe_update, count=3 * effort, first=1, last=0.7, blur=0.4 * blur)
    rounds = [
        Round(first_look, best=RIVALS, within=1, always=RIVALS),
        Round(second_look, best=4, within=FIRST_GAP * effort**0.5, always=2 * effort, restarts=effort - 1),
    ]
    for halving in range(1, HALVINGS + 1):
        within = effort * FIRST_GAP / GAP_RATIO**halving
        odd = halving % 2 == 1
        # Frank-Wolfe and projected steps end in different local optima, and so do blurred and sharp gradients.
        update = frank_wolfe_update if odd else projected_update
        first, first_blur = (1, (1 + halving) * blur * 0.75) if odd else (1 / halving, blur)
        finer = shrinking(frank_wolfe_update, 4 * effort + 5 * halving - 1, first, 0.3 / halving**2, first_blur)
        afresh = shrinking(update, count=4 + 3 * effort, first=1.5, last=0.2, blur=blur if odd else blur / 6)
        rounds.append(Round(finer, best=3, within=within, always=int(halving == 1)))
        rounds.append(Round(afresh, best=3, within=0.6 * within, restarts=effort * 2 ** (halving - 1)))
    return rounds


USUAL = schedule(effort=1, blur=0.25)
"""Blur sees past the dead ReLUs of an ordinary network."""

FOR_MASKED_GRADIENTS = schedule(effort=2, blur=0.1)
"""Where most units are dead or saturated, blur misleads, and short ascents rank the rivals wrongly."""

BISECTION_STEPS = USUAL[0].steps
