"""Each row's smallest breaking ε, against closed forms and a solver."""

import numpy as np
import pandas as pd
import pytest
from support import (
    ORDER,
    distance_by_patterns,
    lr,
    measure,
    observe,
    random_network,
    random_table,
    run_without_files,
    scores,
)

import advcli


def column(run, name):
    return np.array([np.inf if row[name] is None else row[name] for row in run.rows])


@pytest.mark.parametrize(("norm", "dual"), [("linf", "l1"), ("l2", "l2"), ("l1", "linf")])
def test_a_linear_model_has_the_distance_to_its_hyperplane(norm, dual):
    w, x = np.array([1.0, -2.0, 0.5]), np.random.default_rng(0).normal(size=(41, 3))
    y = (x @ w > 0) ^ (np.arange(41) < 4)
    run = measure(lr(*w), x, y.astype(int), [0.1], norm, distances=True).run
    true = np.abs(x @ w) / np.linalg.norm(w, ORDER[dual]) * (np.arange(41) >= 4)
    low, high = column(run, "distance_low"), column(run, "distance_high")
    assert ((low <= true) & (true <= high) & (high <= low * (1 + 2e-6))).all()
    assert run.distances[0].median() == pytest.approx(np.median(true[4:]), rel=2e-6)
    assert (run.distances[0].rows, run.distances[0].settled) == (37, 37)
    np.testing.assert_allclose(column(run, "distance_by_fgsm"), true, rtol=0.01)  # One step is optimal here.


@pytest.mark.parametrize("norm", ["linf", "l1"])
@pytest.mark.parametrize(
    ("widths", "kind"), [([4, 3], "integer"), ([4, 3], "rules"), ([3, 4, 2], "box"), ([3, 4, 2], "integer")]
)
def test_the_two_values_enclose_the_solvers(norm, widths, kind):
    rng = np.random.default_rng(len(widths))
    x, rules = random_table(rng, 6, widths[0], kind)
    network = random_network(rng, widths, "relu", x)
    y = scores(network, x).argmax(axis=1)
    run = measure(network, x, y, [0.2], norm, rules, distances=True).run
    true = np.array([distance_by_patterns(network, row, label, norm, rules) for row, label in zip(x, y, strict=True)])
    low, high = column(run, "distance_low"), column(run, "distance_high")
    assert np.isfinite(true).any()
    assert ((low <= true * (1 + 1e-6)) & (true <= high * (1 + 1e-6))).all()
    assert (high <= 1.01 * low)[np.isfinite(true)].all()


def test_under_l0_it_is_the_count_of_the_largest_gains():
    w, x = np.array([3.0, 2.0, 1.5, 1.0, 0.5]), np.random.default_rng(1).random((30, 5))
    x = x[x @ w > 2]
    run = observe(lr(*w, b=-2), x, [1] * len(x), [1], norm="l0", bounds=[0, 1], distances=True).run
    true = 1 + (np.cumsum(-np.sort(-x * w), axis=1) < (x @ w - 2)[:, None]).sum(axis=1)
    assert column(run, "distance_low").tolist() == column(run, "distance_high").tolist() == true.tolist()
    assert true.max() > 1


def test_rows_that_do_not_attack_have_none(tmp_path):
    spec = {"dataset": "iris", "model": "mlp", "epsilon": 0.5, "distances": True, "certify": "bounds"}
    run = advcli.run(spec | {"threat": {"from": "setosa", "to": "virginica"}}, out=tmp_path, jobs=1)
    rows = pd.read_csv(tmp_path / "rows.csv").query("broken_at != 0")
    assert (rows["distance_high"].notna() == (rows["label"] == "setosa")).all()
    assert (rows["distance_low"].notna() == (rows["label"] == "setosa")).all()
    assert run.distances[0].median() == rows["distance_high"].quantile(0.5, interpolation="lower")


def test_the_curves_agree_with_the_distances():
    spec = {"dataset": {"name": "digits", "limit": 60}, "model": "mlp", "epsilon": {"stop": 0.2, "num": 41}}
    run = run_without_files(spec | {"distances": True, "certify": "bounds", "attack": ["fgsm", "bim", "auto"]})
    for record in run.records:
        name = {"worst": "distance_high", "certified": "distance_low"}.get(record["method"])
        if name:
            holds = column(run, name) > record["epsilon"] * (1 - 1e-12 * (name == "distance_low"))
            assert record["correct"] == holds.sum()
    medians = [run.distances[0].median(method) for method in ("certified", "worst", "auto", "bim", "fgsm")]
    assert medians == sorted(medians)
