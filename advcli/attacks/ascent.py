"""Projected steepest ascent: the loop behind every iterative attack, and behind training."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.goals import Goal
from advcli.attacks.scene import View, steady
from advcli.models.network import Backstep
from advcli.threat.region import Region

CLEAR = 1e-4
"""A share of the starting gap. A point this far past the boundary needs no further work; one this near is judged."""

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


def climb(view: View, goal: Goal, region: Region, u: Floats, moves: Iterable[Move], gap: Gap) -> Climb:
    """Ascend, judging every iterate. Rows leave the block once they have clearly succeeded."""
    points, least, live = np.empty_like(u), np.full(len(u), np.inf, u.dtype), np.arange(len(u))
    for move in [*moves, None]:
        point = region.snap(u)
        trace = view.trace(point)
        gaps = gap(live, trace.scores)
        keep = (gaps < least[live]) & (gaps <= CLEAR)
        least[live] = np.fmin(least[live], gaps)
        if move is None:
            keep |= least[live] > CLEAR
        points[live[keep]] = point[keep]
        going = np.flatnonzero(least[live] > -CLEAR)
        if move is None or not len(going):
            break
        u = move.advance(region, u, view.gradient(trace, goal, move.through), move.share * region.radius + move.fixed)
        if len(going) < 0.9 * len(live):  # Gathering costs about a tenth of a step.
            live, u, view, goal, region = live[going], u[going], view.take(going), goal.take(going), region.take(going)
    return Climb(points, least)
