"""A model's values as a graph, with branches and skip connections, and the chain of layers that computes the same.

Each activation takes the first layer that has its input and no other kind of activation. A value that is needed
further on passes unchanged through the layers in between.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from advcli.arrays import Floats, Ints
from advcli.models.activations import rule_of
from advcli.models.activations.passing import only_on
from advcli.models.activations.protocol import Activation
from advcli.models.tracing.affine import AffineMap, TracedLayer, identity, side_by_side


@dataclass(frozen=True, eq=False)
class Value:
    """`affine`, applied to the outputs of `node`, or to the model's inputs."""

    affine: AffineMap
    node: Activated | Sum | Concatenation | None = None


@dataclass(frozen=True, eq=False)
class Activated:
    argument: Value
    activation: str | Activation


@dataclass(frozen=True, eq=False)
class Sum:
    parts: Sequence[Value]


@dataclass(frozen=True, eq=False)
class Concatenation:
    parts: Sequence[Value]


def dense(x: Value, weight: Floats, bias: ArrayLike) -> Value:
    return Value(x.affine.dot(weight).plus(bias), x.node)


def scaled(x: Value, scale: ArrayLike, shift: ArrayLike = 0.0) -> Value:
    return Value(x.affine.times(scale).plus(shift), x.node)


def taken(x: Value, units: Sequence[int] | Ints) -> Value:
    return Value(x.affine.take(units), x.node)


def activated(argument: Value, activation: str | Activation) -> Value:
    return Value(identity(argument.affine.width), Activated(argument, activation))


def added(parts: Sequence[Value]) -> Value:
    if all(part.node is parts[0].node for part in parts):
        return Value(reduce(AffineMap.add, (part.affine for part in parts)), parts[0].node)
    return Value(identity(parts[0].affine.width), Sum(parts))


def concatenated(parts: Sequence[Value]) -> Value:
    if all(part.node is parts[0].node for part in parts):
        return Value(side_by_side([part.affine for part in parts]), parts[0].node)
    return Value(identity(sum(part.affine.width for part in parts)), Concatenation(parts))


def to_layers(value: Value) -> tuple[TracedLayer, ...]:
    """The last has no activation."""
    chain = _Chain()
    last = _Draft(None)
    last.append(chain.place(value)[1], active=False)
    drafts = [*chain.drafts, last]
    widths = [None, *(len(draft.active) for draft in chain.drafts)]
    return tuple(draft.finished(inputs) for draft, inputs in zip(drafts, widths, strict=True))


@dataclass
class _Draft:
    """A layer that can still gain units."""

    activation: str | Activation | None
    parts: list[AffineMap] = field(default_factory=list)
    active: list[bool] = field(default_factory=list)

    def append(self, affine: AffineMap, *, active: bool) -> AffineMap:
        """Add units, and give the map that picks them from the layer's outputs."""
        self.parts.append(affine)
        self.active += [active] * affine.width
        picks = sparse.eye_array(len(self.active), affine.width, k=affine.width - len(self.active), format="csc")
        return replace(identity(affine.width), weight=picks)

    def finished(self, inputs: int | None) -> TracedLayer:
        """`inputs` is the width of the layer below, if there is one."""
        affine = side_by_side(self.parts) if len(self.parts) > 1 else self.parts[0]
        if inputs is not None:
            affine = replace(affine, weight=affine.dense(inputs))
        if self.activation is None or all(self.active):
            return TracedLayer(affine, self.activation)
        return TracedLayer(affine, only_on(np.array(self.active), rule_of(self.activation)))


Placed = tuple[int, AffineMap]
"""A number of layers, and a map of the last one's outputs."""


class _Chain:
    def __init__(self) -> None:
        self.drafts: list[_Draft] = []
        self._nodes: dict[Activated | Sum | Concatenation, Placed] = {}
        self._carried: dict[tuple[Value, int], AffineMap] = {}

    def place(self, value: Value) -> Placed:
        if value.node is None:
            return 0, value.affine
        if value.node not in self._nodes:
            self._nodes[value.node] = self._place_node(value.node)
        depth, outputs = self._nodes[value.node]
        return depth, outputs.then(value.affine)

    def _place_node(self, node: Activated | Sum | Concatenation) -> Placed:
        if isinstance(node, Activated):
            depth, _ = self.place(node.argument)
            while depth < len(self.drafts) and not _can_share(self.drafts[depth].activation, node.activation):
                depth += 1
            argument = self._at(node.argument, depth)
            if depth == len(self.drafts):
                self.drafts.append(_Draft(node.activation))
            return depth + 1, self.drafts[depth].append(argument, active=True)
        depth = max(self.place(part)[0] for part in node.parts)
        parts = [self._at(part, depth) for part in node.parts]
        return depth, reduce(AffineMap.add, parts) if isinstance(node, Sum) else side_by_side(parts)

    def _at(self, value: Value, depth: int) -> AffineMap:
        """The value as a map of the outputs of this many layers."""
        start, affine = self.place(value)
        for layer in range(start, depth):
            if (value, layer) not in self._carried:
                self._carried[value, layer] = self.drafts[layer].append(affine, active=False)
            affine = self._carried[value, layer]
        return affine


def _can_share(one: str | Activation | None, other: str | Activation) -> bool:
    """Those without a name may have a setting for each unit."""
    return isinstance(one, str) and one == other
