"""The threat, and the region that it gives each row.

Attacks and proofs work on u = δ / unit over the features that can move, never on x + δ. Frozen columns then cost
nothing, units need no further thought, and float32 keeps its digits even where a column lies near 1e6.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Flags, Floats, Ints
from advcli.threat.box import Box, dot, ratio
from advcli.threat.norms import Norm


@dataclass(frozen=True)
class Threat:
    """A norm and the rules for the `movable` inputs, each array having one entry for each of those."""

    norm: Norm
    movable: Ints
    unit: Floats
    low: Floats
    high: Floats
    rises: Flags
    falls: Flags
    integer: Flags

    def select(self, x: Floats) -> Floats:
        """The movable columns."""
        return x if len(self.movable) == x.shape[1] else x[:, self.movable]

    def room(self, x: Floats, dtype: DTypeLike) -> Box:
        """How far the bounds and column rules let each row move, whatever ε is."""
        x = self.select(x)
        down, up = self._reach(x, self.low, self.falls, dtype), self._reach(x, self.high, self.rises, dtype)
        return Box(*np.broadcast_arrays(down, up))

    def _reach(self, x: Floats, bound: Floats, allowed: Flags, dtype: DTypeLike) -> Floats:
        if allowed.all() and np.isinf(bound).all():
            return np.full((len(x), 1), bound[0], dtype)
        narrow = bound.astype(dtype)
        reach = ((narrow if (narrow == bound).all() else bound) - x).astype(dtype, copy=False)
        if (self.unit != 1).any():
            reach /= self.unit.astype(dtype)
        reach[:, ~allowed] = 0
        return reach

    def region(self, room: Box, radius: Floats) -> "Region":
        """The region of rows with this `room`, each with its own ε (in float64)."""
        column = radius.astype(room.low.dtype)[:, None]
        low, high, step = np.maximum(room.low, -column), np.minimum(room.high, column), None
        if self.integer.any():
            # Whole steps only. The allowance keeps ε = 0.3 with a unit of 10 at three steps.
            unit, whole = self.unit, np.floor(radius[:, None] * self.unit * (1 + 1e-12))
            stretch = unit * (1 + 4 * float(np.finfo(column.dtype).eps))  # Rounding must not cost the last step.
            low, high = (
                np.where(self.integer, way * np.minimum(np.floor(way * side * stretch), whole) / unit, side)
                for way, side in ((-1, low), (1, high))
            )
            low, high = low.astype(column.dtype), high.astype(column.dtype)
            step = np.where(self.integer, 1 / unit, 0).astype(column.dtype)
        ways = None if (self.rises & self.falls).all() else (self.rises, self.falls)
        return Region(self.norm, column, Box(low, high), len(self.movable), step, ways)

    def aim(self, g: Floats) -> Floats:
        """The steepest step of length 1 among the directions that the column rules allow."""
        if not (self.rises & self.falls).all():
            g = g * np.where(g > 0, self.rises, self.falls)
        return self.norm.steepest(g, np.ones(1, g.dtype))

    def moved(self, x: Floats, u: Floats) -> Floats:
        """x + δ in float64."""
        delta = u * self.unit
        delta[:, self.integer] = np.rint(delta[:, self.integer])
        delta += self.select(x)
        Box(self.low, self.high).clip(delta)
        if len(self.movable) == x.shape[1]:
            return delta
        point = x.astype(np.float64)
        point[:, self.movable] = delta
        return point


@dataclass(frozen=True)
class Region:
    """Ball ∩ box for a block of rows, each with its own radius. `step` is the grid of integer features, else 0."""

    norm: Norm
    radius: Floats
    box: Box
    features: int
    step: Floats | None = None
    ways: tuple[Flags, Flags] | None = None  # Which features rise and which fall, if not all do both.

    def take(self, rows: Ints | slice) -> "Region":
        return replace(self, radius=self.radius[rows], box=self.box.take(rows))

    def origin(self) -> Floats:
        return np.zeros((len(self.radius), self.features), self.radius.dtype)

    def sample(self, rng: np.random.Generator) -> Floats:
        return self.box.clip(self.norm.sample(rng, (len(self.radius), self.features)) * self.radius)

    def along(self, direction: Floats) -> Floats:
        """A whole ε in a direction of length 1, clipped to the box."""
        return self.snap(self.box.clip(direction * self.radius))

    def advance(self, u: Floats, g: Floats, size: Floats) -> Floats:
        """One step of the textbook iteration."""
        return self.confine(self.stride(u, g, size))

    def stride(self, u: Floats, g: Floats, size: Floats) -> Floats:
        """u plus a steepest step, none of which is spent on a forbidden direction."""
        if self.ways:
            g = g * (np.where(g > 0, *self.ways) | (u != 0))
        step = self.norm.stride(g, size, u, self.radius, self.box)
        step += u
        return step

    def confine(self, u: Floats) -> Floats:
        return self.norm.confine(u, self.radius, self.box)

    def project(self, u: Floats) -> Floats:
        return self.norm.project(u, self.radius, self.box)

    def maximise(self, g: Floats, rough: bool = False) -> Floats:
        return self.norm.maximise(g, self.radius, self.box, rough)

    def ceiling(self, functions: Floats) -> Floats:
        return self.norm.ceiling(functions, self.radius, self.box)

    def extent(self, functions: Floats) -> tuple[Floats, Floats]:
        """How far below and above zero each of some shared linear functions can go."""
        return self.ceiling(-functions), self.ceiling(functions)

    def contains(self, u: Floats, tolerance: float) -> Flags:
        """Whether each point is finite, in the box, and within a share `tolerance` of the ball and the integer grid."""
        inside = (self.norm.length(u) <= self.radius * (1 + tolerance))[:, 0]
        inside &= ((u >= self.box.low) & (u <= self.box.high)).all(axis=1)
        if self.step is not None:
            inside &= (np.abs(u - self._nearest(u)) <= tolerance * np.abs(u)).all(axis=1)
        return inside

    def breach(self, functions: Floats, limits: Floats) -> tuple[Flags, Floats]:
        """For each row, whether any of the linear functions reaches its limit in the region, and a point that does.

        The quick ceiling rules most out; the rest are maximised exactly, the likeliest first. NaN counts as reached.
        """
        excess = np.fmin(self.ceiling(functions) - limits, np.inf)
        reached, points = np.zeros(len(limits), bool), self.origin()
        while len(rows := np.flatnonzero(~reached & ((excess >= 0).any(axis=1)))):
            which = excess[rows].argmax(axis=1)
            chosen = functions[which] if functions.ndim == 2 else functions[rows, which]
            points[rows] = best = self.take(rows).maximise(chosen)
            reached[rows] = ~(dot(chosen, best)[:, 0] < limits[rows, which])
            excess[rows, which] = -np.inf
        return reached, points

    def snap(self, u: Floats) -> Floats:
        """A point near u whose integer features are whole. The other features take up the slack in the budget."""
        if self.step is None:
            return u
        order, free = self.norm.order, u * (self.step == 0)
        nearest = self._nearest(u) - free
        if order == np.inf:
            return self.box.clip(nearest + free)
        # Round towards zero, then outwards again, the closest calls first, for as long as the budget lasts.
        inner = nearest - np.sign(nearest) * self.step * (np.abs(nearest) > np.abs(u))
        rows, rank = np.arange(len(u))[:, None], np.argsort(ratio(np.abs(nearest - u), self.step), axis=1)
        costs = np.abs(nearest) ** order - np.abs(inner) ** order
        budget = self.radius**order * (1 + 8 * np.finfo(u.dtype).eps) - self.norm.length(inner) ** order
        afforded = np.empty(u.shape, bool)
        afforded[rows, rank] = np.cumsum(costs[rows, rank], axis=1) <= budget
        whole = np.where(afforded, nearest, inner)
        left = np.maximum(self.norm.length(u) ** order - self.norm.length(whole) ** order, 0) ** (1 / order)
        return self.box.clip(whole + free * ratio(left, self.norm.length(free)))

    def _nearest(self, u: Floats) -> Floats:
        assert self.step is not None
        return np.where(self.step > 0, np.rint(ratio(u, self.step)) * self.step, u)
