"""One rule for each ONNX operator that advcli follows (https://onnx.ai/onnx/operators/).

A rule gives None for a use of an operator that it does not cover, and the caller refuses the model.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from advcli.arrays import Ints
from advcli.models.affine import TracedLayer, identity, side_by_side
from advcli.models.onnx.values import Choice, IsMarker, Ranking, Tensor
from advcli.models.preprocessing import NO_OUTPUT, Preprocessing

Attributes = dict[str, Any]
ACTIVATIONS = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
REALS = (TensorProto.FLOAT, TensorProto.DOUBLE)


def apply_operator(op: str, inputs: list[Any], attributes: Attributes, preprocessing: Preprocessing, batch: int) -> Any:
    """The value of a node's first output. An input that was left out is None."""
    computed = [each for each in inputs if not (each is None or isinstance(each, np.ndarray))]
    if op == "Where":
        return _where(inputs, preprocessing)
    if not all(isinstance(each, Tensor) for each in computed):
        return _tail(op, inputs, attributes)
    if op != "OneHotEncoder" and any(each.cast_to_integers for each in computed):
        return None
    if op == "Concat":
        return _concat(inputs, attributes["axis"])
    if len(computed) > 1:
        return None
    if op in ("Add", "Sub", "Mul", "Div", "MatMul"):
        return _arithmetic(op, *inputs)
    x, *constants = inputs
    if not isinstance(x, Tensor):
        return None
    if op == "Shape":
        return np.array(x.shape[attributes.get("start", 0) : attributes.get("end")], np.int64)
    if (positions := _layout(op, x.positions, constants, attributes, batch)) is not None:
        return x.rearranged(positions)
    return (
        _layer(op, x, constants, attributes)
        or _column(op, x, constants, attributes, preprocessing)
        or _decision(op, x, inputs, attributes)
    )


def _layout(op: str, x: Ints, constants: list[Any], attributes: Attributes, batch: int) -> Ints | None:
    """Operators that only move numbers are run on their positions."""
    match op, constants:
        case "Identity", []:
            return x
        case "Dropout", _ if len(constants) < 2 or not constants[1]:
            return x
        case "Cast", [] if attributes["to"] in REALS:
            return x
        case "Flatten", []:
            return x.reshape(int(np.prod(x.shape[: attributes.get("axis", 1)])), -1)
        case "Reshape", [shape]:
            sizes = [x.shape[axis] if size == 0 else size for axis, size in enumerate(shape.tolist())]
            return x.reshape([1, *sizes[1:]] if sizes[:1] == [batch] else sizes)
        case "Squeeze" | "Unsqueeze", _:
            axes = constants[0].tolist() if constants else attributes.get("axes")
            if op == "Unsqueeze":
                return np.expand_dims(x, axes or ())
            return x.squeeze(axes and tuple(axes))
        case "Transpose", []:
            return x.transpose(attributes.get("perm"))
        case "Gather", [indices]:
            return np.asarray(x.take(indices, attributes.get("axis", 0)))
        case "ArrayFeatureExtractor", [indices]:
            return np.asarray(x.take(indices.ravel(), -1))
        case "Slice", [starts, ends, *rest]:
            axes, steps = [*rest, None, None][:2]
            cuts = [slice(None)] * x.ndim
            for i, axis in enumerate(range(len(starts)) if axes is None else axes):
                cuts[axis] = slice(int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i]))
            return x[tuple(cuts)]
    return None


def _concat(parts: list[Any], axis: int) -> Tensor | None:
    if not all(isinstance(part, Tensor) and part.layers is parts[0].layers for part in parts):
        return None
    starts = np.cumsum([0, *(part.affine.width for part in parts)])
    positions = np.concatenate([part.positions + start for part, start in zip(parts, starts, strict=False)], axis)
    whole: Tensor = parts[0].holding(side_by_side([part.affine for part in parts]), (positions.size,))
    return whole.rearranged(positions)


def _arithmetic(op: str, left: Any, right: Any) -> Tensor | None:
    tensor_first = isinstance(left, Tensor)
    x: Tensor = left if tensor_first else right
    constant = right if tensor_first else left
    if constant.dtype not in (np.float32, np.float64):
        return None
    if op == "MatMul":
        matrix = constant.reshape(len(constant), -1) if tensor_first else constant.T
        if constant.ndim > 2 or matrix.ndim < 2 or len(matrix) != x.affine.width:
            return None
        zeros = np.zeros(x.shape, constant.dtype)
        return x.holding(x.affine.dot(matrix), (zeros @ constant if tensor_first else constant @ zeros).shape)
    shape = np.broadcast_shapes(x.shape, constant.shape)
    if np.prod(shape) != x.affine.width or (op == "Div" and not tensor_first):
        return None
    values = np.broadcast_to(constant, shape).ravel()
    if op == "Sub":
        return x.holding(x.affine.plus(-values) if tensor_first else x.affine.times(-1).plus(values), shape)
    return x.holding({"Add": x.affine.plus, "Mul": x.affine.times, "Div": x.affine.over}[op](values), shape)


def _layer(op: str, x: Tensor, constants: list[Any], attributes: Attributes) -> Tensor | None:
    match op, constants:
        case "Relu" | "Tanh" | "Sigmoid", []:
            layers = (*x.layers, TracedLayer(x.affine, ACTIVATIONS[op]))
            return Tensor(identity(x.affine.width), x.shape, layers, preactivation=x.name, just_activated=True)
        case "Neg", []:
            return x.holding(x.affine.times(-1))
        case "Gemm", [weight, *bias]:
            one_row = (x.affine.width, 1) if attributes.get("transA") else (1, x.affine.width)
            if x.shape != one_row:
                return None
            affine = x.affine.dot(weight.T if attributes.get("transB") else weight).times(attributes.get("alpha", 1))
            if bias and bias[0] is not None:
                affine = affine.plus(bias[0].ravel().astype(float) * attributes.get("beta", 1))
            return x.holding(affine, (1, affine.width))
        case "BatchNormalization", [_, _, _, _] if not attributes.get("training_mode"):
            gain, shift, mean, variance = (
                np.repeat(each.astype(float), x.affine.width // x.shape[1]) for each in constants
            )
            deviation = np.sqrt(variance + attributes.get("epsilon", 1e-5))
            return x.holding(x.affine.plus(-mean).times(gain / deviation).plus(shift))
    return None


def _column(op: str, x: Tensor, constants: list[Any], attributes: Attributes, preprocessing: Preprocessing) -> Any:
    """Scalers, imputers and encoders, as skl2onnx writes them."""
    match op:
        case "Scaler":
            offset = np.array(attributes.get("offset", 0.0))
            scale = np.array(attributes.get("scale", 1.0))
            if offset.any() and scale.all():  # With no offset it may divide by anything, such as the greatest value.
                preprocessing.record_scaler(x.affine, "standard or robust", offset, 1 / scale)
            return x.holding(x.affine.plus(-offset).times(scale))
        case "Cast" if attributes["to"] in (TensorProto.INT32, TensorProto.INT64):
            return replace(x, cast_to_integers=True)
        case "Imputer":
            kind = "float" if "imputed_value_floats" in attributes else "int64"
            values = np.broadcast_to(attributes[f"imputed_value_{kind}s"], x.affine.width).tolist()
            return x.holding(preprocessing.impute(x.affine, attributes.get(f"replaced_value_{kind}", 0), values, op))
        case "IsNaN":
            return IsMarker(x, np.nan)
        case "Equal" if constants[0].size == 1:
            return IsMarker(x, constants[0].item())
        case "LabelEncoder" if attributes.get("values_int64s") == [1] and attributes.get("default_int64") == 0:
            return IsMarker(x, *attributes["keys_strings"]) if "keys_strings" in attributes else None
        case "OneHotEncoder" if x.affine.width == 1:
            known = attributes.get("cats_strings") or attributes["cats_int64s"]
            pairs = [(category, output) for output, category in enumerate(known)]
            unseen = NO_OUTPUT if attributes.get("zeros", 1) else None
            affine = preprocessing.one_hot(x.affine, pairs, unseen, len(known), op)
            return Tensor(affine, (*x.shape, len(known)), x.layers)
    return None


def _where(inputs: list[Any], preprocessing: Preprocessing) -> Tensor | None:
    match inputs:
        case [IsMarker(tensor, marker), np.ndarray() as fill, Tensor() as x] if tensor is x:
            return x.holding(
                preprocessing.impute(x.affine, marker, np.broadcast_to(fill, x.shape).ravel().tolist(), "Where")
            )
    return None


def _decision(op: str, x: Tensor, inputs: list[Any], attributes: Attributes) -> Ranking | Choice | None:
    width = x.affine.width
    match op:
        case "Softmax" | "LogSoftmax" if width > 1 and x.shape[attributes.get("axis", -1)] == width:
            return Ranking(x)
        case "ArgMax" if width > 1 and x.shape[attributes.get("axis", 0)] == width:
            return Choice(x, np.arange(width))
        case "Greater" | "GreaterOrEqual" if width == 1:
            return Choice(x, np.arange(2), threshold=float(inputs[1].item()))
        case "LinearClassifier":
            weight = np.reshape(attributes["coefficients"], (-1, width)).T
            affine = x.affine.dot(weight).plus(attributes.get("intercepts", 0))
            labels = np.array(attributes.get("classlabels_strings") or attributes["classlabels_ints"])
            scores = replace(x.holding(affine, (1, affine.width)), name=attributes["outputs"][1])
            return Choice(scores, labels, labelled=True)
    return None


def _tail(op: str, inputs: list[Any], attributes: Attributes) -> Any:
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
            return _decision(op, scores, inputs, attributes)
        case "Cast", [Choice(labels=labels) as choice]:
            dtype = str if attributes["to"] == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(attributes["to"])
            return replace(choice, labels=labels.astype(dtype))
        case "ArrayFeatureExtractor" | "Gather", [np.ndarray(ndim=1) as names, Choice() as choice]:
            return replace(choice, labels=names[choice.labels], labelled=True)
        case _, [Choice() as choice, *_] if op in RESHAPES:
            return choice
    return None
