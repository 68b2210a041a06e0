"""A limit on a search, counted in work so that results repeat on any machine and any number of cores.

The unit is about a second of one core. Costs are estimated from the sizes of the arrays alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from advcli.robustness.layer_bounds import LayerBounds, ProofLayer

# Seconds in a forward and a backward pass, fitted to networks of 64 to 500 hidden units.
FOR_EACH_WEIGHT = 4e-11
FOR_EACH_UNIT = 6e-9
FOR_EACH_FEATURE = 2.5e-9
FOR_EACH_CALL = 7e-5  # Python's own time, for each layer of a batch.
FOR_EACH_GAIN = 4e-9  # Of a column on a unit, where columns are chosen.
FOR_EACH_INPUT = 5e-8  # Of a row that is set up as a problem of its own.

PATIENCE = 0.25
"""A search ends once it has spent this share of its budget without deciding a row."""


@dataclass
class Budget:
    total: float = math.inf
    progress: Callable[[float], None] = lambda share: None
    patience: float = PATIENCE
    spent: float = 0.0
    last_success: float = 0.0  # What had been spent by then.

    @property
    def exhausted(self) -> bool:
        return self.spent >= min(self.total, self.last_success + self.patience * self.total)

    def spend_on_passes(self, count: float, layers: list[LayerBounds]) -> None:
        weights, units = sum(layer.weight.size for layer in layers), sum(len(layer.weight) for layer in layers)
        each = FOR_EACH_WEIGHT * weights + FOR_EACH_UNIT * units + FOR_EACH_FEATURE * layers[0].weight.shape[1]
        self._spend(count * each + FOR_EACH_CALL * len(layers))

    def spend_on_relaxation(self, rows: int, layers: list[LayerBounds], classes: int) -> None:
        """CROWN takes half a pass for each rival, and for each side of the later units that are unstable."""
        self.spend_on_passes(rows * (4 + classes // 2), layers)
        for depth, layer in enumerate(layers[1:], start=1):
            self.spend_on_passes(rows * len(layer.weight) // 3, layers[:depth])

    def spend_on_choices(self, nodes: int, layers: list[LayerBounds], columns: int) -> None:
        """A region that chooses among columns weighs each one's gain on each unit."""
        units = sum(len(layer.weight) for layer in layers)
        self._spend(FOR_EACH_GAIN * nodes * units * columns + 10 * FOR_EACH_CALL)

    def spend_on_points(self, count: int, layers: list[ProofLayer]) -> None:
        """A forward pass from the first layer's sums."""
        weights, units = sum(layer.weight.size for layer in layers[1:]), sum(len(layer.bias) for layer in layers)
        self._spend(count * (FOR_EACH_WEIGHT * weights + FOR_EACH_UNIT * units) / 2 + FOR_EACH_CALL)

    def spend_on_rows(self, count: int, layers: list[ProofLayer]) -> None:
        self._spend(FOR_EACH_INPUT * count * sum(layers[0].weight.shape) + 10 * FOR_EACH_CALL)

    def _spend(self, cost: float) -> None:
        self.progress(max(min(cost, self.total - self.spent), 0) / self.total)
        self.spent += cost
