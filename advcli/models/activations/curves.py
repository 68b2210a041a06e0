"""A layer's units that each take a number through a curve that never falls, such as a logarithm.

Nothing more is known of a curve f, which may even jump. Cut an interval at z₀ ≤ z₁ ≤ … ≤ zₙ. On the piece from zᵢ to
zᵢ₊₁, for a slope s ≥ 0,

    f(zᵢ) − s zᵢ₊₁  ≤  f(z) − s z  ≤  f(zᵢ₊₁) − s zᵢ.

So the least and the greatest of those over the pieces are the offsets of two enclosing lines. s is the chord's slope.
"""

import math
from dataclasses import dataclass

import numpy as np

from advcli.arrays import Flags, Floats, safe_divide
from advcli.models.activations.protocol import Activation, Lines
from advcli.threat.curves import CURVE_ERROR, Curve

PIECES = 32
"""Each line then lies about 3% of the curve's rise further out than it must."""


@dataclass(frozen=True, eq=False)
class Curves(Activation):
    """Unit i gives curves[i](z) − centres[i]. The centre keeps float32 from losing a nearly flat curve's digits."""

    curves: tuple[Curve, ...]
    centres: Floats
    lowest: Floats  # Rounding can put z below any real value, where a curve may have none. It is held constant there.
    whole: Flags  # The units whose z is always a whole number.
    secant_widths: Floats  # The slope is measured this far to each side.
    saturates = False
    initial_gain = 1.0
    rounding_floor = 0.0
    steepest = math.inf

    def _values(self, z: Floats) -> Floats:
        """In float64. The units are on the last axis."""
        z = np.maximum(z, self.lowest, dtype=np.float64)
        values: Floats = np.stack([curve(z[..., unit]) for unit, curve in enumerate(self.curves)], axis=-1)
        return values - self.centres

    def _value_bounds(self, z: Floats) -> tuple[Floats, Floats]:
        values = self._values(z)
        error = CURVE_ERROR * np.abs(values + self.centres)
        return values - error, values + error

    def _narrowed(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A whole number may sit on a jump. The allowance for rounding would then take in both sides of it."""
        first = np.where(self.whole, np.ceil(low), low).astype(np.float64)
        last = np.where(self.whole, np.floor(high), high)
        return first, np.maximum(first, last)

    def forward(self, z: Floats) -> Floats:
        return self._values(z).astype(z.dtype)

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        left = np.maximum(z - self.secant_widths, self.lowest)
        slope = (self._values(left + 2 * self.secant_widths) - self._values(left)) / (2 * self.secant_widths)
        return gradient * slope.astype(gradient.dtype)

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        return self.backward(z, gradient)

    def interval(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        least, most = self._value_bounds(np.stack(self._narrowed(low, high)))
        return least[0].astype(low.dtype), most[1].astype(low.dtype)

    def lines(self, low: Floats, high: Floats) -> Lines:
        z = np.linspace(*self._narrowed(low, high), PIECES + 1)
        least, most = self._value_bounds(z)
        slope = np.maximum(safe_divide(least[-1] - most[0], z[-1] - z[0]), 0).astype(low.dtype)
        under = (least[:-1] - slope * z[1:]).min(axis=0)
        over = (most[1:] - slope * z[:-1]).max(axis=0)
        return Lines(slope, under.astype(low.dtype), slope, over.astype(low.dtype))
