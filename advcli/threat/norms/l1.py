"""L1: the features' moves add up to at most ε."""

import numpy as np

from advcli.arrays import Flags, Floats, apply_linear, positive_part, row_sum, safe_divide
from advcli.threat import knapsack
from advcli.threat.box import Box
from advcli.threat.lattice import Lattice
from advcli.threat.norms.protocol import Norm, Polytope, Pullback, random_signs, weighted_sum

FLOAT64_LEAST_EXPONENT = -600.0  # Short of float64's underflow.


class L1(Norm):
    def length(self, u: Floats) -> Floats:
        return row_sum(np.abs(u))

    def dual_length(self, g: Floats) -> Floats:
        return np.asarray(np.abs(g).max(axis=1, keepdims=True))

    def joined(self, length: Floats, other: Floats) -> Floats:
        return length + other

    def remaining_radius(self, radius: Floats, used: Floats) -> Floats:
        return radius - used

    def steepest(self, g: Floats, size: Floats) -> Floats:
        best = np.abs(g).argmax(axis=1)[:, None]
        step = np.zeros_like(g)
        np.put_along_axis(step, best, size * np.sign(np.take_along_axis(g, best, axis=1)), axis=1)
        return step

    def ascent_step(self, g: Floats, size: Floats, u: Floats, radius: Floats, box: Box) -> Floats:
        """What a feature at its bound cannot take goes to the next steepest. The ball's own edge is no bound."""
        low = box.low - size * (box.low <= -radius)
        high = box.high + size * (box.high >= radius)
        return self.maximise(g, size, Box(low - u, high - u))

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        size = np.abs(u)
        size -= _soft_threshold(size, box.extent(u), radius)
        u = box.clip(np.sign(u) * positive_part(size))
        u *= np.minimum(safe_divide(radius, self.length(u)), 1)  # The threshold is known only to within rounding.
        return u

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        return np.sign(g) * _spend_greedily(np.abs(g), box.extent(g), radius)

    def upper_bound(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        """By duality, for any θ ≥ 0, f·u ≤ θ radius + the most that the box gives for the part of f beyond θ."""
        largest = np.abs(functions).max(axis=-1, keepdims=True)
        bound = radius * largest[..., 0]
        if box.low.shape[1] == functions.shape[-1]:  # Otherwise one column stands for all, and the box is the ball's.
            for theta in (0 * largest, 0.5 * largest, 0.75 * largest):
                beyond = box.upper_bound(positive_part(functions - theta), positive_part(-theta - functions))
                bound = np.minimum(bound, radius * theta[..., 0] + beyond)
        return np.asarray(bound)

    def smooth_upper_bound(self, functions: Floats, width: float, radius: float, box: Box) -> tuple[Floats, Pullback]:
        """A log-sum-exp over the allowed directions. As under L2, a bound that has yet to be reached is left out."""
        falls, rises = (side.astype(np.float64) for side in box.directions())
        scaled = functions.astype(np.float64) / width
        top = np.maximum(scaled * rises.max(axis=0), scaled * falls.min(axis=0)).max(axis=1, keepdims=True)
        up, down, still = (np.exp(np.clip(gain - top, FLOAT64_LEAST_EXPONENT, 0)) for gain in (scaled, -scaled, 0.0))
        sums = apply_linear(up, rises) - apply_linear(down, falls) + still.T

        def pullback(weights: Floats) -> Floats:
            weights = radius * weights / sums
            return np.asarray(weighted_sum(weights, rises) * up + weighted_sum(weights, falls) * down)

        return radius * width * (top.T + np.log(sums)), pullback

    def round(self, u: Floats, radius: Floats, lattice: Lattice) -> Floats:
        return lattice.round_within(u, radius, power=1)

    def search_lattice(
        self, g: Floats, targets: Floats, radius: Floats, box: Box, lattice: Lattice
    ) -> tuple[Flags, Floats]:
        return knapsack.search(
            g, targets, radius, box, lattice, 1, lambda gain, price: np.where(gain > price, np.inf, 0)
        )

    def polytope(self, low: Floats, high: Floats) -> Polytope:
        """Each feature has a piece that falls and one that rises."""
        features, zeros = np.arange(len(low)), np.zeros(len(low))
        return Polytope(np.tile(features, 2), np.r_[low, zeros], np.r_[zeros, high], np.r_[zeros - 1, zeros + 1])

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        sizes = rng.standard_exponential(shape, np.float32)
        return random_signs(rng, shape) * sizes * safe_divide(1.0, row_sum(sizes))


def _soft_threshold(size: Floats, cap: Floats, budget: Floats) -> Floats:
    """The least θ ≥ 0 with Σ clip(size − θ, 0, cap) ≤ budget in each row: Newton's method inside a bracket."""
    found = np.zeros_like(budget)
    live = np.arange(len(size))
    theta, below, above = found.copy(), found.copy(), size.max(axis=1, keepdims=True)
    resolution = 8 * np.finfo(size.dtype).eps
    while len(live):
        kept = positive_part(size - theta)
        slope = row_sum(((kept > 0) & (kept <= cap)).astype(size.dtype))
        excess = row_sum(np.minimum(kept, cap, out=kept)) - budget
        found[live] = theta
        below, above = np.where(excess > 0, theta, below), np.where(excess > 0, above, theta)
        moving = np.flatnonzero(
            (abs(excess) > resolution * (budget + slope * theta)) & (above - below > resolution * above)
        )
        theta = theta + safe_divide(excess, slope)
        theta = np.where((below < theta) & (theta < above), theta, (below + above) / 2)
        if len(moving) < len(live):
            live, size, cap, budget = live[moving], size[moving], cap[moving], budget[moving]
            theta, below, above = theta[moving], below[moving], above[moving]
    return found


def _spend_greedily(gain: Floats, cap: Floats, budget: Floats, most: int = 16) -> Floats:
    """Share each row's budget among its features, those that gain most first and each up to its cap.

    Few features get any, so only the best `most` are sorted, and more in the rows where those prove too few.
    """
    gain = gain * (cap > 0)
    most = min(most, gain.shape[1])
    rows = np.arange(len(gain))[:, None]
    best = np.argpartition(-gain, most - 1, axis=1)[:, :most]
    best = best[rows, np.argsort(-gain[rows, best], axis=1)]
    caps = cap[rows, best]
    spent = np.cumsum(caps, axis=1)
    shares = np.zeros_like(gain)
    shares[rows, best] = np.clip(budget - (spent - caps), 0, caps)
    short = np.flatnonzero((spent[:, -1] < budget[:, 0]) & (caps[:, -1] > 0))
    if len(short) and most < gain.shape[1]:
        shares[short] = _spend_greedily(gain[short], cap[short], budget[short], 4 * most)
    return shares
