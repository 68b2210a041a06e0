"""`epsilon: auto`."""

import numpy as np
import pytest
from support import Rules, lr, observe

import advcli
from advcli.errors import InputError
from advcli.runner.auto_sweep import round_values

IRIS = {"dataset": "iris", "model": "logistic", "epsilon": "auto"}


@pytest.mark.parametrize(
    ("end", "whole", "step", "last"),
    [(0.19, False, 0.02, 0.2), (0.3, False, 0.02, 0.3), (3700, False, 250, 3750), (3, True, 1, 3), (38, True, 5, 40)],
)
def test_the_values_are_round(end, whole, step, last):
    values = round_values(end, whole)
    assert (values[0], values[1], values[-1], len(values)) == (0, step, last, round(last / step) + 1)


@pytest.mark.parametrize("scale", [1e-7, 1, 1e8])
def test_the_sweep_ends_with_the_curve_at_any_scale(scale):
    x = scale * np.random.default_rng(0).normal(size=(150, 2))
    grid = observe(lr(1, 1), x, (x.sum(axis=1) > 0).astype(int), "auto", units="raw").grid
    assert grid[-2] < np.quantile(np.abs(x.sum(axis=1)) / 2, 0.95, method="higher") <= grid[-1]


def test_where_nothing_breaks_it_spans_the_data():
    seen = observe(
        lr(1, b=5), np.array([[0.0], [0.4], [1.0]]), [1, 1, 1], "auto", threat=Rules.of(1, bounds=(0, 1)).spec()
    )
    assert (seen.grid[-1], seen.curve("worst")[-1]) == (1, 3)


def test_the_strongest_model_decides_and_the_saved_spec_has_the_values(tmp_path):
    spec = IRIS | {"alpha": [1, 0], "train": {"epsilon": 0.5}, "epsilon": {"linf": "auto", "l2": [1]}}
    run = advcli.run(
        spec | {"expect": [{"epsilon": 0, "min": 0.5}, {"epsilon": 1, "norm": "l2", "min": 0}]},
        out=tmp_path / "a",
        jobs=1,
    )
    last = max(record["epsilon"] for record in run.records if record["norm"] == "linf")
    assert run.accuracy(last, norm="linf", alpha=0) < 0.1
    assert "linf: auto" not in run.spec
    assert advcli.run(tmp_path / "a/spec.yaml", out=tmp_path / "b", jobs=1).records == run.records


@pytest.mark.parametrize(
    "keys", ["expect: [{epsilon: 0.1, min: 0.5}]", "attack: {kind: bim, step_size: 0.1}"], ids=["gate", "step"]
)
def test_what_needs_fixed_values_is_refused_at_its_line(tmp_path, keys):
    (tmp_path / "spec.yaml").write_text(f"dataset: iris\nmodel: logistic\nepsilon: auto\n{keys}\n")
    with pytest.raises(InputError, match="`epsilon: auto`") as error:
        advcli.run(tmp_path / "spec.yaml", out=tmp_path / "out")
    assert error.value.problems[0].where.endswith("spec.yaml:4")
