"""The sparse sweep of one-step attacks, against scoring every point."""

from unittest import mock

import numpy as np
import pytest
from support import ORDER, Rules, lr, measure, random_network, random_table, scores

from advcli.attacks import one_step

ONE_STEP = ["noise", "fgsm", {"kind": "fgsm", "target": "least_likely"}, {"kind": "fgsm", "target": 1}]
GRIDS = {"few": [0.1, 0.5, 1, 2, 4], "log": np.geomspace(1e-4, 1e4, 25), "dense": np.linspace(0.004, 4, 1000)}


def both_ways(network, x, y, epsilon, norm, rules, attack=ONE_STEP):
    """Check that the two paths agree, and return the sparse one's results."""
    seen = []
    for products in (np.inf, 0):
        with mock.patch.object(one_step, "RAY_PRODUCTS", products):
            seen.append(measure(network, x, y, epsilon, norm, rules, attack=attack, certify="none"))
    dense, sparse = seen
    assert sparse.run.records == dense.run.records
    assert sparse.broken_at.tolist() == dense.broken_at.tolist()
    return sparse


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize(
    ("kind", "grid", "activation"),
    [
        ("free", "log", "relu"),
        ("box", "few", "sigmoid"),
        ("box", "log", "relu"),
        ("rules", "log", "tanh"),
        ("rules", "dense", "relu"),
    ],
)
def test_a_ray_gives_the_counts_of_its_points(kind, grid, activation, norm):
    rng = np.random.default_rng(0)
    x, rules = random_table(rng, 60, 12, kind)
    network = random_network(rng, (12, 10, 4), activation, x / rules.unit)
    network.layers[0].weight[:] /= rules.unit[:, None]
    y = np.where(np.arange(60) % 10, scores(network, x).argmax(axis=1), rng.integers(0, 4, 60))
    fgsm = both_ways(network, x, y, GRIDS[grid], norm, rules).curve("fgsm")
    assert fgsm[-1] < fgsm[0]


@pytest.mark.parametrize("norm", ORDER)
def test_a_bound_that_is_met_at_an_epsilon_of_the_grid_stops_the_ray(norm):
    """The first row ties at the bound, which breaks it. The second stops short of the boundary."""
    x, rules = [[0.5, 0.0], [0.5, 0.125]], Rules.of(2, bounds=(0, 1), frozen=[1])
    seen = both_ways(lr(1, 1), x, [1, 1], [0.25, 0.5, 1, 1e6], norm, rules, "fgsm")
    assert seen.curve("fgsm") == [2, 2, 1, 1, 1]
