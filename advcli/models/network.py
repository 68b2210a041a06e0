"""A chain of affine layers. Logistic regression is the one-layer case."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Floats, Ints
from advcli.models.activations import rule_of
from advcli.models.activations.protocol import Activation

ChainRule = Callable[[Activation, Floats, Floats], Floats]
"""Carries a gradient back through an activation, given the activation's input."""


def exact_chain_rule(activation: Activation, z: Floats, gradient: Floats) -> Floats:
    return activation.backward(z, gradient)


@dataclass(frozen=True)
class Layer:
    """activation(x @ weight + bias), where `activation` is a name in ACTIVATIONS or has its own settings."""

    weight: Floats
    bias: Floats
    activation: str | Activation | None = None

    @property
    def rule(self) -> Activation | None:
        return rule_of(self.activation) if self.activation else None

    def affine(self, x: Floats) -> Floats:
        z: Floats = x @ self.weight
        z += self.bias
        return z

    def activate(self, z: Floats) -> Floats:
        return rule.forward(z) if (rule := self.rule) else z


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
        """The number of weights, without the biases."""
        return sum(layer.weight.size for layer in self.layers)

    @property
    def widest(self) -> int:
        return int(max(max(layer.weight.shape) for layer in self.layers))

    @property
    def linear(self) -> bool:
        return self.layers[0].activation is None

    @property
    def saturates(self) -> bool:
        return any(rule.saturates for rule in self._rules)

    @property
    def piecewise_linear(self) -> bool:
        return all(rule.leak is not None for rule in self._rules)

    @property
    def provable(self) -> bool:
        return all(rule.provable for rule in self._rules)

    @property
    def _rules(self) -> list[Activation]:
        return [rule for layer in self.layers if (rule := layer.rule)]

    def astype(self, dtype: DTypeLike) -> Network:
        cast = (
            replace(each, weight=np.ascontiguousarray(each.weight, dtype), bias=np.asarray(each.bias, dtype))
            for each in self.layers
        )
        return Network(tuple(cast))

    def scores(self, x: Floats) -> Floats:
        return self.trace(self.layers[0].affine(x)).scores

    def trace(self, z: Floats) -> Trace:
        """The forward pass, from the first layer's pre-activations."""
        before = [z]
        after = [self.layers[0].activate(z)]
        for layer in self.layers[1:]:
            before.append(layer.affine(after[-1]))
            after.append(layer.activate(before[-1]))
        return Trace(before, after)

    def backward(self, trace: Trace, gradient: Floats, chain_rule: ChainRule = exact_chain_rule) -> Iterator[Floats]:
        """Turn a gradient at the scores into the gradient at each layer's pre-activations, the last layer first."""
        for depth in reversed(range(len(self.layers))):
            layer = self.layers[depth]
            if rule := layer.rule:
                gradient = chain_rule(rule, trace.before[depth], gradient)
            yield gradient
            if depth:
                gradient = gradient @ layer.weight.T

    def without_saturating_end(self) -> Network:
        """A last tanh or sigmoid keeps the order of the scores, but would round them to ties."""
        *body, last = self.layers
        if last.activation in ("tanh", "sigmoid"):
            return Network((*body, Layer(last.weight, last.bias)))
        return self

    def without_last_activation(self) -> Network:
        """A network that ends in an affine map, on which a class scores strictly highest just where it does here.

        Under a last ReLU the winner must also be positive: it must beat one more score, 0.
        """
        *body, last = self.without_saturating_end().layers
        if last.activation == "relu":
            last = Layer(np.pad(last.weight, ((0, 0), (0, 1))), np.pad(last.bias, (0, 1)))
        elif last.activation:
            return Network((*body, last, Layer(np.eye(self.outputs), np.zeros(self.outputs))))
        return Network((*body, last))


class Trace(NamedTuple):
    """Each layer's values before and after its activation."""

    before: list[Floats]
    after: list[Floats]

    @property
    def scores(self) -> Floats:
        return self.after[-1]

    def take(self, rows: Ints) -> Trace:
        return Trace([z[rows] for z in self.before], [values[rows] for values in self.after])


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
