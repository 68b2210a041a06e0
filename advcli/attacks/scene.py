"""A network and a block of rows, as the attacker sees them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Floats, Ints
from advcli.attacks.goals import Goal
from advcli.models.network import Activation, Backstep, Layer, Network, Trace, backstep
from advcli.threat.box import Box, gather, ratio, total
from advcli.threat.region import Region, Threat

BLOCK_VALUES = 400_000
"""Rows × width of one block: large enough for fast matrix products, small enough to stay in the cache."""


def block_rows(network: Network) -> int:
    widest = max(network.inputs, *(len(layer.bias) for layer in network.layers))
    return int(np.clip(BLOCK_VALUES // widest, 32, 8192))


def slices(count: int, most: int) -> Iterator[slice]:
    """Cut range(count) into the fewest near-equal parts of at most `most`."""
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))


def steady(activation: Activation, z: Floats, delta: Floats) -> Floats:
    """The chain rule up to a positive factor for each row, so that layers of saturated units cannot underflow."""
    delta = backstep(activation, z, delta)
    return delta if activation == "relu" else delta * ratio(1.0, total(np.abs(delta)))


@dataclass(frozen=True)
class View:
    """A network as a function of u. Each row's clean pre-activations, `offset`, stand in for the first bias."""

    network: Network
    offset: Floats

    def take(self, rows: Ints) -> "View":
        return View(self.network, gather(self.offset, rows))

    def trace(self, u: Floats | None) -> Trace:
        """The forward pass at u. None is the clean row, and saves the largest product."""
        if u is None:
            return self.network.trace(self.offset)
        z = u @ self.network.layers[0].weight
        z += self.offset
        return self.network.trace(z)

    def gradient(self, trace: Trace, goal: Goal, through: Backstep = steady) -> Floats:
        """The direction in u that serves the goal. Its length means nothing."""
        *_, delta = self.network.backward(trace, goal.gradient(trace.scores), through)
        return delta @ self.network.layers[0].weight.T


def in_units(network: Network, movable: Ints, unit: Floats) -> Network:
    """The network for a View."""
    first = network.layers[0]
    weight = first.weight if len(movable) == network.inputs else first.weight[movable]
    if (unit != 1).any():
        weight = weight * unit[:, None].astype(weight.dtype)
    return Network((Layer(weight, first.bias, first.activation), *network.layers[1:]))


@dataclass(frozen=True)
class Scene:
    """Rows `x` with `labels`, attacked at each of `epsilons` (ascending from 0). The search runs in `dtype`."""

    network: Network
    threat: Threat
    x: Floats
    labels: Ints
    epsilons: Floats
    dtype: DTypeLike = np.float32
    pulse: Callable[[], None] = lambda: None  # Called often. It may raise, to cancel the work.

    @cached_property
    def offset(self) -> Floats:
        """In float64, since this is where a folded scaler cancels most of its digits."""
        first = self.network.layers[0]
        return self.x.astype(np.float64, copy=False) @ first.weight + first.bias

    @cached_property
    def clean(self) -> Floats:
        return self.network.trace(self.offset).scores

    @cached_property
    def view(self) -> View:
        moving = in_units(self.network, self.threat.movable, self.threat.unit)
        return View(moving.astype(self.dtype), self.offset.astype(self.dtype, copy=False))

    @cached_property
    def room(self) -> Box:
        return self.threat.room(self.x, self.dtype)

    def region(self, rows: Ints, at: Ints) -> Region:
        """The region of each of `rows` at the ε in position `at`."""
        self.pulse()
        return self.threat.region(self.room.take(rows), self.epsilons[at])

    def take(self, rows: Ints) -> "Scene":
        return replace(self, x=self.x[rows], labels=self.labels[rows])

    @cached_property
    def sizes(self) -> tuple[Floats, Floats]:
        """Bounds on the terms that the first layer sums: each row's own, and the attacker's for each unit of ε.

        The row's terms were summed in float64, so they count for less where the search is in float32.
        """
        first, precision = self.network.layers[0], np.finfo(np.float64).eps / np.finfo(self.dtype).eps
        terms = np.abs(self.x) @ np.abs(first.weight).max(axis=1, keepdims=True).astype(self.x.dtype) + abs(first.bias)
        moving = self.view.network.layers[0].weight.astype(np.float64)
        return np.abs(self.offset) + precision * terms, np.linalg.norm(moving, self.threat.norm.dual, axis=0)

    def rounding(self, terms: float, spare: int = 64) -> float:
        """A sum of this many terms errs by at most this share of their sizes (Higham, 2002), with some to `spare`."""
        return (terms + spare) * float(np.finfo(self.dtype).eps) / 2
