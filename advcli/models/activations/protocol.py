"""What an activation supplies to training, attacks and proofs. The referee assumes that none is steeper than 1."""

from typing import NamedTuple, Protocol

import numpy as np

from advcli.arrays import Flags, Floats


class Lines(NamedTuple):
    """lower_slope z + lower_offset ≤ activation(z) ≤ upper_slope z + upper_offset"""

    lower_slope: Floats
    lower_offset: Floats
    upper_slope: Floats
    upper_offset: Floats


class Activation(Protocol):
    @property
    def saturates(self) -> bool:
        """Whether it is strictly increasing and flattens out, so that its gradient can all but vanish."""

    @property
    def initial_gain(self) -> float:
        """The factor on Glorot's initial weights."""

    @property
    def rounding_floor(self) -> float:
        """Its values carry a rounding error as if they were at least this large."""

    def forward(self, z: Floats) -> Floats: ...

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        """The chain rule."""

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        """A chain rule that looks about `width` to either side of z, up to a positive factor."""

    def interval(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Its least and greatest value between `low` and `high`."""
        return self.forward(low), self.forward(high)

    def bends_within(self, low: Floats, high: Floats) -> Flags:
        """Where it is not a straight line between `low` and `high`, so that tighter bounds give tighter lines."""
        return np.ones(low.shape, bool)

    def lines(self, low: Floats, high: Floats) -> Lines:
        """Two lines that enclose it between `low` and `high`."""
