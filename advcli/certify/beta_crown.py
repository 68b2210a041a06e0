"""The bound on a node of branch and bound over ReLUs (β-CROWN: Wang et al., 2021).

A node is a linear function to bound from above, and some units that are forced on (z ≥ 0) or off (z ≤ 0). Its bound is
CROWN's (see `backsubstitution`), with two freedoms that keep it sound whatever values they take:

- Under an unstable ReLU the lower line may have any slope from 0 to 1 (Xu et al., 2021).
- A forced unit is exactly linear, and adds multiplier × z to the function. The multiplier has the sign that z is forced
  to have, so inside the node that adds nothing negative.

Both are tuned by gradient descent. At the point where the linear bound is largest, a forward pass along the lines gives
each unit's z, which is the gradient in its multiplier, and that in its slope up to a negative factor. Tuning is only a
search: every bound is worked out in full, with `input_error` for each unit of a multiplier and of a coefficient.
"""

import os
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, positive_part, row_dot, row_sum, safe_divide
from advcli.certify.layer_bounds import LayerBounds
from advcli.threat.region import Region

SLOPE_RATE = float(os.environ.get("SR", 0.3))
MULTIPLIER_RATE = float(os.environ.get("MR", 0.3))
DECAY = float(os.environ.get("DC", 0.9))
MOMENTUM = float(os.environ.get("MO", 0.5))
AVERAGE = float(os.environ.get("AV", 0.8))
GAIN = float(os.environ.get("GA", 4))

SIDE, SLOPE, MULTIPLIER = range(3)


class Functions(NamedTuple):
    """What is to be bounded: coefficients·(the last layer's outputs) + constant, over the region of a row."""

    row: Ints
    coefficients: Floats
    constant: Floats


class Nodes(NamedTuple):
    """For each layer, `units` is [nodes, 3, units]: each unit's forced SIDE (1, −1 or 0), SLOPE and MULTIPLIER."""

    function: Ints
    bound: Floats
    units: list[Floats]

    def take(self, chosen: Ints | slice) -> "Nodes":
        return Nodes(self.function[chosen], self.bound[chosen], [each[chosen] for each in self.units])


def roots(layers: list[LayerBounds], functions: Functions) -> Nodes:
    slopes = [layer.lines.lower_slope[functions.row] for layer in layers]
    units = [np.stack([0 * slope, slope, 0 * slope], axis=1) for slope in slopes]
    return Nodes(np.arange(len(functions.row)), np.full(len(functions.row), np.inf, slopes[0].dtype), units)


class _Layer:
    """One layer's lines in each node of a batch, and the state of their tuning."""

    def __init__(self, bounds: LayerBounds, rows: Ints, units: Floats) -> None:
        self.weight = bounds.weight
        self.side, self.slope, self.multiplier = (units[:, part].copy() for part in range(3))
        unforced = self.side == 0
        low, high = bounds.low[rows], bounds.high[rows]
        self.tunable = ((low < 0) & (high > 0) & unforced).astype(low.dtype)
        self.upper_slope = bounds.lines.upper_slope[rows] * unforced + (self.side > 0)
        self.upper_offset = bounds.lines.upper_offset[rows] * unforced
        self.bias = bounds.bias[rows]
        self.error = bounds.input_error[rows] * (self.tunable + self.upper_slope > 0) + bounds.output_error[rows]
        self.multiplier_error = bounds.input_error[rows] * self.side
        self.above = self.upper_offset + self.error
        self.inverse_width = safe_divide(GAIN, high - low)
        self.width = (high - low) * self.tunable
        self.trend, self.mean_z = np.zeros_like(low), np.zeros_like(low)
        self.positive = self.multiplier_step = self.trend

    def keep(self, chosen: Ints) -> None:
        vars(self).update({name: value[chosen] for name, value in vars(self).items() if name != "weight"})

    def backward(self, coefficients: Floats, first: bool) -> tuple[Floats, Floats]:
        """The coefficients on the layer below, and the constant."""
        self.positive = positive_part(coefficients)
        negative = coefficients - self.positive
        if first:
            typical = row_dot(np.abs(coefficients), self.width) / np.maximum(row_sum(self.tunable), 1)
            self.multiplier_step = typical * self.inverse_width * self.side / GAIN
        on_z = self.positive * self.upper_slope
        on_z += negative * self.slope
        on_z += self.multiplier
        constant = row_dot(on_z, self.bias) + row_dot(self.positive, self.above) - row_dot(negative, self.error)
        return on_z @ self.weight, constant + row_dot(self.multiplier, self.multiplier_error)

    def forward(self, below: Floats, step: int, last: bool) -> Floats:
        z = below @ self.weight.T
        z += self.bias
        if last:
            outputs = z
        else:
            outputs = z * self.slope
            outputs += (z * self.upper_slope + self.upper_offset - outputs) * (self.positive > 0)
        self.mean_z += (z - self.mean_z) * max(1 - AVERAGE, 1 / (step + 1))
        z = z * self.inverse_width
        self.trend *= MOMENTUM
        self.trend += z
        direction = np.clip(self.trend, -1, 1)
        rate = DECAY**step
        self.slope += direction * self.tunable * (self.positive == 0) * (SLOPE_RATE * rate)
        np.clip(self.slope, 0, 1, out=self.slope)
        size = self.multiplier * self.side
        direction *= self.multiplier_step
        size -= direction * (MULTIPLIER_RATE * rate)
        self.multiplier = positive_part(size) * self.side
        return outputs

    def looseness(self) -> Floats:
        gap = self.upper_slope * self.mean_z + self.upper_offset - positive_part(self.mean_z)
        return np.asarray((self.positive * (positive_part(gap) + 0.05 * self.upper_offset) + 1e-30) * self.tunable)


class Tuned(NamedTuple):
    """All the nodes' bounds; and for those at the positions `unclosed`, what is needed to go on."""

    bounds: Floats
    unclosed: Ints
    nodes: Nodes
    looseness: Floats
    points: Floats
    steps: int


def tune(
    layers: list[LayerBounds], region: Region, functions: Functions, nodes: Nodes, targets: Floats, steps: int
) -> Tuned:
    rows = functions.row[nodes.function]
    batch = [_Layer(layer, rows, units) for layer, units in zip(layers, nodes.units, strict=True)]
    region, top, constants = (
        region.take(rows),
        functions.coefficients[nodes.function],
        functions.constant[nodes.function],
    )
    bounds, live, points, taken = nodes.bound.copy(), np.arange(len(rows)), region.origin(), 0
    for step in range(steps):
        coefficients, total = top, constants[live, None]
        for layer in reversed(batch):
            coefficients, constant = layer.backward(coefficients, step == 0)
            total = total + constant
        values = region.maximise(coefficients)
        bounds[live] = np.fmin(bounds[live], (total + row_dot(coefficients, values))[:, 0])
        taken += len(live)
        left = np.flatnonzero(~(bounds[live] < targets[live]))
        if len(left) < 0.7 * len(live) or step == steps - 1:
            live, top, region, values, points = live[left], top[left], region.take(left), values[left], points[left]
            for layer in batch:
                layer.keep(left)
        if not len(live):
            break
        points += (values - points) * max(1 - AVERAGE, 1 / (step + 1))
        for layer in batch:
            values = layer.forward(values, step, layer is batch[-1])
    units = [np.stack([layer.side, layer.slope, layer.multiplier], axis=1) for layer in batch]
    looseness = np.concatenate([layer.looseness() for layer in batch], axis=1)
    return Tuned(bounds, live, Nodes(nodes.function[live], bounds[live], units), looseness, points, taken)
