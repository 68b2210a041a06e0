"""One rule for each ONNX operator that advcli follows (https://onnx.ai/onnx/operators/).

A rule gives None for a use of an operator that it does not cover, and the caller refuses the model.
"""

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from advcli.arrays import Floats, Ints
from advcli.models.limits import check_weights
from advcli.models.onnx import formulas
from advcli.models.onnx.activations import ACTIVATION_OPERATORS, activation, maximum, minimum
from advcli.models.onnx.decisions import REALS, RESHAPES, after_decision, decision
from advcli.models.onnx.values import Attributes, IsMarker, Tensor
from advcli.models.tracing.encoders import NO_OUTPUT, one_hot
from advcli.models.tracing.graph import concatenated
from advcli.models.tracing.preprocessing import Preprocessing

ELEMENTWISE = ("Add", "Sum", "Sub", "Mul", "Div", "Max", "Min")
OPERATORS = {
    *RESHAPES,
    *ELEMENTWISE,
    *ACTIVATION_OPERATORS,
    *("Shape", "Concat", "Dropout", "Cast", "Transpose", "Gather", "ArrayFeatureExtractor", "Slice"),
    *("MatMul", "Gemm", "Conv", "Neg", "BatchNormalization", "ReduceMean"),
    *("Erf", "Exp", "Sqrt", "Reciprocal", "Pow", "Not", "Where"),
    *("Scaler", "Imputer", "IsNaN", "Equal", "LabelEncoder", "OneHotEncoder"),
    *("Softmax", "LogSoftmax", "Log", "ArgMax", "ArgMin", "Greater", "GreaterOrEqual", "Round"),
    *("LinearClassifier", "SVMClassifier"),
}


def apply_operator(op: str, inputs: list[Any], attributes: Attributes, preprocessing: Preprocessing) -> Any:
    """The value of a node's first output. An input that was left out is None."""
    computed = [each for each in inputs if not (each is None or isinstance(each, np.ndarray))]
    if op == "Where":
        return _where(inputs, preprocessing)
    if not all(isinstance(each, Tensor) for each in computed):
        return after_decision(op, inputs, attributes)
    if op != "OneHotEncoder" and any(each.cast_to_integers for each in computed):
        return None
    if op == "Concat":
        return _concat(inputs, attributes["axis"])
    if op in ELEMENTWISE:
        return reduce(lambda left, right: _elementwise(op, left, right), inputs)
    if op == "Gemm" and isinstance(inputs[-1], Tensor) and len(inputs) == 3:  # A skip connection in the bias's place.
        product = apply_operator(op, inputs[:2], attributes, preprocessing)
        return _elementwise("Add", product, inputs[2].times(attributes.get("beta", 1)))
    if len(computed) > 1:
        return None
    if op == "MatMul":
        return _matmul(*inputs)
    x, *constants = inputs
    if not isinstance(x, Tensor):
        return None
    if op == "Shape":
        return np.array(x.shape[attributes.get("start", 0) : attributes.get("end")], np.int64)
    if op == "ReduceMean":
        return _mean(x, constants[0].tolist() if constants else attributes.get("axes", [0]), attributes)
    if (positions := _layout(op, x.positions, constants, attributes)) is not None:
        return x.rearranged(positions)
    return (
        activation(op, x, constants, attributes)
        or _affine(op, x, constants, attributes)
        or _column(op, x, constants, attributes, preprocessing)
        or decision(op, x, constants, attributes)
        or _step_of_formula(op, x, constants)
    )


def _layout(op: str, x: Ints, constants: list[Any], attributes: Attributes) -> Ints | None:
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
            return x.reshape([1, *sizes[1:]] if sizes[:1] == [attributes["batch"]] else sizes)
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
        case "Slice", []:  # Before opset 10.
            return _layout(op, x, [attributes["starts"], attributes["ends"], attributes.get("axes")], attributes)
        case "Slice", [starts, ends, *rest]:
            axes, steps = [*rest, None, None][:2]
            cuts = [slice(None)] * x.ndim
            for i, axis in enumerate(range(len(starts)) if axes is None else axes):
                cuts[axis] = slice(int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i]))
            return x[tuple(cuts)]
    return None


def _concat(parts: list[Any], axis: int) -> Tensor | None:
    if not all(isinstance(part, Tensor) for part in parts):
        return None
    starts = np.cumsum([0, *(part.affine.width for part in parts)])
    positions = np.concatenate([part.positions + start for part, start in zip(parts, starts, strict=False)], axis)
    whole = concatenated(parts)
    return Tensor(whole.affine, whole.node, (positions.size,)).rearranged(positions)


def _elementwise(op: str, left: Any, right: Any) -> Tensor | None:
    if any(each is None or (isinstance(each, np.ndarray) and each.dtype.kind != "f") for each in (left, right)):
        return None
    if op == "Sub":
        op, right = "Add", right.times(-1) if isinstance(right, Tensor) else -right
    elif op == "Div":
        op, right = "Mul", formulas.reciprocal(right) if isinstance(right, Tensor) else 1 / right.astype(float)
    x, other = _broadcast(left, right) if isinstance(left, Tensor) else _broadcast(right, left)
    if op == "Mul":
        return formulas.product(x, other) if isinstance(other, Tensor) else x.times(other)
    return {"Max": maximum, "Min": minimum}.get(op, Tensor.plus)(x, other)


def _broadcast(*operands: Any) -> list[Any]:
    """Tensors of one shape, and constants with a number for each of their units."""
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    check_weights(math.prod(shape))
    return [
        each.rearranged(np.broadcast_to(each.positions, shape))
        if isinstance(each, Tensor)
        else np.broadcast_to(each, shape).ravel().astype(float)
        for each in operands
    ]


def _matmul(left: Any, right: Any) -> Tensor | None:
    tensor_first = isinstance(left, Tensor)
    x: Tensor = left if tensor_first else right
    constant = right if tensor_first else left
    matrix = constant.reshape(len(constant), -1) if tensor_first else constant.T
    if constant.dtype.kind != "f" or constant.ndim > 2 or matrix.ndim < 2 or len(matrix) != x.affine.width:
        return None
    zeros = np.zeros(x.shape, constant.dtype)
    return x.holding(x.affine.dot(matrix), (zeros @ constant if tensor_first else constant @ zeros).shape)


def _mean(x: Tensor, axes: list[int], attributes: Attributes) -> Tensor | Floats | None:
    """The mean of a whole row. Keras takes that of values which it has centred, and that is a constant."""
    if math.prod(x.shape[axis] for axis in axes) != x.affine.width or {0, -len(x.shape)} & {*axes}:
        return None
    summed = x.positions.sum(tuple(axes), keepdims=True)
    shape = (summed if attributes.get("keepdims", 1) else summed.squeeze(tuple(axes))).shape
    mean = formulas.mean(x)
    return x.holding(mean, shape) if mean.weight.any() or mean.bias.any() else np.zeros(shape, np.float32)


def _affine(op: str, x: Tensor, constants: list[Any], attributes: Attributes) -> Tensor | None:
    match op, constants:
        case "Conv", [weight, *bias]:  # MATLAB writes a dense layer as kernels that each cover the whole input.
            padded = any(attributes.get("pads", ())) or attributes.get("auto_pad", b"").startswith(b"SAME")
            if padded or x.shape != (1, *weight.shape[1:]):
                return None
            shift = bias[0] if bias and bias[0] is not None else 0
            affine = x.affine.dot(weight.reshape(len(weight), -1).T).plus(shift)
            return x.holding(affine, (1, len(weight), *[1] * (weight.ndim - 2)))
        case "Neg", []:
            return x.times(-1)
        case "Gemm", [weight, *bias]:
            one_row = (x.affine.width, 1) if attributes.get("transA") else (1, x.affine.width)
            if x.shape != one_row:
                return None
            affine = x.affine.dot(weight.T if attributes.get("transB") else weight).times(attributes.get("alpha", 1))
            if bias and bias[0] is not None:
                affine = affine.plus(bias[0].ravel().astype(float) * attributes.get("beta", 1))
            return x.holding(affine, (1, affine.width))
        case "BatchNormalization", [_, _, _, _]:
            if attributes.get("training_mode") or len(attributes["outputs"]) > 1:
                return None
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
            # skl2onnx casts a column of booleans to join it to one of integers.
            inputs = all(origin and origin.column in preprocessing.integer_columns for origin in x.affine.origins)
            unchanged = inputs and (x.affine.weight.sum(axis=0) == 1).all() and not x.affine.bias.any()
            return replace(x, cast_to_integers=not unchanged)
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
            affine = one_hot(x.affine, pairs, unseen, len(known), op, preprocessing)
            return Tensor(affine, x.node, (*x.shape, len(known)))
    return None


def _where(inputs: list[Any], preprocessing: Preprocessing) -> Tensor | None:
    match inputs:
        case [IsMarker(tensor, marker), np.ndarray() as fill, Tensor() as x] if tensor is x:
            return x.holding(
                preprocessing.impute(x.affine, marker, np.broadcast_to(fill, x.shape).ravel().tolist(), "Where")
            )
        case [Tensor(), Tensor(), Tensor()]:
            return formulas.where(*_broadcast(*inputs))
    return None


def _step_of_formula(op: str, x: Tensor, constants: list[Any]) -> Tensor | None:
    match op, constants:
        case "Erf" | "Exp" | "Sqrt", []:
            return x.through(op)
        case "Reciprocal", []:
            return formulas.reciprocal(x)
        case "Pow", [exponent] if exponent.size == 1:
            return formulas.power(x, exponent.item())
        case "Greater" | "GreaterOrEqual", [limit] if limit.size == 1:
            return x.plus(-limit.item()).through("Greater")
        case "Not", []:
            return x.times(-1).plus(1)
    return None
