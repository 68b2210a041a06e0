"""Training against independent optimisers and scikit-learn, and under the column rules."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import DUAL, ORDER, run_without_files, scores

import advcli
from advcli.errors import InputError
from advcli.runner.inputs import load_inputs
from advcli.runner.options import Options
from advcli.runner.plan import make_plan
from advcli.runner.tasks import task_runner
from advcli.runner.train import train_models
from advcli.spec.loader import parse_spec

SMALL_MLP = {"kind": "mlp", "hidden": [8]}


@pytest.fixture
def spec_for(tmp_path):
    def spec_for(x, y, model, test=None, epsilon=0, **keys):
        x_test, y_test = test or (x, y)
        np.savez(tmp_path / "rows.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
        spec = {"dataset": str(tmp_path / "rows.npz"), "model": model, "epsilon": epsilon, **keys}
        return spec | {"threat": {"units": "raw"} | keys.get("threat", {})}

    return spec_for


@pytest.fixture
def train(spec_for):
    def train(*arguments, **keys):
        """The one network that the spec trains."""
        plan, options = make_plan(parse_spec(spec_for(*arguments, **keys))), Options(jobs=1, cache=False)
        with task_runner(options) as runner:
            models = train_models(plan, load_inputs(plan, options), runner).by_cell
        (model,) = models.values()
        return model.network

    return train


@pytest.fixture
def run(spec_for):
    return lambda *arguments, **keys: run_without_files(spec_for(*arguments, **keys))


def standardised(loader, columns=slice(None)):
    x, y = loader(return_X_y=True)
    return StandardScaler().fit_transform(x[:, columns]), y


def objective(weight, bias, x, y, alpha, gains, c):
    """`gains[i, k]` is the most that the attacker adds to class k's lead over row i's label."""
    values = x @ weight + bias
    leads = values - values[np.arange(len(y)), y, None]
    loss = alpha * logsumexp(leads, axis=1) + (1 - alpha) * logsumexp(leads + gains, axis=1)
    return loss.sum() + np.square(weight).sum() / (2 * c)


def optimum(x, y, alpha, norm, epsilon, c):
    """By SLSQP, with a slack above each absolute value, so that the problem is smooth and nothing is rounded off."""
    classes, columns = y.max() + 1, x.shape[1]
    spread = np.array([[0.0, 1.0]]) if classes == 2 else np.eye(classes)
    first, second = np.triu_indices(classes, 1)
    free, slacks = (columns + 1) * len(spread), {"linf": columns, "l1": 1, "l2": 0}[norm]

    def parts(v):
        full = v[:free].reshape(columns + 1, -1) @ spread
        return full[:-1], full[-1], full[:-1, first] - full[:-1, second], v[free:].reshape(slacks, len(first))

    def loss(v):
        (weight, bias, gaps, slack), duals = parts(v), np.zeros((classes, classes))
        duals[first, second] = duals[second, first] = slack.sum(axis=0) if slacks else np.linalg.norm(gaps, axis=0)
        return objective(weight, bias, x, y, alpha, epsilon * duals[y], c) / len(y)

    def room(v):
        *_, gaps, slack = parts(v)
        return np.r_[slack - gaps, slack + gaps].ravel()

    start = np.r_[np.linspace(-0.1, 0.1, free), np.ones(slacks * len(first))]
    constraints = [{"type": "ineq", "fun": room}] if slacks else []
    found = minimize(loss, start, method="SLSQP", constraints=constraints, options={"ftol": 1e-10, "maxiter": 1000})
    assert found.success
    return found.fun * len(y)


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize(("alpha", "epsilon", "c"), [(0.9, 0.1, 1), (0.5, 0.3, 10), (0, 0.6, 1)])
@pytest.mark.parametrize("loader", [load_breast_cancer, load_iris])
def test_logistic_regression_reaches_its_optimum(train, loader, alpha, epsilon, c, norm):
    x, y = standardised(loader, slice(10))
    network = train(x, y, {"kind": "logistic", "C": c}, norm=norm, alpha=alpha, train={"epsilon": epsilon})
    weight, bias = network.layers[0].weight, network.layers[0].bias
    gains = epsilon * np.linalg.norm(weight.T[y, None] - weight.T, DUAL[norm], axis=2)
    found = objective(weight, bias, x, y, alpha, gains, c)
    assert found == pytest.approx(optimum(x, y, alpha, norm, epsilon, c), rel=1e-3)


@pytest.mark.parametrize("c", [0.01, 1, 100])
@pytest.mark.parametrize("loader", [load_breast_cancer, load_iris])
def test_at_alpha_one_it_is_scikit_learns_logistic_regression(train, loader, c):
    x, y = loader(return_X_y=True)
    theirs = make_pipeline(StandardScaler(), LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10)).fit(x, y)
    values = scores(train(x, y, {"kind": "logistic", "C": c}), x)
    assert np.exp(values - logsumexp(values, axis=1, keepdims=True)) == pytest.approx(theirs.predict_proba(x), abs=2e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", ["logistic", "mlp"])
@pytest.mark.parametrize("loader", [load_digits, load_breast_cancer])
def test_clean_accuracy_is_within_a_point_of_scikit_learns(run, loader, model):
    x, y = loader(return_X_y=True)
    x, x_test, y, y_test = train_test_split(x / 16, y, test_size=0.4, stratify=y, random_state=0)
    like = LogisticRegression(max_iter=1000) if model == "logistic" else MLPClassifier([64], random_state=0)
    theirs = (like if loader is load_digits else make_pipeline(StandardScaler(), like)).fit(x, y)
    assert run(x, y, model, (x_test, y_test)).accuracy(0) >= theirs.score(x_test, y_test) - 0.01


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_the_defaults_suit_150_rows(activation):
    spec = {"dataset": "iris", "model": {"kind": "mlp", "activation": activation}, "epsilon": 0}
    assert run_without_files(spec).accuracy(0) > 0.9


@pytest.mark.parametrize("model", ["logistic", "mlp"])
def test_a_hundred_classes(run, model):
    rng, y = np.random.default_rng(0), np.arange(400) % 100
    x = rng.normal(size=(100, 12))[y] + 0.1 * rng.normal(size=(400, 12))
    assert run(x[:300], y[:300], model, (x[300:], y[300:])).accuracy(0) > 0.95


def fragile_and_sturdy():
    """Column 0 gives the label away but is easily moved. Column 1 is noisy, and too wide for the attacker to matter."""
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    return np.c_[0.1 * (2 * y - 1) + 0.01 * rng.normal(size=200), 5 * (2 * y - 1 + 0.7 * rng.normal(size=200))], y


METHODS = [("logistic", "auto"), ("logistic", "fgsm"), (SMALL_MLP, "auto"), (SMALL_MLP, "pgd")]


def adversarial(attack, **more):
    steps = {"steps": 3} if attack == "pgd" else {}
    return {"epsilon": 0.3, "alpha": 0.0, "train": {"epsilon": 0.3, "attack": attack, **steps}, **more}


@pytest.mark.parametrize(("model", "attack"), [*METHODS, (SMALL_MLP, "trades"), (SMALL_MLP, "interval")], ids=str)
def test_adversarial_training_gives_up_a_fragile_column(run, model, attack):
    x, y = fragile_and_sturdy()
    assert run(x, y, model, epsilon=0.3).accuracy(0.3) < 0.2
    assert run(x, y, model, **adversarial(attack, alpha=0.1 if attack == "trades" else 0)).accuracy(0.3) > 0.85


@pytest.mark.parametrize(("model", "attack"), METHODS[:3], ids=str)
@pytest.mark.parametrize("rule", [{"frozen": [0]}, {"units": {0: 0.01, 1: 1}}], ids=str)
def test_it_keeps_a_column_that_the_rules_protect(run, rule, model, attack):
    x, y = fragile_and_sturdy()
    assert run(x, y, model, **adversarial(attack, threat=rule)).accuracy(0.3) > 0.98


@pytest.mark.parametrize("norm", ORDER)
def test_it_keeps_a_column_that_can_only_move_the_harmless_way(run, norm):
    # Column 0 may only rise, so a threshold 0.3 higher is safe: the classes are 0.4 apart.
    x, y = fragile_and_sturdy()
    keys = adversarial("auto", norm=norm, threat={"increase_only": [0]})
    assert run(x * [2, 1], y, {"kind": "logistic", "C": 100}, **keys).accuracy(0.3) > 0.97


@pytest.mark.parametrize(("model", "attack"), [METHODS[0], *METHODS[2:], (SMALL_MLP, "interval")], ids=str)
def test_it_defends_only_against_the_classes_that_attack(run, model, attack):
    # If only class 0 moves column 0, by 0.3, a threshold that much higher is safe: the classes are 0.4 apart.
    x, y = fragile_and_sturdy()
    model = {"kind": "logistic", "C": 100} if model == "logistic" else model
    assert run(x * [2, 1], y, model, **adversarial(attack)).accuracy(0.3) < 0.95  # Column 1 alone.
    assert run(x * [2, 1], y, model, **adversarial(attack, threat={"from": 0})).accuracy(0.3) > 0.97


@pytest.mark.parametrize(
    "keys", [{"norm": "l0", "epsilon": 1}, {"epsilon": 1, "threat": {"categories": "all"}}], ids=str
)
@pytest.mark.parametrize(
    ("model", "attack"), [("logistic", "auto"), (SMALL_MLP, "auto"), (SMALL_MLP, "interval")], ids=str
)
def test_it_gives_up_a_category_that_can_be_lied_about(tmp_path, model, attack, keys):
    """`says` gives the label away. `is` is noisy, and frozen."""
    x, y = fragile_and_sturdy()
    lines = [f"{'ab'[label]},{value},{label}" for value, label in zip(x[:, 1], y, strict=True)]
    (tmp_path / "rows.csv").write_text("\n".join(["says,is,label", *lines]))
    spec = {"dataset": str(tmp_path / "rows.csv"), "model": model, "alpha": [1, 0], **keys}
    spec |= {"threat": keys.get("threat", {}) | {"only": "says"}, "train": {"epsilon": 1, "attack": attack}}
    if model != "logistic":
        spec["train"]["epochs"] = 40
    found = run_without_files(spec)
    assert found.accuracy(1, alpha=1) < 0.7
    assert found.accuracy(1, alpha=0) > 0.85


def test_the_default_training_can_be_proved_and_is_no_weaker_than_pgd():
    spec = {"dataset": "digits", "model": "mlp", "epsilon": 0.1, "alpha": 0.5, "attack": "auto", "certify": "bounds"}
    found = run_without_files(spec | {"train": {"epsilon": 0.1, "attack": ["auto", "pgd"]}})
    assert found.accuracy(0, train_attack="auto") > 0.97
    assert found.accuracy(0.1, "certified", train_attack="auto") > found.accuracy(0.1, train_attack="pgd") - 0.04
    assert found.accuracy(0.1, "certified", train_attack="pgd") < 0.6


def test_intervals_do_not_flatten_a_deep_network():
    model = {"kind": "mlp", "hidden": [32] * 9}
    spec = {"dataset": "digits", "model": model, "epsilon": 0, "alpha": 0.5, "train": {"epsilon": 0.1}}
    assert run_without_files(spec).accuracy(0) > 0.9


@pytest.mark.parametrize("weight", ["balanced", {0: 5, 2: 0.3}], ids=str)
def test_class_weights_are_scikit_learns(train, weight):
    x, y = (each[35:] for each in standardised(load_iris))
    theirs = LogisticRegression(class_weight=weight, solver="newton-cholesky", tol=1e-10)
    x = StandardScaler().fit_transform(x)
    values = scores(train(x, y, "logistic", train={"class_weight": weight}), x)
    expected = theirs.fit(x, y).predict_proba(x)
    assert np.exp(values - logsumexp(values, axis=1, keepdims=True)) == pytest.approx(expected, abs=2e-3)


def rare_class():
    rng, y = np.random.default_rng(0), (np.arange(600) % 20 == 0).astype(int)
    return rng.normal(size=(600, 2)) + 1.2 * y[:, None], y


@pytest.mark.parametrize("model", ["logistic", SMALL_MLP], ids=str)
def test_a_run_that_ends_on_one_class_is_an_error_whose_tip_mends_it(train, model):
    x, y = rare_class()
    with pytest.raises(
        InputError, match=r"(?s)α = 0, .*predicts `0` for every row.*train.epsilon.*class_weight: balanced"
    ):
        train(x, y, model, alpha=0, train={"epsilon": 0.4})
    network = train(x, y, model, alpha=0, train={"epsilon": 0.4, "class_weight": "balanced"})
    predicted = scores(network, x).argmax(axis=1)
    assert min(predicted[y == 1].mean(), 1 - predicted[y == 0].mean()) > 0.6


def test_a_weight_for_a_class_that_is_not_there(train):
    with pytest.raises(InputError, match=r"(?s)train.class_weight.*no class `spam`"):
        train(*rare_class(), "logistic", train={"class_weight": {"spam": 2}})


def test_the_recorded_settings_train_the_same_model_again(tmp_path):
    spec = {"dataset": "iris", "model": SMALL_MLP, "epsilon": 0, "alpha": 0.5}
    advcli.run(spec | {"train": {"epsilon": 0.2, "attack": ["auto", "fgsm"], "epochs": 20}}, out=tmp_path / "both")
    chosen, textbook = json.loads((tmp_path / "both/run.json").read_text())["training"]
    assert (chosen["model"], chosen["epochs"], chosen["steps"]) == ("mlp-8_alpha0.5_linf-0.2_auto", 20, 3)
    assert chosen["interval_share"] > 0 and not {"ramp", "interval_share"} & textbook.keys()
    typed = {key: chosen[key] for key in ("steps", "epochs", "batch_size", "learning_rate", "weight_decay")}
    advcli.run(spec | {"train": {"epsilon": 0.2, **typed}}, out=tmp_path / "one")
    again = tmp_path / "one/models/mlp-8_alpha0.5_linf-0.2.npz"
    assert again.read_bytes() == (tmp_path / f"both/models/{chosen['model']}.npz").read_bytes()


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_a_large_network_learns_and_is_the_same_on_one_core_and_two(tmp_path, alpha):
    """Its batches are cut into shards, and at α = 1 their rows are sampled."""
    spec = {"dataset": "digits", "model": {"kind": "mlp", "hidden": [256, 256], "name": "net"}, "epsilon": 0}
    spec |= {"alpha": alpha, "train": {"epsilon": 0.05, "epochs": 6, "batch_size": 128}}
    runs = [advcli.run(spec, out=tmp_path / str(jobs), jobs=jobs, cache=False) for jobs in (1, 2)]
    assert len({file.read_bytes() for file in tmp_path.glob("*/models/*.npz")}) == 1
    assert runs[0].accuracy(0) > 0.93
    (settings,) = json.loads((tmp_path / "1/run.json").read_text())["training"]
    assert ("sampling_threshold" in settings) == (alpha == 1)


@pytest.mark.parametrize("model", ["logistic", SMALL_MLP], ids=str)
def test_float32_columns_far_from_zero_keep_their_digits(run, model):
    x, y = standardised(load_iris)
    assert run((x + 1e6).astype(np.float32), y, model).accuracy(0) > 0.95


def test_weight_decay_is_the_documented_penalty(train):
    """At the optimum of the mean loss + decay ‖W‖² / 2, the last layer's two gradients cancel."""
    x, y = standardised(load_iris)
    settings = {"weight_decay": 0.05, "epochs": 1500, "batch_size": 150}
    network = train(x, y, {"kind": "mlp", "hidden": [8], "activation": "tanh"}, train=settings)
    first, last = network.layers
    values = scores(network, x)
    errors = np.exp(values - logsumexp(values, axis=1, keepdims=True)) - np.eye(3)[y]
    gradient = np.tanh(x @ first.weight + first.bias).T @ errors / len(x)
    assert np.abs(last.weight).max() > 0.3
    assert gradient == pytest.approx(-0.05 * last.weight, abs=2e-4)


def test_a_constant_column_gets_no_weight(train):
    x, y = standardised(load_iris)
    network = train(np.c_[x, np.full(150, 7.0)], y, SMALL_MLP, threat={"units": "raw"})
    assert not network.layers[0].weight[-1].any()


@pytest.mark.parametrize("rate", [1e3, 1e14])
def test_a_run_that_diverges_says_so(train, rate):
    x, y = standardised(load_iris)
    with pytest.raises(InputError, match=r"(?s)diverged.*learning_rate"):
        train(x, y, {"kind": "mlp", "hidden": [16, 16]}, train={"learning_rate": rate, "epochs": 5})


def test_a_model_depends_on_the_seed_and_not_on_the_sweep(train):
    x, y = standardised(load_iris)
    keys = {"alpha": 0.5, "train": {"epsilon": 0.2, "epochs": 5, "attack": "pgd"}}
    first, swept, other = (
        train(x, y, SMALL_MLP, epsilon=epsilon, seed=seed, **keys).layers[0].weight.tolist()
        for epsilon, seed in [(0, 0), ([0.1, 0.5], 0), (0, 1)]
    )
    assert first == swept != other


@pytest.mark.skipif(not Path(os.environ.get("ADVCLI_DATA", "/"), "mnist").is_dir(), reason="needs $ADVCLI_DATA/mnist")
@pytest.mark.parametrize("attack", ["auto", "pgd"])
def test_a_large_epsilon_does_not_collapse_the_training(attack):
    """With the whole ε from the first update, this network predicts one class."""
    spec = {"dataset": {"name": "mnist", "limit": 500}, "model": "mlp", "epsilon": 0.1, "alpha": 0, "attack": "pgd"}
    run = run_without_files(spec | {"train": {"epsilon": 0.3, "epochs": 1, "attack": attack}, "certify": "none"})
    assert run.accuracy(0) > 0.6
    assert run.accuracy(0.1) > 0.4
