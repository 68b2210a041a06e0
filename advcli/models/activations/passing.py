"""A layer in which some units pass through unchanged. That is how a chain of layers holds a skip connection."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.models.activations.protocol import Activation, Lines
from advcli.models.activations.relu import LeakyRelu


def only_on(active: Flags, inner: Activation) -> Activation:
    """`inner` on the `active` units."""
    if inner.leak is None:
        return Passing(inner, np.flatnonzero(active))
    leak = np.ones(len(active))
    leak[active] = inner.leak
    return LeakyRelu(leak)


@dataclass(frozen=True, eq=False)
class Passing(Activation):
    """`inner` on the units `active`. Its blurred chain rule must keep the true scale, beside that of the others."""

    inner: Activation
    active: Ints
    initial_gain = 1.0

    @property
    def saturates(self) -> bool:
        return self.inner.saturates

    @property
    def rounding_floor(self) -> float:
        return self.inner.rounding_floor

    @property
    def steepest(self) -> float:
        return max(self.inner.steepest, 1.0)

    @property
    def provable(self) -> bool:
        return self.inner.provable

    def _cut(self, *arrays: Floats) -> list[Floats]:
        return [each.take(self.active, axis=1) for each in arrays]

    def _with(self, whole: Floats, part: Floats | Flags) -> Floats:
        merged = whole.copy()
        merged[:, self.active] = part
        return merged

    def forward(self, z: Floats) -> Floats:
        return self._with(z, self.inner.forward(*self._cut(z)))

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        return self._with(gradient, self.inner.backward(*self._cut(z, gradient)))

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        own_z, own_gradient = self._cut(z, gradient)
        return self._with(gradient, self.inner.blurred_backward(own_z, own_gradient, width))

    def extreme_points(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        least_at, most_at = self.inner.extreme_points(*self._cut(low, high))
        return self._with(low, least_at), self._with(high, most_at)

    def interval(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        least, most = self.inner.interval(*self._cut(low, high))
        return self._with(low, least), self._with(high, most)

    def lines(self, low: Floats, high: Floats) -> Lines:
        ones, zeros = np.ones_like(low), np.zeros_like(low)
        inner = self.inner.lines(*self._cut(low, high))
        return Lines(*map(self._with, (ones, zeros, ones, zeros), inner, strict=True))

    def bends_within(self, low: Floats, high: Floats) -> Flags:
        return self._with(np.zeros_like(low), self.inner.bends_within(*self._cut(low, high))).astype(bool)
