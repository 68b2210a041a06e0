"""A limit on a search, counted in work so that results repeat on any machine and any number of cores.

The unit is about a second of one core. Costs are estimated from the sizes of the arrays alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from advcli.models.network import Network
from advcli.robustness.layer_bounds import LayerBounds, ProofLayer
from advcli.threat.category_region import CategoryRegion
from advcli.threat.region import Region

# Seconds in a forward and a backward pass, fitted to networks of 64 to 500 hidden units.
FOR_EACH_WEIGHT = 4e-11
FOR_EACH_UNIT = 6e-9
FOR_EACH_FEATURE = 2.5e-9
FOR_EACH_CALL = 7e-5  # Python's own time, for each layer of a batch.
FOR_EACH_GAIN = 4e-9  # Of a column on a unit, where columns are chosen.
FOR_EACH_COLUMN = 1.5e-7  # Of categories, in a node's search for its best ones.
FOR_EACH_INPUT = 5e-8  # Of a row that is set up as a problem of its own.

PATIENCE = 0.25
"""A search ends once it has spent this share of its budget without deciding a row."""

ATTACK_PASSES = 80
"""The default attacks take about as long as this many passes for each row: 40 to 150, on tables and images."""


def pass_cost(weights: int, units: int, features: int) -> float:
    return FOR_EACH_WEIGHT * weights + FOR_EACH_UNIT * units + FOR_EACH_FEATURE * features


def attack_cost(network: Network, rows: int) -> float:
    units = sum(len(layer.bias) for layer in network.layers)
    return ATTACK_PASSES * rows * pass_cost(network.size, units, network.inputs)


@dataclass
class Budget:
    total: float = math.inf
    progress: Callable[[float], None] = lambda share: None
    patience: float = PATIENCE
    released: float = 1.0  # The share of the total that may be spent so far.
    spent: float = 0.0
    last_success: float = 0.0  # What had been spent by then.

    @property
    def exhausted(self) -> bool:
        return self.spent >= min(self.released * self.total, self.last_success + self.patience * self.total)

    def spend_on_passes(self, count: float, layers: list[LayerBounds]) -> None:
        weights = sum(layer.weight.size for layer in layers)
        units = sum(len(layer.weight) for layer in layers)
        each = pass_cost(weights, units, features=layers[0].weight.shape[1])
        self._spend(count * each + FOR_EACH_CALL * len(layers))

    def spend_on_relaxation(self, rows: int, layers: list[LayerBounds], classes: int) -> None:
        """Intervals take four passes. CROWN takes half a pass for each rival, and for each side of the later units
        that are unstable, which about a third are."""
        self.spend_on_passes(rows * (4 + classes // 2), layers)
        for depth, layer in enumerate(layers[1:], start=1):
            self.spend_on_passes(rows * len(layer.weight) // 3, layers[:depth])

    def spend_on_choices(self, nodes: int, layers: list[LayerBounds], columns: int) -> None:
        """A region that chooses among columns weighs each one's gain on each unit."""
        units = sum(len(layer.weight) for layer in layers)
        self._spend(FOR_EACH_GAIN * nodes * units * columns + 10 * FOR_EACH_CALL)

    def spend_on_maximising(self, nodes: int, region: Region) -> None:
        """A pass covers the numbers. Categories are chosen a column at a time."""
        if isinstance(region, CategoryRegion):
            self._spend(len(region.columns) * (FOR_EACH_COLUMN * nodes + FOR_EACH_CALL / 2))

    def spend_on_points(self, count: int, layers: list[ProofLayer]) -> None:
        """Only forward, and from the first layer's sums."""
        weights = sum(layer.weight.size for layer in layers[1:])
        units = sum(len(layer.bias) for layer in layers)
        self._spend(count * pass_cost(weights, units, features=0) / 2 + FOR_EACH_CALL)

    def spend_on_rows(self, count: int, layers: list[ProofLayer]) -> None:
        self._spend(FOR_EACH_INPUT * count * sum(layers[0].weight.shape) + 10 * FOR_EACH_CALL)

    def _spend(self, cost: float) -> None:
        self.progress(max(min(cost, self.total - self.spent), 0) / self.total)
        self.spent += cost
