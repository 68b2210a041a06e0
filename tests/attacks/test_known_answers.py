"""Small cases whose answers can be worked out by hand. Each is a way in which attack tools have gone wrong."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import (
    ATTACKS,
    ORDER,
    Rules,
    lr,
    measure,
    net,
    observe,
    random_network,
    random_table,
    run_without_files,
    scores,
)

import advcli
from advcli.errors import InputError

BUMP = net(([[1, 1]], [0, -1.5], "relu"), ([[0, 1], [0, -2]], [0, -1]))  # Class 1 for 1 < x < 2.


@pytest.mark.parametrize("attack", ["fgsm", "bim", "auto"])
@pytest.mark.parametrize(
    ("network", "x", "norm", "epsilon", "rules", "expected"),
    [
        pytest.param(lr(1), [0.5], "linf", 1, {}, [-0.5], id="one logit"),
        pytest.param(lr(1000), [1], "linf", 2, {}, [-1], id="confident model"),
        pytest.param(lr(30, 40), [0.6, 0.8], "l2", 2, {}, [-0.6, -0.8], id="tiny gradient"),
        pytest.param(lr(3, 4), [0.5, 0], "l2", 1, {"frozen": [1]}, [-0.5, 0], id="frozen column"),
        pytest.param(lr(1, 10), [0.5, 0], "l2", 1, {"increase_only": [1]}, [-0.5, 0], id="one-way column"),
        pytest.param(lr(3, 1), [0.5, 0.5], "l1", 1, {}, [-0.5, 0.5], id="L1 step"),
        pytest.param(lr(3, 1), [0.5, 0.5], "l1", 1, {"units": [1, 4]}, [0.5, -3.5], id="L1 step in units"),
        pytest.param(lr(1), [0.5], "linf", 0.5, {}, [0], id="a tie"),
        pytest.param(lr(1), [15], "linf", 20, {}, [-5], id="a large epsilon"),
    ],
)
def test_the_example_is_the_known_point(network, x, norm, epsilon, rules, expected, attack):
    seen = measure(network, [x], [1], epsilon, norm, Rules.of(len(x), **rules), attack=attack)
    assert all(record["correct"] == (record["epsilon"] == 0) for record in seen.run.records)
    assert seen.examples[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("factor", [1000, 0.001])
@pytest.mark.parametrize(("hidden", "leeway"), [([], 0), ([12], 2)])
def test_scaling_the_logits_changes_nothing(hidden, leeway, factor):
    rng = np.random.default_rng(0)
    x, rules = random_table(rng, 80, 6, "box")
    network = random_network(rng, [6, *hidden, 4], "relu", x)
    *body, (weight, bias, _) = ((each.weight, each.bias, each.activation) for each in network.layers)
    y, grid = scores(network, x).argmax(axis=1), [0.03, 0.1, 0.2, 0.4]
    plain = measure(network, x, y, grid, rules=rules).curve("worst")
    scaled = measure(net(*body, (weight * factor, bias * factor)), x, y, grid, rules=rules).curve("worst")
    assert scaled == pytest.approx(plain, abs=leeway)
    assert plain[-1] < plain[1] < plain[0]


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize(
    "network", [lr(0, 0, b=1), net((np.zeros((2, 3)), [1, 0, -1], "relu"), (np.eye(3, 2, 1), [0, 0]))]
)
def test_a_constant_model_cannot_be_broken(network, norm):
    seen = measure(network, [[1, 2]], [1], [1, 100], norm, attack=ATTACKS)
    assert {record["correct"] for record in seen.run.records} == {1}


def test_no_bounds_are_implied():
    seen = observe(lr(1, 1), [[-2.0, 3.0], [-2.0, 3.0]], [0, 1], [0, 0.25, 1], units="raw")
    assert seen.broken_at.tolist() == [0, 1]
    assert seen.examples[0].tolist() == [-2, 3]
    assert seen.examples[1] == pytest.approx([-3, 2])


@pytest.mark.parametrize(("mean", "deviation", "x", "expected"), [(-100, 1, -99.0, -101), (10, 2, 11.0, 9)])
def test_a_scaler_is_applied_once_and_epsilon_stays_in_raw_units(mean, deviation, x, expected):
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit([[mean - deviation], [mean + deviation]], [0, 1])
    model[-1].coef_[:], model[-1].intercept_[:] = 1, 0
    assert observe(model, [[x]], [1], 2, units="raw").examples[0] == pytest.approx([expected])


def test_no_budget_is_lost_to_clipping():
    seen = measure(lr(1, 1, b=-0.1), [[0, 0.5]], [1], 0.5, "l2", Rules.of(2, bounds=(0, 1)))
    assert (seen.curve("fgsm"), seen.curve("worst")) == ([1, 1], [1, 0])
    assert seen.examples[0] == pytest.approx([0, 0])


@pytest.mark.parametrize("hidden", [False, True])
def test_the_runner_up_need_not_be_the_nearest_class(hidden):
    weight, bias = np.array([[0, 1, 0], [0, 0, 10]]), np.array([0, -1, -5])
    network = (
        net((np.eye(2), [9, 9], "relu"), (weight, bias - 9 * weight.sum(axis=0))) if hidden else net((weight, bias))
    )
    seen = measure(network, [[0, 0]], [0], 0.6, "l2")
    assert (seen.curve("fgsm"), seen.curve("worst")) == ([1, 1], [1, 0])


def test_l1_steps_are_not_spent_on_pixels_at_their_bounds():
    spec = {"dataset": "digits", "model": "logistic", "norm": "l1", "epsilon": 3, "attack": ["bim", "pgd"]}
    run = run_without_files(spec)
    assert run.accuracy(3) == run.accuracy(3, "certified") < 0.03
    assert max(run.accuracy(3, "bim"), run.accuracy(3, "pgd")) < 0.1


def test_pgd_reaches_a_large_epsilon_by_default():
    assert measure(lr(1), [[15]], [1], 20, attack="pgd").curve("pgd") == [1, 0]


@pytest.mark.parametrize("kind", ["bim", "pgd"])
def test_steps_that_cannot_reach_epsilon_are_refused(kind):
    with pytest.raises(InputError, match="step"):
        observe(lr(1), [[15.0]], [1], 20, attack={"kind": kind, "steps": 10, "step_size": 0.1})


def test_many_steps_stay_within_epsilon():
    seen = measure(lr(1), [[0.15], [0.21]], [1, 1], 0.2, attack={"kind": "bim", "steps": 10, "step_size": 0.1})
    assert seen.curve("bim") == [2, 1]
    assert seen.examples[0] == pytest.approx([-0.05])


def test_an_overshoot_does_not_restore_a_row():
    seen = measure(BUMP, [[0.9]], [0], [0.5, 2], attack="fgsm")
    assert (seen.curve("fgsm"), seen.curve("worst")) == ([1, 0, 1], [1, 0, 0])


def test_auto_finds_what_one_step_overshoots():
    assert measure(BUMP, [[0.9]], [0], 2).curve("auto") == [1, 0]


def test_an_attack_cannot_repair_a_wrong_row():
    aimed = [{"kind": kind, "target": "least_likely"} for kind in ("fgsm", "bim", "pgd")]
    seen = measure(lr(1), [[-0.1]] * 8, [1] * 8, 0.2, attack=ATTACKS + aimed)
    assert {record["correct"] for record in seen.run.records} == {0}


@pytest.mark.parametrize("kind", ["fgsm", "bim"])
def test_a_targeted_attack_descends_the_targets_loss(kind):
    seen = measure(net(([[1, 0, -1]], [0, 0.1, 0])), [[1]], [0], 2, attack={"kind": kind, "target": 2, "name": "aimed"})
    assert seen.curve("aimed", "target_hit") == [0, 1]
    assert seen.examples[0] == pytest.approx([-1])


@pytest.mark.parametrize("kind", ["fgsm", "bim", "pgd"])
def test_the_least_likely_class_is_never_the_label(kind):
    # The row is already taken for 0. Were the target 1, the hits would be 0 and then 1.
    seen = measure(lr(1), [[-1]], [1], 2, attack={"kind": kind, "target": "least_likely", "name": "aimed"})
    assert seen.curve("aimed", "target_hit") == [1, 1]


def test_each_row_keeps_the_restart_that_broke_it():
    # Flat but for x > 0.5, so that a start succeeds one time in four, and no gradient helps the others.
    network, x, y = net(([[1]], [-0.5], "relu"), ([[0, 1]], [1e-3, 0])), [[0]] * 60, [0] * 60
    attacks = [{"kind": "pgd", "steps": 2, "restarts": count, "name": f"r{count}"} for count in (1, 60)]
    seen = measure(network, x, y, 1, attack=attacks)
    assert 30 < seen.curve("r1")[1] < 58
    assert seen.curve("r60") == [60, 0]


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("widths", [[3, 2], [3, 3], [3, 5, 2], [3, 5, 3]], ids=str)
def test_every_attack_runs_on_two_and_three_classes(widths, norm):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(20, 3))
    network = random_network(rng, widths, "relu", x)
    aimed = [{"kind": "fgsm", "target": 1}, {"kind": "bim", "target": "random", "steps": 4}]
    aimed += [{"kind": "pgd", "target": "least_likely", "steps": 4}]
    seen = measure(network, x, scores(network, x).argmax(axis=1), 2, norm, attack=ATTACKS + aimed)
    left = [record["correct"] for record in seen.run.records if record["epsilon"]]
    assert len(left) == 10
    assert max(left) < 20


def test_the_names_of_the_labels_do_not_matter():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(60, 3))
    y = (x.sum(axis=1) + rng.normal(size=60) > 0).astype(int)
    tables = []
    for names in ([0, 1], [1, 2], [-1, 1], ["no", "yes"]):
        labels = np.array(names)[y]
        tables.append(advcli.evaluate(LogisticRegression().fit(x, labels), x, labels, epsilon=[0.2, 0.5]).records)
    assert all(table == tables[0] for table in tables)
    assert len({record["correct"] for record in tables[0]}) == 3


@pytest.mark.parametrize("model", ["logistic", {"kind": "mlp", "hidden": [8]}], ids=["logistic", "mlp"])
def test_a_column_in_other_units_gives_the_same_curve(model, tmp_path):
    (x, y), curves = load_wine(return_X_y=True), []
    for factor in (1, 1000):
        np.savez(tmp_path / "wine.npz", x=x * np.r_[factor, np.ones(12)], y=y)
        spec = {"dataset": str(tmp_path / "wine.npz"), "model": model, "epsilon": [0.2, 0.4, 0.8]}
        run = run_without_files(spec | {"threat": {"units": "std"}})
        curves.append([record["correct"] for record in run.records])
    assert curves[0] == curves[1]
    assert len(set(curves[0])) > 3


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize(("network", "moved"), [(lr(1, b=-2.9), 2), (lr(-1, b=3.1), 4)])
def test_an_integer_column_moves_in_whole_steps(network, moved, norm):
    seen = measure(network, [[3]], [1], [0.9, 1], norm, Rules.of(1, integer=[0]), attack=ATTACKS)
    assert seen.curve("worst") == seen.curve("certified") == seen.curve("fgsm") == [1, 1, 0]
    assert seen.examples[0].tolist() == [moved]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("hidden", [[], [4]])
def test_the_callers_arrays_are_untouched(hidden, dtype):
    rng = np.random.default_rng(3)
    x = rng.random((10, 3)).astype(dtype)
    network = random_network(rng, [3, *hidden, 2], "relu", x)
    y = scores(network, x).argmax(axis=1)
    before = x.tolist(), y.tolist()
    x.flags.writeable = y.flags.writeable = False
    assert observe(network, x, y, 0.3, bounds=[0, 1], attack=ATTACKS, certify="exact").examples
    assert (x.tolist(), y.tolist()) == before


def test_auto_under_l0_finds_changes_that_no_gradient_shows():
    # Each of three columns adds 1 to the rival between 0.25 and 0.55, and the slope at 0 points to the other 27.
    bumps = np.c_[np.kron(np.eye(30, 3), np.ones(4)), np.arange(30) > 2], [*[-0.24, -0.25, -0.55, -0.56] * 3, 1], "relu"
    network = net(bumps, (np.c_[np.zeros(13), [*[100, -100, -100, 100] * 3, 0.45]], [2.5, 0]))
    seen = observe(
        network, np.zeros((8, 30)), [0] * 8, [1, 2, 3], norm="l0", bounds=(0, 1), attack="auto", certify="none"
    )
    assert seen.broken_at.tolist() == [3] * 8 and not seen.examples[0][3:].any()
