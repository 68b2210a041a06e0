"""From a graph's last value to its logits."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from advcli.errors import InputError
from advcli.models.activations import ACTIVATIONS
from advcli.models.affine import TracedLayer
from advcli.models.limits import unsupported
from advcli.models.onnx.values import Choice, Ranking, Tensor


@dataclass(frozen=True)
class Logits:
    """The layers that give a model's logits, which are `sign` * (the graph's tensor `name` - `shift`)."""

    layers: tuple[TracedLayer, ...]
    name: str
    sign: float = 1.0
    shift: float = 0.0


def implied_choice(value: Any) -> Choice:
    """The choice that an output of scores implies. One output must be plainly a logit or plainly its sigmoid."""
    scores = value.scores if isinstance(value, Ranking) else value
    if not isinstance(scores, Tensor) or scores.cast_to_integers:
        raise unsupported("the model's output is neither scores nor a label")
    if scores.affine.width > 1:
        return Choice(scores, np.arange(scores.affine.width))
    if not scores.layers:
        return Choice(scores, np.arange(2))
    hidden = scores.layers[-1]
    if scores.just_activated and hidden.activation == "sigmoid":
        return Choice(scores, np.arange(2), threshold=0.5)
    # A logit takes both signs. A probability read as one would look like a model that never changes its mind.
    extremes = ACTIVATIONS[str(hidden.activation)].forward(np.array([-1e100, 1e100]))
    terms = scores.affine.dense(hidden.affine.width) * extremes
    takes_both_signs = terms.min(axis=1).sum() < -scores.affine.bias[0] < terms.max(axis=1).sum()
    if hidden.affine.width > 1 and takes_both_signs:
        return Choice(scores, np.arange(2))
    raise InputError(
        "the model has one output that is neither a logit nor its sigmoid, so where its classes part is unknown",
        tip="export it with the logit as its output",
    )


def logits_of(choice: Choice) -> Logits:
    scores = choice.scores
    if scores.layers and scores.layers[-1].activation == "sigmoid" and (logits := _before_sigmoid(choice)):
        return logits
    if scores.just_activated and scores.affine.width > 1:
        return Logits(scores.layers, scores.name)
    last = TracedLayer(scores.affine.plus(-choice.threshold))
    return Logits((*scores.layers, last), scores.name, shift=choice.threshold)


def _before_sigmoid(choice: Choice) -> Logits | None:
    """Leave out a last sigmoid if it changes no prediction. It would saturate, and hide that a model is linear."""
    scores = choice.scores
    *earlier, last = scores.layers
    if scores.just_activated and scores.affine.width > 1:
        return Logits((*earlier, TracedLayer(last.affine)), scores.preactivation)
    if last.affine.width > 1 or scores.affine.width > 2:
        return None
    # The second class wins where slope * sigmoid(z) + offset > 0.
    contrast = [1.0] if scores.affine.width == 1 else [-1.0, 1.0]
    slope = float(scores.affine.dense(1)[0] @ contrast)
    offset = float(scores.affine.bias @ contrast) - choice.threshold
    if slope == 0 or not 0 < -offset / slope < 1:
        return None
    probability = -offset / slope
    sign = math.copysign(1, slope)
    shift = math.log(probability / (1 - probability))
    return Logits((*earlier, TracedLayer(last.affine.plus(-shift).times(sign))), scores.preactivation, sign, shift)
