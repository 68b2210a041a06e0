"""The minimum-norm attack on its own, and with `auto` to check it."""

import numpy as np
import pytest
from support import Rules, distance_by_patterns, margins, net, random_network, random_table, scores

from advcli.attacks import distances, minimum_norm
from advcli.attacks.settings import Attack
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.search import geometric_grid

GRID = np.r_[0, geometric_grid(1e-4, 20, 1.009)]


def searched(network, x, norm, rules):
    y = scores(network, x).argmax(axis=1)
    referee = Referee(RobustnessProblem(network, rules.threat(norm), x, y, GRID))
    minimum_norm.search(referee, GRID[-1], np.random.default_rng(0))
    rows = np.flatnonzero(referee.broken_at < np.inf)
    examples = referee.problem.threat.inputs(x[rows], referee.examples(rows))
    assert rules.allows(x[rows], examples, norm, referee.broken_at[rows]).all()
    assert (margins(network, examples, y[rows]) <= 0).all()
    return y, referee.broken_at


@pytest.mark.parametrize(("norm", "dual"), [("linf", 1), ("l2", 2), ("l1", np.inf)])
def test_it_finds_the_nearest_of_many_hyperplanes(norm, dual):
    rng = np.random.default_rng(0)
    weight, x = rng.normal(size=(12, 6)), rng.normal(size=(50, 12))
    network = net((np.c_[weight, -weight], np.zeros(12), "relu"), (np.r_[np.eye(6), -np.eye(6)], np.zeros(6), None))
    y, found = searched(network, x, norm, Rules.of(12))
    for row, label, distance in zip(x, y, found, strict=True):
        gains = np.delete(weight, label, axis=1) - weight[:, [label]]
        true = (-row @ gains / np.linalg.norm(gains, dual, axis=0)).min()
        assert true <= distance <= 1.003 * true


@pytest.mark.parametrize("norm", ["linf", "l1"])
def test_it_comes_close_to_the_solver_within_bounds(norm):
    rng = np.random.default_rng(1)
    x, rules = random_table(rng, 8, 5, "box")
    network = random_network(rng, [5, 4, 2], "relu", x)
    y, found = searched(network, x, norm, rules)
    true = np.array([distance_by_patterns(network, row, label, norm, rules) for row, label in zip(x, y, strict=True)])
    assert (true <= found).all()
    assert np.median(found / true) < 1.005


def test_auto_takes_over_where_gradients_mislead(monkeypatch):
    monkeypatch.setattr(distances, "CHECKED_WEIGHTS", 0)  # As on a large network, it starts with a few rows.
    rng = np.random.default_rng(2)
    x, rules = random_table(rng, 150, 10, "free")
    network = random_network(rng, [10, 30, 30, 30, 3], "tanh", 0.3 * x)
    y, alone = searched(network, x, "l2", rules)
    problem = RobustnessProblem(network, rules.threat("l2"), x, y, GRID)
    checked = distances.search_attack(Attack("auto"), problem, np.random.default_rng(0), GRID[-1], np.full(150, np.inf))
    assert (checked.broken_at <= alone).all()
    assert (1.01 * checked.broken_at < alone).sum() > distances.LEAST_CHECKED
