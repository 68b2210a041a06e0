"""L2: the Euclidean length of the move is at most ε."""

import numpy as np

from advcli.arrays import Flags, Floats, positive_part, row_dot, row_sum, safe_divide
from advcli.threat import knapsack
from advcli.threat.box import Box
from advcli.threat.lattice import Lattice
from advcli.threat.norms.protocol import Norm, Pullback, weighted_sum


class L2(Norm):
    def length(self, u: Floats) -> Floats:
        return np.sqrt(row_dot(u, u))

    def dual_length(self, g: Floats) -> Floats:
        return self.length(g)

    def joined(self, length: Floats, other: Floats) -> Floats:
        return np.hypot(length, other)

    def remaining_radius(self, radius: Floats, used: Floats) -> Floats:
        return np.sqrt((radius - used) * (radius + used))

    def steepest(self, g: Floats, size: Floats) -> Floats:
        squares = row_dot(g, g)
        if not ((squares > 1e-20) & (squares < 1e20)).all():  # The squares left the range of float32.
            g = g * safe_divide(1.0, np.abs(g).max(axis=1, keepdims=True))
            squares = row_dot(g, g)
        return g * safe_divide(size, np.sqrt(squares))

    def textbook_project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        """Onto the ball, and then onto the box."""
        u *= np.minimum(safe_divide(radius, self.length(u)), 1)
        return box.clip(u)

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        if _holds_ball(box, radius):
            return self.textbook_project(u, radius, box)
        extent = box.extent(u)
        u = u * (extent > 0)
        u *= np.minimum(_largest_scale(u, extent, radius, rough=False), 1)
        return box.clip(u)

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        if _holds_ball(box, radius):
            return box.clip(self.steepest(g, radius))
        extent = box.extent(g)
        u = self.steepest(g * (extent > 0), radius)
        u *= _largest_scale(u, extent, radius, rough)
        return box.clip(u)

    def upper_bound(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        positive = positive_part(functions)
        negative = positive - functions
        by_box = box.upper_bound(positive, negative)
        squares = box.directions().upper_bound(np.square(positive, out=positive), np.square(negative, out=negative))
        underflow = functions.shape[-1] * np.finfo(squares.dtype).tiny
        by_ball: Floats = radius * np.sqrt(squares + underflow)
        return np.minimum(by_box, by_ball)

    def smooth_upper_bound(self, functions: Floats, width: float, radius: float, box: Box) -> tuple[Floats, Pullback]:
        """A bound that a feature has yet to reach is left out, which only makes the adversary stronger."""
        falls, rises = directions = box.directions()
        positive, negative = np.maximum(functions, 0), np.minimum(functions, 0)
        length = np.sqrt(directions.upper_bound(np.square(positive), np.square(negative)) + width**2)

        def pullback(weights: Floats) -> Floats:
            weights = radius * weights / length
            return weighted_sum(weights, rises) * positive - weighted_sum(weights, falls) * negative

        return radius * (length - width), pullback

    def round(self, u: Floats, radius: Floats, lattice: Lattice) -> Floats:
        return lattice.round_within(u, radius, power=2)

    def search_lattice(
        self, g: Floats, targets: Floats, radius: Floats, box: Box, lattice: Lattice
    ) -> tuple[Flags, Floats]:
        return knapsack.search(g, targets, radius, box, lattice, 2, lambda gain, price: gain / (2 * price))

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return self.steepest(rng.standard_normal(shape, np.float32), np.ones(1, np.float32))


def _holds_ball(box: Box, radius: Floats) -> bool:
    return box.low.shape[1] == 1 and bool((box.high == radius).all() and (box.low == -radius).all())


def _largest_scale(v: Floats, extent: Floats, radius: Floats, rough: bool) -> Floats:
    """The largest t that keeps clip(t v) in the ball. Both the projection and the maximiser have that form.

    Its squared length, Σ min(t² v², extent²), is concave and piecewise linear in t², so Newton's method rises to the
    answer in a few steps. A `rough` answer takes one step, and may fall a little short. It overwrites `extent`.
    """
    rate, cap, target = np.square(v), np.square(extent, out=extent), np.square(radius)
    squared = safe_divide(target, row_sum(rate))
    live = np.arange(len(rate))
    while len(live):
        terms = squared[live] * rate
        slope = row_dot(rate, (terms < cap).astype(rate.dtype))
        spent = row_sum(np.minimum(terms, cap, out=terms))
        step = safe_divide(np.maximum(target - spent, 0), slope)
        squared[live] += step
        if rough:
            break
        moving = np.flatnonzero(step > 32 * np.finfo(rate.dtype).eps * squared[live])
        if len(moving) < len(live):
            live, rate, cap, target = live[moving], rate[moving], cap[moving], target[moving]
    return np.sqrt(squared)
