"""Scores and gradients, against plain formulas and finite differences."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp
from support import ACTIVATE, Rules, lr, margins, net, random_network, scores

from advcli.attacks.objectives import Objective
from advcli.models.network import Layer, chain, rescaled
from advcli.robustness.problem import RobustnessProblem
from advcli.training.batch import Batch, backpropagate
from advcli.training.objective import cross_entropy

ACTIVATIONS = ["relu", "tanh", "sigmoid"]
SHAPES = [[4, 2], [4, 5], [4, 6, 2], [4, 6, 5, 3]]


def case(widths, activation):
    rng = np.random.default_rng(len(widths))
    x = rng.normal(size=(12, widths[0]))
    return random_network(rng, widths, activation, x), x, rng.integers(0, widths[-1], len(x))


def losses(network, x, y):
    values = scores(network, x)
    return logsumexp(values, axis=1) - values[np.arange(len(x)), y]


def differences(function, x, h=1e-6):
    return np.stack([(function(x + step) - function(x - step)) / (2 * h) for step in h * np.eye(x.shape[1])], axis=1)


def directions(g):
    return g / (np.linalg.norm(g, axis=1, keepdims=True) + 1e-300)


def attack_gradient(network, x, y, objective, units=1.0, dtype=np.float64):
    perturbed = RobustnessProblem(network, Rules.of(x.shape[1], units).threat("l2"), x, y, np.zeros(1), dtype).perturbed
    return objective.gradient(perturbed.network, perturbed.trace(None)).astype(float)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("widths", SHAPES, ids=str)
def test_scores_and_input_gradients(widths, activation):
    network, x, y = case(widths, activation)
    trace = network.trace(x @ network.layers[0].weight + network.layers[0].bias)
    loss, slope = cross_entropy(trace.scores.T, y)
    slope = slope.T
    *_, delta = network.backward(trace, slope)
    assert network.scores(x) == pytest.approx(scores(network, x))
    assert loss == pytest.approx(losses(network, x, y))
    assert delta @ network.layers[0].weight.T == pytest.approx(
        differences(lambda x: losses(network, x, y), x), abs=1e-7
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("widths", SHAPES, ids=str)
def test_attacks_climb_the_loss_or_descend_the_targets(widths, activation):
    (network, x, y), units = case(widths, activation), np.array([1, 10, 0.1, 3])
    expected = directions(differences(lambda x: losses(network, x, y), x) * units)
    assert directions(attack_gradient(network, x, y, Objective(away_from=y), units)) == pytest.approx(
        expected, abs=1e-5
    )
    assert directions(attack_gradient(network, x, y, Objective(towards=y), units)) == pytest.approx(-expected, abs=1e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("widths", SHAPES, ids=str)
def test_weight_gradients(widths, activation):
    (network, x, y), (slopes, *_) = case(widths, activation), case(widths, activation)
    weights = np.linspace(0, 1, len(x))
    first = network.layers[0]
    backpropagate(network, Batch(x, x @ first.weight + first.bias, y, weights), slopes)
    for layer, slope in zip(network.layers, slopes.layers, strict=True):
        for values, found in ((layer.weight, slope.weight), (layer.bias, slope.bias)):
            for index in np.ndindex(values.shape):
                sides = []
                for step in (1e-6, -2e-6, 1e-6):
                    values[index] += step
                    sides.append(weights @ losses(network, x, y))
                assert found[index] == pytest.approx((sides[0] - sides[1]) / 2e-6, abs=1e-6)


def test_the_gradient_of_binary_logistic_regression():
    rng = np.random.default_rng(0)
    w, x, y = rng.normal(size=5), rng.normal(size=(20, 5)), rng.integers(0, 2, 20)
    network, expected = chain([Layer(w[:, None], np.array([0.3]))]), (expit(x @ w + 0.3) - y)[:, None] * w
    assert pytest.approx(expected) == cross_entropy(network.scores(x).T, y)[1].T @ network.layers[0].weight.T
    assert directions(attack_gradient(network, x, y, Objective(away_from=y))) == pytest.approx(directions(expected))


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_the_direction_survives_saturation_and_confidence_in_float32(activation):
    steep = ([[100.0]], [0], activation)
    deep = net(([[300], [400]], [0], activation), steep, steep, steep, ([[0, 1e4]], [0, 0]))
    for network in (deep, lr(3e4, 4e4)):
        gradient = attack_gradient(
            network, np.ones((1, 2)), np.ones(1, int), Objective(np.ones(1, int)), dtype=np.float32
        )
        assert directions(gradient)[0] == pytest.approx([-0.6, -0.8], abs=1e-6)


def test_chain_folds_layers_without_an_activation():
    rng = np.random.default_rng(0)
    shapes = [(4, 3, None), (3, 5, "tanh"), (5, 2, None), (2, 1, None)]
    apart = net(*((rng.normal(size=(a, b)), rng.normal(size=b), activation) for a, b, activation in shapes))
    joined, x = chain(apart.layers), rng.normal(size=(9, 4))
    assert [layer.activation for layer in joined.layers] == ["tanh", None]
    assert joined.scores(x) == pytest.approx(np.c_[np.zeros(9), scores(apart, x)])


def test_a_rescaled_layer_scales_its_input():
    network, x, _ = case([4, 3], None)
    scale, shift = np.array([1, 2, 0.1, 50]), np.array([3, 0, -1, 9])
    assert chain([rescaled(network.layers[0], scale, shift)]).scores(x) == pytest.approx(
        scores(network, x * scale + shift)
    )


@pytest.mark.parametrize("final", ACTIVATE)
def test_a_network_without_its_last_activation_is_right_on_the_same_rows(final):
    rng = np.random.default_rng(0)
    network = net((rng.normal(size=(3, 5)), np.zeros(5), "tanh"), (rng.normal(size=(5, 3)), [-1, -1, -1], final))
    x, y = rng.normal(size=(300, 3)), rng.integers(0, 3, 300)
    assert network.without_last_activation().layers[-1].activation is None
    assert ((margins(network.without_last_activation(), x, y) > 0) == (margins(network, x, y) > 0)).all()
