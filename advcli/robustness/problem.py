"""A network, a threat and a block of rows: what an attack or a proof works on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Flags, Floats, Ints
from advcli.models.network import Network
from advcli.robustness.perturbed import PerturbedNetwork, reading_moves
from advcli.robustness.rounding import FirstLayerSums, first_layer_sums, worst_error, worst_move_error
from advcli.threat.region import Region
from advcli.threat.room import Room
from advcli.threat.threat import Threat

BLOCK_VALUES = 400_000
"""Rows × width of one block: large enough for fast matrix products, small enough to stay in the cache."""


def block_rows(network: Network) -> int:
    return int(np.clip(BLOCK_VALUES // network.widest, 32, 8192))


def search_dtype(grid: Floats) -> DTypeLike:
    """float32, unless an ε is so small that its square, which L2 takes, would underflow."""
    return np.float64 if (grid[1:] < 1e-9).any() else np.float32


@dataclass(frozen=True)
class RobustnessProblem:
    """Do the rows `x` keep their `labels` at each ε of the `grid`, which rises from 0? Searches run in `dtype`."""

    network: Network
    threat: Threat
    x: Floats
    labels: Ints
    grid: Floats
    dtype: DTypeLike = np.float32
    progress: Callable[[float], None] = lambda share: None  # Told of each further share done. It raises to cancel.
    held: Ints | None = None  # Each row's category in each of the threat's category columns.
    free: Flags | None = None  # The numbers that each row can move, if not all.

    @cached_property
    def offset(self) -> Floats:
        """The clean first-layer pre-activations. In float64, since a folded scaler cancels most of their digits."""
        return self.network.layers[0].affine(self.x.astype(np.float64, copy=False))

    @cached_property
    def clean_scores(self) -> Floats:
        return self.network.trace(self.offset).scores

    @cached_property
    def perturbed(self) -> PerturbedNetwork:
        network = reading_moves(self.network, *self.threat.number_inputs, self.threat.categories)
        return PerturbedNetwork(network.astype(self.dtype), self.offset.astype(self.dtype, copy=False))

    @cached_property
    def room(self) -> Room:
        room = self.threat.room(self.x, self.dtype, self.held)
        return room if self.free is None else room.only(self.free)

    @cached_property
    def first_layer_sums(self) -> FirstLayerSums:
        first, moving = self.network.layers[0], self.perturbed.network.layers[0].weight
        sums = first_layer_sums(first, self.x, self.offset, moving, self.threat.norm)
        if not self.threat.categories:
            return sums
        # Rounding is allowed for one term an input, and a change of category adds two.
        moved = 2 * self.threat.largest_sums(first.weight)
        # A bin can change at any ε, so its terms count among the row's own, with the larger error of a move.
        share = 2 * worst_move_error(self.network.inputs, self.dtype) / worst_error(0, self.dtype)
        jumps = sum(column.largest_sums(first.weight) for column in self.threat.binned)
        return FirstLayerSums(sums.clean + share * jumps, moved)

    def region(self, rows: Ints, radii: Floats) -> Region:
        self.progress(0)  # Every search comes through here often, so it is the place to notice a cancellation.
        return self.threat.region(self.room.take(rows), radii)

    def float64_region(self, rows: Ints, radii: Floats) -> Region:
        """With a lattice or curves the referee asks for the same rows again and again, so their room is kept."""
        if self.room.lattice is None and not self.threat.curves:
            return self.threat.region(self.take(rows).in_float64().room, radii)
        return self.threat.region(self._float64_room.take(rows), radii)

    @cached_property
    def _float64_room(self) -> Room:
        return self.in_float64().room

    def take(self, rows: Ints) -> RobustnessProblem:
        held, free = None if self.held is None else self.held[rows], None if self.free is None else self.free[rows]
        return replace(self, x=self.x[rows], labels=self.labels[rows], held=held, free=free)

    def in_float64(self) -> RobustnessProblem:
        return replace(self, dtype=np.float64)
