"""The search along ε. Each row looks for its own limit, so a curve costs little more than one of its points.

A row carries two radii. `broken_at` is the smallest at which an example is known: 0 if the clean row is wrong, and +∞
if there is none. `certified_to` is the largest at which it is proved, or −∞. The grid only says which radius is next.
"""

from collections.abc import Callable

import numpy as np

from advcli.arrays import Flags, Floats, Ints

RadiusTest = Callable[[Ints, Floats], Flags]
"""Given rows and a radius for each, says for which of them something is true there."""


def next_below(grid: Floats, radii: Floats) -> Floats:
    """The largest ε of the grid below each radius, or −∞."""
    return np.asarray(np.r_[-np.inf, grid][np.searchsorted(grid, radii)])


def next_above(grid: Floats, radii: Floats) -> Floats:
    """The smallest ε of the grid that reaches each radius, or +∞."""
    return np.asarray(np.r_[grid, np.inf][np.searchsorted(grid, radii)])


def significant(radii: Floats, digits: int) -> Floats:
    """Radii above 0, rounded so that they print with this many digits."""
    shift = digits - 1 - np.floor(np.log10(radii))
    up, down = 10 ** np.maximum(shift, 0), 10 ** np.maximum(-shift, 0)  # Only whole powers of ten are exact.
    return np.asarray(np.rint(radii * up / down) / up * down)


def geometric_grid(first: float, last: float, ratio: float) -> Floats:
    """The powers of the ratio that cover this range, to four digits."""
    low, high = np.log([first, last]) / np.log(ratio)
    return significant(ratio ** np.arange(np.floor(low), high + 1), 4)


def undecided(grid: Floats, certified_to: Floats | float, broken_at: Floats) -> Ints:
    """The rows that are neither proved nor broken at some ε of the grid."""
    return np.flatnonzero(next_below(grid, broken_at) > certified_to)


def count_unbroken(grid: Floats, broken_at: Floats) -> Ints:
    return len(broken_at) - np.searchsorted(np.sort(broken_at), grid, side="right")


def count_certified(grid: Floats, certified_to: Floats) -> Ints:
    return len(certified_to) - np.searchsorted(np.sort(certified_to), grid)


def bisect_radius(
    fails: RadiusTest, rows: Ints, grid: Floats, holds_at: Floats, fails_at: Floats, stride: int = 0
) -> Floats:
    """For each row, the last ε of the grid before it `fails`, between one radius where it holds and one where it fails.

    Plain bisection, unless the answer is expected near one end: a `stride` of n starts n values above `holds_at`, and
    one of −n starts that many below `fails_at`. Strides then double.
    """
    low, high = np.searchsorted(grid, holds_at, side="right") - 1, np.searchsorted(grid, fails_at)
    while len(live := np.flatnonzero(high - low > 1)):
        middle = (low[live] + high[live]) // 2
        if stride > 0:
            middle = np.minimum(middle, low[live] + stride)
        elif stride < 0:
            middle = np.maximum(middle, high[live] + stride)
        failed = fails(rows[live], grid[middle])
        high[live[failed]] = middle[failed]
        low[live[~failed]] = middle[~failed]
        stride *= 2
    return np.where(low < 0, -np.inf, grid[low])
