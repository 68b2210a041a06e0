"""Projected steepest ascent: the loop behind every iterative attack, and behind training."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.goals import Goal
from advcli.attacks.scene import View, steady
from advcli.models.network import Backstep
from advcli.threat.region import Region

CLEAR = 1e-4
"""A share of the starting gap. A point this far past the boundary needs no further work; one this near is judged."""

PACE_STEPS = 6

Advance = Callable[[Region, Floats, Floats, Floats], Floats]
Gap = Callable[[Ints, Floats], Floats]
"""Given positions in the block and their scores, how far each is from success, as a share of the clean row's gap."""


def ascend(view: View, goal: Goal, region: Region, u: Floats | None, sizes: Iterable[Floats]) -> Floats:
    """The last iterate (Kurakin et al., 2016). None starts from the clean row."""
    for size in sizes:
        gradient = view.gradient(view.trace(u), goal)
        u = region.advance(region.origin() if u is None else u, gradient, size)
    return region.origin() if u is None else region.snap(u)


class Move(NamedTuple):
    """One step of a climb. Its size is `share` of the row's ε, plus `fixed`."""

    share: float
    fixed: float = 0.0
    advance: Advance = Region.advance
    through: Backstep = steady


class Climb(NamedTuple):
    points: Floats  # Where each row ended, or came within CLEAR of success.
    gaps: Floats  # The least gap on the way, as a share of the clean row's. At or below zero is a success.


def climb(
    view: View, goal: Goal, region: Region, u: Floats, moves: Sequence[Move], gap: Gap, patience: int | None = None
) -> Climb:
    """Ascend, judging every iterate. A row leaves the block once it has clearly succeeded.

    After `patience` steps, so does one that would fall short even at twice its recent pace.
    """
    points, live = np.empty_like(u), np.arange(len(u))
    least = deque([np.full(len(u), np.inf)], maxlen=PACE_STEPS + 1)
    for done, move in enumerate([*moves, None]):
        point = region.snap(u)
        trace = view.trace(point)
        gaps, before = gap(live, trace.scores), least[-1][live]
        least.append(least[-1].copy())
        least[-1][live] = best = np.fmin(before, gaps)
        going = (best > -CLEAR) & (move is not None)
        if patience and done >= patience:
            going &= best < 0.01 + 2 * (len(moves) - done) * (least[0][live] - best) / PACE_STEPS
        keep = np.where(best <= CLEAR, gaps < before, ~going)
        points[live[keep]] = point[keep]
        if move is None or not going.any():
            break
        u = move.advance(region, u, view.gradient(trace, goal, move.through), move.share * region.radius + move.fixed)
        if len(left := np.flatnonzero(going)) < 0.9 * len(live):  # Gathering costs about a tenth of a step.
            live, u, view, goal, region = live[left], u[left], view.take(left), goal.take(left), region.take(left)
    return Climb(points, least[-1])
