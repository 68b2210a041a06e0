"""How each column may move, whatever the norm and ε are."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Flags, Floats, Ints, safe_divide
from advcli.threat.box import Box
from advcli.threat.lattice import EPSILON_ROUNDING

ON_STEP = 1e-9
"""A value within this share of a step from the lattice is on it."""


@dataclass(frozen=True)
class ColumnRules:
    """Every array has one entry for each column. A column that neither `rises` nor `falls` is frozen.

    A column whose `step` is above 0 takes only the values `anchor + k * step`, for whole k. An integer column has the
    anchor 0 and the step 1. A two-valued column has its lower value as the anchor, and the gap as the step.

    `reach` is the most that a column can move: in its own values, or where it is `relative`, as a share of the row's.
    """

    unit: Floats
    low: Floats
    high: Floats
    rises: Flags
    falls: Flags
    step: Floats
    anchor: Floats
    reach: Floats | None = None
    relative: Flags | None = None

    @property
    def moves(self) -> Flags:
        return self.rises | self.falls

    def furthest(self, values: Floats) -> Floats:
        """How far `reach` lets each of these values move, in float64."""
        if self.reach is None or self.relative is None:
            return np.full(values.shape, np.inf)
        return self.reach * np.where(self.relative, np.abs(values), 1)

    def at_least(self, values: Floats) -> Floats:
        """The least value on a step and above the lower bound that is no less than each of these."""
        return self._on_step(np.maximum(values, self.low), 1)

    def at_most(self, values: Floats) -> Floats:
        return self._on_step(np.minimum(values, self.high), -1)

    def _on_step(self, values: Floats, direction: int) -> Floats:
        if not self.step.any():
            return values
        count = np.rint(safe_divide(values - self.anchor, self.step))
        nearest = self._step_value(count)
        return np.where(direction * nearest >= direction * values, nearest, self._step_value(count + direction))

    def _step_value(self, count: Floats) -> Floats:
        values = self.anchor + count * self.step
        with np.errstate(invalid="ignore"):  # Where both are infinite.
            return np.where(np.abs(values - self.high) < ON_STEP * self.step, self.high, values)

    def ends(self, values: Floats, epsilons: Floats, slack: float = 0.0) -> Box:
        """For the rules of one column, the least and the greatest value that each of these can become, or stay.

        A proof asks for `slack`, a share of the move. Whole steps always get what rounding took, as in a `Room`.
        """
        most = np.minimum(epsilons * self.unit, self.furthest(values))
        most = np.where(self.step > 0, most * (1 + EPSILON_ROUNDING) + 2 * ON_STEP * self.step, most * (1 + slack))
        low, high = self.at_least(values - most), self.at_most(values + most)
        falls = self.falls & (low < values) & (low <= self.high)
        rises = self.rises & (high > values) & (high >= self.low)
        return Box(np.where(falls, low, values), np.where(rises, high, values))

    def take(self, columns: Ints) -> ColumnRules:
        return ColumnRules(**{name: values[columns] for name, values in vars(self).items() if values is not None})
