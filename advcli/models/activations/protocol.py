"""What an activation supplies to training, attacks and proofs."""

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

    @property
    def steepest(self) -> float:
        """The most by which it magnifies a change in z."""
        return 1.0

    @property
    def leak(self) -> Floats | float | None:
        """Its slope below 0, if it is z above 0 and leak × z below. Branch and bound can then split its units."""
        return None

    @property
    def provable(self) -> bool:
        """Whether it has `lines`."""
        return True

    def forward(self, z: Floats) -> Floats: ...

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        """The chain rule."""

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        """A chain rule that looks about `width` to either side of z, up to a positive factor."""

    def extreme_points(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Where, between `low` and `high`, it is least and greatest."""
        return low, high

    def interval(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Its least and greatest value between `low` and `high`."""
        least_at, most_at = self.extreme_points(low, high)
        return self.forward(least_at), self.forward(most_at)

    def bends_within(self, low: Floats, high: Floats) -> Flags:
        """Where it is not a straight line between `low` and `high`, so that tighter bounds give tighter lines."""
        return np.ones(low.shape, bool)

    def lines(self, low: Floats, high: Floats) -> Lines:
        """Two lines that enclose it between `low` and `high`."""
