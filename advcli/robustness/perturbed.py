"""A network as a function of the move u."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats, Ints, take_rows
from advcli.models.network import Layer, Network, Trace
from advcli.threat.categories import CategoryColumn


@dataclass(frozen=True)
class PerturbedNetwork:
    """`network` reads u. Each row's clean first-layer pre-activations, `offset`, stand in for its first bias."""

    network: Network
    offset: Floats

    def take(self, rows: Ints) -> PerturbedNetwork:
        return PerturbedNetwork(self.network, take_rows(self.offset, rows))

    def trace(self, u: Floats | None) -> Trace:
        """The forward pass at u. None is the clean row, and saves the largest product."""
        if u is None:
            return self.network.trace(self.offset)
        z = u @ self.network.layers[0].weight
        z += self.offset
        return self.network.trace(z)


def reading_moves(network: Network, movable: Ints, unit: Floats, categories: Sequence[CategoryColumn] = ()) -> Network:
    """The network with its first layer cut to the movable inputs, and scaled to their units; then the categories."""
    first = network.layers[0]
    weight = first.weight if len(movable) == network.inputs else first.weight[movable]
    if (unit != 1).any():
        weight = weight * unit[:, None].astype(weight.dtype)
    if categories:
        tables = (column.table @ first.weight[column.inputs] for column in categories)
        weight = np.concatenate([weight, *tables], dtype=weight.dtype)
    return Network((Layer(weight, first.bias, first.activation), *network.layers[1:]))
