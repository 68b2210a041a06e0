"""Back-substitution in the place of intervals, for the hidden layers and for each rival's lead over the label.

A unit's z is a linear function of the layer below, so back-substitution bounds it: from above as z, and from below as
−z. Intervals bound it too. Both hold, so the tighter is kept.
"""

import numpy as np

from advcli.arrays import Flags, Ints, slices
from advcli.certify.backsubstitution import upper_bound
from advcli.robustness.intervals import Leads, interval_leads
from advcli.robustness.layer_bounds import (
    LayerBounds,
    PreActivations,
    ProofLayer,
    unless_overflowed,
    without_dead_units,
)
from advcli.threat.region import Region

BATCH_VALUES = 200_000
"""Coefficients handled at once. On a wide network that is one row's, whose dead and stable units are then skipped."""


def unstable_units(layer: ProofLayer, z: PreActivations) -> Flags:
    assert layer.activation is not None
    return layer.activation.bends_within(z.low, z.high)


def tighten_by_backsubstitution(layer: ProofLayer, below: list[LayerBounds], region: Region, z: PreActivations) -> None:
    unstable = unstable_units(layer, z)
    error = layer.error_share() * z.terms  # For adding the bias.
    widest = max(max(each.weight.shape) for each in below)
    for part in slices(len(unstable), max(1, BATCH_VALUES // (2 * len(layer.bias) * widest))):
        pruned, alive = without_dead_units(below, part)
        units = np.flatnonzero(unstable[part].any(axis=0))
        weight = layer.weight[units].take(alive, axis=1)
        reach = upper_bound(pruned, region.take(part), np.concatenate([-weight, weight]))
        down, up = np.split(reach, 2, axis=1)
        low, high = layer.bias[units] - down - error[part, units], layer.bias[units] + up + error[part, units]
        low, high = np.fmax(z.low[part, units], low), np.fmin(z.high[part, units], high)
        z.low[part, units], z.high[part, units] = low, high


def bound_leads(last: ProofLayer, hidden: list[LayerBounds], region: Region, labels: Ints) -> Leads:
    """The better of CROWN and intervals."""
    leads = interval_leads(last, hidden, region, labels)
    by_crown = unless_overflowed(upper_bound(hidden, region, leads.coefficients) + leads.constants)
    return leads._replace(bounds=np.fmin(by_crown, leads.bounds))
