"""`model.threshold`: moving the point at which a model of two classes changes its mind."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError
from advcli.models.encoding import Model, encode
from advcli.models.matching import find_output, match_classes
from advcli.models.network import Layer, chain
from advcli.spec.model import FalsePositivesSpec

Probability = Callable[[Floats], Floats]
"""The probability of the second class, given its lead: its score less that of the first. It is monotone."""

FARTHEST = 2.0**40
"""No classifier's scores are as far apart as this."""


def logistic(scale: float = 1.0, shift: float = 0.0) -> Probability:
    return lambda lead: np.exp(-np.logaddexp(0, -scale * lead - shift))


def turning_point(prefers_second: Callable[[Floats], Flags]) -> tuple[float, float]:
    """The `sign` and `cut` with which a monotone rule holds just where sign × (lead − cut) > 0, by bisection."""
    low, high = -FARTHEST, FARTHEST
    below, above = prefers_second(np.array([low, high]))
    if below == above:
        raise InputError("at its threshold, the model gives every row the same class", tip="choose another threshold")
    for _ in range(120):  # Down to 2⁻⁷⁹.
        middle = (low + high) / 2
        low, high = (low, middle) if prefers_second(np.array([middle]))[0] == above else (middle, high)
    return (1.0, low) if above else (-1.0, high)


def check_threshold(threshold: float | FalsePositivesSpec, classes: tuple[str, ...], dataset: Dataset) -> None:
    """Refuse what can be told without the model's weights."""
    if len(classes) != 2:
        raise InputError(f"`threshold` is for two classes, and the model has {len(classes)}", tip="leave it out")
    if isinstance(threshold, FalsePositivesSpec):
        positive = _positive_output(threshold, classes, dataset)
        if not (match_classes(classes, dataset)[dataset.y_train] == 1 - positive).any():
            raise InputError(
                f"`false_positives` is set on the training rows of `{classes[1 - positive]}`, and there are none",
                tip="keep some rows out of the test with `dataset.test`, or give `threshold` a probability",
            )


def with_threshold(
    model: Model, threshold: float | FalsePositivesSpec, dataset: Dataset, probability: Probability | None
) -> tuple[Model, str]:
    """The model with its last bias shifted, and a notice of where the threshold lies."""
    classes = model.encoding.classes
    check_threshold(threshold, classes, dataset)
    if isinstance(threshold, FalsePositivesSpec):
        sign = 1.0
        cut, notice = _at_false_positives(model, threshold, dataset)
        if probability:
            notice += f"; the threshold on the probability of `{classes[1]}` is {probability(np.array([cut]))[0]:.4g}"
    elif probability:
        sign, cut = turning_point(lambda lead: probability(lead) > threshold)
        notice = f"`{classes[1]}` is predicted where its probability is above {threshold:g}"
    else:
        raise InputError(
            "`threshold` is a probability, and this model gives none",
            tip=f"write `threshold: {{class: {classes[1]}, false_positives: 1%}}`, or calibrate the model",
        )
    shifted = Layer(sign * np.eye(2), np.array([0, -sign * cut]))
    return replace(model, network=chain([*model.network.layers, shifted])), notice


def _positive_output(spec: FalsePositivesSpec, classes: tuple[str, ...], dataset: Dataset) -> int:
    if (output := find_output(spec.class_, classes, dataset)) < 0:
        raise InputError(f"`threshold` names the class `{spec.class_}`", tip=f"the classes are {listed(classes)}")
    return output


def _at_false_positives(model: Model, spec: FalsePositivesSpec, dataset: Dataset) -> tuple[float, str]:
    """The cut that flags most training rows within the share. It lies midway between two rows, so that none ties."""
    classes = model.encoding.classes
    rows = encode(model.encoding, dataset, "train")
    positive = _positive_output(spec, classes, dataset)
    scores = model.network.scores(rows.x)
    leads = scores[:, positive] - scores[:, 1 - positive]
    negatives = np.sort(leads[rows.y == 1 - positive])[::-1]
    allowed = int(spec.false_positives * len(negatives) * (1 + 1e-12))  # 0.29 × 100 is just under 29.
    spared = negatives[min(allowed, len(negatives) - 1)]
    flagged = leads[leads > spared]
    cut = (spared + (flagged.min() if len(flagged) else spared + 1)) / 2
    count = f"{np.count_nonzero(negatives > cut):,} of the {len(negatives):,}"
    notice = f"{count} training rows of `{classes[1 - positive]}` are predicted as `{classes[positive]}`"
    return float(cut if positive else -cut), notice
