"""Bounds on each hidden layer over a block of regions, and the backward pass of CROWN (Zhang et al., 2018)."""

from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.scene import Scene, slices
from advcli.certify.relax import Lines, relax
from advcli.models.network import activate
from advcli.threat.box import weigh
from advcli.threat.region import Region

CARRIED_VALUES = 200_000
"""Coefficients carried at once. On a wide network that is one row's, whose dead and stable units are then skipped."""


class Level(NamedTuple):
    """A hidden layer, z = weight @ (the level below) + bias. All but `weight` have a row for each region."""

    weight: Floats
    bias: Floats
    lines: Lines
    doubt: Floats  # The most that rounding can add to a function, for each unit of its coefficient on an output.
    alive: Flags
    low: Floats
    high: Floats
    largest: Floats  # The largest size of each output.

    def take(self, rows: Ints | slice) -> "Level":
        lines = Lines(*(each[rows] for each in self.lines))
        bounds = self.low[rows], self.high[rows], self.largest[rows]
        return Level(self.weight, self.bias[rows], lines, self.doubt[rows], self.alive[rows], *bounds)


class Carried(NamedTuple):
    """functions · u + constant, an upper bound; and the coefficients that it had on each level's outputs."""

    functions: Floats
    constant: Floats
    coefficients: list[Floats]


def carry(levels: list[Level], functions: Floats) -> Carried:
    """Bound linear functions of the last level's outputs from above, by replacing each activation with a line."""
    constant, coefficients = np.zeros(1, functions.dtype), []
    for level in reversed(levels):
        coefficients.append(functions)
        lines, up = level.lines, np.clip(functions, 0, np.inf)
        down = functions - up
        constant = constant + weigh(up, lines.upper_slope * level.bias + lines.upper_offset + level.doubt)
        constant += weigh(down, lines.lower_slope * level.bias + lines.lower_offset - level.doubt)
        slopes = up * lines.upper_slope[:, None]
        slopes += down * lines.lower_slope[:, None]
        rows, count, units = slopes.shape
        functions = (slopes.reshape(rows * count, units) @ level.weight).reshape(rows, count, level.weight.shape[1])
    return Carried(functions, constant, coefficients[::-1])


def without_dead(levels: list[Level], rows: slice) -> tuple[list[Level], Ints]:
    """The levels of a few rows, less the units that are dead in all of them; and the last level's living units."""
    pruned: list[Level] = []
    alive = np.arange(0)
    for level in levels:
        below, alive = alive, np.flatnonzero(level.alive[rows].any(axis=0))
        weight = level.weight[alive][:, below] if pruned else level.weight[alive]
        bias, doubt, *lines = (each[rows].take(alive, axis=1) for each in (level.bias, level.doubt, *level.lines))
        pruned.append(level._replace(weight=weight, bias=bias, lines=Lines(*lines), doubt=doubt))
    return pruned, alive


class Bounder:
    """For a scene whose network has hidden layers and no final activation."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.layers = scene, scene.view.network.layers
        self.weights = [np.ascontiguousarray(layer.weight.T) for layer in self.layers]
        self.sizes = [np.abs(layer.weight) + 1e-30 for layer in self.layers]  # The floor covers underflow.
        self.widest = max(len(layer.weight) for layer in self.layers)

    def levels(self, rows: Ints, region: Region, tight: bool) -> list[Level]:
        """By interval arithmetic, and if `tight` by CROWN for the units that this leaves unstable."""
        offset, (own, attacker), weight = self.scene.view.offset[rows], self.scene.sizes, self.weights[0]
        own, attacker = own[rows].astype(offset.dtype), region.radius * attacker.astype(offset.dtype)
        summed = self.scene.rounding(self.scene.network.inputs) * attacker + self.scene.rounding(0) * own
        under, over = region.extent(weight)
        levels = [self._level(0, offset, offset - under - summed, offset + over + summed, own + attacker, summed)]
        for depth, layer in enumerate(self.layers[1:-1], start=1):
            below, activation = levels[-1], self.layers[depth - 1].activation
            least, most = activate(activation, below.low), activate(activation, below.high)
            terms = below.largest @ self.sizes[depth] + np.abs(layer.bias)
            middle = (most + least) / 2 @ layer.weight + layer.bias
            reach = ((most - least) / 2 + below.doubt) @ self.sizes[depth] + self.scene.rounding(
                len(layer.weight)
            ) * terms
            low, high = middle - reach, middle + reach
            if tight:
                self._tighten(
                    levels,
                    region,
                    low,
                    high,
                    layer.bias + self.scene.rounding(0) * np.array([[-1], [1]]) * terms[:, None],
                )
            levels.append(self._level(depth, np.broadcast_to(layer.bias, low.shape), low, high, terms, 0.0))
        return levels

    def _tighten(self, levels: list[Level], region: Region, low: Floats, high: Floats, biases: Floats) -> None:
        depth = len(levels)
        loose = (low < 0) & (high > 0) | (self.layers[depth].activation != "relu")
        for part in slices(len(low), max(1, CARRIED_VALUES // (2 * low.shape[1] * self.widest))):
            self.scene.pulse()
            (pruned, alive), units = without_dead(levels, part), np.flatnonzero(loose[part].any(axis=0))
            weight = self.weights[depth][units].take(alive, axis=1)
            functions, constant, _ = carry(pruned, np.concatenate([-weight, weight]))
            reach = region.take(part).ceiling(functions) + constant
            low[part, units] = np.fmax(low[part, units], biases[part, 0, units] - reach[:, : len(units)])
            high[part, units] = np.fmin(high[part, units], biases[part, 1, units] + reach[:, len(units) :])

    def _level(
        self, depth: int, bias: Floats, low: Floats, high: Floats, terms: Floats, doubt: Floats | float
    ) -> Level:
        """`terms` bounds the sizes of all that is summed into each unit."""
        activation = self.layers[depth].activation
        assert activation is not None
        lines, alive = relax(activation, low, high), ~(high <= 0) | (activation != "relu")
        largest = np.maximum(np.abs(activate(activation, low)), np.abs(activate(activation, high)))
        steepest = alive if activation == "relu" else np.maximum(lines.lower_slope, lines.upper_slope)
        offsets = np.abs(lines.lower_offset) + np.abs(lines.upper_offset) + (activation == "sigmoid")
        doubt = steepest * doubt + self.scene.rounding(low.shape[1]) * (steepest * terms + offsets) + 1e-30
        return Level(self.weights[depth], bias, lines, doubt, alive, low, high, largest)
