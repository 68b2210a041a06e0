"""Enclosing lines for any activation whose points of inflection are known.

For a slope s, the lowest line above f has the offset max(f(z) − s z). The knots cut the interval into pieces. Where f
is convex or straight, that maximum is at an end of the piece. Where it is concave, f lies below its tangent at any
point t of the piece, so the maximum is at most that of tangent(z) − s z, which is at an end too. That holds for every
s and t, so their searches can be rough. The line below f is the negative of the line above −f.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from advcli.arrays import Floats, safe_divide
from advcli.models.activations.protocol import Activation, Lines

Elementwise = Callable[[Floats], Floats]

SLOPE_ROUNDS = 3
"""More rounds narrow the gap between the lines by less than a hundredth."""

SAMPLES = np.sinh(np.linspace(-4, 4, 1024))
"""Where slopes are tabulated, to find t. They are dense near 0, where every activation does its bending."""

ROUNDING = 64 * float(np.finfo(np.float64).eps)
"""f and its slope are right to a few units in the last place of 1 + |z| and of 1. Offsets allow this share of those."""


@dataclass(frozen=True)
class Smooth(Activation):
    """It falls until `lowest_at`, and then rises. `curvature` is the sign of f″ on each side of the `knots`."""

    function: Elementwise
    slope: Elementwise
    knots: tuple[float, ...]
    curvature: tuple[int, ...]
    lowest_at: float = -np.inf
    steepest: float = 1.0
    saturates = False
    initial_gain = 1.0
    rounding_floor = 1.0

    def forward(self, z: Floats) -> Floats:
        return self.function(z)

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        return gradient * self.slope(z)

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        return gradient * self.slope(z / (1 + width))

    def extreme_points(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        if self.lowest_at == -np.inf:
            return low, high
        least_at = np.clip(np.full_like(low, self.lowest_at), low, high)
        return least_at, np.where(self.function(low) > self.function(high), low, high)

    def lines(self, low: Floats, high: Floats) -> Lines:
        ends = low.astype(np.float64), high.astype(np.float64)
        points = np.stack([ends[0], *(np.clip(knot, *ends) for knot in self.knots), ends[1]])
        values = self.function(points)
        lower_slope, under = self._line_above(-1, points, -values)
        upper_slope, over = self._line_above(1, points, values)
        error = ROUNDING * self.steepest * (1 + np.abs(ends[0]) + np.abs(ends[1]))
        return Lines(*(each.astype(low.dtype) for each in (-lower_slope, -under - error, upper_slope, over + error)))

    def _line_above(self, sign: int, points: Floats, values: Floats) -> tuple[Floats, Floats]:
        """A line above sign × f that is about the lowest at the middle. `points` are the pieces' ends.

        That line touches on both sides of the middle. So each round takes the slope of a chord across the middle, and
        moves one end of the chord to where a line of that slope touches.
        """
        middle = (points[0] + points[-1]) / 2
        chord, heights = points[[0, -1]], values[[0, -1]]
        best = np.full((3, *middle.shape), np.inf)
        for _ in range(SLOPE_ROUNDS):
            slope = np.clip(safe_divide(heights[1] - heights[0], chord[1] - chord[0]), -self.steepest, self.steepest)
            offset, touch, height = self._highest(sign, slope, points, values)
            line = np.stack([slope * middle + offset, slope, offset])
            best = np.where(line[0] >= best[0], best, line)
            moved = np.stack([touch < middle, touch >= middle])
            chord, heights = np.where(moved, touch, chord), np.where(moved, height, heights)
        return best[1], best[2]

    def _highest(self, sign: int, slope: Floats, points: Floats, values: Floats) -> Floats:
        """A bound on sign × f(z) − slope × z, a point where it is about reached, and sign × f there."""
        candidates = [(value - slope * z, z, value) for z, value in zip(points, values, strict=True)]
        for piece, limits in enumerate(pairwise([-np.inf, *self.knots, np.inf])):
            if sign * self.curvature[piece] < 0:
                start, end = points[piece : piece + 2]
                table = np.unique(np.clip(SAMPLES, *limits))[::-1]  # Backwards, so that its slopes rise.
                t = np.clip(np.interp(slope, sign * self.slope(table), table), start, end)
                value, excess = sign * self.function(t), sign * self.slope(t) - slope
                candidates.append((value - slope * t + np.maximum(excess * (start - t), excess * (end - t)), t, value))
        stacked = np.array(candidates)
        return np.asarray(np.take_along_axis(stacked, stacked[:, :1].argmax(axis=0)[None], axis=0)[0])
