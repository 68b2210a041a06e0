"""From a graph's last value to its logits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from advcli.arrays import positive_part
from advcli.errors import InputError
from advcli.models.activations import rule_of
from advcli.models.onnx.values import Choice, Tensor
from advcli.models.threshold import Probability, logistic
from advcli.models.tracing.affine import TracedLayer
from advcli.models.tracing.graph import Activated, Value, to_layers

UNBOUNDED = 1e100
"""It stands for infinity, which a weight of 0 would turn into NaN."""


@dataclass(frozen=True)
class Logits:
    """The layers that give a model's logits, which are `sign` * (the graph's tensor `name` - `shift`)."""

    layers: tuple[TracedLayer, ...]
    name: str
    sign: float = 1.0
    shift: float = 0.0
    probability: Probability | None = None


def implied_choice(scores: Tensor) -> Choice:
    """The choice that an output of scores implies. One output must be plainly a logit or plainly its sigmoid."""
    if scores.affine.width > 1:
        return Choice(scores, np.arange(scores.affine.width))
    if scores.just_activated and _last_activation(scores) == "sigmoid":
        return Choice(scores, np.arange(2), threshold=0.5)
    if _may_be_a_logit(to_layers(scores)):
        return Choice(scores, np.arange(2))
    raise InputError(
        "the model has one output that is neither a logit nor its sigmoid, so where its classes part is unknown",
        tip="export it with the logit as its output",
    )


def _may_be_a_logit(layers: Sequence[TracedLayer]) -> bool:
    """A logit takes both signs. A probability read as one would look like a model that never changes its mind."""
    if len(layers) == 1:
        return True
    high = np.full((1, layers[0].affine.width), UNBOUNDED)
    low = -high
    for below, layer in pairwise(layers):
        assert below.activation is not None
        rule = rule_of(below.activation)
        if rule.provable:
            least, most = rule.interval(low, high)
        else:
            least, most = np.full_like(low, -UNBOUNDED), np.full_like(low, UNBOUNDED)
        rising, falling = positive_part(layer.affine.weight), -positive_part(-layer.affine.weight)
        low = np.clip(least @ rising + most @ falling + layer.affine.bias, -UNBOUNDED, UNBOUNDED)
        high = np.clip(most @ rising + least @ falling + layer.affine.bias, -UNBOUNDED, UNBOUNDED)
    return bool(layers[-2].affine.width > 1 and low[0, -1] < 0 < high[0, -1])


def logits_of(choice: Choice) -> Logits:
    scores, activation = choice.scores, _last_activation(choice.scores)
    if activation == "sigmoid" and (logits := _before_sigmoid(choice)):
        return logits
    if scores.just_activated and scores.affine.width > 1 and activation in ("relu", "tanh"):
        return Logits(to_layers(scores)[:-1], scores.name)
    layers = to_layers(scores.plus(-choice.threshold))
    has_odds = choice.log_odds and not scores.just_activated and _may_be_a_logit(to_layers(scores))
    probability = logistic(choice.log_odds, choice.threshold) if has_odds else None
    return Logits(layers, scores.name, choice.sign, choice.threshold, probability)


def _last_activation(scores: Value) -> object:
    return scores.node.activation if isinstance(scores.node, Activated) else None


def _before_sigmoid(choice: Choice) -> Logits | None:
    """Leave out a last sigmoid if it changes no prediction. It would saturate, and hide that a model is linear."""
    scores = choice.scores
    assert isinstance(scores.node, Activated) and isinstance(scores.node.argument, Tensor)
    z = scores.node.argument
    if scores.just_activated and scores.affine.width > 1:
        return Logits(to_layers(z), z.name)
    if z.affine.width > 1 or scores.affine.width > 2:
        return None
    # The second class wins where slope * sigmoid(z) + offset > 0.
    weights = scores.affine.dense(1)[0]
    contrast = [1.0] if scores.affine.width == 1 else [-1.0, 1.0]
    slope = float(weights @ contrast)
    offset = float(scores.affine.bias @ contrast) - choice.threshold
    if slope == 0 or not 0 < -offset / slope < 1:
        return None
    probability = -offset / slope
    sign = math.copysign(1, slope)
    shift = math.log(probability / (1 - probability))
    is_probability = (weights[-1], scores.affine.bias[-1]) in ((1, 0), (-1, 1))
    curve = logistic(1, sign * shift) if is_probability else None
    return Logits(to_layers(z.plus(-shift).times(sign)), z.name, sign, shift, curve)
