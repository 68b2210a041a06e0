"""No point may contradict a certificate, whatever the network looks like."""

from functools import partial

import numpy as np
import pytest
import support
from support import (
    ACTIVATE,
    DUAL,
    ORDER,
    Rules,
    lr,
    margins,
    net,
    observe,
    random_network,
    random_table,
    scores,
)

from advcli.models import activations

measure = partial(support.measure, certify="bounds")
ACTIVATIONS = ["relu", "tanh", "sigmoid"]
GRID = np.geomspace(1e-3, 3, 16).round(5)


def assert_sound(network, x, y, norm, rules, grid=GRID, samples=300):
    """Certify after a feeble attack, so that no break holds the proofs back, and then try to refute them."""
    proofs = measure(network, x, y, grid, norm, rules, attack="noise")
    attacked = measure(network, x, y, grid, norm, rules, attack=["fgsm", "auto"], certify="none")
    assert (proofs.certified_to < attacked.broken_at).all()
    rng = np.random.default_rng(0)
    for row in np.flatnonzero(proofs.certified_to > 0):
        points = rules.sample(rng, x[row], norm, proofs.certified_to[row], samples)
        assert (margins(network, points, np.full(samples, y[row])) > 0).all()
    return proofs


def problem(seed, hidden, activation, kind, decades=0.0, centre=0.0, rows=24):
    rng = np.random.default_rng(seed)
    x, rules = random_table(rng, rows, 4, kind)
    network = random_network(rng, [4, *hidden, 3], activation, x / rules.unit, decades)
    first = network.layers[0]
    first.weight[:] /= rules.unit[:, None]
    first.bias[:] -= centre * first.weight.sum(axis=0)
    x, rules.low, rules.high = x + centre, rules.low + centre, rules.high + centre
    return network, x, scores(network, x).argmax(axis=1), rules


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    "shape",
    [
        pytest.param(([8], "free"), id="shallow"),
        pytest.param(([8, 6, 5], "box", 3), id="deep, mixed scales"),
        pytest.param(([6, 6], "rules", 1, 1e6), id="columns near 1e6"),
        pytest.param(([5, 1, 4], "integer", 1), id="one unit wide, integer columns"),
    ],
)
def test_nothing_contradicts_a_certificate(shape, activation, norm):
    network, x, y, rules = problem(1, shape[0], activation, *shape[1:])
    proofs = assert_sound(network, x, y, norm, rules)
    assert (proofs.certified_to > 0).mean() > 0.7


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_lines_enclose_the_activation(activation, dtype):
    rng = np.random.default_rng(0)
    ends = rng.normal(size=(2, 3000)) * 10 ** rng.uniform(-6, 3, (2, 3000))
    ends[1, :500], ends[1, 500:600], ends[:, 0] = ends[0, :500] * (1 + 1e-6 * np.arange(500)), 0, 0
    low, high = np.sort(ends.astype(dtype), axis=0)
    lines, z = (
        activations.ACTIVATIONS[activation].lines(low, high),
        np.linspace(low.astype(float), high.astype(float), 101),
    )
    values, steepest = ACTIVATE[activation](z), np.maximum(lines.lower_slope, lines.upper_slope)
    leeway = (
        4
        * np.finfo(dtype).eps
        * (steepest * (high - low + abs(z)) + abs(values).max(axis=0) + (activation == "sigmoid"))
    )
    assert (lines.lower_slope * z + lines.lower_offset <= values + leeway).all()
    assert (lines.upper_slope * z + lines.upper_offset >= values - leeway).all()


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("centre", [0, 1e6])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_tight_bound_stops_short_of_the_edge(activation, centre, norm):
    # One unit, and the boundary where w·x = 1. Under ReLU the bound is exact, so only the allowance keeps it sound.
    w, hairs = np.array([0.7, -0.3, 0.1]), np.r_[-np.geomspace(1e-8, 1e-4, 30), 0.03]
    hidden = (w[:, None], [-centre * w.sum()], activation)
    network = net(hidden, ([[0, 1]], [ACTIVATE[activation](1.0), 0]))
    x = centre + np.outer(1 + 0.1 * np.linalg.norm(w, DUAL[norm]) + hairs, w / (w @ w))
    seen = measure(network, x, [1] * len(x), 0.1, norm, attack="noise")
    assert seen.certified_to.tolist() == [0] * 30 + [0.1]


def test_relations_between_units_are_kept():
    # The margin is 0.1 + (x + 5) − (x + 5), which intervals alone cannot see.
    network = net(([[1, 1]], [5, 5], "relu"), (np.eye(2), [0, 0], "relu"), ([[0, 1], [0, -1]], [0, 0.1]))
    assert measure(network, [[0]], [1], [1, 4]).curve("certified") == [1, 1, 1]


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("depth", [1, 3])
def test_rows_where_every_unit_is_dead(depth, norm):
    middle = [(np.eye(2), [0, 0], "relu")] * (depth - 1)
    network = net((np.eye(2), [-1, -1], "relu"), *middle, ([[0, 9], [0, 9]], [0.1, 0]))
    seen = measure(network, [[0, -5], [-9, -9]], [0, 0], [0.5, 0.99, 1.2], norm)
    assert seen.curve("worst") == seen.curve("certified") == [2, 2, 2, 1]


@pytest.mark.parametrize("hidden", [[], [6]], ids=str)
@pytest.mark.parametrize("final", ACTIVATIONS)
def test_a_final_activation(final, hidden):
    network, x, y, rules = problem(2, hidden, "relu", "box")
    *body, (weight, bias, _) = ((each.weight, each.bias, each.activation) for each in network.layers)
    proofs = assert_sound(net(*body, (weight, bias - 0.5, final)), x, y, "linf", rules)
    assert (proofs.certified_to > 0).mean() > 0.5


@pytest.mark.parametrize("hidden", [[], [(np.eye(1), [0], "relu")]], ids=["linear", "hidden"])
@pytest.mark.parametrize(("final", "x"), [("tanh", 10), ("sigmoid", 60)])
def test_a_final_activation_that_rounds_to_a_tie(final, x, hidden):
    # Class 1 leads by 1 before the activation. Far out both outputs round to 1, and all methods must read that alike.
    seen = observe(
        net(*hidden, ([[1, 1]], [0, 1], final)), [[x]] * 9, [1] * 9, [1, 25], units="raw", attack=["noise", "auto"]
    )
    assert seen.curve("auto") == seen.curve("worst")
    assert seen.curve("noise")[0] == seen.curve("worst")[0] == seen.curve("certified")[0]


@pytest.mark.parametrize("scale", [1e-30, 1e-20, 1e20, 1e39])
@pytest.mark.parametrize("norm", ORDER)
def test_values_beyond_the_range_of_float32(norm, scale):
    network, x, y, rules = problem(3, [6, 5], "relu", "box", rows=10)
    first, second, _ = network.layers
    first.weight[:], first.bias[:], second.weight[:] = first.weight * scale, first.bias * scale, second.weight / scale
    proofs = measure(network, x, y, GRID, norm, rules, attack="noise")
    assert (
        proofs.certified_to < measure(problem(3, [6, 5], "relu", "box", rows=10)[0], x, y, GRID, norm, rules).broken_at
    ).all()


@pytest.mark.parametrize("hidden", [False, True])
def test_the_last_step_of_an_integer_column_counts(hidden):
    # ε = 0.7 in units of 10,000 is 7,000 steps, and the last of them crosses the boundary.
    network = net(([[1]], [0], "relu"), ([[0, 1]], [0.1, 0])) if hidden else lr(1, b=-0.1)
    seen = measure(network, [[7000]], [1], 0.7, rules=Rules.of(1, 10_000, integer=[0]))
    assert (seen.curve("certified"), seen.curve("worst")) == ([1, 0], [1, 0])


@pytest.mark.parametrize("norm", ORDER)
def test_an_epsilon_whose_square_is_too_small_for_float32(norm):
    network = net(([[1e25]], [5], "relu"), ([[0, 1]], [5, 0]))
    seen = measure(network, [[1e-25]], [1], [0.9e-25, 1.1e-25], norm)
    assert seen.curve("worst") == seen.curve("certified") == [1, 1, 0]
