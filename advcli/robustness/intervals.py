"""Interval bounds (Gowal et al., 2018): each layer's range, from the range of the layer below alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints, apply_linear, positive_part, slices
from advcli.robustness.layer_bounds import (
    UNDERFLOW,
    LayerBounds,
    PreActivations,
    ProofLayer,
    enclose,
    proof_layers,
    underflow_error,
    unless_overflowed,
)
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.rounding import worst_error, worst_move_error
from advcli.robustness.scores import rivals_of
from advcli.threat.region import Region

LEAD_VALUES = 1_000_000
"""Rows × rivals × units whose leads are bounded at once."""

Tighten = Callable[[ProofLayer, list[LayerBounds], Region, PreActivations], None]
"""Narrows a layer's interval in place, given the bounds on the layers below it."""


def first_interval(problem: RobustnessProblem, first: ProofLayer, rows: Ints, region: Region) -> PreActivations:
    """z = offset + W u is linear in u, so the region bounds it.

    Rounding has touched the offset, which was cast from float64, and any sum over the features of weight × move.
    """
    offset, sums = problem.perturbed.offset[rows], problem.first_layer_sums
    clean = sums.clean[rows].astype(offset.dtype)
    moved = region.radius * sums.moved.astype(offset.dtype)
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


def relax(layers: list[ProofLayer], first: PreActivations, region: Region, *tighteners: Tighten) -> list[LayerBounds]:
    bounds = [enclose(layers[0], first)]
    for layer in layers[1:-1]:
        z = next_interval(layer, bounds[-1])
        for tighten in tighteners:
            tighten(layer, bounds, region, z)
        bounds.append(enclose(layer, z))
    return bounds


class Leads(NamedTuple):
    """For each row and rival: lead ≤ coefficients·(the last hidden outputs) + constant ≤ bound. Below 0 is a proof."""

    coefficients: Floats
    constants: Floats
    bounds: Floats


def interval_leads(last: ProofLayer, hidden: list[LayerBounds], region: Region, labels: Ints) -> Leads:
    """A lead is largest where each output with a positive coefficient is at its most, and each other at its least."""
    top = hidden[-1]
    rivals = rivals_of(labels, len(last.bias))
    rows, labels = np.arange(len(labels))[:, None], labels[:, None]
    terms = top.largest @ last.sizes + np.abs(last.bias)
    error = last.error_share() * terms  # Of each score, for subtracting its weights and bias from another's.
    coefficients = last.weight[rivals] - last.weight[labels]
    constants = (last.bias + error)[rows, rivals] - (last.bias - error)[rows, labels]
    constants += underflow_error(hidden, region.radius)

    positive = positive_part(coefficients)
    slack = last.error_share(len(last.sizes)) * top.largest  # For the sum over the last hidden layer.
    by_intervals = apply_linear(positive, top.most + slack) + apply_linear(coefficients - positive, top.least - slack)
    return Leads(coefficients, constants, unless_overflowed(by_intervals + constants))


def possible_rivals(problem: RobustnessProblem, rows: Ints, radii: Floats) -> Flags:
    """For each row, the classes that intervals do not prove to stay behind its label."""
    network = problem.perturbed.network
    layers, possible = proof_layers(network), np.zeros((len(rows), network.outputs), bool)
    for part in slices(len(rows), max(1, LEAD_VALUES // network.layers[-1].weight.size)):
        region, labels = problem.region(rows[part], radii[part]), problem.labels[rows[part]]
        hidden = relax(layers, first_interval(problem, layers[0], rows[part], region), region)
        proved = interval_leads(layers[-1], hidden, region, labels).bounds < 0
        np.put_along_axis(possible[part], rivals_of(labels, network.outputs), ~proved, axis=1)
    return possible
