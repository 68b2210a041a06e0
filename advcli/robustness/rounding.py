"""How far floating-point arithmetic can be from the truth.

With unit roundoff r, a sum of n products errs by at most n r / (1 − n r) times the sum of their sizes, in whatever
order it is taken (Higham, 2002, section 3.1). Every proof adds that worst case to its bounds. The referee only needs to
know when to look again in float64, and takes the √n r that errors reach in practice (Higham and Mary, 2019).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Floats, Ints
from advcli.models.network import Layer, Network, Trace
from advcli.threat.lattice import EPSILON_ROUNDING
from advcli.threat.norms.protocol import Norm

SINGLE_OPERATIONS = 64
"""Counted beside each sum's terms, for the casts, scalings and additions that come before and after it.

Their number is fixed. Additions whose number grows with a network's depth are counted as terms: see `ProofLayer`."""


def roundoff(dtype: DTypeLike) -> float:
    return float(np.finfo(dtype).eps) / 2


def worst_error(terms: int, dtype: DTypeLike) -> float:
    """The most by which a sum of this many terms errs, as a share of the sum of their sizes.

    Higham's bound is divided by 1 − n r twice more: the sizes are a rounded sum too, and so is the bound that takes
    this allowance in.
    """
    share = (terms + SINGLE_OPERATIONS) * roundoff(dtype)
    return share / (1 - share) ** 3 if share < 1 else math.inf


def worst_move_error(features: int, dtype: DTypeLike) -> float:
    """The same for a sum over the attacker's moves, which also lacks the digits that ε lost in the spec."""
    return worst_error(features, dtype) + EPSILON_ROUNDING


def likely_error(terms: int, dtype: DTypeLike) -> float:
    return float(terms**0.5 + 4) * roundoff(dtype)


class FirstLayerSums(NamedTuple):
    """Bounds on the sizes of what is summed into each unit of the first layer."""

    clean: Floats  # For each row.
    moved: Floats  # For each unit of ε.


def first_layer_sums(first: Layer, x: Floats, offset: Floats, moving: Floats, norm: Norm) -> FirstLayerSums:
    """`offset` is first.affine(x) in float64, and `moving` is the weight on u in the precision of the search."""
    largest_weights = np.abs(first.weight).max(axis=1, keepdims=True)
    terms = np.abs(x) @ largest_weights.astype(x.dtype) + np.abs(first.bias)
    finer = roundoff(np.float64) / roundoff(moving.dtype)  # The row's own terms were summed in float64.
    clean = np.abs(offset) + finer * (1 + len(first.weight) / SINGLE_OPERATIONS) * terms
    return FirstLayerSums(clean, norm.dual_length(moving.T.astype(np.float64))[:, 0])


class MarginError:
    """A generous estimate of the error in a margin that a search computed.

    An error in a layer's sums reaches the margin multiplied by at most a gain, the product of the later weights' sizes
    and the activations' steepest slopes. The gain lets no errors cancel, and so is far too large.
    """

    def __init__(self, network: Network, sums: FirstLayerSums, dtype: DTypeLike, outside: float) -> None:
        """A point may lie `outside` the ball by this share of ε."""
        self._hidden: list[tuple[Floats, float]] = []
        steepest = [layer.rule.steepest if layer.rule else 1.0 for layer in network.layers]
        if math.inf in steepest:  # Nothing is then taken on trust.
            self._by_row, self._by_radius = np.full(len(sums.clean), np.inf), 0.0
            return
        gain = np.full(network.outputs, steepest[-1])
        for layer, steepest_below in zip(network.layers[:0:-1], steepest[-2::-1], strict=True):
            sizes = np.abs(layer.weight)
            constant = np.abs(layer.bias) @ gain + gain.sum()
            # A margin involves only two scores.
            gain = steepest_below * (sizes @ gain if self._hidden else 2 * gain.max() * sizes.max(axis=1))
            share = likely_error(len(sizes), dtype)
            self._hidden.insert(0, ((share * gain).astype(dtype), share * (constant + gain.sum())))
        share = likely_error(network.inputs, dtype)
        self._by_row = share * sums.clean @ gain
        self._by_radius = (share + outside) * sums.moved @ gain

    def at(self, rows: Ints, radii: Floats, trace: Trace) -> Floats:
        error: Floats = self._by_row[rows] + self._by_radius * radii
        for values, (gain, constant) in zip(trace.after, self._hidden, strict=False):
            error += np.abs(values) @ gain + constant
        return error
