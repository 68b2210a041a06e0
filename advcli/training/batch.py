"""A batch of training rows, and the gradient of its cross-entropy."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, safe_divide
from advcli.models.network import Network, Trace
from advcli.robustness.perturbed import PerturbedNetwork
from advcli.threat.region import Region
from advcli.training.moves import MoveMap
from advcli.training.objective import Adversary, cross_entropy
from advcli.training.recipe import Recipe


class Batch(NamedTuple):
    x: Floats  # Standardised.
    z: Floats  # The first layer's pre-activations, which an attack on the batch can use too.
    labels: Ints
    weights: Floats  # Each row's share in the loss.

    def weighted(self, share: float) -> Batch:
        return self._replace(weights=share * self.weights)


def stacked(*batches: Batch) -> Batch:
    return Batch(*map(np.concatenate, zip(*batches, strict=True)))


@dataclass(frozen=True)
class AttackedBatch:
    """All that an adversarial loss needs."""

    network: Network
    clean: Batch
    adversary: Adversary
    recipe: Recipe
    region: Region
    moves: MoveMap
    ramp: float  # How far the threat has grown, from 0 to 1.
    rng: np.random.Generator

    @cached_property
    def perturbed(self) -> PerturbedNetwork:
        return PerturbedNetwork(self.moves.read_by(self.network), self.clean.z)

    def moved(self, u: Floats) -> Batch:
        x = self.clean.x.copy()
        self.moves.add(u, to=x)
        return self.clean._replace(x=x, z=self.network.layers[0].affine(x))


def backpropagate(network: Network, batch: Batch, into: Network) -> float:
    """The weighted cross-entropy. Its gradient is written into a network of the same shape."""
    trace = network.trace(batch.z)
    losses, at_scores = cross_entropy(trace.scores.T.copy(), batch.labels)
    write_gradient(network, batch.x, trace, (at_scores * batch.weights).T, into)
    return float(losses @ batch.weights)


def backpropagate_sample(
    network: Network, batch: Batch, into: Network, threshold: float, rng: np.random.Generator
) -> None:
    """An unbiased estimate of that gradient, which skips most of the rows that are already fitted.

    This is importance sampling by the gradient at the scores (Katharopoulos and Fleuret, 2018). A row where its length
    is below `threshold` × the batch's root mean square is kept by chance, and then counts for more. That adds at most
    `threshold`² / 4 to the mean square, which is the noise that a batch has anyway.
    """
    trace = network.trace(batch.z)
    _, at_scores = cross_entropy(trace.scores.T.copy(), batch.labels)
    at_scores *= batch.weights
    squares = np.square(at_scores).sum(axis=0)
    sizes = np.sqrt(safe_divide(squares, squares.mean(keepdims=True)))
    chances = np.minimum(sizes / threshold, 1)
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    write_gradient(network, batch.x[kept], trace.take(kept), (at_scores[:, kept] / chances[kept]).T, into)


def write_gradient(network: Network, x: Floats, trace: Trace, at_scores: Floats, into: Network) -> None:
    """Carry a gradient at the scores back to the weights and biases."""
    inputs = [x, *trace.after[:-1]]
    for layer, below, gradient in zip(into.layers[::-1], inputs[::-1], network.backward(trace, at_scores), strict=True):
        np.matmul(below.T, gradient, out=layer.weight)
        np.einsum("ij->j", gradient, out=layer.bias)
