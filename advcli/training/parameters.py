"""A network's weights and Adam's state, each as one flat array, so that an update takes a few long passes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.models.network import Layer, Network
from advcli.training.recipe import Recipe

FIRST_DECAY = 0.9
LEAST_SECOND_MOMENT = 1e-20


def as_network(flat: Floats, recipe: Recipe) -> Network:
    """A view of the array, which holds the hidden layers' weights, then the last layer's, and then the biases."""
    shapes = list(pairwise(recipe.widths))
    parts = np.split(flat, np.cumsum([inputs * outputs for inputs, outputs in shapes] + list(recipe.widths[1:-1])))
    weights, biases = parts[: len(shapes)], parts[len(shapes) :]
    activations = [*[recipe.activation] * (len(shapes) - 1), None]
    return Network(tuple(map(Layer, map(np.reshape, weights, shapes), biases, activations)))


@dataclass(frozen=True)
class Parameters:
    values: Floats
    roots: Floats  # The v of the first values, which are v |v|. It is empty unless the recipe has `signed_squares`.
    decay: Floats
    moments: Floats  # As plain decayed sums. Their constant factors are folded into the rate.
    second_decay: float

    @classmethod
    def initial(cls, recipe: Recipe, constant_columns: Flags, rng: np.random.Generator) -> "Parameters":
        """Glorot and Bengio (2010). A constant column would keep its random weights, for the attacker to use."""
        values, decay = np.zeros((2, recipe.size), np.float32)
        layers = as_network(values, recipe).layers
        for layer in layers:
            gain = layer.rule.initial_gain if layer.rule else 1
            layer.weight[:] = gain * rng.uniform(-1, 1, layer.weight.shape) * (6 / sum(layer.weight.shape)) ** 0.5
        layers[0].weight[constant_columns] = 0
        decay[: sum(layer.weight.size for layer in layers)] = recipe.weight_decay
        squares = values[: sum(layer.weight.size for layer in layers[:-1]) if recipe.signed_squares else 0]
        moments = np.zeros((2, recipe.size), np.float32)
        moments[1] = LEAST_SECOND_MOMENT
        return cls(values, np.sign(squares) * np.sqrt(np.abs(squares)), decay, moments, recipe.second_decay)

    def update(self, part: slice, gradients: Floats, rate: float, step: int) -> None:
        """One step on a part of the values, in place. `gradients` has a row for each shard, and is overwritten."""
        values, roots = self.values[part], self.roots[part]
        gradient, *other_shards = gradients[:, part]
        for other in other_shards:
            gradient += other
        gradient += self.decay[part] * values
        squared = len(roots)
        gradient[:squared] *= np.abs(roots)  # The chain rule, but for a factor of 2 that Adam would cancel.
        change = self._change(part, gradient, rate, step)
        roots -= change[:squared]
        np.multiply(roots, np.abs(roots), out=values[:squared])
        values[squared:] -= change[squared:]
        if step % 16 == 0:  # Behind dead units the weights and moments would decay into slow denormal numbers.
            first, second = self.moments[:, part]
            values *= np.abs(values) > 1e-12
            roots *= np.abs(roots) > 1e-6
            first *= np.abs(first) > 1e-25
            np.clip(second, LEAST_SECOND_MOMENT, np.inf, out=second)

    def _change(self, part: slice, gradient: Floats, rate: float, step: int) -> Floats:
        first, second = self.moments[:, part]
        first *= FIRST_DECAY
        first += gradient
        second *= self.second_decay
        second += np.square(gradient, out=gradient)
        change: Floats = np.divide(first, np.sqrt(second, out=gradient), out=gradient)
        first_weight = (1 - FIRST_DECAY) / (1 - FIRST_DECAY**step)
        second_weight = (1 - self.second_decay) / (1 - self.second_decay**step)
        change *= rate * first_weight / second_weight**0.5
        return change
