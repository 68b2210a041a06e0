"""The step of LayerNorm that is not affine (Ba et al., 2016). Its centring, gain and shift fold into other layers."""

import math
from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats, row_dot
from advcli.models.activations.protocol import Activation, Lines


@dataclass(frozen=True)
class RootMeanSquare(Activation):
    """z / √(the mean square of its first `counted` units + epsilon). It mixes the units, so no lines enclose it."""

    counted: int
    epsilon: float
    saturates = False
    initial_gain = 1.0
    rounding_floor = 1.0
    steepest = math.inf
    provable = False

    def _variance(self, z: Floats) -> Floats:
        return row_dot(z[:, : self.counted], z[:, : self.counted]) / self.counted + self.epsilon

    def forward(self, z: Floats) -> Floats:
        return z / np.sqrt(self._variance(z))

    def backward(self, z: Floats, gradient: Floats) -> Floats:
        variance, carried = self._variance(z), gradient.copy()
        carried[:, : self.counted] -= z[:, : self.counted] * (row_dot(gradient, z) / (self.counted * variance))
        return np.asarray(carried / np.sqrt(variance))

    def blurred_backward(self, z: Floats, gradient: Floats, width: Floats) -> Floats:
        return self.backward(z, gradient)

    def extreme_points(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        raise TypeError("no unit of a LayerNorm can be bounded alone")

    def lines(self, low: Floats, high: Floats) -> Lines:
        raise TypeError("no lines enclose a LayerNorm")
