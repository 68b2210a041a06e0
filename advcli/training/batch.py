"""A batch of training rows, and the gradient of its cross-entropy."""

from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.models.network import Network
from advcli.training.objective import cross_entropy


class Batch(NamedTuple):
    x: Floats  # Standardised.
    z: Floats  # The first layer's pre-activations, which an attack on the batch can use too.
    labels: Ints
    weights: Floats  # Each row's share in the loss, as a column.


def backpropagate(network: Network, batch: Batch, into: Network) -> None:
    """Write the gradient of the weighted cross-entropy into a network of the same shape."""
    trace = network.trace(batch.z)
    at_scores = cross_entropy(trace.scores.T.copy(), batch.labels)[1].T * batch.weights
    inputs = [batch.x, *trace.after[:-1]]
    for layer, below, gradient in zip(into.layers[::-1], inputs[::-1], network.backward(trace, at_scores), strict=True):
        np.matmul(below.T, gradient, out=layer.weight)
        np.einsum("ij->j", gradient, out=layer.bias)
