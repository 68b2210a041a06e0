"""A gate judges all that it names, and never passes by accident."""

from pathlib import Path

import pytest
from command import TINY, cache_entries, in_own_folder, write_spec  # noqa: F401
from sklearn.linear_model import LogisticRegression

import advcli
from advcli.runner.gates import judge
from advcli.runner.plan import load_plan, make_plan
from advcli.spec.loader import parse_spec

SWEEP = {
    "dataset": "iris",
    "model": ["logistic", "mlp"],
    "epsilon": {"linf": {"stop": 0.3, "num": 4}, "l2": [0.1, 1]},
    "alpha": [1, 0.5],
    "train": {"epsilon": [0.1, 0.2]},
    "seed": [0, 1],
}


def verdict(gate, weak):
    """On made-up records in which every curve has 90 of 100 rows, but those like `weak` have 29."""
    plan = make_plan(parse_spec(SWEEP | {"expect": [gate]}))
    records = [
        vars(cell) | {"method": method, "epsilon": epsilon, "rows": 100, "correct": 90, "accuracy": 0.9}
        for cell in plan.cells
        for method in plan.methods
        for epsilon in plan.spec.epsilon[cell.norm]
    ]
    low = {"correct": 29, "accuracy": 0.29}
    records = [record | low if weak.items() <= record.items() else record for record in records]
    return judge(plan.spec.expect, records, (), {})[0]


@pytest.mark.parametrize(
    ("key", "weak", "sound"),
    [
        ("model", "mlp-64", "LOGISTIC"),
        ("norm", "l2", "inf"),
        ("alpha", 0.5, 1),
        ("train_epsilon", 0.2, 0.1),
        ("seed", 1, 0),
        ("method", "worst", "fgsm"),
    ],
)
def test_every_matching_curve_must_reach_the_floor(key, weak, sound):
    gate = {"epsilon": 0.1, "min": 0.5}
    assert not verdict(gate, {key: weak}).passed
    assert not verdict(gate | {key: weak}, {key: weak}).passed
    assert verdict(gate | {key: sound}, {key: weak}).passed


def test_a_gate_names_its_lowest_curve_and_passes_exactly_on_the_floor():
    weak = {"model": "mlp-64", "norm": "l2", "train_epsilon": 0.2, "seed": 1}
    gate = verdict({"epsilon": 0.1, "min": 0.2901}, weak)
    assert not gate.passed and "(29 of 100 rows) for mlp-64, α = 0.5, train ε = 0.2, L2, seed 1" in gate.detail
    assert verdict({"epsilon": 0.1, "min": 0.29}, weak).passed


@pytest.mark.parametrize(
    ("gate", "said"),
    [
        ({"epsilon": 0.15}, "not in the sweep"),
        ({"epsilon": 1}, "not in the sweep under linf"),
        ({"model": "mlp"}, "`model` is logistic, mlp-64"),
        ({"norm": "l1"}, "matches nothing"),
        ({"alpha": 0.25}, "matches nothing"),
        ({"seed": 2}, "matches nothing"),
        ({"method": "pgd"}, "`method` is fgsm, auto, worst, certified"),
        ({"alpha": 1, "train_epsilon": 0.1}, "no curve has all of these"),
    ],
)
def test_a_gate_that_would_judge_nothing_is_refused_before_training(gate, said):
    with pytest.raises(advcli.InputError, match=said):
        advcli.run(SWEEP | {"expect": [{"epsilon": 0.1, "min": 0.5} | gate]})
    assert not cache_entries() and not Path("results").exists()


def test_a_refused_gate_has_its_line():
    gates = "expect:\n- {epsilon: 1, min: 0.5}\n- {epsilon: 1, min: 0.5, method: certified}\n"
    Path("spec.yaml").write_text("dataset: iris\nmodel: mlp\nepsilon: 1\ncertify: none\n" + gates)
    with pytest.raises(advcli.InputError, match=r"^spec.yaml:7: the gate .* matches nothing"):
        load_plan(Path("spec.yaml"))


def test_a_weak_attack_cannot_pass_a_gate_on_worst():
    weak = TINY | {"epsilon": 1, "attack": "noise", "certify": "none"}
    alone = advcli.run(weak)
    gated = advcli.run(weak | {"expect": [{"epsilon": 1, "min": alone.accuracy(1) - 0.01}]})
    assert not gated.passed and gated.accuracy(1) <= gated.accuracy(1, "auto") < alone.accuracy(1)
    assert advcli.run(gated.folder / "spec.yaml").records == gated.records


def test_a_tie_fails_a_gate():
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    model.coef_[:], model.intercept_[:] = 1, 0
    expect = [{"epsilon": epsilon, "min": 1, "method": "certified"} for epsilon in (0.4, 0.5)]
    run = advcli.evaluate(model, [[0.5], [-2]], [1, 0], epsilon=[0.4, 0.5], expect=expect)
    assert [gate.passed for gate in run.gates] == [True, False] and not run.passed
