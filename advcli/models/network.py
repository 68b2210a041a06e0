"""A chain of affine layers. Logistic regression is the one-layer case."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Floats

Activation = Literal["relu", "tanh", "sigmoid"]

SATURATED = 40.0  # Exponents stop at minus this, short of float32's slow denormal numbers.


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

    @property
    def saturates(self) -> bool:
        return any(layer.activation in ("tanh", "sigmoid") for layer in self.layers)

    def astype(self, dtype: DTypeLike) -> "Network":
        cast = (
            replace(each, weight=np.ascontiguousarray(each.weight, dtype), bias=np.asarray(each.bias, dtype))
            for each in self.layers
        )
        return Network(tuple(cast))

    def scores(self, x: Floats) -> Floats:
        return self.trace(x @ self.layers[0].weight + self.layers[0].bias).scores

    def trace(self, z: Floats) -> "Trace":
        """The forward pass, from the first layer's pre-activations."""
        before, after = [z], [activate(self.layers[0].activation, z)]
        for layer in self.layers[1:]:
            z = after[-1] @ layer.weight
            z += layer.bias
            before.append(z)
            after.append(activate(layer.activation, z))
        return Trace(before, after)

    def backward(self, trace: "Trace", delta: Floats, through: "Backstep") -> Iterator[Floats]:
        """Turn a gradient at the scores into the gradient at each layer's pre-activations, the last layer first."""
        for depth in reversed(range(len(self.layers))):
            layer = self.layers[depth]
            if layer.activation:
                delta = through(layer.activation, trace.before[depth], delta)
            yield delta
            if depth:
                delta = delta @ layer.weight.T

    def decisive(self) -> "Network":
        """A network that ends without an activation, on which a class scores strictly highest just where it does here.

        tanh and sigmoid keep the order. Under a ReLU the winner must also be positive: it must beat one more score, 0.
        """
        *body, last = self.layers
        extra = int(last.activation == "relu")
        return Network((*body, Layer(np.pad(last.weight, ((0, 0), (0, extra))), np.pad(last.bias, (0, extra)))))


class Trace(NamedTuple):
    """Each layer's values before and after its activation."""

    before: list[Floats]
    after: list[Floats]

    @property
    def scores(self) -> Floats:
        return self.after[-1]


Backstep = Callable[[Activation, Floats, Floats], Floats]
"""Carries a gradient back through an activation, given its input."""


def activate(activation: Activation | None, z: Floats) -> Floats:
    match activation:
        case "relu":
            return np.clip(z, 0, np.inf)  # Twice as fast as np.maximum with a scalar.
        case "tanh":
            return np.tanh(z)
        case "sigmoid":
            return np.asarray(0.5 + 0.5 * np.tanh(0.5 * z))
    return z


def backstep(activation: Activation, z: Floats, delta: Floats) -> Floats:
    """The chain rule. Unlike 1 − tanh², these slopes do not round to zero on a saturated unit."""
    if activation == "relu":
        return delta * (z > 0)
    rate = 2 if activation == "tanh" else 1
    decay = np.exp(np.clip(-rate * np.abs(z), -SATURATED, 0))
    return np.asarray(delta * (rate**2 * decay / np.square(1 + decay)))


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
