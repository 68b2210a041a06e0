"""The bound on a node of branch and bound over ReLUs (β-CROWN: Wang et al., 2021).

A node is a linear function to bound from above, and some units that are forced on (z ≥ 0) or off (z ≤ 0). Its bound is
CROWN's (see `backsubstitution`), with two freedoms that keep it sound whatever values they take:

- Under an unstable ReLU the lower line may have any slope from 0, or from its leak, to 1 (Xu et al., 2021).
- A forced unit is exactly linear, and adds multiplier × z to the function. The multiplier has the sign that z is forced
  to have, so inside the node that adds nothing negative.

Both are tuned by gradient descent. At the point where the linear bound is largest, a forward pass along the lines gives
each unit's z. That is the bound's gradient in the unit's multiplier and, times a negative coefficient, in its slope.
Tuning is only a search: each step's bound is worked out in full, with the rounding errors of `layer_bounds`.
"""

from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, positive_part, row_dot, row_sum, safe_divide, slices
from advcli.certify.budget import Budget
from advcli.robustness.layer_bounds import LayerBounds, unless_overflowed
from advcli.threat.region import Region

# Halving or doubling any of these changes the number of nodes by a tenth or so.
SLOPE_STEP = 0.2
MULTIPLIER_STEP = 0.4  # As a share of the layer's typical coefficient.
STEP_DECAY = 0.9
MOMENTUM = 0.5
FULL_STEP_AT = 1 / 8  # A z that is this share of its interval away from 0 takes a whole step.

SETUP_PASSES = 1.5
"""Gathering a node's arrays, and splitting it, cost as much as this many steps."""

BATCH_VALUES = 40_000
"""Nodes × units of a layer that are tuned at once, so that a layer's dozen arrays stay in the cache."""


class Functions(NamedTuple):
    """What is to be bounded: coefficients·(the last layer's outputs) + constant, over the region of a row.

    The constant must include the `underflow_error` of the layers.
    """

    row: Ints
    coefficients: Floats
    constant: Floats


class Nodes(NamedTuple):
    """The last four have a column for each unit of each layer in turn."""

    function: Ints
    bound: Floats
    side: Ints  # 1 if forced on, −1 if forced off, and otherwise 0.
    slope: Floats
    multiplier: Floats
    trend: Floats  # A decayed sum of the z that tuning has met.

    def take(self, chosen: Ints | slice) -> Nodes:
        return Nodes._make(array[chosen] for array in self)


class Frontier(NamedTuple):
    """The nodes whose bounds have not reached their targets."""

    nodes: Nodes
    loosest: Ints  # The unit whose upper line adds most to each bound, or −1 if none is left to force.
    points: Floats  # Where each bound is largest, averaged over the steps.

    def children(self, chosen: Ints) -> Nodes:
        """Each chosen node with its loosest unit forced on, and forced off. One that has none is only tuned further."""
        split = chosen[self.loosest[chosen] >= 0]
        children = self.nodes.take(np.r_[split, split, chosen[self.loosest[chosen] < 0]])
        forced = np.arange(2 * len(split)), np.tile(self.loosest[split], 2)
        children.side[forced] = np.repeat([1, -1], len(split))
        children.slope[forced] = np.repeat([1, 0], len(split))
        return children


def decaying_rates(steps: int, first: float = 1.0) -> list[float]:
    return [first * STEP_DECAY**step for step in range(steps)]


def roots(layers: list[LayerBounds], functions: Functions) -> Nodes:
    slope = np.concatenate([layer.lines.lower_slope[functions.row] for layer in layers], axis=1)
    bound = np.full(len(slope), np.inf, slope.dtype)
    side = np.zeros(slope.shape, np.int8)
    return Nodes(np.arange(len(slope)), bound, side, slope, np.zeros_like(slope), np.zeros_like(slope))


def tune(
    layers: list[LayerBounds],
    region: Region,
    functions: Functions,
    nodes: Nodes,
    targets: Floats,
    rates: list[float],
    budget: Budget,
) -> Frontier:
    """Bound one node or more, with a step at each rate. A node that gets below its function's target is closed."""
    # A feature is in a quarter as many arrays as a unit.
    widest = max(region.features // 4, *(len(layer.weight) for layer in layers), 1)
    parts = [
        _tune_batch(layers, region, functions, nodes.take(part), targets, rates, budget)
        for part in slices(len(nodes.function), max(16, BATCH_VALUES // widest))
    ]
    if len(parts) == 1:
        return parts[0]
    unclosed, loosest, points = zip(*parts, strict=True)
    joined = Nodes._make(np.concatenate(arrays) for arrays in zip(*unclosed, strict=True))
    return Frontier(joined, np.concatenate(loosest), np.concatenate(points))


def _tune_batch(
    layers: list[LayerBounds],
    region: Region,
    functions: Functions,
    nodes: Nodes,
    targets: Floats,
    rates: list[float],
    budget: Budget,
) -> Frontier:
    function, bound = nodes.function, nodes.bound
    rows = functions.row[function]
    ends = np.cumsum([len(layer.weight) for layer in layers])
    batch = [_TunedLayer(layer, rows, nodes, end) for layer, end in zip(layers, ends, strict=True)]
    region = region.take(rows)
    points = region.origin()
    budget.spend_on_passes(SETUP_PASSES * len(function), layers)
    for step, rate in enumerate(rates):
        budget.spend_on_passes(len(function), layers)
        budget.spend_on_maximising(len(function), region)
        coefficients = functions.coefficients[function]
        constant = functions.constant[function, None]
        for layer in reversed(batch):
            coefficients, own_constant = layer.backward(coefficients, first=step == 0)
            constant = constant + own_constant
        values = region.maximise(coefficients)
        bound = np.fmin(bound, unless_overflowed(constant + row_dot(coefficients, values))[:, 0])
        points += (values - points) / (step + 1)

        unclosed = np.flatnonzero(~(bound < targets[function]))
        # Dropping the closed nodes costs about a third of a step, and at the last step only half of one is left.
        worth_dropping_below = 0.7 if step < len(rates) - 1 else 0.3
        if len(unclosed) < worth_dropping_below * len(bound):
            function, bound, values, points = function[unclosed], bound[unclosed], values[unclosed], points[unclosed]
            region = region.take(unclosed)
            for layer in batch:
                layer.keep(unclosed)
        if not len(unclosed):
            break
        for layer in batch:  # The forward pass along the lines, from the point where the bound is largest.
            z = values @ layer.weight.T
            z += layer.bias
            values = z if layer is batch[-1] else layer.along_lines(z)
            layer.descend(z, rate)

    unclosed = np.flatnonzero(~(bound < targets[function]))
    state = [(layer.side, layer.slope, layer.multiplier, layer.trend, layer.looseness()) for layer in batch]
    side, slope, multiplier, trend, looseness = (
        np.concatenate([array.take(unclosed, axis=0) for array in each], axis=1) for each in zip(*state, strict=True)
    )
    none_left = np.zeros(len(unclosed), looseness.dtype)
    loosest = np.column_stack([none_left, looseness]).argmax(axis=1) - 1
    left = Nodes(function[unclosed], bound[unclosed], side.astype(np.int8), slope, multiplier, trend)
    return Frontier(left, loosest, points[unclosed])


class _TunedLayer:
    """One layer's lines in each node of a batch. All but `weight` and `leak` have a row for each node.

    Masks are kept as 0 and 1 and multiplied in, since this is the search's inner loop and np.where is slower.
    """

    def __init__(self, bounds: LayerBounds, rows: Ints, nodes: Nodes, end: int) -> None:
        own = slice(end - len(bounds.weight), end)
        self.weight, self.leak = bounds.weight, bounds.leak
        self.side = nodes.side[:, own].astype(bounds.low.dtype)
        self.slope = nodes.slope[:, own].copy()
        self.multiplier = nodes.multiplier[:, own].copy()

        # Many nodes share a row, so what depends on the row alone is worked out first.
        distinct, shared = np.unique(rows, return_inverse=True)
        low, high = bounds.low[distinct], bounds.high[distinct]
        free = 1 - np.abs(self.side)
        self.unstable = ((low < 0) & (high > 0)).astype(low.dtype)[shared] * free
        self.width = (high - low)[shared]
        self.inverse_width = safe_divide(1 / FULL_STEP_AT, high - low)[shared]
        self.upper_slope = bounds.lines.upper_slope[rows] * free + (self.side > 0)
        self.upper_offset = bounds.lines.upper_offset[rows] * free
        if self.leak is not None:
            self.unstable *= self.leak < 1
            self.upper_slope += self.leak * (self.side < 0)
            self.slope = np.where(self.side < 0, self.leak, self.slope)

        # A multiplier m adds up to |m| × input_error of rounding. As m has the sign of `side`, shifting the bias by
        # side × input_error adds just that. The same shift moves the term of a coefficient c by up to
        # |c| × input_error, and as much again is due since its slope may now be as steep as 1. A dead unit has neither.
        self.bias = bounds.bias[rows] + bounds.input_error[rows] * self.side
        self.error = (bounds.output_error[distinct] + 2 * bounds.input_error[distinct] * (high > 0))[shared]

        self.trend = nodes.trend[:, own].copy()
        self.positive = self.multiplier_step = np.zeros_like(self.side)

    def keep(self, chosen: Ints) -> None:
        vars(self).update({name: array[chosen] for name, array in vars(self).items() if name not in ("weight", "leak")})

    def backward(self, coefficients: Floats, first: bool) -> tuple[Floats, Floats]:
        """From coefficients on the outputs, those on the layer below and a constant."""
        self.positive = positive_part(coefficients)
        negative = coefficients - self.positive
        on_z = self.positive * self.upper_slope
        on_z += negative * self.slope
        on_z += self.multiplier
        sizes = self.positive - negative
        constant = row_dot(on_z, self.bias) + row_dot(self.positive, self.upper_offset) + row_dot(sizes, self.error)
        if first:  # Coefficient × width does not depend on how each unit happens to be scaled.
            bent = sizes if self.leak is None else sizes * (1 - self.leak)
            typical = row_dot(bent, self.width) / np.maximum(row_sum(self.unstable), 1)
            self.multiplier_step = (MULTIPLIER_STEP * FULL_STEP_AT) * typical * self.side * self.inverse_width
        return on_z @ self.weight, constant

    def along_lines(self, z: Floats) -> Floats:
        """The outputs on the lines that the last backward pass used."""
        lower = z * self.slope
        return np.asarray(lower + (z * self.upper_slope + self.upper_offset - lower) * (self.positive > 0))

    def descend(self, z: Floats, rate: float) -> None:
        """In place, since a new array costs about as much as the arithmetic on it."""
        self.trend *= MOMENTUM
        self.trend += z
        direction = self.trend * self.inverse_width
        direction.clip(-1, 1, out=direction)
        direction *= rate
        self.slope += SLOPE_STEP * direction * self.unstable
        self.slope.clip(0 if self.leak is None else self.leak, 1, out=self.slope)
        direction *= self.multiplier_step
        self.multiplier *= self.side  # Its size, which is stepped and kept at 0 or more, and then gets its sign back.
        self.multiplier -= direction
        self.multiplier.clip(0, np.inf, out=self.multiplier)
        self.multiplier *= self.side

    def looseness(self) -> Floats:
        """What each unit's upper line adds to the bound. Every unstable unit gets a little, so that it has its turn."""
        return np.asarray((self.positive * self.upper_offset + np.finfo(self.side.dtype).tiny) * self.unstable)
