"""What an attack climbs, as a gradient at the scores."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.models.network import SATURATED
from advcli.threat.box import total


@dataclass(frozen=True)
class Goal:
    """Lower the score of one class for each row, or raise one, or both (a margin).

    The side left out is the softmax over all other classes. That gives the direction of the cross-entropy's gradient
    (or, with `rise`, of its descent), yet cannot round to zero on a confident model.
    """

    fall: Ints | None = None
    rise: Ints | None = None

    def take(self, rows: Ints) -> "Goal":
        return Goal(*(None if side is None else side[rows] for side in (self.fall, self.rise)))

    def gradient(self, scores: Floats) -> Floats:
        rows = np.arange(len(scores))
        if self.rise is None and self.fall is not None:
            gradient = softmax(rivals(scores, self.fall))
        elif self.fall is None and self.rise is not None:
            gradient = -softmax(rivals(scores, self.rise))
        else:
            gradient = np.zeros_like(scores)
        if self.fall is not None:
            gradient[rows, self.fall] = -1
        if self.rise is not None:
            gradient[rows, self.rise] = 1
        return gradient


def softmax(scores: Floats) -> Floats:
    weights = np.exp(np.clip(scores - highest(scores)[:, None], -SATURATED, 0))
    return weights / total(weights)


def rivals(scores: Floats, classes: Ints) -> Floats:
    """The scores with each row's given class struck out."""
    others = scores.copy()
    others[np.arange(len(scores)), classes] = -np.inf
    return others


def pick(scores: Floats, classes: Ints) -> Floats:
    return scores[np.arange(len(scores)), classes]


def highest(scores: Floats) -> Floats:
    """Row maxima. On short rows, argmax is several times faster than max."""
    return pick(scores, scores.argmax(axis=1))


def margin(scores: Floats, classes: Ints) -> Floats:
    """How far the given class leads the best of the others. A row is correct while its label's margin is above zero."""
    return pick(scores, classes) - highest(rivals(scores, classes))
