"""Interval bounds (Gowal et al., 2018): each layer's range, from the range of the layer below alone."""

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.certify.layer_bounds import UNDERFLOW, LayerBounds, PreActivations, ProofLayer
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.rounding import worst_error, worst_move_error
from advcli.threat.region import Region


def first_interval(problem: RobustnessProblem, first: ProofLayer, rows: Ints, region: Region) -> PreActivations:
    """z = offset + W u is linear in u, so the region bounds it.

    Rounding has touched the offset, which was cast from float64, and any sum over the features of weight × move.
    """
    offset, sums = problem.perturbed.offset[rows], problem.first_layer_sums
    clean, moved = sums.clean[rows].astype(offset.dtype), region.radius * sums.moved.astype(offset.dtype)
    error = worst_error(0, offset.dtype) * clean + worst_move_error(problem.network.inputs, offset.dtype) * moved
    error += UNDERFLOW * (1 + region.radius)  # Or a unit whose values are too small for float32 would pass for dead.
    return first_interval_at(offset, first, region, clean + moved, error)


def first_interval_at(
    offset: Floats, first: ProofLayer, region: Region, terms: Floats, error: Floats
) -> PreActivations:
    """The first layer's range, where u = 0 gives `offset`."""
    low = offset - region.upper_bound(-first.weight) - error
    high = offset + region.upper_bound(first.weight) + error
    return PreActivations(offset, low, high, terms, error)


def next_interval(layer: ProofLayer, below: LayerBounds) -> PreActivations:
    """With a = centre ± half-width, W a + b lies within |W| half-width of W centre + b. `terms` bounds both sums."""
    terms = below.largest @ layer.sizes + np.abs(layer.bias)
    centre = (below.most + below.least) / 2 @ layer.weight.T + layer.bias
    error = worst_error(len(layer.sizes), layer.weight.dtype) * terms + UNDERFLOW
    half_width = (below.most - below.least) / 2 @ layer.sizes + error
    bias = np.broadcast_to(layer.bias, terms.shape)
    return PreActivations(bias, centre - half_width, centre + half_width, terms, np.zeros_like(terms))
