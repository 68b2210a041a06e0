"""Bounds on every hidden layer over a block of regions, and from them on each rival's lead over the label."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints, apply_linear, positive_part, slices
from advcli.certify.backsubstitution import upper_bound
from advcli.certify.intervals import next_interval
from advcli.certify.layer_bounds import (
    LayerBounds,
    PreActivations,
    ProofLayer,
    enclose,
    underflow_error,
    unless_overflowed,
    without_dead_units,
)
from advcli.robustness.rounding import worst_error
from advcli.robustness.scores import rivals_of
from advcli.threat.region import Region

BATCH_VALUES = 200_000
"""Coefficients handled at once. On a wide network that is one row's, whose dead and stable units are then skipped."""

Tighten = Callable[[ProofLayer, list[LayerBounds], Region, PreActivations], None]
"""Narrows a layer's interval in place, given the bounds on the layers below it."""


def relax(layers: list[ProofLayer], first: PreActivations, region: Region, *tighteners: Tighten) -> list[LayerBounds]:
    bounds = [enclose(layers[0], first)]
    for layer in layers[1:-1]:
        z = next_interval(layer, bounds[-1])
        for tighten in tighteners:
            tighten(layer, bounds, region, z)
        bounds.append(enclose(layer, z))
    return bounds


def unstable_units(layer: ProofLayer, z: PreActivations) -> Flags:
    assert layer.activation is not None
    return layer.activation.bends_within(z.low, z.high)


def tighten_by_backsubstitution(layer: ProofLayer, below: list[LayerBounds], region: Region, z: PreActivations) -> None:
    unstable = unstable_units(layer, z)
    error = worst_error(0, layer.weight.dtype) * z.terms  # For adding the bias.
    widest = max(max(each.weight.shape) for each in below)
    for part in slices(len(unstable), max(1, BATCH_VALUES // (2 * len(layer.bias) * widest))):
        pruned, alive = without_dead_units(below, part)
        units = np.flatnonzero(unstable[part].any(axis=0))
        weight = layer.weight[units].take(alive, axis=1)
        reach = upper_bound(pruned, region.take(part), np.concatenate([-weight, weight]))
        down, up = np.split(reach, 2, axis=1)
        z.low[part, units] = np.fmax(z.low[part, units], layer.bias[units] - down - error[part, units])
        z.high[part, units] = np.fmin(z.high[part, units], layer.bias[units] + up + error[part, units])


class Leads(NamedTuple):
    """For each row and rival: lead ≤ coefficients·(the last hidden outputs) + constant ≤ bound. Below 0 is a proof."""

    coefficients: Floats
    constants: Floats
    bounds: Floats


def bound_leads(last: ProofLayer, hidden: list[LayerBounds], region: Region, labels: Ints) -> Leads:
    """The better of CROWN and intervals. Each score's error covers subtracting its weights and bias from another's."""
    top, rows = hidden[-1], np.arange(len(labels))[:, None]
    rivals, labels = rivals_of(labels, len(last.bias)), labels[:, None]
    terms = top.largest @ last.sizes + np.abs(last.bias)
    error = worst_error(0, last.weight.dtype) * terms
    coefficients = last.weight[rivals] - last.weight[labels]
    constants = (last.bias + error)[rows, rivals] - (last.bias - error)[rows, labels]
    constants += underflow_error(hidden, region.radius)

    positive, slack = positive_part(coefficients), worst_error(len(last.sizes), last.weight.dtype) * top.largest
    by_intervals = apply_linear(positive, top.most + slack) + apply_linear(coefficients - positive, top.least - slack)
    bounds = np.fmin(upper_bound(hidden, region, coefficients), unless_overflowed(by_intervals))
    return Leads(coefficients, constants, unless_overflowed(bounds + constants))
