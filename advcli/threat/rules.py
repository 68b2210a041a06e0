"""How each column may move, whatever the norm and ε are."""

from dataclasses import dataclass

from advcli.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class ColumnRules:
    """Every array has one entry for each column. A column that neither `rises` nor `falls` is frozen.

    A column whose `step` is above 0 takes only the values `anchor + k * step`, for whole k. An integer column has the
    anchor 0 and the step 1. A two-valued column has its lower value as the anchor, and the gap as the step.
    """

    unit: Floats
    low: Floats
    high: Floats
    rises: Flags
    falls: Flags
    step: Floats
    anchor: Floats

    @property
    def moves(self) -> Flags:
        return self.rises | self.falls

    def take(self, columns: Ints) -> "ColumnRules":
        return ColumnRules(**{name: values[columns] for name, values in vars(self).items()})
