"""Regions that choose among columns and categories, against listing every choice."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from support import ORDER, Rules

from advcli.threat.categories import CategoryColumn
from advcli.threat.norms.l0 import L0

ROWS, SIZES = 30, (3, 4, 2)


def case(norm, seed, equal_costs):
    """Two numbers in [−0.5, 0.5] and three category columns, the second with an order and a limit on its steps."""
    rng = np.random.default_rng(seed)
    costs = [1.0] * 3 if equal_costs or norm == "l0" else rng.choice([0.3, 0.5, 1.2], 3)
    columns = [
        CategoryColumn(np.array([2]), np.zeros((size + 1, 1)), cost) for size, cost in zip(SIZES, costs, strict=True)
    ]
    columns[1] = replace(columns[1], places=rng.permutation(4), steps=(-1, 2), counts_once=equal_costs or norm == "l0")
    threat = replace(Rules.of(3, bounds=(-0.5, 0.5), frozen=[2]).threat(norm), categories=tuple(columns))
    x, held = rng.uniform(-0.5, 0.5, (ROWS, 3)), rng.integers(0, np.add(SIZES, 1), (ROWS, 3))
    radii = rng.choice([0, 1.0, 2, 3] if norm == "l0" else [0, 0.3, 1, 1.5, 2.2], ROWS)
    return threat, x, held, radii, threat.region(threat.room(x, np.float64, held), radii)


def length_of_change(column, was, now):
    if was == now:
        return 0
    if now == len(column.table) - 1:
        return np.inf
    if column.places is None or was == len(column.table) - 1:
        return column.cost
    steps = column.places[now] - column.places[was]
    return column.cost * (1 if column.counts_once else abs(steps)) if -1 <= steps <= 2 else np.inf


def lengths(threat, held, taken):
    return [length_of_change(*each) for each in zip(threat.categories, held, taken, strict=True)]


def size(norm, parts):
    return np.linalg.norm(parts, ORDER.get(norm, 0), axis=-1) if np.isfinite(parts).all() else np.inf


def best_on_a_grid(norm, threat, x, held, radius, g):
    numbers = np.array(list(product(*(np.r_[0, np.linspace(-0.5, 0.5, 21) - each] for each in x[:2]))))
    tables, best = np.split(g[2:], np.cumsum(np.add(SIZES, 1))[:-1]), 0
    for taken in product(*(range(count + 1) for count in SIZES)):
        parts = np.c_[numbers, np.tile(lengths(threat, held, taken), (len(numbers), 1))]
        gain = sum(table[now] - table[was] for table, was, now in zip(tables, held, taken, strict=True))
        best = max(best, gain + (numbers @ g[:2]).max(where=size(norm, parts) <= radius + 1e-12, initial=-np.inf))
    return best


def assert_real(norm, threat, x, held, radii, u):
    for row, cells in enumerate(threat.cells(x, u, held)):
        parts = np.r_[cells[:2] - x[row, :2], lengths(threat, held[row], cells[2:].astype(int))]
        assert size(norm, parts) <= radii[row] + 1e-9
    assert np.isin(u[:, 2:], (-1, 0, 1)).all() and not u[:, 2:].sum(axis=1).any()


@pytest.mark.parametrize("equal_costs", [True, False])
@pytest.mark.parametrize("norm", ["linf", "l2", "l1", "l0"])
def test_the_maximiser_is_real_and_no_choice_beats_it_or_the_bound(norm, equal_costs):
    threat, x, held, radii, region = case(norm, 0, equal_costs)
    functions = np.random.default_rng(1).normal(size=(ROWS, threat.features))
    u = region.maximise(functions.copy())
    values = (functions * u).sum(axis=1)
    assert_real(norm, threat, x, held, radii, u)
    assert region.contains(u, 1e-9).all()
    assert (
        values
        >= np.array([best_on_a_grid(norm, threat, *each) for each in zip(x, held, radii, functions, strict=True)])
        - 1e-9
    ).all()
    for bounds in (np.diag(region.upper_bound(functions)), region.upper_bound(functions[:, None])[:, 0]):
        assert (bounds >= values - 1e-9).all()
        assert norm in ("l2", "l1") or bounds == pytest.approx(values)


@pytest.mark.parametrize("norm", ["linf", "l2", "l1", "l0"])
def test_any_point_rounds_to_a_real_move_which_then_stays(norm):
    threat, x, held, radii, region = case(norm, 2, equal_costs=False)
    rng = np.random.default_rng(3)
    for u in (region.sample(rng), 3 * rng.normal(size=(ROWS, threat.features))):
        rounded = region.round(region.project(u))
        assert_real(norm, threat, x, held, radii, rounded)
        assert region.round(rounded) == pytest.approx(rounded)
        assert rounded[:, 2:].any() and not region.contains(rounded / 2, 1e-9)[rounded[:, 2:].any(axis=1)].any()


@pytest.mark.parametrize("pixels", [None, np.array([0, 1, 2, 0, 1, 2])])
def test_l0_takes_the_best_columns_or_pixels(pixels):
    rng = np.random.default_rng(0)
    x, g, radii = rng.random((ROWS, 6)), rng.normal(size=(ROWS, 6)), rng.integers(0, 5, ROWS)
    threat = replace(Rules.of(6, bounds=(0, 1)).threat("l0"), norm=L0(pixels))
    region = threat.region(threat.room(x, np.float64), radii.astype(float))
    groups = np.arange(6) if pixels is None else pixels
    for row, (u, bound) in enumerate(zip(region.maximise(g), np.diag(region.upper_bound(g)), strict=True)):
        gains = g[row] * ((g[row] > 0) - x[row])
        subsets = combinations(set(groups), min(radii[row], len(set(groups))))
        assert [g[row] @ u, bound] == pytest.approx([max(gains[np.isin(groups, each)].sum() for each in subsets)] * 2)
        assert len(set(groups[u != 0])) <= radii[row]


@pytest.mark.parametrize("norm", ["linf", "l2", "l1", "l0"])
def test_the_best_few_of_many_columns_are_found(norm):
    """Most columns are ruled out before the search. Whole gains make ties among them."""
    rng, count, rows = np.random.default_rng(0), 10, 200
    costs = np.ones(count) if norm == "l0" else rng.choice([0.5, 0.6, 0.9, 1.3], count)
    columns = tuple(CategoryColumn(np.array([1]), np.zeros((3, 1)), cost) for cost in costs)
    threat = replace(Rules.of(2, bounds=(0, 0), frozen=[1]).threat(norm), categories=columns)
    radii = rng.choice([1.0, 2, 3] if norm == "l0" else [0.55, 1.0, 1.25], rows)
    region = threat.region(threat.room(np.zeros((rows, 2)), np.float64, np.zeros((rows, count), int)), radii)
    functions = rng.integers(-5, 6, (rows, threat.features)).astype(float)
    gains = functions[:, 2::3] - functions[:, 1::3]
    changed = np.array(list(product([0, 1], repeat=count)))
    best = (gains @ changed.T).max(axis=1, where=size(norm, changed * costs) <= radii[:, None] + 1e-12, initial=0)
    u = region.maximise(functions.copy())
    assert region.contains(u, 1e-9).all()
    assert (functions * u).sum(axis=1).tolist() == best.tolist()
