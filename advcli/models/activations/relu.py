"""ReLU."""

import numpy as np

from advcli.arrays import Flags, Floats, positive_part
from advcli.models.activations.protocol import Activation, Lines


class Relu(Activation):
    saturates = False
    initial_gain = 1.0
    rounding_floor = 0.0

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
        slope = np.where(low >= 0, 1, above / np.maximum(above + below, np.finfo(low.dtype).tiny))
        # The offset is fitted to the slope as it was rounded, so that the line clears both ends.
        offset = np.maximum(slope * below, above * (1 - slope))
        return Lines((high > -low).astype(low.dtype), np.zeros_like(low), slope, offset)
