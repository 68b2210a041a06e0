"""How each column may move, whatever the norm and ε are."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Flags, Floats, Ints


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

    def take(self, columns: Ints) -> "ColumnRules":
        return ColumnRules(**{name: values[columns] for name, values in vars(self).items() if values is not None})
