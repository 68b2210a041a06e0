"""Activations that exporters spell out in several operators: GELU, SiLU, Mish, LayerNorm and a few more.

A step such as Erf or Sqrt becomes a node under its operator's name, which is no activation. The product that completes
the formula reads those nodes, and leaves them behind. One that the scores still depend on gets the model refused.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from advcli.arrays import Floats
from advcli.models.activations.layer_norm import RootMeanSquare
from advcli.models.activations.rectifiers import TANH_CUBIC, TANH_SCALE, is_elu
from advcli.models.onnx.values import Tensor
from advcli.models.tracing.affine import AffineMap
from advcli.models.tracing.graph import Activated, Sum, Value, concatenated

SQUARE, CUBE = "Pow(x, 2)", "Pow(x, 3)"
STEPS = ("Erf", "Exp", "Sqrt", "Reciprocal", "Greater", SQUARE, CUBE)
TIMES_ITS_ARGUMENT = {"sigmoid": "silu", "Greater": "relu", SQUARE: CUBE}

SAME = 1e-12
"""Values that differ by this share are one value, folded in two ways."""

SAME_CONSTANT = 3e-7
"""A formula's constants, such as √2, are rounded to float32, and may have been multiplied there."""

SOFTPLUS_IS_LINEAR = 15
"""From here on, softplus(z) and z are the same number in float32."""


class Applied(NamedTuple):
    """gain × kind(argument) + shift"""

    kind: object
    argument: Tensor
    gain: Floats
    shift: Floats


def unfinished_steps(value: Value) -> Iterator[str]:
    """The STEPS that a value depends on."""
    waiting, seen = [value.node], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [part.node for part in ([node.argument] if isinstance(node, Activated) else node.parts)]
            if isinstance(node, Activated) and node.activation in STEPS:
                yield str(node.activation)


def mean(x: Tensor) -> AffineMap:
    """Weights that cancel are made 0, so that the mean of a centred value is seen to be a constant."""
    shares = np.full((x.affine.width, 1), 1 / x.affine.width)
    total = x.affine.dot(shares)
    weight = total.weight * (np.abs(total.weight) > SAME * (abs(x.affine.weight) @ shares))
    return replace(total, weight=weight, bias=total.bias * (np.abs(total.bias) > SAME * np.abs(x.affine.bias) @ shares))


def ratio(a: Value, b: Value) -> float | None:
    """The number c with a = c × b, if there is one."""
    if a.node is not b.node or a.affine.width != b.affine.width:
        return None
    inputs = max(a.affine.weight.shape[0], b.affine.weight.shape[0])
    top, bottom = (np.vstack([each.affine.dense(inputs), each.affine.bias]) for each in (a, b))
    largest = np.abs(bottom).argmax()
    factor = top.flat[largest] / bottom.flat[largest]
    return float(factor) if np.allclose(top, factor * bottom, SAME, 0) else None


def is_sum_of_squares(x: Tensor) -> bool:
    squares = isinstance(x.node, Activated) and x.node.activation == SQUARE
    return bool(squares and x.affine.weight.min() >= 0 and x.affine.bias.min() >= 0)


def power(x: Tensor, exponent: float) -> Tensor | None:
    if abs(exponent) == 0.5:
        return x.through("Sqrt") if exponent > 0 else reciprocal(x.through("Sqrt"))
    return {2: x.through(SQUARE), 3: x.through(CUBE)}.get(int(exponent)) if exponent % 1 == 0 else None


def reciprocal(x: Tensor) -> Tensor:
    if (applied := _as_applied(x)) and applied.kind == "Exp" and np.array_equal(applied.gain, applied.shift):
        return applied.argument.times(-1).through("sigmoid").times(1 / applied.gain)
    return x.through("Reciprocal")


def product(a: Tensor, b: Tensor) -> Tensor | None:
    """Both have the same shape."""
    for x, other in ((a, b), (b, a)):
        if (applied := _as_applied(other)) and (result := _times_applied(x, applied)):
            return replace(result, shape=a.shape)
    factor = ratio(a, b)
    return None if factor is None else b.through(SQUARE).times(factor)


def where(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor | None:
    if _is_softplus(condition, chosen, otherwise):
        return otherwise
    step = product(condition, chosen.plus(otherwise.times(-1)))
    return step and otherwise.plus(step)


def _is_softplus(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> bool:
    """torch writes it as where(z > 20, z, softplus(z))."""
    test, curve = _as_applied(condition), _as_applied(otherwise)
    if not (test and curve and (test.kind, curve.kind) == ("Greater", "softplus")):
        return False
    z = curve.argument
    limit = z.affine.bias - test.argument.affine.bias
    tests_z = _close(ratio(Value(replace(test.argument.affine, bias=z.affine.bias), test.argument.node), z), 1)
    joins = _close(ratio(chosen, z), curve.gain) and float(limit.min()) >= SOFTPLUS_IS_LINEAR
    return tests_z and joins and not (test.shift.any() or curve.shift.any())


def _times_applied(x: Tensor, applied: Applied) -> Tensor | None:
    """x × (gain × kind(z) + shift), where that is one activation of z."""
    z = applied.argument
    if applied.kind == "Reciprocal":
        return _over_root_mean_square(x, applied)
    if applied.kind == "tanh" and (gelu_of := _inside_gelu_tanh(z)):
        return _gelu(x, gelu_of, applied, "gelu_tanh")
    if applied.kind == "tanh":
        return _mish(x, applied)
    if applied.kind == "relu":
        return _hard_swish(x, applied)
    if applied.kind == "Erf":
        return _gelu(x, z.times(math.sqrt(2)), applied, "gelu")
    factor: Floats | float | None = ratio(x, z)
    if applied.kind == "Greater" and (own := _as_applied(x)) and is_elu(own.kind) and not own.shift.any():
        factor = own.gain if _close(ratio(own.argument, z), 1) else None  # Above 0, an ELU is z.
    if factor is None or not isinstance(applied.kind, str) or applied.kind not in TIMES_ITS_ARGUMENT:
        return None
    result = z.through(TIMES_ITS_ARGUMENT[applied.kind]).times(factor * applied.gain)
    return result.plus(x.times(applied.shift)) if applied.shift.any() else result


def _gelu(x: Tensor, z: Tensor, applied: Applied, kind: str) -> Tensor | None:
    """With an odd function g, gelu(z) = z (1 + g(z)) / 2, and so z (1 − g(z)) = −2 gelu(−z)."""
    factor = ratio(x, z)
    for sign in (1, -1):
        if factor is not None and _close(applied.gain, sign * applied.shift):
            return z.times(sign).through(kind).times(2 * sign * factor * applied.shift)
    return None


def _mish(x: Tensor, gate: Applied) -> Tensor | None:
    """z × tanh(softplus(z))"""
    inner = _as_applied(gate.argument)
    if not inner or inner.kind != "softplus" or inner.shift.any() or gate.shift.any() or not _close(inner.gain, 1):
        return None
    factor = ratio(x, inner.argument)
    return None if factor is None else inner.argument.through("mish").times(factor * gate.gain)


def _hard_swish(x: Tensor, gate: Applied) -> Tensor | None:
    """z × clip(z / 6 + 1 / 2, 0, 1). A clip of y to [0, top] was read as top − relu(top − relu(y))."""
    inner = _as_applied(gate.argument)
    if not inner or inner.kind != "relu" or not _close(inner.gain, -1) or inner.shift.min() <= 0:
        return None
    top = inner.shift
    z = inner.argument.plus(-top / 2).times(6 / top)
    slopes = [Value(replace(each.affine, bias=0 * top), each.node) for each in (x, z)]
    factor = ratio(*slopes)
    # Taking away top / 2 has rounded z's bias, so it is compared at the scale of that.
    if not factor or not np.allclose(x.affine.bias / factor, z.affine.bias, SAME, SAME):
        return None
    return z.through("hard_swish").times(factor * gate.shift) if _close(-gate.gain * top, gate.shift) else None


def _inside_gelu_tanh(argument: Tensor) -> Tensor | None:
    """The z for which the argument is TANH_SCALE × (z + TANH_CUBIC × z³)."""
    scale = _gains(argument)
    if not isinstance(argument.node, Sum) or scale is None or argument.affine.bias.any():
        return None
    for linear, cubic in (argument.node.parts, argument.node.parts[::-1]):
        cube = _as_applied(cubic)
        if cube and cube.kind == CUBE and not cube.shift.any() and (factor := ratio(linear, cube.argument)):
            stretch = scale * factor / TANH_SCALE
            if _close(scale * cube.gain / stretch**2, TANH_SCALE * TANH_CUBIC * stretch):
                return cube.argument.times(stretch)
    return None


def _over_root_mean_square(x: Tensor, inverse: Applied) -> Tensor | None:
    """x / √(weight × Σ d² + epsilon)"""
    root = _as_applied(inverse.argument)
    if not root or root.kind != "Sqrt" or root.shift.any() or inverse.shift.any():
        return None
    variance = root.argument
    if variance.affine.width > 1 or not is_sum_of_squares(variance):
        return None
    assert isinstance(variance.node, Activated)
    d = variance.node.argument
    count = d.affine.width
    weights, epsilon = variance.affine.dense(count), float(variance.affine.bias[0])
    if np.ptp(weights) or weights.min() <= 0 or epsilon <= 0:
        return None
    scale = count * float(weights[0, 0])
    factor = ratio(x, d)
    units = concatenated([d] if factor else [d, x])
    normalised = Tensor(units.affine, units.node, (units.affine.width,)).through(RootMeanSquare(count, epsilon / scale))
    own = normalised.rearranged(normalised.positions[-x.affine.width :])
    return own.times((factor or 1) * inverse.gain / (root.gain * math.sqrt(scale)))


def _as_applied(x: Value) -> Applied | None:
    gains = _gains(x)
    if not isinstance(x.node, Activated) or gains is None:
        return None
    assert isinstance(x.node.argument, Tensor)
    return Applied(x.node.activation, x.node.argument, gains, x.affine.bias)


def _gains(x: Value) -> Floats | None:
    """Where each unit is a multiple of its node's unit in the same place, or of its only unit, those multiples."""
    weight = sparse.coo_array(x.affine.weight)
    in_place = weight.shape[0] == 1 or (weight.shape[0] == weight.shape[1] and np.array_equal(weight.row, weight.col))
    return np.asarray(weight.sum(axis=0)) if in_place else None


def _close(found: Floats | float | None, wanted: Floats | float) -> bool:
    return found is not None and bool(np.allclose(found, wanted, SAME_CONSTANT, 0))
