"""Smooth, convex forms of the region's ceiling, for training linear models.

They are exact, but for the smoothing, under L∞ and wherever a bound only forbids a direction. Under L2 and L1 a bound
that a feature has yet to reach is left out, which only makes the adversary stronger.
"""

from collections.abc import Callable

import numpy as np

from advcli.arrays import Floats
from advcli.threat.box import Box, weigh
from advcli.threat.region import Region

Pullback = Callable[[Floats], Floats]
"""Given a weight for each row and function, the weighted sum's gradient in the functions."""

Ceiling = Callable[[Floats, float], tuple[Floats, Pullback]]
"""Given [k, d] linear functions and a smoothing width, their [rows, k] largest values."""


def smooth_ceiling(region: Region) -> Ceiling:
    """For a region with one radius for all rows."""
    radius, (low, high) = float(region.radius[0, 0]), region.box
    if (low == low[0]).all() and (high == high[0]).all():
        low, high = low[:1].copy(), high[:1].copy()
    if region.norm.order == np.inf:
        return _summed(Box(low, high))
    ways = Box(np.sign(low), np.sign(high))
    return _rooted(ways, radius) if region.norm.order == 2 else _largest(ways, radius)


def _gather(weights: Floats, side: Floats) -> Floats:
    return (weights.sum(axis=0, keepdims=True) if len(side) == 1 else weights).T @ side


def _summed(box: Box) -> Ceiling:
    def ceiling(functions: Floats, width: float) -> tuple[Floats, Pullback]:
        size = np.sqrt(np.square(functions) + width**2)
        slope = functions / size

        def pullback(weights: Floats) -> Floats:
            return (_gather(weights, box.high) * (1 + slope) + _gather(weights, box.low) * (1 - slope)) / 2

        return box.ceiling((size - width + functions) / 2, (size - width - functions) / 2), pullback

    return ceiling


def _rooted(ways: Box, radius: float) -> Ceiling:
    def ceiling(functions: Floats, width: float) -> tuple[Floats, Pullback]:
        up, down = np.maximum(functions, 0), np.minimum(functions, 0)
        length = np.sqrt(ways.ceiling(np.square(up), np.square(down)) + width**2)

        def pullback(weights: Floats) -> Floats:
            return radius * (_gather(weights / length, ways.high) * up - _gather(weights / length, ways.low) * down)

        return radius * (length - width), pullback

    return ceiling


def _largest(ways: Box, radius: float) -> Ceiling:
    ways = Box(ways.low.astype(np.float64), ways.high.astype(np.float64))
    floor = (
        600.0  # A row whose best allowed feature lies this many widths below the best of all is charged for that much.
    )

    def ceiling(functions: Floats, width: float) -> tuple[Floats, Pullback]:
        exact = functions.astype(np.float64) / width
        top = np.maximum(exact * ways.high.max(axis=0), exact * ways.low.min(axis=0)).max(axis=1, keepdims=True)
        up, down, still = (np.exp(np.clip(each - top, -floor, 0)) for each in (exact, -exact, 0.0))
        sums = weigh(up, ways.high) - weigh(down, ways.low) + still.T

        def pullback(weights: Floats) -> Floats:
            return np.asarray(
                radius * (_gather(weights / sums, ways.high) * up + _gather(weights / sums, ways.low) * down)
            )

        return radius * width * (top.T + np.log(sums)), pullback

    return ceiling
