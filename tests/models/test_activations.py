"""Each activation's rules, against its textbook formula."""

import numpy as np
import pytest
from scipy.special import erf, expit

from advcli.models.activations import ACTIVATIONS
from advcli.models.activations.curves import Curves
from advcli.models.activations.layer_norm import RootMeanSquare
from advcli.models.activations.passing import only_on
from advcli.models.activations.rectifiers import elu
from advcli.models.activations.relu import LeakyRelu
from advcli.threat.curves import Curve

LEAKS = np.array([-1, -0.3, 0, 0.2, 1])
ACTIVE = np.array([True, False, True, True, False])


def gelu(z):
    return z * (1 + erf(z / 2**0.5)) / 2


def elu_of(alpha):
    return elu(alpha), lambda z: np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0)))


CASES = {
    "leaky_relu": (ACTIVATIONS["leaky_relu"], lambda z: np.where(z > 0, z, z / 100)),
    "prelu": (LeakyRelu(LEAKS), lambda z: np.where(z > 0, z, LEAKS * z)),
    "gelu": (ACTIVATIONS["gelu"], gelu),
    "gelu_tanh": (
        ACTIVATIONS["gelu_tanh"],
        lambda z: z * (1 + np.tanh((2 / np.pi) ** 0.5 * (z + 0.044715 * z * z * z))) / 2,
    ),
    "silu": (ACTIVATIONS["silu"], lambda z: z * expit(z)),
    "mish": (ACTIVATIONS["mish"], lambda z: z * np.tanh(np.logaddexp(z, 0))),
    "hard swish": (ACTIVATIONS["hard_swish"], lambda z: z * np.clip(z + 3, 0, 6) / 6),
    "softplus": (ACTIVATIONS["softplus"], lambda z: np.logaddexp(z, 0)),
    "elu": elu_of(1.0),
    "shallow elu": elu_of(0.3),
    "selu": elu_of(1.6732632),
    "relu beside a skip": (only_on(ACTIVE, ACTIVATIONS["relu"]), lambda z: np.where(ACTIVE, np.maximum(z, 0), z)),
    "gelu beside a skip": (only_on(ACTIVE, ACTIVATIONS["gelu"]), lambda z: np.where(ACTIVE, gelu(z), z)),
    "sigmoid beside a skip": (only_on(ACTIVE, ACTIVATIONS["sigmoid"]), lambda z: np.where(ACTIVE, expit(z), z)),
}
each_activation = pytest.mark.parametrize(("rule", "formula"), CASES.values(), ids=CASES)


def intervals(dtype):
    """Every pair of some awkward ends, ordinary intervals, narrow ones, and ones of any scale."""
    rng = np.random.default_rng(0)
    awkward = np.array(
        [0, 1e-30, 1e-7, 0.7518, 1.2785, 2**0.5, 1.4185, 1.1924, 1.4906, 2.2564, 2.3994, 3, 9, 40, 1e3, 1e12, 1e30]
    )
    pairs = np.reshape(np.meshgrid(*[np.r_[-awkward, awkward]] * 2), (2, -1, 1)).repeat(5, axis=2)
    ordinary = rng.normal(size=(2, 200, 5)) * 3
    narrow = ordinary[:1] + [[[0]], [[1]]] * 10 ** rng.uniform(-9, 0, (200, 5))
    scaled = rng.normal(size=(2, 200, 5)) * 10 ** rng.uniform(-6, 4, (2, 200, 5))
    return np.sort(np.concatenate([pairs, ordinary, narrow, scaled], axis=1).astype(dtype), axis=0)


@each_activation
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_lines_and_the_interval_enclose_it(rule, formula, dtype):
    low, high = intervals(dtype)
    lines, (least, most) = rule.lines(low, high), rule.interval(low, high)
    assert {each.dtype for each in (*lines, least, most)} == {np.dtype(dtype)}
    ends = low.astype(float), high.astype(float)
    z = np.clip(np.r_[np.linspace(*ends, 50), np.linspace(*np.clip(ends, -6, 6), 100)], *ends)
    values, ulps = formula(z), 4 * float(np.finfo(dtype).eps)
    steepest = np.maximum(abs(lines.lower_slope), abs(lines.upper_slope))
    leeway = ulps * (steepest * np.maximum(-ends[0], ends[1]) + abs(values) + rule.rounding_floor) + 1e-37
    assert (lines.lower_slope * z + lines.lower_offset <= values + leeway).all()
    assert (lines.upper_slope * z + lines.upper_offset >= values - leeway).all()
    leeway = ulps * (abs(values) + rule.rounding_floor) + 1e-37
    assert (least <= values + leeway).all() and (most >= values - leeway).all()


@each_activation
def test_the_lines_and_the_interval_are_tight(rule, formula):
    low, high = np.sort(np.random.default_rng(1).normal(size=(2, 40, 5)) * 3, axis=0)
    lines, z, middle = rule.lines(low, high), np.linspace(low, high, 200), (low + high) / 2
    values = formula(z)
    assert rule.interval(low, high) == pytest.approx(np.array([values.min(axis=0), values.max(axis=0)]), abs=0.03)
    heights = np.array([values - slope * (z - middle) for slope in np.linspace(-1, 1.7, 55)])
    narrowest = heights.max(axis=1).min(axis=0) - heights.min(axis=1).max(axis=0)
    gap = (lines.upper_slope - lines.lower_slope) * middle + lines.upper_offset - lines.lower_offset
    assert gap.sum() < 1.03 * narrowest.sum()


def normalised(z):
    return z / np.sqrt(np.mean(z[:, :3] ** 2, axis=1, keepdims=True) + 0.1)


@pytest.mark.parametrize(("rule", "formula"), [*CASES.values(), (RootMeanSquare(3, 0.1), normalised)])
def test_values_and_gradients(rule, formula):
    z, gradient = np.random.default_rng(2).normal(size=(2, 400, 5)) * [[[4]], [[1]]]
    slopes = np.array([(formula(z + step) - formula(z - step)) / 2e-6 for step in 1e-6 * np.eye(5)])
    assert rule.forward(z) == pytest.approx(formula(z), abs=1e-14)
    assert np.allclose(rule.backward(z, gradient), np.einsum("irj,rj->ri", slopes, gradient), atol=1e-7)
    assert np.allclose(rule.blurred_backward(z, gradient, np.full((400, 1), 1e-12)), rule.backward(z, gradient))
    assert abs(slopes).max() <= rule.steepest + 1e-6
    single = z.astype(np.float32)
    assert rule.forward(single).dtype == rule.backward(single, single).dtype == np.float32


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_curves_are_enclosed_across_jumps_and_down_to_the_edge_of_their_domain(dtype):
    functions = np.log1p, np.sqrt, np.cbrt, np.floor, lambda z: np.clip(z, -1, 2) + (z > 0)
    lowest, centres = np.array([np.nextafter(-1, 0), 0, -np.inf, -np.inf, -np.inf]), np.arange(5.0)
    rule = Curves(tuple(Curve((each,)) for each in functions), centres, lowest, np.zeros(5, bool), np.full(5, 1e-3))
    low, high = intervals(dtype)
    lines, (least, most) = rule.lines(low, high), rule.interval(low, high)
    ends = low.astype(float), high.astype(float)
    z = np.clip(np.r_[np.linspace(*ends, 50), np.linspace(*np.clip(ends, -6, 6), 100)], *ends)
    values = np.stack([each(np.maximum(z[..., i], lowest[i])) for i, each in enumerate(functions)], axis=-1) - centres
    ulps = 4 * float(np.finfo(dtype).eps)
    leeway = ulps * (lines.upper_slope * abs(z) + abs(lines.lower_offset) + abs(lines.upper_offset))
    assert (lines.lower_slope * z + lines.lower_offset <= values + leeway).all()
    assert (lines.upper_slope * z + lines.upper_offset >= values - leeway).all()
    assert (least <= values + ulps * abs(values)).all() and (most >= values - ulps * abs(values)).all()
