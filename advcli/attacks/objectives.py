"""What an attack climbs, and its gradient in the move."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Flags, Floats, Ints, row_sum, safe_divide
from advcli.models.activations.protocol import Activation
from advcli.models.network import ChainRule, Network, Trace
from advcli.robustness.scores import highest, score_of, softmax, without


def scaled_chain_rule(activation: Activation, z: Floats, gradient: Floats) -> Floats:
    """The chain rule up to a positive factor for each row, so that layers of saturated units cannot underflow."""
    return _rescaled(activation, activation.backward(z, gradient))


def blurred_chain_rule(blur: float, activation: Activation, z: Floats, gradient: Floats) -> Floats:
    """One that sees past dead ReLUs and along the flats of saturated units, by `blur` times the mean size of z."""
    width = blur * row_sum(np.abs(z)) / z.shape[1] + 1e-30
    return _rescaled(activation, activation.blurred_backward(z, gradient, width))


def _rescaled(activation: Activation, gradient: Floats) -> Floats:
    return gradient * safe_divide(1.0, row_sum(np.abs(gradient))) if activation.saturates else gradient


@dataclass(frozen=True)
class Objective:
    """Lower the score of one class for each row, or raise that of one, or both (a margin).

    The side left out is the softmax over all other classes. That gives the direction of the cross-entropy's gradient
    (or, with `towards`, of its descent), yet cannot round to zero on a confident model.
    """

    away_from: Ints | None = None
    towards: Ints | None = None
    among: Flags | None = None  # With `away_from` alone: each row's rivals, if not all other classes are.

    def take(self, rows: Ints) -> Objective:
        return Objective(**{name: classes[rows] for name, classes in vars(self).items() if classes is not None})

    def gradient(self, network: Network, trace: Trace, chain_rule: ChainRule = scaled_chain_rule) -> Floats:
        """The direction, in the network's input, that serves the objective. Its length means nothing."""
        *_, at_first_layer = network.backward(trace, self._at_scores(trace.scores), chain_rule)
        return np.asarray(at_first_layer @ network.layers[0].weight.T)

    def lead(self, scores: Floats) -> Floats:
        """How far the best rival is ahead of `away_from`."""
        assert self.away_from is not None
        return highest(self._rivals(scores, self.away_from)) - score_of(scores, self.away_from)

    def _rivals(self, scores: Floats, labels: Ints) -> Floats:
        if self.among is not None:
            scores = np.where(self.among, scores, np.finfo(scores.dtype).min / 2)
        return without(scores, labels)

    def _at_scores(self, scores: Floats) -> Floats:
        if self.towards is None and self.away_from is not None:
            gradient = softmax(self._rivals(scores, self.away_from))
        elif self.away_from is None and self.towards is not None:
            gradient = -softmax(without(scores, self.towards))
        else:
            gradient = np.zeros_like(scores)
        rows = np.arange(len(scores))
        if self.away_from is not None:
            gradient[rows, self.away_from] = -1
        if self.towards is not None:
            gradient[rows, self.towards] = 1
        return gradient
