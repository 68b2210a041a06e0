"""A network's weights and Adam's state, each as one flat array, so that an update takes a few long passes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.models.network import Layer, Network
from advcli.training.recipe import Recipe

FIRST_DECAY = 0.9
"""Adam's β₁."""

LEAST_SECOND_MOMENT = 1e-20
"""It takes the place of Adam's ε, which would cost a pass in every update."""


def as_network(flat: Floats, recipe: Recipe) -> Network:
    """A view of the array, which holds the hidden layers' weights, then the last layer's, and then the biases."""
    shapes = list(pairwise(recipe.widths))
    sizes = [inputs * outputs for inputs, outputs in shapes] + list(recipe.widths[1:])
    parts = np.split(flat, np.cumsum(sizes[:-1]))
    weights = map(np.reshape, parts[: len(shapes)], shapes, strict=True)
    biases = parts[len(shapes) :]
    activations = [*[recipe.activation] * (len(shapes) - 1), None]
    return Network(tuple(map(Layer, weights, biases, activations, strict=True)))


@dataclass(frozen=True)
class Parameters:
    recipe: Recipe
    values: Floats
    weights: Floats  # A view of the values without the biases.
    roots: Floats  # The v of the first values, which are v |v|. It is empty unless the recipe has `signed_squares`.
    moments: Floats  # Adam's two, as plain decayed sums. Their constant factors are folded into the rate.

    @classmethod
    def initial(cls, recipe: Recipe, constant_columns: Flags, rng: np.random.Generator) -> Parameters:
        """Glorot and Bengio (2010). A constant column would keep its random weights, for the attacker to use."""
        values = np.zeros(recipe.parameter_count, np.float32)
        network = as_network(values, recipe)
        for layer in network.layers:
            gain = layer.rule.initial_gain if layer.rule else 1
            layer.weight[:] = gain * rng.uniform(-1, 1, layer.weight.shape) * (6 / sum(layer.weight.shape)) ** 0.5
        network.layers[0].weight[constant_columns] = 0

        hidden_weights = network.size - network.layers[-1].weight.size
        squares = values[: hidden_weights if recipe.signed_squares else 0]
        roots = np.sign(squares) * np.sqrt(np.abs(squares))
        moments = np.zeros((2, recipe.parameter_count), np.float32)
        moments[1] = LEAST_SECOND_MOMENT
        return cls(recipe, values, values[: network.size], roots, moments)

    def update(self, part: slice, gradients: Floats, rate: float, step: int) -> None:
        """One step on a part of the values, in place. `gradients` has a row for each shard, and is overwritten."""
        values, weights, roots = self.values[part], self.weights[part], self.roots[part]
        gradient, *other_shards = gradients[:, part]
        for other in other_shards:
            gradient += other
        gradient[: len(weights)] += self.recipe.weight_decay * weights
        squared = len(roots)
        gradient[:squared] *= np.abs(roots)  # The chain rule, but for a factor of 2 that Adam would cancel.
        change = self._change(part, gradient, rate, step)
        roots -= change[:squared]
        np.multiply(roots, np.abs(roots), out=values[:squared])
        values[squared:] -= change[squared:]
        if step % 16 == 0:  # Too few steps for what is left to become denormal.
            self._flush(part)

    def _change(self, part: slice, gradient: Floats, rate: float, step: int) -> Floats:
        first, second = self.moments[:, part]
        second_decay = self.recipe.second_decay
        first *= FIRST_DECAY
        first += gradient
        second *= second_decay
        second += np.square(gradient, out=gradient)
        change: Floats = np.divide(first, np.sqrt(second, out=gradient), out=gradient)
        first_weight = (1 - FIRST_DECAY) / (1 - FIRST_DECAY**step)
        second_weight = (1 - second_decay) / (1 - second_decay**step)
        change *= rate * first_weight / second_weight**0.5
        return change

    def _flush(self, part: slice) -> None:
        """Behind dead units the weights and moments would decay into denormal numbers, which are slow."""
        first, second = self.moments[:, part]
        for array, least in ((self.values[part], 1e-12), (self.roots[part], 1e-6), (first, 1e-25)):
            array *= np.abs(array) > least
        np.clip(second, LEAST_SECOND_MOMENT, np.inf, out=second)
