"""A classifier's scores, through any thresholds, calibration and one-against-the-rest round it."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from advcli.errors import InputError
from advcli.models.limits import check_weights
from advcli.models.obstacles import unsupported
from advcli.models.sklearn.calibration import calibrated
from advcli.models.sklearn.scores import Classifier, Link, normalised_sigmoids, softmax_link, unchanged
from advcli.models.sklearn.steps import THRESHOLDS, kind_of, members_of, steps_to_a_class
from advcli.models.sklearn.transformers import transform
from advcli.models.tracing.affine import AffineMap
from advcli.models.tracing.graph import Value, activated, concatenated, dense
from advcli.models.tracing.preprocessing import Preprocessing

MLP_ACTIVATIONS: dict[str, str | None] = {"relu": "relu", "tanh": "tanh", "logistic": "sigmoid", "identity": None}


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
            return calibrated(last, members)
        case kind if kind in THRESHOLDS:
            return _thresholded(last, *members)
    return _linear(last, Value(x))


def _linear(linear: Any, x: Value) -> Classifier:
    weight = linear.coef_.toarray() if hasattr(linear.coef_, "toarray") else linear.coef_
    scores = dense(x, np.atleast_2d(weight).T, linear.intercept_)
    probability: Link | None = None
    # An SVC's probabilities come from an iteration that stops early, so no formula gives them.
    if scores.affine.width == 1 and hasattr(linear, "predict_proba") and kind_of(linear) != "SVC":
        huber = getattr(linear, "loss", None) == "modified_huber"
        probability = (lambda lead: (np.clip(lead, -1, 1) + 1) / 2) if huber else expit
    return Classifier(scores, linear.classes_, unchanged, probability)


def _mlp(mlp: Any, x: Value) -> Classifier:
    check_weights(sum(weight.size for weight in mlp.coefs_))
    for depth, (weight, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        if depth and (activation := MLP_ACTIVATIONS[mlp.activation]):
            x = activated(x, activation)
        x = dense(x, weight, bias)
    return Classifier(x, mlp.classes_, predict_proba=expit if x.affine.width == 1 else softmax_link)


def _one_vs_rest(wrapper: Any, members: list[Classifier]) -> Classifier:
    if not all(member.plain for member in members):
        raise unsupported("advcli cannot handle a OneVsRestClassifier whose members are calibrated or have thresholds")
    if len(members) == 1:
        return replace(members[0], classes=wrapper.classes_)
    scores = concatenated([member.scores for member in members])
    decision = members[0].decision_function
    return Classifier(scores, wrapper.classes_, decision, None if decision else normalised_sigmoids)


def _thresholded(wrapper: Any, member: Classifier) -> Classifier:
    (original,) = members_of(wrapper)
    tuned = kind_of(wrapper) == "TunedThresholdClassifierCV"
    method = wrapper.response_method
    on_probability = method == "predict_proba" or (method == "auto" and hasattr(original, "predict_proba"))
    link = member.predict_proba if on_probability else member.decision_function
    if link is None or len(member.classes) != 2:
        tip = 'set `response_method="decision_function"`, or calibrate it with CalibratedClassifierCV'
        raise InputError("advcli cannot handle a threshold on the probabilities of this classifier", tip=tip)
    threshold = wrapper.best_threshold_ if tuned else wrapper.threshold
    if threshold == "auto":
        threshold = 0.5 if on_probability else 0
    positive = wrapper._curve_scorer._get_pos_label() if tuned else wrapper.pos_label  # No public attribute has it.
    if positive is None or positive == member.classes[1]:
        return member.cut(lambda lead: link(lead) >= threshold)
    return member.cut(lambda lead: (1 - link(lead) if on_probability else -link(lead)) < threshold)
