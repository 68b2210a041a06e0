"""The operators that turn scores into a ranking or a label, and those that may follow."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from advcli.models.onnx.values import Attributes, Choice, IsMarker, Ranking, Tensor

RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
REALS = (TensorProto.FLOAT, TensorProto.DOUBLE)


def decision(op: str, x: Tensor, constants: list[Any], attributes: Attributes) -> Ranking | Choice | None:
    width = x.affine.width
    match op:
        case "Softmax" | "LogSoftmax" if width > 1:
            if attributes["opset"] < 13:  # It then spans all the axes from its own on.
                axis = attributes.get("axis", 1)
                span = math.prod(x.shape[axis:])
            else:
                axis = attributes.get("axis", -1)
                span = x.shape[axis]
            return Ranking(x) if span == width and (axis != 0 or len(x.shape) == 1) else None
        case "ArgMax" if width > 1 and x.shape[attributes.get("axis", 0)] == width:
            return Choice(x, np.arange(width))
        case "ArgMin" if width > 1 and x.shape[attributes.get("axis", 0)] == width:
            return Choice(x.times(-1), np.arange(width), sign=-1)
        case "Greater" | "GreaterOrEqual" if width == 1:
            return Choice(x, np.arange(2), threshold=float(constants[0].item()))
        case "Round" if width == 1 and x.just_activated and getattr(x.node, "activation", None) == "sigmoid":
            return Choice(x, np.arange(2), threshold=0.5)
        case "LinearClassifier" | "SVMClassifier":
            return _classifier(op, x, attributes)
    return None


def _classifier(op: str, x: Tensor, attributes: Attributes) -> Choice | None:
    labels = np.array(attributes.get("classlabels_strings") or attributes["classlabels_ints"])
    coefficients, width = np.array(attributes["coefficients"]), x.affine.width
    if op == "LinearClassifier":
        weight = coefficients.reshape(-1, width).T
        affine = x.affine.dot(weight).plus(attributes.get("intercepts", 0))
        # For two classes, skl2onnx gives the logit and its negative, so the lead is twice the logit.
        mirrored = not weight.sum(axis=1).any()
        log_odds = {b"SOFTMAX": 1, b"LOGISTIC": 0.5 if mirrored else 0}
        choice = Choice(x, labels, labelled=True, log_odds=log_odds.get(attributes.get("post_transform", b""), 0))
    elif attributes.get("kernel_type", b"LINEAR") == b"LINEAR" and len(labels) == 2 and "support_vectors" in attributes:
        # The sum is positive for the first class, and yet it is the last of the scores.
        vectors = np.reshape(attributes["support_vectors"], (-1, width))
        weight, terms = coefficients @ vectors, np.abs(coefficients) @ np.abs(vectors)
        affine = x.affine.dot(weight[:, None]).plus(attributes["rho"]).times(-1)
        choice = Choice(x, labels, labelled=True, sign=-1, log_odds=0, cancellation=terms.sum() / np.abs(weight).sum())
    else:
        return None
    return replace(choice, scores=replace(x.holding(affine, (1, affine.width)), name=attributes["outputs"][1]))


def after_decision(op: str, inputs: list[Any], attributes: Attributes) -> Any:
    """What may follow a softmax, a choice or a condition without changing its meaning."""
    match op, inputs:
        case "Identity", [value]:
            return value
        case "Cast", [IsMarker() as value] if attributes["to"] == TensorProto.BOOL:
            return value
        case "Cast", [Ranking() as value] if attributes["to"] in REALS:
            return value
        case "Log" | "Exp", [Ranking() as value]:
            return value
        case "ArgMax", [Ranking(scores)]:
            return decision(op, scores, [], attributes)
        case "Cast", [Choice(labels=labels) as choice]:
            dtype = str if attributes["to"] == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(attributes["to"])
            return replace(choice, labels=labels.astype(dtype))
        case "ArrayFeatureExtractor" | "Gather", [np.ndarray(ndim=1) as names, Choice() as choice]:
            return replace(choice, labels=names[choice.labels], labelled=True)
        case _, [Choice() as choice, *_] if op in RESHAPES:
            return choice
    return None
