"""The gradient from a sample of a batch's rows, against that from all of them."""

import numpy as np
from support import random_network, scores

from advcli.training.batch import Batch, backpropagate, backpropagate_sample
from advcli.training.parameters import as_network
from advcli.training.recipe import Recipe

ROWS = 60
RECIPE = Recipe((5, 8, 3), "tanh", epochs=1, batch_size=ROWS, learning_rate=1, weight_decay=0)


def gradient(differentiate, network, batch, *settings):
    flat = np.full(RECIPE.parameter_count, np.nan)
    differentiate(network, batch, as_network(flat, RECIPE), *settings)
    return flat


def mostly_fitted(rng):
    x = rng.normal(size=(ROWS, 5))
    network = random_network(rng, RECIPE.widths, "tanh", x)
    network.layers[-1].weight[:] *= 4
    labels = np.where(np.arange(ROWS) % 10, scores(network, x).argmax(axis=1), 0)
    return network, Batch(x, network.layers[0].affine(x), labels, rng.uniform(0.5, 2, ROWS) / ROWS)


def test_a_sample_is_unbiased_and_near_the_whole_gradient():
    rng = np.random.default_rng(0)
    network, batch = mostly_fitted(rng)
    whole = gradient(backpropagate, network, batch)
    errors = np.array([gradient(backpropagate_sample, network, batch, 0.5, rng) - whole for _ in range(1000)])
    assert (np.abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / len(errors) ** 0.5).all()
    assert 0 < np.linalg.norm(errors, axis=1).mean() < 0.2 * np.linalg.norm(whole)


def test_a_batch_with_nothing_to_learn_has_no_gradient():
    rng = np.random.default_rng(0)
    network, batch = mostly_fitted(rng)
    assert not gradient(backpropagate_sample, network, batch.weighted(0), 0.5, rng).any()
