"""Affine functions of a table's columns, built one step at a time.

Both importers follow a model's steps with these, so that scalers, PCA, imputers and encoders end in its first layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from advcli.arrays import Floats, Ints
from advcli.models.activations.protocol import Activation
from advcli.models.limits import check_weights
from advcli.models.tracing.monotone import Arithmetic

Swaps = tuple[tuple[Any, Any], ...]


@dataclass(frozen=True)
class Origin:
    """The one column on which an output depends, and the (old, new) values that imputers have swapped in it.

    The output is a rescaling of the column's number, or else of a derived `input`. `arithmetic` may list how.
    """

    column: int
    swaps: Swaps = ()
    input: int | None = None
    arithmetic: tuple[Arithmetic, ...] | None = None

    @property
    def filled(self) -> bool:
        return any(is_missing(old) for old, _ in self.swaps)


@dataclass(frozen=True)
class AffineMap:
    """inputs @ weight + bias. The weight stays sparse until a matrix mixes the columns, so scalers cost little."""

    weight: Any
    bias: Floats
    origins: tuple[Origin | None, ...]  # For each output. None once it is anything but one column, rescaled.
    mixed: frozenset[int] = frozenset()  # The inputs that went into a matrix, even one that gives them weight 0.

    @property
    def width(self) -> int:
        return len(self.bias)

    @property
    def reads(self) -> frozenset[int]:
        return self.mixed.union(self.weight.indices.tolist()) if sparse.issparse(self.weight) else self.mixed

    def times(self, scale: ArrayLike) -> AffineMap:
        return self._scaled(scale)._noting(np.multiply, scale)

    def over(self, divisor: ArrayLike) -> AffineMap:
        return self._scaled(1 / np.asarray(divisor, float))._noting(np.divide, divisor)

    def plus(self, shift: ArrayLike) -> AffineMap:
        return replace(self, bias=self.bias + np.asarray(shift, float))._noting(np.add, shift)

    def _scaled(self, scale: ArrayLike) -> AffineMap:
        factors = np.broadcast_to(np.asarray(scale, float), self.width)
        return replace(self, weight=self.weight @ sparse.diags_array(factors, format="csc"), bias=self.bias * factors)

    def _noting(self, operation: np.ufunc, constants: ArrayLike) -> AffineMap:
        origins = list(self.origins)
        for output, origin in enumerate(origins):
            if origin and origin.arithmetic is not None:
                latest = Arithmetic(operation, float(np.broadcast_to(constants, self.width)[output]))
                origins[output] = replace(origin, arithmetic=(*origin.arithmetic, latest))
        return replace(self, origins=tuple(origins))

    def take(self, outputs: Sequence[int] | Ints) -> AffineMap:
        kept = np.asarray(outputs, int)
        return AffineMap(self.weight[:, kept], self.bias[kept], tuple(self.origins[i] for i in kept), self.mixed)

    def dot(self, matrix: Floats) -> AffineMap:
        check_weights(max(self.weight.shape) * matrix.shape[1])
        matrix = np.asarray(matrix, float)
        return AffineMap(self.weight @ matrix, self.bias @ matrix, (None,) * matrix.shape[1], self.reads)

    def then(self, later: AffineMap) -> AffineMap:
        """`later`, applied to these outputs."""
        check_weights(self.weight.shape[0] * later.width)
        weight = self.weight @ later.weight
        weight = weight.tocsc() if sparse.issparse(weight) else weight
        return AffineMap(weight, self.bias @ later.weight + later.bias, (None,) * later.width, self.reads)

    def add(self, other: AffineMap) -> AffineMap:
        twice = sparse.vstack([sparse.eye_array(self.width)] * 2, format="csc")
        return side_by_side([self, other]).then(replace(identity(self.width), weight=twice))

    def dense(self, inputs: int) -> Floats:
        check_weights(inputs * self.width)
        weight = self.weight.toarray() if sparse.issparse(self.weight) else self.weight
        return np.pad(weight, ((0, inputs - len(weight)), (0, 0)))


@dataclass(frozen=True)
class TracedLayer:
    """A layer whose weights are still an AffineMap."""

    affine: AffineMap
    activation: str | Activation | None = None


def identity(width: int) -> AffineMap:
    return AffineMap(sparse.eye_array(width, format="csc"), np.zeros(width), (None,) * width)


def side_by_side(maps: Sequence[AffineMap]) -> AffineMap:
    """The outputs of several maps. A later one may know of more indicators, and so have more inputs."""
    inputs = max(each.weight.shape[0] for each in maps)
    check_weights(sum(each.weight.size for each in maps))
    blocks = [sparse.csc_array(each.weight, copy=True) for each in maps]
    for block in blocks:
        block.resize((inputs, block.shape[1]))
    return AffineMap(
        sparse.hstack(blocks, format="csc"),
        np.concatenate([each.bias for each in maps]),
        tuple(origin for each in maps for origin in each.origins),
        frozenset().union(*(each.mixed for each in maps)),
    )


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
