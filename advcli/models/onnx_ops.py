"""One rule for each ONNX operator that advcli follows (https://onnx.ai/onnx/operators/).

A rule gives None for a use of an operator that it does not cover, and the caller refuses the model.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from advcli.arrays import Ints
from advcli.models.affine import Sheet, identity, join
from advcli.models.onnx_values import Choice, Match, Ranking, Tensor

Options = dict[str, Any]
ACTIVATIONS = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
REALS = (TensorProto.FLOAT, TensorProto.DOUBLE)


def follow(op: str, inputs: list[Any], options: Options, sheet: Sheet, batch: int) -> Any:
    """The value of a node's first output. An input that was left out is None."""
    computed = [each for each in inputs if not (each is None or isinstance(each, np.ndarray))]
    if op == "Where":
        return _where(inputs, sheet)
    if not all(isinstance(each, Tensor) for each in computed):
        return _tail(op, inputs, options)
    if op != "OneHotEncoder" and any(each.rounded for each in computed):
        return None
    if op == "Concat":
        return _concat(inputs, options["axis"])
    if len(computed) > 1:
        return None
    if op in ("Add", "Sub", "Mul", "Div", "MatMul"):
        return _arithmetic(op, *inputs)
    x, *constants = inputs
    if not isinstance(x, Tensor):
        return None
    if op == "Shape":
        return np.array(x.shape[options.get("start", 0) : options.get("end")], np.int64)
    if (positions := _layout(op, x.positions, constants, options, batch)) is not None:
        return x.rearranged(positions)
    return (
        _layer(op, x, constants, options)
        or _column(op, x, constants, options, sheet)
        or _decision(op, x, inputs, options)
    )


def _layout(op: str, x: Ints, constants: list[Any], options: Options, batch: int) -> Ints | None:
    """Operators that only move numbers are run on their positions."""
    match op, constants:
        case "Identity", []:
            return x
        case "Dropout", _ if len(constants) < 2 or not constants[1]:
            return x
        case "Cast", [] if options["to"] in REALS:
            return x
        case "Flatten", []:
            return x.reshape(int(np.prod(x.shape[: options.get("axis", 1)])), -1)
        case "Reshape", [shape]:
            sizes = [x.shape[axis] if size == 0 else size for axis, size in enumerate(shape.tolist())]
            return x.reshape([1, *sizes[1:]] if sizes[:1] == [batch] else sizes)
        case "Squeeze" | "Unsqueeze", _:
            axes = constants[0].tolist() if constants else options.get("axes")
            return x.squeeze(axes and tuple(axes)) if op == "Squeeze" else np.expand_dims(x, axes or ())
        case "Transpose", []:
            return x.transpose(options.get("perm"))
        case "Gather", [indices]:
            return np.asarray(x.take(indices, options.get("axis", 0)))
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
    if not all(isinstance(part, Tensor) and part.stages is parts[0].stages for part in parts):
        return None
    starts = np.cumsum([0, *(part.mix.width for part in parts)])
    positions = np.concatenate([part.positions + start for part, start in zip(parts, starts, strict=False)], axis)
    whole: Tensor = parts[0].mixed(join([part.mix for part in parts]), (positions.size,))
    return whole.rearranged(positions)


def _arithmetic(op: str, left: Any, right: Any) -> Tensor | None:
    leading = isinstance(left, Tensor)
    x: Tensor = left if leading else right
    constant = right if leading else left
    if constant.dtype not in (np.float32, np.float64):
        return None
    if op == "MatMul":
        matrix = constant.reshape(len(constant), -1) if leading else constant.T
        if constant.ndim > 2 or matrix.ndim < 2 or len(matrix) != x.mix.width:
            return None
        zeros = np.zeros(x.shape, constant.dtype)
        return x.mixed(x.mix.dot(matrix), (zeros @ constant if leading else constant @ zeros).shape)
    shape = np.broadcast_shapes(x.shape, constant.shape)
    if np.prod(shape) != x.mix.width or (op == "Div" and not leading):
        return None
    values = np.broadcast_to(constant, shape).ravel()
    if op == "Sub":
        return x.mixed(x.mix.plus(-values) if leading else x.mix.times(-1).plus(values), shape)
    return x.mixed({"Add": x.mix.plus, "Mul": x.mix.times, "Div": x.mix.over}[op](values), shape)


def _layer(op: str, x: Tensor, constants: list[Any], options: Options) -> Tensor | None:
    match op, constants:
        case "Relu" | "Tanh" | "Sigmoid", []:
            stages = (*x.stages, (x.mix, ACTIVATIONS[op]))
            return Tensor(identity(x.mix.width), x.shape, stages, activated=x.name, fresh=True)
        case "Neg", []:
            return x.mixed(x.mix.times(-1))
        case "Gemm", [weight, *bias] if x.shape == ((x.mix.width, 1) if options.get("transA") else (1, x.mix.width)):
            mix = x.mix.dot(weight.T if options.get("transB") else weight).times(options.get("alpha", 1))
            shift = 0 if not bias or bias[0] is None else bias[0].ravel().astype(float) * options.get("beta", 1)
            return x.mixed(mix.plus(shift), (1, mix.width))
        case "BatchNormalization", [_, _, _, _] if not options.get("training_mode"):
            gain, shift, mean, variance = (
                np.repeat(each.astype(float), x.mix.width // x.shape[1]) for each in constants
            )
            return x.mixed(x.mix.plus(-mean).times(gain / np.sqrt(variance + options.get("epsilon", 1e-5))).plus(shift))
    return None


def _column(op: str, x: Tensor, constants: list[Any], options: Options, sheet: Sheet) -> Any:
    """Scalers, imputers and encoders, as skl2onnx writes them."""
    match op:
        case "Scaler":
            offset, scale = np.array(options.get("offset", 0.0)), np.array(options.get("scale", 1.0))
            if offset.any() and scale.all():  # With no offset it may divide by anything, such as the greatest value.
                sheet.record_scaler(x.mix, "standard or robust", offset, 1 / scale)
            return x.mixed(x.mix.plus(-offset).times(scale))
        case "Cast" if options["to"] in (TensorProto.INT32, TensorProto.INT64):
            return replace(x, rounded=True)
        case "Imputer":
            kind = "float" if "imputed_value_floats" in options else "int64"
            values = np.broadcast_to(options[f"imputed_value_{kind}s"], x.mix.width).tolist()
            return x.mixed(sheet.impute(x.mix, options.get(f"replaced_value_{kind}", 0), values, op))
        case "IsNaN":
            return Match(x, np.nan)
        case "Equal" if constants[0].size == 1:
            return Match(x, constants[0].item())
        case "LabelEncoder" if options.get("values_int64s") == [1] and options.get("default_int64") == 0:
            return Match(x, *options["keys_strings"]) if "keys_strings" in options else None
        case "OneHotEncoder" if x.mix.width == 1:
            known = options.get("cats_strings") or options["cats_int64s"]
            pairs = [(category, output) for output, category in enumerate(known)]
            mix = sheet.one_hot(x.mix, pairs, -1 if options.get("zeros", 1) else None, len(known), op)
            return Tensor(mix, (*x.shape, len(known)), x.stages)
    return None


def _where(inputs: list[Any], sheet: Sheet) -> Tensor | None:
    match inputs:
        case [Match(tensor, marker), np.ndarray() as fill, Tensor() as x] if tensor is x:
            return x.mixed(sheet.impute(x.mix, marker, np.broadcast_to(fill, x.shape).ravel().tolist(), "Where"))
    return None


def _decision(op: str, x: Tensor, inputs: list[Any], options: Options) -> Ranking | Choice | None:
    width = x.mix.width
    match op:
        case "Softmax" | "LogSoftmax" if width > 1 and x.shape[options.get("axis", -1)] == width:
            return Ranking(x)
        case "ArgMax" if width > 1 and x.shape[options.get("axis", 0)] == width:
            return Choice(x, np.arange(width))
        case "Greater" | "GreaterOrEqual" if width == 1:
            return Choice(x, np.arange(2), threshold=float(inputs[1].item()))
        case "LinearClassifier":
            mix = x.mix.dot(np.reshape(options["coefficients"], (-1, width)).T).plus(options.get("intercepts", 0))
            labels = np.array(options.get("classlabels_strings") or options["classlabels_ints"])
            return Choice(replace(x.mixed(mix, (1, mix.width)), name=options["outputs"][1]), labels, labelled=True)
    return None


def _tail(op: str, inputs: list[Any], options: Options) -> Any:
    """What may follow a softmax, a choice or a condition without changing its meaning."""
    match op, inputs:
        case "Identity", [value]:
            return value
        case "Cast", [Match() as value] if options["to"] == TensorProto.BOOL:
            return value
        case "Cast", [Ranking() as value] if options["to"] in REALS:
            return value
        case "Log" | "Exp", [Ranking() as value]:
            return value
        case "ArgMax", [Ranking(scores)]:
            return _decision(op, scores, inputs, options)
        case "Cast", [Choice(labels=labels) as choice]:
            dtype = str if options["to"] == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(options["to"])
            return replace(choice, labels=labels.astype(dtype))
        case "ArrayFeatureExtractor" | "Gather", [np.ndarray(ndim=1) as names, Choice() as choice]:
            return replace(choice, labels=names[choice.labels], labelled=True)
        case _, [Choice() as choice, *_] if op in RESHAPES:
            return choice
    return None
