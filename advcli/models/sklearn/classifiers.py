"""A classifier's scores, through any thresholds, calibration and one-against-the-rest round it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from advcli.arrays import Flags, Floats
from advcli.errors import InputError
from advcli.models.affine import AffineMap
from advcli.models.graph import Value, activated, added, concatenated
from advcli.models.limits import check_weights, unsupported
from advcli.models.preprocessing import Preprocessing
from advcli.models.sklearn.steps import CALIBRATORS, THRESHOLDS, kind_of, members_of, steps_to_a_class
from advcli.models.sklearn.transformers import transform
from advcli.models.threshold import turning_point

Link = Callable[[Floats], Floats]
ACTIVATIONS: dict[str, str | None] = {"relu": "relu", "tanh": "tanh", "logistic": "sigmoid", "identity": None}


@dataclass(frozen=True)
class Classifier:
    """The highest of the `scores` wins. For two classes there is one, the second's lead.

    The links turn them into what the original's methods of the same names give, for two classes the second's.
    """

    scores: Value
    classes: Any
    decision_function: Link | None = None
    predict_proba: Link | None = None


def _unchanged(scores: Floats) -> Floats:
    return scores


def read_classifier(estimator: Any, x: AffineMap, preprocessing: Preprocessing) -> Classifier:
    *steps, last = steps_to_a_class(estimator)
    for step in steps:
        x = transform(step, x, preprocessing)
    members = [read_classifier(member, x, preprocessing) for member in members_of(last)]
    match kind_of(last):
        case "MLPClassifier":
            return _mlp(last, Value(x))
        case "OneVsRestClassifier":
            return _one_vs_rest(last, members)
        case "CalibratedClassifierCV":
            return _calibrated(last, members)
        case kind if kind in THRESHOLDS:
            return _thresholded(last, *members)
    return _linear(last, Value(x))


def _dense(x: Value, weight: Floats, bias: Floats | float) -> Value:
    return Value(x.affine.dot(weight).plus(bias), x.node)


def _scaled(x: Value, scale: Floats | float, shift: Floats | float = 0.0) -> Value:
    return Value(x.affine.times(scale).plus(shift), x.node)


def _linear(linear: Any, x: Value) -> Classifier:
    weight = linear.coef_.toarray() if hasattr(linear.coef_, "toarray") else linear.coef_
    scores = _dense(x, np.atleast_2d(weight).T, linear.intercept_)
    probability: Link | None = None
    # An SVC's probabilities come from an iteration that stops early, so no formula gives them.
    if scores.affine.width == 1 and hasattr(linear, "predict_proba") and kind_of(linear) != "SVC":
        huber = getattr(linear, "loss", None) == "modified_huber"
        probability = (lambda lead: (np.clip(lead, -1, 1) + 1) / 2) if huber else expit
    return Classifier(scores, linear.classes_, _unchanged, probability)


def _mlp(mlp: Any, x: Value) -> Classifier:
    check_weights(sum(weight.size for weight in mlp.coefs_))
    for depth, (weight, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        if depth and (activation := ACTIVATIONS[mlp.activation]):
            x = activated(x, activation)
        x = _dense(x, weight, bias)
    return Classifier(x, mlp.classes_, predict_proba=expit if x.affine.width == 1 else _softmax)


def _softmax(scores: Floats) -> Floats:
    return np.asarray(softmax(scores, axis=1))


def _normalised_sigmoids(scores: Floats) -> Floats:
    return _softmax(-np.logaddexp(0, -scores))


def _is_plain(member: Classifier) -> bool:
    """Whether the score that a wrapper reads of it is its own, or the sigmoid of that."""
    return member.decision_function is _unchanged or (not member.decision_function and member.predict_proba is expit)


def _one_vs_rest(wrapper: Any, members: list[Classifier]) -> Classifier:
    if not all(map(_is_plain, members)):
        raise unsupported("advcli cannot handle a OneVsRestClassifier whose members are calibrated or have thresholds")
    if len(members) == 1:
        return replace(members[0], classes=wrapper.classes_)
    scores = concatenated([member.scores for member in members])
    decision = members[0].decision_function
    return Classifier(scores, wrapper.classes_, decision, None if decision else _normalised_sigmoids)


def _cut(classifier: Classifier, prefers_second: Callable[[Floats], Flags]) -> Classifier:
    """The classifier whose lead is 0 where a monotone rule on the present one turns."""
    sign, cut = turning_point(prefers_second)

    def moved(link: Link | None) -> Link | None:
        return link and (lambda lead: link(sign * lead + cut))

    scores = _scaled(classifier.scores, sign, -sign * cut)
    return Classifier(scores, classifier.classes, moved(classifier.decision_function), moved(classifier.predict_proba))


def _thresholded(wrapper: Any, member: Classifier) -> Classifier:
    (original,) = members_of(wrapper)
    tuned, method = kind_of(wrapper) == "TunedThresholdClassifierCV", wrapper.response_method
    on_probability = method == "predict_proba" or (method == "auto" and hasattr(original, "predict_proba"))
    link = member.predict_proba if on_probability else member.decision_function
    if link is None or len(member.classes) != 2:
        tip = 'set `response_method="decision_function"`, or calibrate it with CalibratedClassifierCV'
        raise InputError("advcli cannot handle a threshold on the probabilities of this classifier", tip=tip)
    threshold = wrapper.best_threshold_ if tuned else wrapper.threshold
    threshold = 0.5 * on_probability if isinstance(threshold, str) else threshold
    positive = wrapper._curve_scorer._get_pos_label() if tuned else wrapper.pos_label  # No public attribute has it.
    if positive is None or positive == member.classes[1]:
        return _cut(member, lambda lead: link(lead) >= threshold)
    return _cut(member, lambda lead: on_probability - link(lead) < threshold)


def _calibrated(wrapper: Any, members: list[Classifier]) -> Classifier:
    classes, calibrators = wrapper.classes_, [each.calibrators for each in wrapper.calibrated_classifiers_]
    if not all(kind_of(each) in CALIBRATORS for own in calibrators for each in own):
        raise unsupported("advcli cannot handle this CalibratedClassifierCV's calibrators")
    if all(len(member.classes) == len(classes) for member in members):  # A fold may have lacked a class.
        if len(classes) == 2 and len(members) == 1:
            return _calibrated_alone(replace(members[0], classes=classes), calibrators[0][0])
        if len(classes) == 2 and all(map(_is_plain, members)):
            parts = [_probability(member, own) for member, (own,) in zip(members, calibrators, strict=True)]
            if all(parts):
                lead = _scaled(added([part for part in parts if part]), 1 / len(parts), -0.5)
                return Classifier(lead, classes, predict_proba=lambda lead: np.clip(lead + 0.5, 0, 1))
        if len(members) == 1 and members[0].decision_function is _unchanged and wrapper.method == "temperature":
            return Classifier(_scaled(members[0].scores, calibrators[0][0].beta_), classes, predict_proba=_softmax)
        if len(members) == 1 and members[0].decision_function is _unchanged and wrapper.method == "sigmoid":
            a, b = np.transpose([(each.a_, each.b_) for each in calibrators[0]])
            return Classifier(_scaled(members[0].scores, -a, -b), classes, predict_proba=_normalised_sigmoids)
    raise InputError(
        f"advcli cannot handle this CalibratedClassifierCV: {wrapper.method} calibration of {len(classes)} classes"
        + (f", averaged over {len(members)} models" if len(members) > 1 else ""),
        tip='fit it with `ensemble=False`; three classes or more also need a linear model, and `method="sigmoid"`',
    )


def _calibrated_alone(member: Classifier, calibrator: Any) -> Classifier:
    """A calibrator is monotone, so it only moves the threshold."""
    score = member.decision_function or member.predict_proba
    assert score is not None

    def probability(lead: Floats) -> Floats:
        scores = score(lead.ravel())
        if kind_of(calibrator) != "_TemperatureScaling":
            return np.reshape(calibrator.predict(scores), lead.shape)
        both = scores if member.decision_function else np.c_[1 - scores, scores]
        return np.reshape(calibrator.predict(both)[:, 1], lead.shape)

    return _cut(Classifier(member.scores, member.classes, None, probability), lambda lead: probability(lead) > 0.5)


def _probability(member: Classifier, calibrator: Any) -> Value | None:
    """One member's part in a mean of probabilities, as layers."""
    score = member.scores if member.decision_function else activated(member.scores, "sigmoid")
    match kind_of(calibrator):
        case "_SigmoidCalibration":
            return activated(_scaled(score, -calibrator.a_, -calibrator.b_), "sigmoid")
        case "_TemperatureScaling":
            return activated(_scaled(score, 2 * calibrator.beta_), "sigmoid") if member.decision_function else None
    # Isotonic regression is flat but for some ramps. What is left of each is relu(its width − relu(score − its start)).
    x, y = calibrator.X_thresholds_.astype(float), calibrator.y_thresholds_.astype(float)
    ramps = np.flatnonzero(np.diff(y))
    widths = np.diff(x)[ramps]
    beyond = activated(_dense(score, np.ones((1, len(ramps))), -x[ramps]), "relu")
    left = activated(_scaled(beyond, -1, widths), "relu")
    return _dense(left, -(np.diff(y)[ramps] / widths)[:, None], y[-1])
