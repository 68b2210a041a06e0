"""The operators that are an activation, or that a few ReLUs make."""

from typing import Any

import numpy as np

from advcli.arrays import Floats
from advcli.models.activations.layer_norm import RootMeanSquare
from advcli.models.activations.rectifiers import elu
from advcli.models.activations.relu import LeakyRelu
from advcli.models.onnx.formulas import is_sum_of_squares, mean, ratio
from advcli.models.onnx.values import Attributes, Tensor

NAMED = {
    "Relu": "relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softplus": "softplus",
    "Mish": "mish",
    "HardSwish": "hard_swish",
}
ACTIVATION_OPERATORS = {
    *NAMED,
    *("LeakyRelu", "PRelu", "Abs", "Clip", "HardSigmoid", "Elu", "Celu", "Selu", "Gelu", "Swish"),
    *("LayerNormalization", "RMSNormalization"),
}
NO_LIMIT = 3e38
"""A clip at float32's largest number is an exporter's way to say that there is none."""


def activation(op: str, x: Tensor, constants: list[Any], attributes: Attributes) -> Tensor | None:
    alpha = attributes.get("alpha", {"LeakyRelu": 0.01, "HardSigmoid": 0.2, "Selu": 1.6732632423543772}.get(op, 1.0))
    match op:
        case _ if op in NAMED:
            return x.through(NAMED[op])
        case "LeakyRelu" | "Abs":
            return _leaky(x, np.array(-1.0 if op == "Abs" else alpha))
        case "PRelu":
            return _leaky(x, _for_each_unit(constants[0], x))
        case "Clip":
            low, high = [*constants, None, None][:2]
            return _clipped(x, attributes.get("min", low), attributes.get("max", high))
        case "HardSigmoid":
            return _clipped(x.times(alpha).plus(attributes.get("beta", 0.5)), 0, 1)
        case "Elu" if alpha > 0:
            return x.through(elu(alpha))
        case "Selu" if alpha > 0:
            return x.through(elu(alpha)).times(attributes.get("gamma", 1.0507009873554805))
        case "Celu" if alpha > 0:
            return x.times(1 / alpha).through(elu(1)).times(alpha)
        case "Gelu":
            return x.through("gelu_tanh" if attributes.get("approximate") == b"tanh" else "gelu")
        case "Swish" if alpha:
            return x.times(alpha).through("silu").times(1 / alpha)
        case "LayerNormalization" | "RMSNormalization":
            return _normalised(x, constants, attributes, centred=op == "LayerNormalization")
    return None


def maximum(x: Tensor, other: Tensor | Floats) -> Tensor:
    """max(x, other) = relu(x − other) + other"""
    if not isinstance(other, Tensor):
        if np.all(other <= -NO_LIMIT) or (np.all(other <= 0) and is_sum_of_squares(x)):
            return x
        return x.plus(-other).through("relu").plus(other) if np.any(other) else x.through("relu")
    if (leak := ratio(other, x)) is not None and leak <= 1:
        return _leaky(x, np.array(leak))
    return x.plus(other.times(-1)).through("relu").plus(other)


def minimum(x: Tensor, other: Tensor | Floats) -> Tensor:
    if not isinstance(other, Tensor) and np.all(other >= NO_LIMIT):
        return x
    return maximum(x.times(-1), other.times(-1) if isinstance(other, Tensor) else -other).times(-1)


def _clipped(x: Tensor, low: Any, high: Any) -> Tensor:
    """One layer for each end. Two ReLUs side by side would cancel only to rounding, and their intervals not at all."""
    if low is not None:
        x = maximum(x, np.asarray(low, float).ravel())
    return x if high is None else minimum(x, np.asarray(high, float).ravel())


def _leaky(x: Tensor, leak: Floats) -> Tensor:
    """A leak beyond ±1 is mirrored: leaky(z, leak) = −leak × leaky(−z, 1 / leak)."""
    steep = np.abs(leak) > 1
    if not steep.any():
        return x.through(LeakyRelu(leak))
    mirrored = x.times(np.where(steep, -1, 1)).through(LeakyRelu(leak / np.where(steep, leak**2, 1)))
    return mirrored.times(np.where(steep, -leak, 1))


def _normalised(x: Tensor, constants: list[Any], attributes: Attributes, *, centred: bool) -> Tensor | None:
    width, epsilon = x.affine.width, attributes.get("epsilon", 1e-5)
    if np.prod(x.shape[attributes.get("axis", -1) :]) != width or epsilon <= 0:
        return None
    if centred:
        x = x.plus(x.holding(mean(x).take([0] * width).times(-1)))
    gain, shift, *_ = *constants, None
    scaled = x.through(RootMeanSquare(width, epsilon)).times(_for_each_unit(gain, x))
    return scaled if shift is None else scaled.plus(_for_each_unit(shift, x))


def _for_each_unit(constant: Floats, x: Tensor) -> Floats:
    return np.broadcast_to(constant, x.shape).ravel().astype(float)
