"""A chain of affine layers. Logistic regression is the one-layer case."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Floats

Activation = Literal["relu", "tanh", "sigmoid"]


@dataclass(frozen=True)
class Layer:
    """activation(x @ weight + bias)"""

    weight: Floats
    bias: Floats
    activation: Activation | None = None


@dataclass(frozen=True)
class Network:
    """Rows in, one score for each class out. Only the last layer may lack an activation."""

    layers: tuple[Layer, ...]

    @property
    def inputs(self) -> int:
        return int(self.layers[0].weight.shape[0])

    @property
    def outputs(self) -> int:
        return int(self.layers[-1].weight.shape[1])

    @property
    def size(self) -> int:
        return sum(layer.weight.size for layer in self.layers)

    @property
    def linear(self) -> bool:
        return self.layers[0].activation is None

    def astype(self, dtype: DTypeLike) -> "Network":
        cast = (
            replace(each, weight=np.asarray(each.weight, dtype), bias=np.asarray(each.bias, dtype))
            for each in self.layers
        )
        return Network(tuple(cast))

    def scores(self, x: Floats) -> Floats:
        for layer in self.layers:
            x = activate(layer.activation, x @ layer.weight + layer.bias)
        return x


def activate(activation: Activation | None, z: Floats) -> Floats:
    match activation:
        case "relu":
            return np.maximum(z, 0)
        case "tanh":
            return np.tanh(z)
        case "sigmoid":
            return 0.5 + 0.5 * np.tanh(0.5 * z)
    return z


def chain(layers: Iterable[Layer]) -> Network:
    """Join layers in float64: one with no activation (a scaler, PCA) folds into the next, and one logit becomes two."""
    joined: list[Layer] = []
    for layer in Network(tuple(layers)).astype(np.float64).layers:
        if joined and joined[-1].activation is None:
            last = joined.pop()
            layer = Layer(last.weight @ layer.weight, last.bias @ layer.weight + layer.bias, layer.activation)
        joined.append(layer)
    if joined[-1].weight.shape[1] == 1:
        return chain([*joined, Layer(np.array([[0.0, 1.0]]), np.zeros(2))])
    return Network(tuple(joined))


def rescaled(layer: Layer, scale: Floats, shift: Floats) -> Layer:
    """The layer that does to x what `layer` does to x * scale + shift, without building a diagonal matrix."""
    return Layer(scale[:, None] * layer.weight, shift @ layer.weight + layer.bias, layer.activation)
