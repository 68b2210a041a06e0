"""The smooth kinds of ReLU. Their knots and lowest points are the roots of f″ and f′.

Far to the left each is held constant, within 2e-16 of its true value, or float32 would meet its slow denormal numbers.
"""

import math
from functools import partial

import numpy as np

from advcli.arrays import LEAST_EXPONENT, Floats, clipped_exp, positive_part
from advcli.models.activations.smooth import Elementwise, Smooth

GELU_FLAT_BEYOND = 9.0
TANH_SCALE, TANH_CUBIC = math.sqrt(2 / math.pi), 0.044715
"""GELU's approximation is z (1 + tanh(scale × (z + cubic × z³))) / 2 (Hendrycks and Gimpel, 2016)."""


def _sigmoid(z: Floats) -> Floats:
    exponents = np.clip(-z, LEAST_EXPONENT, -LEAST_EXPONENT)
    return 1 / (1 + np.exp(exponents))


def _normal_cdf(z: Floats) -> Floats:
    from scipy.special import ndtr  # It takes a tenth of a second to import.

    return np.asarray(ndtr(z))


def _gelu(z: Floats) -> Floats:
    z = np.clip(z, -GELU_FLAT_BEYOND, np.inf)
    return z * _normal_cdf(z)


def _gelu_slope(z: Floats) -> Floats:
    z = np.clip(z, -GELU_FLAT_BEYOND, GELU_FLAT_BEYOND)
    return np.asarray(_normal_cdf(z) + z * np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi))


def _tanh_gate(z: Floats) -> Floats:
    z = np.clip(z, -GELU_FLAT_BEYOND, GELU_FLAT_BEYOND)
    return _sigmoid(2 * TANH_SCALE * z * (1 + TANH_CUBIC * z * z))


def _gelu_tanh(z: Floats) -> Floats:
    return np.asarray(np.clip(z, -GELU_FLAT_BEYOND, np.inf) * _tanh_gate(z))


def _gelu_tanh_slope(z: Floats) -> Floats:
    z, gate = np.clip(z, -GELU_FLAT_BEYOND, GELU_FLAT_BEYOND), _tanh_gate(z)
    return np.asarray(gate + gate * (1 - gate) * 2 * TANH_SCALE * z * (1 + 3 * TANH_CUBIC * z * z))


def _silu(z: Floats) -> Floats:
    return np.asarray(np.clip(z, LEAST_EXPONENT, np.inf) * _sigmoid(z))


def _silu_slope(z: Floats) -> Floats:
    z, gate = np.clip(z, LEAST_EXPONENT, -LEAST_EXPONENT), _sigmoid(z)
    return np.asarray(gate + gate * (1 - gate) * z)


def _softplus(z: Floats) -> Floats:
    tail = clipped_exp(-np.abs(z))
    return positive_part(z) + np.log1p(tail)


def _mish(z: Floats) -> Floats:
    return np.asarray(np.clip(z, LEAST_EXPONENT, np.inf) * np.tanh(_softplus(z)))


def _mish_slope(z: Floats) -> Floats:
    z = np.clip(z, LEAST_EXPONENT, -LEAST_EXPONENT)
    gate = np.tanh(_softplus(z))
    return np.asarray(gate + z * (1 - gate * gate) * _sigmoid(z))


def _hard_swish(z: Floats) -> Floats:
    return np.asarray(z * np.clip(z / 6 + 0.5, 0, 1))


def _hard_swish_slope(z: Floats) -> Floats:
    """At ±3 it is that of the curved piece, whose tangents `Smooth` takes."""
    return np.where(np.abs(z) <= 3, z / 3 + 0.5, z > 0)


def _elu(alpha: float, z: Floats) -> Floats:
    negative = np.clip(z, LEAST_EXPONENT, 0)
    return positive_part(z) + alpha * np.expm1(negative)


def _elu_slope(alpha: float, z: Floats) -> Floats:
    """At 0 it is that of the curved piece, whose tangents `Smooth` takes."""
    return np.where(z > 0, 1, alpha * clipped_exp(z))


def _with_a_dip(function: Elementwise, slope: Elementwise, knots: tuple[float, float], lowest_at: float) -> Smooth:
    """Convex between the knots, and concave beyond. So it is steepest at the second: under 1.13 for all of these."""
    return Smooth(function, slope, knots, curvature=(-1, 1, -1), lowest_at=lowest_at, steepest=1.13)


GELU = _with_a_dip(_gelu, _gelu_slope, (-math.sqrt(2), math.sqrt(2)), lowest_at=-0.7517915246935645)
GELU_TANH = _with_a_dip(
    _gelu_tanh, _gelu_tanh_slope, (-1.4185040087908284, 1.4185040087908284), lowest_at=-0.7524614220710163
)
SILU = _with_a_dip(_silu, _silu_slope, (-2.3993572805154677, 2.3993572805154677), lowest_at=-1.2784645427610738)
MISH = _with_a_dip(_mish, _mish_slope, (-2.256376396360793, 1.4905711794854286), lowest_at=-1.1924312145154954)
HARD_SWISH = Smooth(_hard_swish, _hard_swish_slope, (-3.0, 3.0), curvature=(0, 1, 0), lowest_at=-1.5, steepest=1.5)
SOFTPLUS = Smooth(_softplus, _sigmoid, knots=(), curvature=(1,))


def elu(alpha: float) -> Smooth:
    """For alpha > 0. SELU is a multiple of one."""
    return Smooth(partial(_elu, alpha), partial(_elu_slope, alpha), (0.0,), curvature=(1, 0), steepest=max(alpha, 1))


def is_elu(activation: object) -> bool:
    return isinstance(activation, Smooth) and getattr(activation.function, "func", None) is _elu
