"""What a move u does to standardised rows. The map is linear."""

from dataclasses import dataclass, replace

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.models.network import Network
from advcli.robustness.perturbed import reading_moves
from advcli.threat.categories import CategoryColumn, spans
from advcli.threat.threat import Threat
from advcli.training.objective import TrainingRows


@dataclass(frozen=True)
class MoveMap:
    """The threat's units and tables of categories, in the standardised inputs."""

    movable: Ints
    unit: Floats
    categories: tuple[CategoryColumn, ...]

    @classmethod
    def of(cls, threat: Threat, rows: TrainingRows, dtype: type[np.floating]) -> "MoveMap":
        tables = (
            replace(each, table=(each.table / rows.spread[each.inputs]).astype(dtype)) for each in threat.categories
        )
        return cls(threat.movable, (threat.rules.unit / rows.spread[threat.movable]).astype(dtype), tuple(tables))

    def read_by(self, network: Network) -> Network:
        return reading_moves(network, self.movable, self.unit, self.categories)

    def add(self, u: Floats, to: Floats) -> None:
        """Add to each row of inputs what its move does."""
        numbers = len(self.movable)
        to[:, self.movable if numbers < to.shape[1] else slice(None)] += u[:, :numbers] * self.unit
        for column, part in zip(self.categories, spans(self.categories, numbers), strict=True):
            to[:, column.inputs] += u[:, part] @ column.table
