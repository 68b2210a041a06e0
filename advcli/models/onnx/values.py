"""What a name in an ONNX graph can stand for, besides a constant. Each describes one row: a batch of one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from advcli.arrays import Ints
from advcli.models.activations.protocol import Activation
from advcli.models.tracing.affine import AffineMap
from advcli.models.tracing.graph import Value, activated, added

Attributes = dict[str, Any]
"""A node's own, and its `outputs`, the file's `opset` and the size of its `batch`."""


@dataclass(frozen=True, eq=False)
class Tensor(Value):
    """A value that is laid out as `shape`."""

    shape: tuple[int, ...] = ()
    name: str = ""
    just_activated: bool = False  # Nothing but reshaping has followed its node's activation.
    cast_to_integers: bool = False  # Only a one-hot encoder may read it then.

    @property
    def positions(self) -> Ints:
        return np.arange(self.affine.width).reshape(self.shape)

    def holding(self, affine: AffineMap, shape: tuple[int, ...] | None = None) -> Tensor:
        """The tensor that another map of the same node's outputs gives."""
        return replace(self, affine=affine, shape=self.shape if shape is None else shape, just_activated=False)

    def rearranged(self, positions: Ints) -> Tensor:
        if np.array_equal(positions.ravel(), self.positions.ravel()):
            return replace(self, shape=positions.shape)
        return self.holding(self.affine.take(positions.ravel()), positions.shape)

    def times(self, scale: ArrayLike) -> Tensor:
        return self.holding(self.affine.times(scale))

    def plus(self, other: Tensor | ArrayLike) -> Tensor:
        if not isinstance(other, Tensor):
            return self.holding(self.affine.plus(other))
        total = added([self, other])
        return Tensor(total.affine, total.node, self.shape)

    def through(self, activation: str | Activation) -> Tensor:
        outputs = activated(self, activation)
        return Tensor(outputs.affine, outputs.node, self.shape, just_activated=True)


@dataclass(frozen=True)
class Ranking:
    """Values in the same order as the scores: a softmax, or its logarithm."""

    scores: Tensor


@dataclass(frozen=True)
class Choice:
    """The label of the highest score. With one score, the second label where it is above `threshold`."""

    scores: Tensor
    labels: NDArray[Any]
    labelled: bool = False
    threshold: float = 0.0
    sign: float = 1.0  # The scores are this many times the graph's tensor of their name.
    log_odds: float = 1.0  # Of the second of two classes, for each unit of its lead. 0 if the model gives no odds.
    cancellation: float = 1.0  # The terms that it sums are this many times as large as ours, and so is its rounding.


@dataclass(frozen=True)
class IsMarker:
    """True where a tensor equals `marker`: the condition of an imputer."""

    tensor: Tensor
    marker: Any
