"""The bounds on linear functions under a discrete threat, against the best point of each row's region."""

from dataclasses import replace

import numpy as np
import pytest
from support import Rules

from advcli.threat.categories import CategoryColumn
from advcli.threat.norms.l0 import L0
from advcli.training.gains import largest_gains

ROWS, FUNCTIONS = 24, 6


class Case:
    """Every fourth row does not attack. Some cells of the categories are missing."""

    def __init__(self, norm, epsilon, numbers=5, columns=(), pixels=None):
        rng = np.random.default_rng(0)
        x = np.clip(rng.normal(size=(ROWS, numbers)), -1, 1)
        rules = Rules.of(numbers, units=2, bounds=(-1, 1)) if norm == "l0" else Rules.of(numbers, increase_only=[0])
        categories = tuple(CategoryColumn(np.arange(4), np.eye(5, 4), **keys) for keys in columns)
        self.threat = replace(rules.threat(norm), categories=categories)
        if pixels is not None:
            self.threat = replace(self.threat, norm=L0(pixels))
        room = self.threat.room(x, np.float64, rng.integers(0, 5, (ROWS, len(columns))))
        self.region = self.threat.region(room, np.where(np.arange(ROWS) % 4, float(epsilon), 0))
        self.epsilon = epsilon
        self.functions = rng.normal(size=(FUNCTIONS, self.threat.features))

    def bounds(self, functions):
        return largest_gains(functions, self.threat, self.region, self.epsilon)

    def exact(self):
        return np.transpose([self.region.maximise(np.tile(each, (ROWS, 1))) @ each for each in self.functions])


ORDERED = {"places": np.array([2, 0, 3, 1]), "steps": (-1, 2)}
EXACT = {
    "numbers": Case("l0", 2),
    "colour": Case("l0", 2, numbers=14, pixels=np.arange(14) % 5),
    "more changes than columns": Case("l0", 9, columns=[{}]),
    "numbers and categories": Case("l0", 3, columns=[{}, {}, ORDERED | {"counts_once": True}]),
    "a box, and a change that costs too much": Case("linf", 1, columns=[{}, ORDERED, {"cost": 2}]),
    "l1": Case("l1", 1, columns=[{"cost": 0.4}] * 3),
    "l2": Case("l2", 1, columns=[{"cost": 0.6}] * 3),
}
LOOSE = {
    "many numbers": Case("l0", 3, numbers=300),
    "many colour pixels": Case("l0", 2, numbers=120, pixels=np.arange(120) % 40),
    "unequal costs": Case("l2", 1, columns=[{"cost": 0.3}, {"cost": 0.9}, ORDERED | {"cost": 0.4}]),
}


@pytest.mark.parametrize("name", EXACT)
def test_the_bound_is_exact_where_changes_cost_the_same(name):
    case = EXACT[name]
    tolerance = 0.01 if name == "l1" else 1e-4  # The widths over which kinks are rounded off.
    assert case.bounds(case.functions)[0] == pytest.approx(case.exact(), abs=tolerance)


@pytest.mark.parametrize("name", LOOSE)
def test_elsewhere_it_is_a_little_above(name):
    case = LOOSE[name]
    bounds, _ = case.bounds(case.functions)
    assert (bounds >= case.exact() - 1e-4).all()
    assert bounds.sum() < 1.5 * case.exact().sum()
    assert bounds[::4] == pytest.approx(0)


@pytest.mark.parametrize("name", EXACT | LOOSE)
def test_the_gradient_equals_finite_differences(name):
    case = (EXACT | LOOSE)[name]
    rng = np.random.default_rng(1)
    weights = rng.random((ROWS, FUNCTIONS))
    gradient = case.bounds(case.functions)[1](weights)
    for direction in rng.normal(size=(3, *case.functions.shape)):
        above, below = (case.bounds(case.functions + step * direction)[0] for step in (1e-7, -1e-7))
        assert (gradient * direction).sum() == pytest.approx((weights * (above - below)).sum() / 2e-7, rel=1e-4)
