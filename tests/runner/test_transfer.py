"""Examples made on one model and tried on another, against doing that by hand."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import lr, net, run_without_files, save

import advcli
from advcli.errors import InputError
from advcli.spec.loader import parse_spec


def on_arrays(folder, x, y, networks, **keys):
    np.savez(folder / "rows.npz", x_test=x, y_test=y)
    models = [save(network, folder / f"{name}.npz") for name, network in networks.items()]
    return run_without_files({"dataset": folder / "rows.npz", "model": models, "threat": {"units": "raw"}} | keys)


@pytest.mark.parametrize("attack", ["fgsm", "bim", "pgd", "auto"])
def test_between_linear_models_the_example_is_the_sign_of_the_sources_weights(tmp_path, attack):
    weights = {"a": np.array([1.0, -2, 0.5]), "b": np.array([2.0, 1, 0.3])}
    x = np.random.default_rng(0).normal(size=(80, 3))
    side = np.sign(x @ (weights["a"] + weights["b"]))
    networks = {name: lr(*w) for name, w in weights.items()}
    run = on_arrays(tmp_path, x, (side > 0).astype(int), networks, epsilon=[0.2, 0.6], transfer=attack)
    assert len(run.transfers) == 4
    for each in run.transfers:
        source, target = weights[each.source.model], weights[each.target.model]
        for epsilon, correct in each.correct.items():
            moved = x - epsilon * side[:, None] * np.sign(source)
            assert correct == ((side * (x @ target) > 0) & (side * (moved @ target) > 0)).sum()
    assert not any("another model" in check for check in run.checks)


def test_a_break_that_auto_missed_counts_and_is_a_self_check(tmp_path):
    """The network fails in one corner of 40 dimensions. Only the linear model's gradient points there."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], 40)
    corner = np.column_stack([signs, -signs, np.zeros((40, 200))])  # Idle units narrow `auto`'s blur.
    flat = net((corner, [-39, 41] + [0] * 200, "relu"), ([[0, 2], [0, 0.01]] + [[0, 0]] * 200, [1, 0]))
    keys = {"epsilon": 1, "certify": "none", "attack": "auto"}
    x, y, networks = np.zeros((5, 40)), np.zeros(5, int), {"flat": flat, "guide": lr(*signs, b=-1)}
    alone = on_arrays(tmp_path, x, y, networks, **keys)
    run = on_arrays(tmp_path, x, y, networks, **keys, transfer="fgsm")
    assert (alone.accuracy(1, model="flat"), run.accuracy(1, model="flat")) == (1, 0)
    assert any("break 5 of the rows that `auto` had left for flat" in check for check in run.checks)


@pytest.mark.parametrize(("norm", "threat"), [("l0", {}), ("l2", {"categories": "all", "from": "a", "to": "c"})])
def test_one_model_under_two_encodings_is_fooled_alike(tmp_path, norm, threat):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"age": rng.normal(40, 9, 120), "town": rng.choice(list("xyz"), 120), "debt": rng.random(120)})
    y = np.array(list("abc"))[np.digitize(x["age"] / 9 + 2 * (x["town"] == "x") + x["debt"], [5, 6.2])]
    x.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    for name, order, towns in ("one", ["age", "debt", "town"], "xyz"), ("two", ["town", "debt", "age"], "zxy"):
        steps = make_column_transformer((OneHotEncoder(categories=[list(towns)]), ["town"]), remainder=StandardScaler())
        joblib.dump(make_pipeline(steps, LogisticRegression(tol=1e-10)).fit(x[order], y), tmp_path / f"{name}.pkl")
    spec = {"dataset": {"path": tmp_path / "rows.csv", "test": "all"}, "norm": norm, "threat": threat}
    spec |= {"model": [tmp_path / "one.pkl", tmp_path / "two.pkl"], "epsilon": [1, 2], "transfer": "auto"}
    run = advcli.run(spec, out=tmp_path / "out", trust_pickle=True, jobs=1)
    table = pd.read_csv(tmp_path / "out/transfer.csv").pivot_table("accuracy", ["source_model", "model"], "epsilon")
    exact = [run.accuracy(epsilon, "certified") for epsilon in (0, 1, 2)]
    np.testing.assert_allclose(table, [exact] * 4, atol=1e-6)
    assert exact[2] < exact[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "mlp", "transfer": "pgd"}, "two models or more"),
        ({"transfer": "true"}, "must name one attack"),
        ({"transfer": "pgd", "attack": [{"kind": "pgd", "steps": 5}, {"kind": "pgd", "steps": 9}]}, "must name one"),
        ({"transfer": "pgd", "seed": list(range(33))}, "would pair 66 models"),
    ],
)
def test_a_transfer_that_makes_no_sense_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        parse_spec({"dataset": "iris", "model": ["logistic", "mlp"], "epsilon": 1} | keys)
