"""The monotone steps of scikit-learn, as functions of one number that a task can run without importing it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Floats

TAIL = 1e-7
"""scikit-learn's BOUNDS_THRESHOLD: where a normal QuantileTransformer stops."""


@dataclass(frozen=True)
class Arithmetic:
    """A scaler's operation, just as it does it. Folded into another it could round to the other side of a jump."""

    operation: np.ufunc
    constant: float

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.operation(x, self.constant))

    @property
    def rises(self) -> bool:
        return self.operation is np.add or self.constant > 0


def clip(low: float, high: float, x: Floats) -> Floats:
    return np.clip(x, low, high)


def bin_of(edges: Floats, dtype: DTypeLike, x: Floats) -> Floats:
    """How many of the edges are at x or below it, once x has this type."""
    return np.where(np.isnan(x), np.nan, np.searchsorted(edges, x.astype(dtype), side="right"))


def box_cox(power: float, x: Floats) -> Floats:
    return _power_of_log(_not_zero(power), np.log(np.where(x > 0, x, np.nan)))


def yeo_johnson(power: float, x: Floats) -> Floats:
    logarithm = np.log1p(np.abs(x))
    powers = np.where(x >= 0, _not_zero(power), _not_zero(2 - power))
    return np.copysign(_power_of_log(powers, logarithm), x)


def _not_zero(power: float) -> float:
    """At a power of 0 both transforms are the logarithm. A tiny power gives that too, with no division by 0."""
    return 2.0**-64 if abs(power) < np.spacing(1.0) else power


def _power_of_log(power: Floats | float, logarithm: Floats) -> Floats:
    return np.expm1(power * logarithm) / power


def uniform_quantile(quantiles: Floats, shares: Floats, x: Floats) -> Floats:
    """A value that several quantiles share gets the middle of their shares, unless it is the least or the greatest."""
    share = 0.5 * (np.interp(x, quantiles, shares) - np.interp(-x, -quantiles[::-1], -shares[::-1]))
    share = np.where(x >= quantiles[-1], 1, share)
    return np.where(x <= quantiles[0], 0, share)


def normal_quantile(quantiles: Floats, shares: Floats, x: Floats) -> Floats:
    from scipy.special import ndtri

    share = np.where(x + TAIL > quantiles[-1], 1, uniform_quantile(quantiles, shares, x))
    share = np.where(x - TAIL < quantiles[0], 0, share)
    least = TAIL - np.spacing(1.0)
    return np.asarray(ndtri(np.clip(share, least, 1 - least)))
