"""Reading a block of scores, one row for each data row."""

import numpy as np

from advcli.arrays import Floats, Ints, clipped_exp, row_sum

TIE = -1
"""The prediction where no class scores strictly highest. It counts against the model."""


def score_of(scores: Floats, classes: Ints) -> Floats:
    return scores[np.arange(len(scores)), classes]


def highest(scores: Floats) -> Floats:
    """Row maxima. On short rows, argmax is several times faster than max."""
    return score_of(scores, scores.argmax(axis=1))


def without(scores: Floats, classes: Ints) -> Floats:
    """The scores with each row's given class struck out."""
    others = scores.copy()
    others[np.arange(len(scores)), classes] = -np.inf
    return others


def margin(scores: Floats, classes: Ints) -> Floats:
    """How far the given class is ahead of the best of the others. A row is correct while its label's is above zero."""
    return score_of(scores, classes) - highest(without(scores, classes))


def predict(scores: Floats) -> tuple[Ints, Floats]:
    """The top class of each row, or TIE, and its margin."""
    best = scores.argmax(axis=1)
    margins = margin(scores, best)
    return np.where(margins > 0, best, TIE), margins


def softmax(scores: Floats) -> Floats:
    weights = clipped_exp(scores - highest(scores)[:, None])
    return weights / row_sum(weights)


def rivals_of(labels: Ints, classes: int) -> Ints:
    """Each row's wrong classes."""
    return (labels[:, None] + np.arange(1, classes)) % classes


def likeliest_rivals(scores: Floats, labels: Ints) -> Ints:
    """Each row's wrong classes, by falling score."""
    return np.argsort(-without(scores, labels), axis=1)[:, :-1]


def lead_weights(scores: Floats, labels: Ints, rivals: Ints) -> Floats:
    """The weights on such scores that give each row's rival's lead over its label."""
    weights, rows = np.zeros_like(scores), np.arange(len(scores))
    weights[rows, rivals] = 1
    weights[rows, labels] = -1
    return weights
