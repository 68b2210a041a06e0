"""What is known of a hidden layer over a block of regions, and what rounding can add to a bound that relies on it.

A layer computes z = W a + b from the outputs a of the layer below, and then σ(z). `terms` bounds |W| |a| + |b|. A proof
replaces c·σ(z) by λ·z + c·offset, where λ = c · slope, and then λ·z by (λ W)·a + λ·b. Each of those is a sum over the
layer's n units. The constants then join a running total, to which each of the d layers below adds twice. So together
they err by at most

    worst_error(n + 2 d) × (|λ|·terms + |c|·|offset|).

The first part, for each unit of |λ|, is `input_error`. Both parts, for each unit of |c|, are `output_error`. The lines
were themselves rounded, which moves them by a few units in the last place of the same terms. The precision
is always that of the weights, which were rounded to it, even if a sum happens to be taken in a finer one.

All of that assumes numbers within the range of their type. `underflow_error` and `unless_overflowed` cover the rest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, row_sum
from advcli.models.activations.protocol import Activation, Lines
from advcli.models.network import Network
from advcli.robustness.rounding import worst_error

UNDERFLOW = 1e-30
"""Added to sizes and errors, to cover the products that float32 rounds to zero."""


@dataclass(frozen=True)
class ProofLayer:
    """A layer with a row of weights for each unit, which is the layout that proofs read."""

    weight: Floats
    sizes: Floats  # |weight|, with a column for each unit.
    bias: Floats
    activation: Activation | None
    depth: int  # How many layers lie below it.

    def error_share(self, terms: int = 0) -> float:
        """`worst_error` for a sum of this layer's, which is then carried down to the first layer."""
        return worst_error(terms + 2 * self.depth, self.weight.dtype)


def proof_layers(network: Network) -> list[ProofLayer]:
    return [
        ProofLayer(
            np.ascontiguousarray(layer.weight.T), np.abs(layer.weight) + UNDERFLOW, layer.bias, layer.rule, depth
        )
        for depth, layer in enumerate(network.layers)
    ]


class PreActivations(NamedTuple):
    """low ≤ z ≤ high, for z = W a + `bias`. Each array has a row for each region."""

    bias: Floats
    low: Floats
    high: Floats
    terms: Floats
    error: Floats  # How far `bias` and W themselves may put z from the truth. Only the first layer has any.


class LayerBounds(NamedTuple):
    """All but `weight` and `leak` have a row for each region."""

    weight: Floats
    leak: Floats | None  # Each unit's slope below 0, in a leaky ReLU.
    bias: Floats
    low: Floats
    high: Floats
    lines: Lines
    least: Floats  # The output's own interval.
    most: Floats
    largest: Floats  # The output's size, as far as rounding is concerned.
    input_error: Floats
    output_error: Floats

    def take(self, rows: slice, units: Ints) -> LayerBounds:
        def cut(array: Floats) -> Floats:
            return array[rows].take(units, axis=1)

        weight, leak, bias, low, high, lines, *others = self
        leak = None if leak is None else leak[units]
        lines = Lines(*map(cut, lines))
        return LayerBounds(weight[units], leak, cut(bias), cut(low), cut(high), lines, *map(cut, others))


def enclose(layer: ProofLayer, z: PreActivations) -> LayerBounds:
    activation = layer.activation
    assert activation is not None
    lines = activation.lines(z.low, z.high)
    least, most = activation.interval(z.low, z.high)
    largest = np.maximum(-least, most)
    largest = np.maximum(largest, activation.rounding_floor)

    share = layer.error_share(len(layer.bias))
    input_error = z.error + share * z.terms
    steepest = np.maximum(np.abs(lines.lower_slope), np.abs(lines.upper_slope))
    offsets = np.abs(lines.lower_offset) + np.abs(lines.upper_offset) + activation.rounding_floor
    output_error = steepest * input_error + share * offsets + UNDERFLOW
    leak = None
    if activation.leak is not None and np.any(activation.leak):
        leak = np.full(len(layer.bias), activation.leak, layer.weight.dtype)
    return LayerBounds(
        layer.weight, leak, z.bias, z.low, z.high, lines, least, most, largest, input_error, output_error
    )


def underflow_error(layers: list[LayerBounds], radius: Floats) -> Floats:
    """What underflow can take from a bound on a function of these layers, as a column.

    A coefficient that underflows is wrong by less than UNDERFLOW, however small it should be. That is multiplied by
    what it stands on: a unit's output, the terms of its sum, or the move. The 1 is for the constant's own products.
    """
    sizes = 1 + radius * layers[0].weight.shape[1]
    for layer in layers:
        terms = layer.input_error / worst_error(0, radius.dtype)  # At least the true `terms`.
        sizes = sizes + row_sum(layer.largest + terms)
    return np.asarray(UNDERFLOW * sizes)


def unless_overflowed(upper_bounds: Floats) -> Floats:
    """A sum that overflows on the way stays infinite, whatever its true value. So −∞ bounds nothing, like NaN."""
    return np.where(upper_bounds > -np.inf, upper_bounds, np.inf)


def without_dead_units(layers: list[LayerBounds], rows: slice) -> tuple[list[LayerBounds], Ints]:
    """The layers for a few rows, less the units whose output is 0 in all of them; and the last layer's living units."""
    pruned: list[LayerBounds] = []
    alive = np.arange(0)
    for layer in layers:
        alive_below = alive
        alive = np.flatnonzero((layer.largest[rows] != 0).any(axis=0))
        layer = layer.take(rows, alive)
        if pruned:  # The first layer reads the move, all of which stays.
            layer = layer._replace(weight=layer.weight.take(alive_below, axis=1))
        pruned.append(layer)
    return pruned, alive
