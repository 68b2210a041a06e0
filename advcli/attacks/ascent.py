"""Projected steepest ascent: the loop behind every iterative attack, and behind adversarial training."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, safe_divide
from advcli.attacks.objectives import Objective, scaled_chain_rule
from advcli.models.network import ChainRule
from advcli.robustness.perturbed import PerturbedNetwork
from advcli.threat.region import Region

TOTAL_STEP = 2.5
"""By default an attack's steps add up to this many ε: enough to cross the ball (Madry et al., 2018)."""

NEAR_BOUNDARY = 1e-4
"""A gap this small is worth the referee's time, and a point this far past the boundary needs no more steps."""

PACE_STEPS = 3
"""A row's pace is measured over this many steps, since single ones zigzag."""

PACE_KEPT = 0.5
"""An ascent slows as it nears its end. Over the steps that remain, it seldom keeps more than this share of its pace."""

Update = Callable[[Region, Floats, Floats, Floats], Floats]
"""Given the region, a point, the gradient there and a step size, the next point."""

Gap = Callable[[Ints, Floats], Floats]
"""Given positions in the block and their scores, how far each is from success, as a share of the clean row's margin."""


def textbook_update(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    return region.textbook_project(region.ascend(u, g, size))


def projected_update(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    return region.project(region.ascend(u, g, size))


def frank_wolfe_update(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    """Part of the way to the point of the region that is best aligned with the gradient."""
    step = region.maximise(g, rough=True)
    if (size >= region.radius).all():
        return step
    step -= u
    step *= np.minimum(safe_divide(size, region.radius), 1)
    step += u
    return region.box.clip(step)


class Step(NamedTuple):
    """Its size is `share` of the row's ε, plus `fixed`."""

    share: float = 0.0
    fixed: float = 0.0
    update: Update = textbook_update
    chain_rule: ChainRule = scaled_chain_rule

    def apply(self, region: Region, u: Floats, gradient: Floats) -> Floats:
        return self.update(region, u, gradient, self.share * region.radius + self.fixed)


def ascend(
    perturbed: PerturbedNetwork, objective: Objective, region: Region, u: Floats | None, steps: Sequence[Step]
) -> Floats:
    """The last iterate (Kurakin et al., 2016). None starts from the clean row."""
    for step in steps:
        gradient = objective.gradient(perturbed.network, perturbed.trace(u), step.chain_rule)
        u = step.apply(region, region.origin() if u is None else u, gradient)
    return region.origin() if u is None else region.round(u)


def ascend_until_success(
    perturbed: PerturbedNetwork,
    objective: Objective,
    region: Region,
    u: Floats,
    steps: Sequence[Step],
    gap: Gap,
    patience: int | None = None,
) -> tuple[Floats, Floats]:
    """Ascend, measuring every iterate. Gives each row's last point, or its best one near success, and its least gap.

    A row leaves the block once it has clearly succeeded. After `patience` steps, so does one whose gap is falling too
    slowly to reach zero in the steps that remain.
    """
    points, live = np.empty_like(u), np.arange(len(u))
    least_gaps = deque([np.full(len(u), np.inf)], maxlen=PACE_STEPS + 1)
    for done, step in enumerate([*steps, None]):
        point = region.round(u)
        trace = perturbed.trace(point if done or point.any() else None)
        gaps, before = gap(live, trace.scores), least_gaps[-1][live]
        least = np.fmin(before, gaps)
        least_gaps.append(least_gaps[-1].copy())
        least_gaps[-1][live] = least

        going = (least > -NEAR_BOUNDARY) & (step is not None)
        if patience and done >= patience:
            pace = (least_gaps[0][live] - least) / PACE_STEPS
            going &= least < 0.01 + PACE_KEPT * pace * (len(steps) - done)
        kept = np.where(least <= NEAR_BOUNDARY, gaps < before, ~going)
        points[live[kept]] = point[kept]
        if step is None or not going.any():
            break

        u = step.apply(region, u, objective.gradient(perturbed.network, trace, step.chain_rule))
        if len(left := np.flatnonzero(going)) < 0.9 * len(live):  # Gathering costs about a tenth of a step.
            live, u = live[left], u[left]
            perturbed, objective, region = perturbed.take(left), objective.take(left), region.take(left)
    return points, least_gaps[-1]
