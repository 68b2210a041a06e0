"""Features that cannot take every value in their box: integer and two-valued columns, and some missing cells."""

from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, row_sum, safe_divide
from advcli.threat.box import Box

EPSILON_ROUNDING = 6e-12
"""A spec's ε is kept to 12 digits, so 8/255 may be short by this share. Proofs and whole steps get it back."""


class UnevenSteps(NamedTuple):
    """One feature that takes only these sorted `levels`, between the first and the last. Each row is `at` a value."""

    feature: int
    levels: Floats
    at: Floats

    def neighbours(self, moves: Floats) -> tuple[Floats, Floats]:
        """As `Lattice.neighbours`. Beyond the levels, a move is its own neighbour."""
        above = np.searchsorted(self.levels, self.at + moves)
        known = (above > 0) & (above < len(self.levels))
        low, high = (np.where(known, self.levels.take(i, mode="clip") - self.at, moves) for i in (above - 1, above))
        inner, outer = np.where(moves > 0, low, -high), np.where(moves > 0, high, -low)
        return np.maximum(inner, 0), outer


class Lattice(NamedTuple):
    """In each direction a feature stays, or moves by `start` plus whole `step`s. A step of 0 allows any further move.

    `start` is 0 but for a missing cell whose fill value lies between two steps or outside the bounds. The cell may
    then stay missing, or jump to a value that the column allows. Behind a curve, `start` is the shortest move.
    """

    start: Box
    step: Floats
    uneven: tuple[UnevenSteps, ...] = ()

    def take(self, rows: Ints | slice) -> Lattice:
        return Lattice(self.start.take(rows), self.step, tuple(each._replace(at=each.at[rows]) for each in self.uneven))

    def neighbours(self, u: Floats) -> tuple[Floats, Floats]:
        """The sizes of the allowed moves on either side of each entry of u."""
        inner, outer = neighbours(np.abs(u), self.start.extent(u), self.step)
        for each in self.uneven:
            inner[:, each.feature], outer[:, each.feature] = each.neighbours(u[:, each.feature])
        return inner, outer

    def nearest(self, u: Floats) -> Floats:
        inner, outer = self.neighbours(u)
        size = np.abs(u)
        nearer = np.where(outer - size < size - inner, outer, inner)
        return np.copysign(nearer, u)

    def round_within(self, u: Floats, radius: Floats, power: float) -> Floats:
        """A lattice point near u, in the ball Σ |u|^power ≤ radius^power. Continuous features take up the slack."""
        size = np.abs(u)
        continuous = (self.step == 0) & (self.start.extent(u) == 0)
        inner, outer = self.neighbours(u)
        inner[continuous] = 0
        nearest = np.where(~continuous & (outer - size < size - inner), outer, inner)

        # Round towards zero, then outwards again, the closest calls first, for as long as the budget lasts.
        tolerance = power * EPSILON_ROUNDING + 8 * np.finfo(u.dtype).eps
        budget = radius**power * (1 + tolerance) - row_sum(inner**power)
        rows = np.arange(len(u))[:, None]
        order = np.argsort(safe_divide(np.abs(nearest - size), outer - inner), axis=1)
        affordable = np.empty(u.shape, bool)
        affordable[rows, order] = np.cumsum((nearest**power - inner**power)[rows, order], axis=1) <= budget
        rounded = np.where(affordable, nearest, inner)

        rest = np.where(continuous, size, 0)
        slack = np.maximum(row_sum(size**power) - row_sum(rounded**power), 0)
        stretch = safe_divide(slack, row_sum(rest**power)) ** (1 / power)
        stretched = rounded + rest * stretch
        return np.asarray(np.copysign(stretched, u))


def neighbours(size: Floats, start: Floats, step: Floats) -> tuple[Floats, Floats]:
    """The largest allowed move up to each `size`, and the next one. A continuous move is its own neighbour."""
    nudged = size * (1 + 8 * np.finfo(size.dtype).eps)  # Rounding must not cost a whole step.
    whole_steps = np.floor(safe_divide(nudged - start, step))
    inner = np.where(step > 0, start + whole_steps * step, size)
    started = nudged >= start
    return np.where(started, inner, 0), np.where(started, inner + step, start)
