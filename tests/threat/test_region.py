"""Projections and maximisers over ball ∩ box, against plain bisection, a linear program and their own definitions."""

import numpy as np
import pytest
from scipy.optimize import linprog
from support import DUAL, ORDER, Rules, random_table

from advcli.attacks.ascent import textbook_update

pytestmark = pytest.mark.filterwarnings("error")
EVERY_NORM = pytest.mark.parametrize("norm", ORDER)
EVERY_TYPE = pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-5)])


def region_of(rules, x, norm, radius, dtype=np.float64):
    threat = rules.threat(norm)
    return threat.region(threat.room(np.array(x, float), dtype), np.array(radius, float))


def regions(norm, dtype, kinds=("free", "box", "rules"), seed=0):
    """Regions with each row's own radius, their limits in units, and vectors with zeros, ties and mixed sizes."""
    rng = np.random.default_rng(seed)
    for kind in kinds:
        for columns in (1, 2, 7, 90):
            x, rules = random_table(rng, 24, columns, kind)
            radius, moves = 10 ** rng.uniform(-3, 1.7, len(x)), rules.rises | rules.falls
            low, high = ((side / rules.unit)[:, moves] for side in rules.room(x))
            v = rng.normal(size=low.shape) * 10 ** rng.uniform(-3, 1, low.shape) * (rng.random(low.shape) < 0.9)
            v[::4], v[1] = np.sign(v[::4]), 0
            yield region_of(rules, x, norm, radius, dtype), radius, low, high, v.astype(dtype), (rules, x)


def furthest(path, norm, radius, start, end):
    """The last point of each row's path from `start` to `end` that is in the ball."""
    start, end = np.full((len(radius), 1), start, float), np.full((len(radius), 1), end, float)
    for _ in range(80):
        middle = (start + end) / 2
        inside = (np.linalg.norm(path(middle), ORDER[norm], axis=1) <= radius)[:, None]
        start, end = np.where(inside, middle, start), np.where(inside, end, middle)
    return path(start)


def nearest(v, norm, radius, low, high):
    """By the optimality conditions, a projection clips, shrinks or soft-thresholds, and then meets the box."""
    if norm == "linf":
        return np.clip(np.clip(v, -radius[:, None], radius[:, None]), low, high)
    if norm == "l2":
        return furthest(lambda t: np.clip(t * v, low, high), norm, radius, 0, 1)
    return furthest(lambda t: np.clip(np.sign(v) * np.maximum(abs(v) - t, 0), low, high), norm, radius, 1e5, 0)


def largest(g, norm, radius, low, high):
    if norm == "l1":
        rows, costs = np.kron(np.eye(len(g)), np.ones(2 * g.shape[1])), np.c_[-g, g]
        limits = [(0, most) for most in np.c_[high, -low].ravel()]
        found = linprog(costs.ravel(), rows, radius, bounds=limits, options={"dual_feasibility_tolerance": 1e-10})
        return -(found.x.reshape(costs.shape) * costs).sum(axis=1)
    if norm == "l2":
        return (g * furthest(lambda t: np.clip(np.exp(t) * g, low, high), norm, radius, -30, 30)).sum(axis=1)
    return (g * np.clip(np.sign(g) * radius[:, None], low, high)).sum(axis=1)


def assert_inside(u, norm, radius, low, high, tolerance):
    assert (np.linalg.norm(u.astype(float), ORDER[norm], axis=1) <= radius * (1 + tolerance)).all()
    assert ((low * (1 + tolerance) <= u) & (u <= high * (1 + tolerance))).all()


@EVERY_NORM
@EVERY_TYPE
def test_project_gives_the_nearest_point(norm, dtype, tolerance):
    for region, radius, low, high, v, _ in regions(norm, dtype):
        v *= radius[:, None].astype(dtype)
        u = region.project(v.copy())
        assert_inside(u, norm, radius, low, high, tolerance)
        error = abs(u - nearest(v.astype(float), norm, radius, low, high)).max(axis=1)
        assert (error <= 10 * tolerance * (radius + abs(v).max(axis=1))).all()


@EVERY_NORM
@EVERY_TYPE
def test_maximise_gives_the_optimum_and_the_upper_bound_is_above_it(norm, dtype, tolerance):
    for region, radius, low, high, g, _ in regions(norm, dtype):
        u, best = region.maximise(g.copy()), largest(g.astype(float), norm, radius, low, high)
        leeway = tolerance * radius * np.linalg.norm(g, DUAL[norm], axis=1)
        assert_inside(u, norm, radius, low, high, tolerance)
        assert (abs((g * u).sum(axis=1) - best) <= leeway).all()
        for ceiling in (region.upper_bound(g[:, None])[:, 0], region.upper_bound(g).diagonal()):
            assert (ceiling >= best - leeway).all()
            assert (ceiling <= radius * np.linalg.norm(g, DUAL[norm], axis=1) + leeway + 1e-12).all()


@EVERY_NORM
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_length_of_a_gradient_does_not_matter(norm, scale):
    for region, radius, *_, g, _ in regions(norm, np.float32):
        with np.errstate(all="ignore"):
            scaled = region.maximise(g * np.float32(scale))
        assert (g * scaled).sum(axis=1) / radius == pytest.approx((g * region.maximise(g)).sum(axis=1) / radius, 1e-4)


@EVERY_NORM
@EVERY_TYPE
def test_every_way_of_moving_stays_in_the_region(norm, dtype, tolerance):
    rng = np.random.default_rng(0)
    for region, radius, low, high, g, _ in regions(norm, dtype):
        u = region.sample(rng)
        step = region.norm.steepest(g.copy(), np.ones(1, dtype))
        for point in (
            u,
            region.along(step),
            textbook_update(region, u, g.copy(), 0.7 * region.radius),
            region.textbook_project(100 * g),
        ):
            assert_inside(point, norm, radius, low, high, tolerance)
            assert region.contains(point, tolerance).all()


@EVERY_NORM
def test_rounded_points_are_whole_and_allowed(norm):
    for region, radius, *_, g, (rules, x) in regions(norm, np.float64, ["integer"]):
        for u in (region.maximise(g), region.project(g * region.radius)):
            assert region.contains(region.round(u), 1e-12).all()
            assert rules.allows(x, rules.threat(norm).moved(x, region.round(u)), norm, radius).all()


@EVERY_NORM
def test_contains_refuses_what_is_outside(norm):
    region = region_of(Rules.of(2, bounds=(0, 9), integer=[1]), [[0, 3]] * 6, norm, [2] * 6)
    u = np.array([[0.5, 1], [2.001, 0], [-0.001, 0], [0, 0.5], [np.nan, 0], [np.inf, 0]])
    with np.errstate(all="ignore"):
        assert region.contains(u, 1e-6).tolist() == [True] + [False] * 5


@EVERY_NORM
def test_noise_lies_on_the_surface_and_favours_no_side(norm):
    points = Rules.of(5).threat(norm).norm.surface(np.random.default_rng(0), (4000, 5))
    assert np.linalg.norm(points, ORDER[norm], axis=1) == pytest.approx(1, abs=1e-6)
    assert np.sign(points).mean(axis=0) == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize(
    ("norm", "radius", "v", "expected"), [("l1", 2, [3, 1], [2, 0]), ("l2", 1, [0.1, 0], [0.1, 0])]
)
def test_known_projections(norm, radius, v, expected):
    region = region_of(Rules.of(2), [[0, 0]], norm, [radius])
    assert region.project(np.array([v], float))[0] == pytest.approx(expected, abs=1e-12)


@EVERY_NORM
def test_a_zero_gradient_gives_a_finite_point(norm):
    region = region_of(Rules.of(2), [[0, 0]], norm, [1], np.float32)
    for u in (
        region.maximise(region.origin()),
        textbook_update(region, region.origin(), region.origin(), region.radius),
    ):
        assert u.tolist() == [[0, 0]]


@EVERY_NORM
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e-44, 3e38])
def test_the_solvers_end_on_broken_numbers_and_spare_the_other_rows(norm, bad):
    region = region_of(Rules.of(3, bounds=(0, 1)), [[0.2, 0.5, 1]] * 2, norm, [0.6] * 2, np.float32)
    v = np.array([[bad, -bad, 1], [1, -2, 3]], np.float32)
    for solve in ("project", "maximise"):
        with np.errstate(all="ignore"):
            together = getattr(region, solve)(v.copy())
        assert together[1] == pytest.approx(getattr(region.take(slice(1, 2)), solve)(v[1:].copy())[0], abs=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [10, 1000, 10_000, 1_000_000])
def test_an_integer_column_gets_every_whole_step(unit, dtype):
    tenths = np.arange(1, 31)
    region = region_of(Rules.of(1, unit, integer=[0]), np.zeros((30, 1)), "linf", tenths / 10, dtype)
    assert np.rint(region.box.high[:, 0].astype(float) * unit).tolist() == (tenths * unit // 10).tolist()
    x = np.arange(0, unit, unit // 10)[:, None]
    region = region_of(Rules.of(1, unit * 0.7, (0, unit), integer=[0]), x, "linf", [9] * 10, dtype)
    assert np.rint(region.box.low.astype(float) * unit * 0.7).tolist() == (-x).tolist()
