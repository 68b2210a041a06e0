"""Inputs that a loaded model works out from its columns, by steps that are not affine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.models.limits import explained


@dataclass(frozen=True, eq=False)
class Derived:
    """The inputs from `start` on are function(inputs[reads] @ weight + bias), of inputs that come before them."""

    step: str  # In the user's terms.
    columns: frozenset[int]  # Those that it depends on, by their positions in the encoding.
    reads: Ints
    weight: Any
    bias: Floats
    function: Callable[[Floats], Floats]
    width: int = 1
    start: int = 0
    monotone: bool = False  # The function is a Curve of one number. It may also read that number's missing flag.
    edges: Floats | None = None  # If it is constant between some values of that number, those at which it jumps.
    opaque: bool = False  # It is known only on the rows as they stand, so its columns must be frozen.

    @property
    def inputs(self) -> range:
        return range(self.start, self.start + self.width)

    def same_curve(self, other: Derived) -> bool:
        alike = self.monotone and other.monotone and self.columns == other.columns and self.function == other.function
        return alike and np.array_equal(self.weight, other.weight)


def derive(derived: Iterable[Derived], x: Floats) -> None:
    """Write these inputs into x, which is in float64. They are not finite on a row that the model would reject."""
    if not len(x):  # scikit-learn refuses no rows.
        return
    for each in derived:
        with explained(f"the model itself fails on the rows, in {each.step}"):
            x[:, each.inputs] = each.function(np.asarray(x[:, each.reads] @ each.weight + each.bias))
