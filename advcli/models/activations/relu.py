"""ReLU, and the leaky kinds."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Flags, Floats, positive_part
from advcli.models.activations.protocol import Activation, Lines


class Relu(Activation):
    saturates = False
    initial_gain = 1.0
    rounding_floor = 0.0
    leak = 0.0

    def forward(self, z: Floats) -> Floats:
        return positive_part(z)

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        return gradient * (z > 0)

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        return gradient * (1 + z / (np.abs(z) + width))

    def bends_within(self, low: Floats, high: Floats) -> Flags:
        return (low < 0) & (high > 0)

    def lines(self, low: Floats, high: Floats) -> Lines:
        """Above, the chord. Below, the slope of 0 or 1 that leaves the smaller area (Zhang et al., 2018)."""
        above, below = positive_part(high), positive_part(-low)
        width = np.maximum(above + below, np.finfo(low.dtype).tiny)
        slope = np.where(low >= 0, 1, above / width)
        # The offset is fitted to the slope as it was rounded, so that the line clears both ends.
        offset = np.maximum(slope * below, above * (1 - slope))
        return Lines((high > -low).astype(low.dtype), np.zeros_like(low), slope, offset)


@dataclass(frozen=True, eq=False)
class LeakyRelu(Activation):
    """leak × z + (1 − leak) × relu(z), with one leak or one for each unit, from −1 to 1. At 1 a unit is linear."""

    leak: Floats | float = 0.01
    saturates = False
    initial_gain = 1.0
    rounding_floor = 0.0

    def _mixed(self, of_relu: Floats) -> Floats:
        """Its slope, where that of a ReLU is `of_relu`."""
        leak = np.asarray(self.leak, of_relu.dtype)
        return np.asarray(leak + (1 - leak) * of_relu)

    def forward(self, z: Floats) -> Floats:
        return np.maximum(z, z * np.asarray(self.leak, z.dtype))

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        return gradient * self._mixed((z > 0).astype(z.dtype))

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        return gradient * self._mixed(0.5 + 0.5 * z / (np.abs(z) + width))

    def extreme_points(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        if np.min(self.leak) >= 0:
            return low, high
        nearest_zero = np.clip(np.zeros_like(low), low, high)
        least_at = np.where(np.less(self.leak, 0), nearest_zero, low)
        return least_at, np.where(self.forward(low) > self.forward(high), low, high)

    def bends_within(self, low: Floats, high: Floats) -> Flags:
        return (low < 0) & (high > 0) & np.less(self.leak, 1)

    def lines(self, low: Floats, high: Floats) -> Lines:
        lower_slope, zeros, upper_slope, offset = Relu().lines(low, high)
        share = np.asarray(np.subtract(1, self.leak), low.dtype)
        return Lines(self._mixed(lower_slope), zeros, self._mixed(upper_slope), share * offset)
