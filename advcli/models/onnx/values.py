"""What a name in an ONNX graph can stand for, besides a constant. Each describes one row: a batch of one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Ints
from advcli.models.affine import AffineMap, TracedLayer


@dataclass(frozen=True)
class Tensor:
    """`affine`, laid out as `shape`, applied to the output of `layers`."""

    affine: AffineMap
    shape: tuple[int, ...]
    layers: tuple[TracedLayer, ...] = ()
    name: str = ""
    preactivation: str = ""  # The name of the last activation's input.
    just_activated: bool = False  # Nothing but reshaping has followed that activation.
    cast_to_integers: bool = False  # Only a one-hot encoder may read it then.

    @property
    def positions(self) -> Ints:
        return np.arange(self.affine.width).reshape(self.shape)

    def holding(self, affine: AffineMap, shape: tuple[int, ...] | None = None) -> "Tensor":
        """The tensor that another map of the same layers' output gives."""
        return replace(self, affine=affine, shape=self.shape if shape is None else shape, just_activated=False)

    def rearranged(self, positions: Ints) -> "Tensor":
        if np.array_equal(positions.ravel(), self.positions.ravel()):
            return replace(self, shape=positions.shape)
        return self.holding(self.affine.take(positions.ravel()), positions.shape)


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


@dataclass(frozen=True)
class IsMarker:
    """True where a tensor equals `marker`: the condition of an imputer."""

    tensor: Tensor
    marker: Any
