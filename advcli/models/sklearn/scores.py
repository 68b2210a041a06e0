"""A classifier's scores, and how they become what its own methods give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from advcli.arrays import Flags, Floats
from advcli.models.threshold import turning_point
from advcli.models.tracing.graph import Value, scaled

Link = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Classifier:
    """The highest of the `scores` wins. For two classes there is one, the second's lead.

    The links turn them into what the original's methods of the same names give, for two classes the second's.
    """

    scores: Value
    classes: Any
    decision_function: Link | None = None
    predict_proba: Link | None = None

    @property
    def plain(self) -> bool:
        """Whether a wrapper reads its scores as they are, or else their sigmoid or softmax."""
        if self.decision_function:
            return self.decision_function is unchanged
        return self.predict_proba in (special.expit, softmax_link)

    def cut(self, prefers_second: Callable[[Floats], Flags]) -> Classifier:
        """The classifier whose lead is 0 where a monotone rule on the present one turns."""
        sign, turn = turning_point(prefers_second)

        def moved(link: Link | None) -> Link | None:
            return link and (lambda lead: link(sign * lead + turn))

        scores = scaled(self.scores, sign, -sign * turn)
        return Classifier(scores, self.classes, moved(self.decision_function), moved(self.predict_proba))


def unchanged(scores: Floats) -> Floats:
    return scores


def softmax_link(scores: Floats) -> Floats:
    return np.asarray(special.softmax(scores, axis=1))


def normalised_sigmoids(scores: Floats) -> Floats:
    return softmax_link(special.log_expit(scores))
