import numpy as np
import pytest
from support import random_network, random_table, scores

from advcli.attacks import auto
from advcli.attacks.settings import Attack
from advcli.robustness.intervals import possible_rivals
from advcli.robustness.problem import RobustnessProblem

GRID = np.array([0, 0.01, 0.03, 0.1, 0.3])


def random_problem(seed, norm, activation="relu"):
    rng = np.random.default_rng(seed)
    x, rules = random_table(rng, 60, 5, "rules")
    network = random_network(rng, [5, 8, 6, 4], activation, x)
    return RobustnessProblem(network, rules.threat(norm), x, scores(network, x).argmax(axis=1), GRID), rules


@pytest.mark.parametrize("activation", ["relu", "tanh", "gelu"])
@pytest.mark.parametrize("norm", ["linf", "l2", "l1"])
def test_a_rival_that_is_ruled_out_never_catches_up(norm, activation):
    problem, rules = random_problem(0, norm, activation)
    rng = np.random.default_rng(1)
    radii = rng.choice(GRID[1:], len(problem.x))
    possible = possible_rivals(problem, np.arange(len(radii)), radii)
    assert 0.2 < possible.sum() / (3 * len(radii)) < 0.9
    for x, label, radius, own in zip(problem.x, problem.labels, radii, possible, strict=True):
        values = scores(problem.network, rules.sample(rng, x, norm, radius, 500))
        catches_up = (values >= values[:, [label]]).any(axis=0)
        assert np.flatnonzero(catches_up & ~own).tolist() == [label]


@pytest.mark.parametrize("seed", range(3))
def test_auto_loses_no_break_by_proving_first(seed, monkeypatch):
    def breaks(worthwhile_rivals):
        monkeypatch.setattr(auto, "WORTHWHILE_RIVALS", worthwhile_rivals)
        return auto.run(Attack("auto"), random_problem(seed, "linf")[0], np.random.default_rng(0)).referee.broken_at

    always, never = breaks(np.inf), breaks(0)
    assert np.isfinite(never).sum() > 10
    assert (always == never).all()
