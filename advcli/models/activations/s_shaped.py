"""tanh, and the sigmoid, which is (1 + tanh(z / 2)) / 2."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats, clipped_exp, safe_divide
from advcli.models.activations.protocol import Activation, Lines


@dataclass(frozen=True)
class SShaped(Activation):
    """shift + scale · tanh(scale · z)"""

    scale: float
    shift: float
    saturates = True

    @property
    def initial_gain(self) -> float:
        return self.scale**-2  # Undoes the slope at 0.

    @property
    def rounding_floor(self) -> float:
        return 2 * self.shift

    def forward(self, z: Floats) -> Floats:
        if self.scale == 1:
            return np.tanh(z)
        return np.asarray(self.shift + self.scale * np.tanh(self.scale * z))

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        """Unlike 1 − tanh², this slope does not round to zero on a saturated unit."""
        rate = 2 * self.scale
        tail = clipped_exp(-rate * np.abs(z))
        slope: Floats = rate**2 * tail / np.square(1 + tail)
        return gradient * slope

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        return self.backward(z / (1 + width), gradient)

    def lines(self, low: Floats, high: Floats) -> Lines:
        """tanh is odd, so the line above it on the mirrored interval gives the line below."""
        scale = self.scale
        start, end = scale * low.astype(np.float64), scale * high.astype(np.float64)
        lower_slope, under = _line_above_tanh(-end, -start)
        upper_slope, over = _line_above_tanh(start, end)
        lines = scale**2 * lower_slope, self.shift - scale * under, scale**2 * upper_slope, self.shift + scale * over
        return Lines(*(each.astype(low.dtype) for each in lines))


def _line_above_tanh(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The slope and offset of the line that is lowest at the middle (Zhang et al., 2018, table 2).

    tanh(z) − slope z is largest at an end, or where tanh has that slope on its concave half. The offset is the largest
    of those three, so the line is sound however roughly its slope was found.
    """

    def chord_to(end: Floats) -> Floats:
        rise = np.tanh(end) - np.tanh(low)
        return np.clip(safe_divide(rise, end - low), 0, 1)

    def where_slope_is(slope: Floats) -> Floats:
        return np.asarray(np.arccosh(np.clip(slope, 1e-300, 1) ** -0.5))

    touch: Floats = np.clip(-low / 2, 0, 3)  # Where a line from the left end touches the concave half.
    for _ in range(3):
        touch = where_slope_is(chord_to(touch))
    middle = (low + high) / 2
    tangent, chord = 1 - np.tanh(middle) ** 2, chord_to(np.minimum(touch, high))
    slope = np.where((low >= 0) | (middle > touch), tangent, chord)
    candidates = np.stack([low, high, np.clip(where_slope_is(slope), low, high)])
    return slope, (np.tanh(candidates) - slope * candidates).max(axis=0)
