"""The box half of a region, and the one-dimensional equations that arise where it meets a ball."""

from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints


class Box(NamedTuple):
    """low ≤ 0 ≤ high, a row for each data row. One column stands for all where the features are alike."""

    low: Floats
    high: Floats

    def take(self, rows: Ints | slice) -> "Box":
        return Box(gather(self.low, rows), gather(self.high, rows))

    def clip(self, u: Floats) -> Floats:
        """Clip in place. Two passes are twice as fast as np.clip with array limits."""
        np.maximum(u, self.low, out=u)
        np.minimum(u, self.high, out=u)
        return u

    def room(self, direction: Floats) -> Floats:
        """How far each feature may go the way that `direction` points. np.where is five times slower."""
        room = self.high * (direction > 0)
        room -= self.low * (direction < 0)
        return room

    def ceiling(self, up: Floats, down: Floats) -> Floats:
        """The largest value over the box of each linear function up − down, given as its two non-negative parts."""
        return weigh(up, self.high) - weigh(down, self.low)


def gather(array: Floats, rows: Ints | slice) -> Floats:
    """array[rows], for reading. Where that is all of them in order, nothing is copied."""
    whole = not isinstance(rows, slice) and len(rows) == len(array) and (rows[1:] > rows[:-1]).all()
    return array if whole else array[rows]


def weigh(functions: Floats, rows: Floats) -> Floats:
    """[rows, k] values of k linear functions, either shared ([k, d]) or each row's own ([rows, k, d])."""
    if rows.shape[1] == 1:
        return np.asarray(rows * np.einsum("...d->...", functions))
    return rows @ functions.T if functions.ndim == 2 else (functions @ rows[:, :, None])[:, :, 0]


def dot(a: Floats, b: Floats) -> Floats:
    """Row by row, as a column."""
    product: Floats = np.einsum("ij,ij->i", a, b)
    return product[:, None]


def total(a: Floats) -> Floats:
    """Row sums, as a column."""
    sums: Floats = np.einsum("ij->i", a)
    return sums[:, None]


def ratio(a: Floats | float, b: Floats) -> Floats:
    """a / b for b ≥ 0, and 0 where b is too small to divide by."""
    tiny = 1e-34 if b.dtype == np.float32 else 1e-280
    return a * (b > tiny) / np.maximum(b, tiny)


def fill(rate: Floats, cap: Floats, target: Floats, rough: bool = False) -> Floats:
    """The s at which Σ min(s rate, cap) reaches `target` in each row, or at which every cap is met.

    The sum is concave and piecewise linear in s, so Newton's method rises to the answer in a few steps.
    A `rough` answer takes one step, and may fall a little short. The rate must be 0 where the cap is.
    """
    level = ratio(target, total(rate))
    live, tolerance = np.arange(len(rate)), 32 * np.finfo(rate.dtype).eps
    while len(live):
        poured = level[live] * rate
        slope = dot(rate, (poured < cap).astype(rate.dtype))
        step = ratio(np.maximum(target - total(np.minimum(poured, cap, out=poured)), 0), slope)
        level[live] += step
        if rough:
            break
        moving = np.flatnonzero(step > tolerance * level[live])
        if len(moving) < len(live):
            live, rate, cap, target = live[moving], rate[moving], cap[moving], target[moving]
    return level


def threshold(size: Floats, cap: Floats, budget: Floats) -> Floats:
    """The least θ ≥ 0 with Σ clip(size − θ, 0, cap) ≤ budget in each row: Newton's method inside a bracket."""
    found = np.zeros_like(budget)
    live = np.arange(len(size))
    theta, below, above = found.copy(), found.copy(), size.max(axis=1, keepdims=True)
    resolution = 8 * np.finfo(size.dtype).eps
    while len(live):
        kept = np.clip(size - theta, 0, np.inf)
        slope = total(((kept > 0) & (kept <= cap)).astype(size.dtype))
        excess = total(np.minimum(kept, cap, out=kept)) - budget
        found[live] = theta
        below, above = np.where(excess > 0, theta, below), np.where(excess > 0, above, theta)
        moving = np.flatnonzero(
            (abs(excess) > resolution * (budget + slope * theta)) & (above - below > resolution * above)
        )
        theta = theta + ratio(excess, slope)
        theta = np.where((below < theta) & (theta < above), theta, (below + above) / 2)
        if len(moving) < len(live):
            live, size, cap, budget = live[moving], size[moving], cap[moving], budget[moving]
            theta, below, above = theta[moving], below[moving], above[moving]
    return found


def spend(worth: Floats, cap: Floats, budget: Floats, most: int = 16) -> Floats:
    """Share each row's budget among its features, the worthiest first and each up to its cap (a fractional knapsack).

    Few features get any, so only the `most` worthiest are sorted, and more in the rows where those prove too few.
    """
    worth = worth * (cap > 0)
    rows, most = np.arange(len(worth))[:, None], min(most, worth.shape[1])
    best = np.argpartition(-worth, most - 1, axis=1)[:, :most]
    best = best[rows, np.argsort(-worth[rows, best], axis=1)]
    caps = cap[rows, best]
    spent = np.cumsum(caps, axis=1)
    shares = np.zeros_like(worth)
    shares[rows, best] = np.clip(budget - (spent - caps), 0, caps)
    short = np.flatnonzero((spent[:, -1] < budget[:, 0]) & (caps[:, -1] > 0))
    if len(short) and most < worth.shape[1]:
        shares[short] = spend(worth[short], cap[short], budget[short], 4 * most)
    return shares
