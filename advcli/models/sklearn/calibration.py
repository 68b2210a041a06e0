"""CalibratedClassifierCV. One calibrated model mostly keeps its shape, and a mean of several becomes further layers."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from advcli.arrays import Floats
from advcli.errors import InputError
from advcli.models.obstacles import unsupported
from advcli.models.sklearn.scores import Classifier, normalised_sigmoids, softmax_link, unchanged
from advcli.models.sklearn.steps import CALIBRATORS, kind_of
from advcli.models.tracing.graph import Value, activated, added, dense, scaled, taken

PROBABILITY_FLOOR = 1e-12
"""Temperature scaling adds this to a probability before it takes the logarithm."""


def calibrated(wrapper: Any, members: Sequence[Classifier]) -> Classifier:
    classes = wrapper.classes_
    calibrators = [each.calibrators for each in wrapper.calibrated_classifiers_]
    _check(wrapper, members, calibrators)
    if len(members) == 1 and len(classes) == 2:
        return _with_moved_threshold(members[0], calibrators[0][0], classes)
    if len(members) == 1 and wrapper.method == "temperature":
        return _with_scaled_scores(members[0], calibrators[0][0], classes)
    if len(members) == 1 and members[0].decision_function:
        return Classifier(_platt_logits(members[0].scores, calibrators[0]), classes, predict_proba=normalised_sigmoids)
    total = added([_probabilities(member, own) for member, own in zip(members, calibrators, strict=True)])
    if len(classes) > 2:
        return Classifier(scaled(total, 1 / len(members)), classes, predict_proba=unchanged)
    lead = scaled(total, 1 / len(members), -0.5)
    return Classifier(lead, classes, predict_proba=lambda lead: np.clip(lead + 0.5, 0, 1))


def _check(wrapper: Any, members: Sequence[Classifier], calibrators: Sequence[Sequence[Any]]) -> None:
    count = len(wrapper.classes_)
    if not all(kind_of(each) in CALIBRATORS for own in calibrators for each in own):
        raise unsupported("advcli cannot handle this CalibratedClassifierCV's calibrators")
    if count > 2 and wrapper.method == "isotonic":
        what, tip = f"isotonic calibration of {count} classes", 'fit it with `method="sigmoid"`'
    elif any(len(member.classes) < count for member in members):
        what, tip = "a calibrated model whose fold lacked a class", "fit it with `ensemble=False`"
    elif (count > 2 or len(members) > 1) and not all(member.plain for member in members):
        what, tip = "calibration on top of a threshold or other probabilities", "calibrate the classifier itself"
    else:
        return
    raise InputError(f"advcli cannot handle {what} (CalibratedClassifierCV)", tip=tip)


def _with_moved_threshold(member: Classifier, calibrator: Any, classes: Any) -> Classifier:
    """For two classes, a calibrator is a monotone function of the lead."""
    score = member.decision_function or member.predict_proba
    assert score is not None

    def probability(lead: Floats) -> Floats:
        scores = score(lead.ravel())
        if kind_of(calibrator) != "_TemperatureScaling":
            return np.reshape(calibrator.predict(scores), lead.shape)
        both = scores if member.decision_function else np.c_[1 - scores, scores]
        return np.reshape(calibrator.predict(both)[:, 1], lead.shape)

    return Classifier(member.scores, classes, None, probability).cut(lambda lead: probability(lead) > 0.5)


def _with_scaled_scores(member: Classifier, calibrator: Any, classes: Any) -> Classifier:
    """One temperature for three classes or more keeps their order."""
    link, beta = member.decision_function or softmax_link, calibrator.beta_
    return Classifier(scaled(member.scores, beta), classes, None, lambda z: calibrator.predict(link(z / beta)))


def _probabilities(member: Classifier, calibrators: Sequence[Any]) -> Value:
    """One member's calibrated probabilities. For two classes, only the second's."""
    binary, kind = len(member.classes) == 2, kind_of(calibrators[0])
    if kind == "_TemperatureScaling":
        return _tempered(member, calibrators[0].beta_)
    scores = member.scores
    if not member.decision_function:
        scores = activated(scores, "sigmoid") if binary else _softmax(scores)
    if kind == "IsotonicRegression":
        return _isotonic(scores, calibrators[0])
    logits = _platt_logits(scores, calibrators)
    if binary:
        return activated(logits, "sigmoid")
    log_sigmoids = scaled(activated(scaled(logits, -1), "softplus"), -1)
    return _softmax(log_sigmoids)


def _platt_logits(scores: Value, calibrators: Sequence[Any]) -> Value:
    return scaled(scores, [-each.a_ for each in calibrators], [-each.b_ for each in calibrators])


def _tempered(member: Classifier, beta: float) -> Value:
    binary, logits = len(member.classes) == 2, member.scores
    if member.decision_function:
        # For two classes, scikit-learn takes the score and its negative as the logits.
        return activated(scaled(logits, 2 * beta), "sigmoid") if binary else _softmax(scaled(logits, beta))
    if binary:
        logits = dense(logits, np.array([[0.0, 1.0]]), 0)
    # log(softmax + floor), less the logarithm of the softmax's sum, which is the same for all classes.
    count = logits.affine.width
    log_sum = reduce(_log_add_exp, (taken(logits, [unit]) for unit in range(count)))
    floored = _log_add_exp(logits, scaled(taken(log_sum, [0] * count), 1, math.log(PROBABILITY_FLOOR)))
    probabilities = _softmax(scaled(floored, beta))
    return taken(probabilities, [1]) if binary else probabilities


def _isotonic(score: Value, calibrator: Any) -> Value:
    """It is flat but for some ramps. What is left of each is relu(its width − relu(score − its start))."""
    x, y = calibrator.X_thresholds_.astype(float), calibrator.y_thresholds_.astype(float)
    ramps = np.flatnonzero(np.diff(y))
    widths = np.diff(x)[ramps]
    beyond = activated(dense(score, np.ones((1, len(ramps))), -x[ramps]), "relu")
    left = activated(scaled(beyond, -1, widths), "relu")
    return dense(left, -(np.diff(y)[ramps] / widths)[:, None], y[-1])


def _softmax(logits: Value) -> Value:
    """Each share is sigmoid(its logit − log Σ exp(the others)). So it is made of activations that have proofs."""
    count = logits.affine.width
    others = [taken(logits, np.roll(np.arange(count), shift)) for shift in range(1, count)]
    while len(others) > 1:  # In pairs, so that the depth is the logarithm of the count.
        others = [*others[2:], _log_add_exp(others[0], others[1])]
    return activated(added([logits, scaled(others[0], -1)]), "sigmoid")


def _log_add_exp(a: Value, b: Value) -> Value:
    return added([a, activated(added([b, scaled(a, -1)]), "softplus")])
