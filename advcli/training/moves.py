"""What a move u does to standardised rows. The map is linear."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.models.network import Network
from advcli.robustness.perturbed import reading_moves
from advcli.threat.threat import Threat
from advcli.training.objective import TrainingRows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class MoveMap:
    """The threat's units and tables of categories, in the standardised inputs."""

    movable: Ints
    unit: Floats
    categories: csr_array | None  # What each category's entry in a move adds to each input.

    @classmethod
    def of(cls, threat: Threat, rows: TrainingRows, dtype: type[np.floating]) -> MoveMap:
        unit = threat.rules.unit / rows.spread[threat.movable]
        categories = _category_matrix(threat, rows).astype(dtype) if threat.categories else None
        return cls(threat.movable, unit.astype(dtype), categories)

    def read_by(self, network: Network) -> Network:
        """The network with a first layer that reads u."""
        first, *rest = reading_moves(network, self.movable, self.unit).layers
        if self.categories is not None:
            first = replace(first, weight=np.vstack([first.weight, self.categories @ network.layers[0].weight]))
        return Network((first, *rest))

    def add(self, u: Floats, to: Floats) -> None:
        """Add to each row of inputs what its move does."""
        numbers = len(self.movable)
        inputs = self.movable if numbers < to.shape[1] else slice(None)  # A slice is far quicker.
        to[:, inputs] += u[:, :numbers] * self.unit
        if self.categories is not None:
            to += u[:, numbers:] @ self.categories


def _category_matrix(threat: Threat, rows: TrainingRows) -> csr_array:
    """It is sparse, since a product with a dense one-hot table takes the square of the categories for each row."""
    from scipy import sparse

    to_inputs = sparse.diags_array(1 / rows.spread).tocsr()
    tables = [sparse.csr_array(column.table) @ to_inputs[column.inputs] for column in threat.categories]
    return sparse.vstack(tables, format="csr")
