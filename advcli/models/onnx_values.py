"""What a name in an ONNX graph can stand for, besides a constant. Each describes one row: a batch of one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Ints
from advcli.models.affine import Mix, Stage


@dataclass(frozen=True)
class Tensor:
    """`mix`, laid out as `shape`, applied to the output of `stages`."""

    mix: Mix
    shape: tuple[int, ...]
    stages: tuple[Stage, ...] = ()
    name: str = ""
    activated: str = ""  # The name of the last activation's input.
    fresh: bool = False  # Nothing but reshaping has followed that activation.
    rounded: bool = False  # Cast to integers, which only a one-hot encoder may read.

    @property
    def positions(self) -> Ints:
        return np.arange(self.mix.width).reshape(self.shape)

    def mixed(self, mix: Mix, shape: tuple[int, ...] | None = None) -> "Tensor":
        return replace(self, mix=mix, shape=self.shape if shape is None else shape, fresh=False)

    def rearranged(self, positions: Ints) -> "Tensor":
        if np.array_equal(positions.ravel(), self.positions.ravel()):
            return replace(self, shape=positions.shape)
        return self.mixed(self.mix.take(positions.ravel()), positions.shape)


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
class Match:
    """True where a tensor equals `marker`: the condition of an imputer."""

    tensor: Tensor
    marker: Any
