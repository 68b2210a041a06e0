"""Linear models are decided exactly: row by row against closed forms, and against scipy's LP and QP solvers."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import binomtest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import (
    DUAL,
    ORDER,
    Rules,
    first_reaching,
    least_distance,
    lr,
    measure,
    net,
    observe,
    random_network,
    random_table,
    scores,
)

GRID = np.r_[0, np.geomspace(0.01, 6, 40).round(4)]


def l2_distance(rules, x, lead, margin):
    low, high = (side / rules.unit for side in rules.room(x))
    lead, margin = (each / np.linalg.norm(lead * rules.unit) for each in (lead * rules.unit, margin))
    if lead @ np.where(lead > 0, np.minimum(high, 1e3), np.maximum(low, -1e3)) < margin:
        return np.inf
    found = minimize(
        lambda u: (u @ u, 2 * u),
        np.zeros(len(x)),
        jac=True,
        method="SLSQP",
        bounds=list(zip(low, high, strict=True)),
        constraints={"type": "ineq", "fun": lambda u: lead @ u - margin, "jac": lambda u: lead},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    assert lead @ found.x > margin - 1e-7
    return np.linalg.norm(found.x)


def distances(network, x, y, norm, rules):
    weight = network.layers[0].weight.T
    for row, label, values in zip(x, y, scores(network, x), strict=True):
        rivals = [(weight[k] - weight[label], values[label] - values[k]) for k in range(len(weight)) if k != label]
        yield min(
            l2_distance(rules, row, lead, gap) if norm == "l2" else least_distance(norm, rules, row, lead[None], [gap])
            for lead, gap in rivals
        )


def problem(seed, classes, kind, rows=12):
    rng = np.random.default_rng(seed)
    x, rules = random_table(rng, rows, 6, kind)
    network = random_network(rng, [6, classes], None, x / rules.unit, decades=0.5)
    network.layers[0].weight[:] /= rules.unit[:, None]
    return network, x, scores(network, x).argmax(axis=1), rules


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("kind", ["free", "box", "rules"])
@pytest.mark.parametrize("classes", [2, 4])
def test_each_row_breaks_where_an_independent_solver_says(classes, kind, norm, seed=0):
    network, x, y, rules = problem(seed, classes, kind)
    seen = measure(network, x, y, GRID, norm, rules, attack="fgsm")
    assert seen.broken_at.tolist() == first_reaching(GRID, list(distances(network, x, y, norm, rules))).tolist()
    assert seen.curve("worst") == seen.curve("certified")


@pytest.mark.parametrize("norm", ["linf", "l1"])
@pytest.mark.parametrize("seed", range(3))
def test_integer_columns_against_an_integer_program(norm, seed):
    network, x, y, rules = problem(seed, 3, "integer", rows=8)
    seen = measure(network, x, y, GRID, norm, rules)
    assert seen.broken_at.tolist() == first_reaching(GRID, list(distances(network, x, y, norm, rules))).tolist()
    assert seen.curve("worst") == seen.curve("certified")


@pytest.mark.parametrize(("norm", "grid"), [("l2", [1, 1.5, 1.8]), ("l1", [1, 2.5, 3])])
def test_forty_columns_of_zeros_and_ones_lose_their_best_few_flips(norm, grid):
    rng = np.random.default_rng(0)
    w, x = rng.normal(size=40), rng.integers(0, 2, (200, 40)).astype(float)
    y = (x @ w > 0).astype(int)
    gains = np.sort((2 * y[:, None] - 1) * (2 * x - 1) * w, axis=1)[:, ::-1].cumsum(axis=1)
    expected = [200, *((gains < np.abs(x @ w)[:, None]).sum(axis=0)[:3])]
    seen = measure(lr(*w), x, y, grid, norm, Rules.of(40, bounds=(0, 1), integer=range(40)))
    assert seen.curve("worst") == seen.curve("certified") == expected


@pytest.mark.parametrize("norm", ORDER)
def test_no_whole_step_is_lost_to_an_epsilon_written_as_a_fraction(norm):
    x, fractions = np.arange(1.0, 65)[:, None], [f"{k}/255" for k in range(1, 65)]
    seen = observe(lr(1, b=-0.5), x, [1] * 64, fractions, norm=norm, units=255, integer=[0])
    assert seen.curve("worst") == seen.curve("certified") == list(range(64, -1, -1))


def test_a_tie_at_an_epsilon_that_lost_digits_is_not_certified():
    assert observe(lr(3, b=1), [[0.0]], [1], "1/3").curve("certified") == [1, 0]


def test_a_feature_that_cannot_move_the_harmful_way_has_no_share():
    seen = measure(lr(9, -1), [[1, 0]], [1], 1, rules=Rules.of(2, increase_only=[0, 1]))
    assert (seen.run.overviews[0].carriers, seen.run.overviews[0].dual_norm) == ((("1", 1),), 1)


@pytest.mark.parametrize("norm", ORDER)
def test_a_row_survives_fgsm_while_its_margin_exceeds_epsilon_times_the_dual_norm(norm):
    rng = np.random.default_rng(0)
    w, x, units = rng.normal(size=8), rng.normal(size=(150, 8)), rng.uniform(0.5, 2, 8)
    y = (x @ w + rng.normal(size=150) > 0).astype(int)
    margin, dual = (2 * y - 1) * (x @ w + 0.2), np.linalg.norm(w * units, DUAL[norm])
    seen = measure(lr(*w, b=0.2), x, y, GRID, norm, Rules.of(8, units))
    expected = [(margin > epsilon * dual).sum() for epsilon in GRID]
    assert seen.curve("fgsm") == seen.curve("auto") == seen.curve("worst") == seen.curve("certified") == expected
    assert seen.run.overviews[0].dual_norm == pytest.approx(dual)


@pytest.mark.parametrize(("norm", "shares"), [("linf", [4 / 7, 3 / 7]), ("l2", [16 / 25, 9 / 25]), ("l1", [1])])
def test_the_features_that_carry_the_vulnerability(norm, shares):
    seen = measure(lr(3, 0, -4, 100), [[1, 0, 0, 0]], [1], 1, norm, Rules.of(4, frozen=[3]))
    assert dict(seen.run.overviews[0].carriers) == pytest.approx(dict(zip("20", shares, strict=False)))


def test_a_confident_model_on_breast_cancer():
    x, y = load_breast_cancer(return_X_y=True)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=1e4, max_iter=5000)).fit(x, y)
    seen = observe(model, x, y, [0.02, 0.1, 0.5], units="std", attack=["fgsm", "pgd"])
    margin = (2 * y - 1) * model.decision_function(x)
    expected = [(margin > epsilon * abs(model[-1].coef_).sum()).sum() for epsilon in seen.grid]
    assert seen.curve("fgsm") == seen.curve("pgd") == seen.curve("worst") == seen.curve("certified") == expected


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("centre", [0, 1e6])
def test_rows_a_hair_either_side_of_the_edge(centre, norm):
    w, hairs = np.array([0.7, -0.3, 0.1]), np.array([-1e-3, -1e-6, 1e-6, 1e-3])
    x = centre + np.outer(0.1 * np.linalg.norm(w, DUAL[norm]) + hairs, w / (w @ w))
    seen = measure(lr(*w, b=-centre * w.sum()), x, [1] * 4, 0.1, norm)
    assert seen.curve("fgsm") == seen.curve("worst") == seen.curve("certified") == [4, 2]


@pytest.mark.parametrize("certify", ["bounds", "exact"])
@pytest.mark.parametrize("norm", ORDER)
def test_a_row_within_rounding_of_a_tie_is_left_open(norm, certify):
    seen = measure(lr(1, 0), [[0.5 + 4e-15, 0]], [1], 0.5, norm, certify=certify)
    assert (seen.curve("worst"), seen.curve("certified")) == ([1, 1], [1, 0])


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize(("logits", "columns"), [(1e-50, 1), (1e-25, 1), (1e39, 1), (1, 1e-25), (1, 1e12)])
def test_values_beyond_the_range_of_float32(logits, columns, norm):
    network, x, y, rules = problem(0, 3, "box")
    expected, layer = measure(network, x, y, GRID, norm, rules).curve("worst"), network.layers[0]
    scaled, rules = net((layer.weight * logits / columns, layer.bias * logits)), Rules.of(6, 1, (-columns, columns))
    seen = measure(scaled, x * columns, y, GRID * columns, norm, rules)
    assert seen.curve("worst") == seen.curve("certified") == expected


@pytest.mark.parametrize("norm", ORDER)
def test_a_hundred_classes(norm):
    rng = np.random.default_rng(0)
    weight, x = rng.normal(size=(100, 10)), rng.normal(size=(150, 10))
    values = x @ weight.T
    y, gaps = values.argmax(axis=1), values.max(axis=1, keepdims=True) - values
    duals = np.linalg.norm(weight[y, None] - weight, DUAL[norm], axis=2)
    seen = measure(net((weight.T, np.zeros(100))), x, y, GRID[::4], norm)
    nearest = np.divide(gaps, duals, out=np.full_like(gaps, np.inf), where=duals > 0).min(axis=1)
    assert seen.broken_at.tolist() == first_reaching(GRID[::4], nearest).tolist()
    assert seen.curve("worst") == seen.curve("certified")


def test_the_summary_of_a_curve():
    seen = measure(lr(1), [[-1], [0.5], [1.5], [2.5], [9]], [1] * 5, [1, 2, 4])
    (overview,) = seen.run.overviews
    assert seen.curve("worst", "accuracy") == [0.8, 0.6, 0.4, 0.2]
    assert (overview.clean, overview.median_epsilon, overview.open_rows) == (0.8, 2, 0)
    assert overview.area == pytest.approx((0.7 + 0.5 + 2 * 0.3) / 4)
    for record in seen.run.records:
        wilson = binomtest(record["correct"], 5).proportion_ci(method="wilson")
        assert (record["ci_low"], record["ci_high"]) == pytest.approx(tuple(wilson), abs=1e-6)
