"""The threat follows what the models do with each column."""

import json

import numpy as np
import pandas as pd
import pytest
import skops.io
from onnx import TensorProto, helper, numpy_helper
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

import advcli
from advcli.errors import InputError

DRAW = np.random.default_rng(0)
X = pd.DataFrame({"level": DRAW.integers(8, size=200), "pay": DRAW.integers(200, 300, size=200)})
Y = (X.level + X.pay / 10 > 28.55).astype(int)
SPEC = {"dataset": {"path": "t.csv", "test": "all"}, "epsilon": 0.9, "attack": "fgsm"}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=Y).to_csv("t.csv", index=False)
    coded, pay = (OneHotEncoder(), ["level"]), (StandardScaler(), ["pay"])
    both = (StandardScaler(), ["level", "pay"])
    for name, parts in {"number": [both], "coded": [coded, pay], "both": [coded, both], "unread": [pay]}.items():
        skops.io.dump(make_pipeline(make_column_transformer(*parts), LogisticRegression()).fit(X, Y), f"{name}.skops")
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["x"], ["f"], to=TensorProto.FLOAT),
            helper.make_node("Gemm", ["f", "w", "b"], ["z"]),
        ],
        "integers",
        [helper.make_tensor_value_info("x", TensorProto.INT64, [None, 2])],
        [helper.make_tensor_value_info("z", TensorProto.FLOAT, [None, 1])],
        [numpy_helper.from_array(np.float32([[1], [0.1]]), "w"), numpy_helper.from_array(np.float32([-28.55]), "b")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "integers.onnx").write_bytes(model.SerializeToString())


def fingerprint(model, **threat):
    run = advcli.run(SPEC | {"model": model, "threat": threat})
    return json.loads((run.folder / "run.json").read_text())["fingerprints"]["threat"]


@pytest.mark.parametrize(
    ("model", "threat"),
    [
        ("coded.skops", {"integer": ["level"]}),
        ("coded.skops", {"units": {"level": 1}}),
        ("coded.skops", {"bounds": {"level": [0, 7]}}),
        ("coded.skops", {"increase_only": ["level"]}),
        ("coded.skops", {"decrease_only": [0]}),
        ("both.skops", {}),
        (["coded.skops", "number.skops"], {}),
        (["coded.skops", "logistic"], {}),
    ],
)
def test_a_one_hot_number_that_should_move_is_refused(model, threat):
    with pytest.raises(InputError, match=r"takes `level` for categories(?s:.*)`threat\.frozen`"):
        advcli.run(SPEC | {"model": model, "threat": threat})


def test_a_one_hot_number_is_otherwise_frozen_with_a_notice():
    notices = advcli.run(SPEC | {"model": "coded.skops"}).notices
    assert any("for categories" in notice and "frozen" in notice and "`level`" in notice for notice in notices)


def test_the_fingerprint_covers_what_moves():
    free, frozen = fingerprint("number.skops"), fingerprint("number.skops", frozen=["level"])
    assert fingerprint("coded.skops") == fingerprint("both.skops", frozen=["level"]) == frozen != free
    assert fingerprint("unread.skops") == free
    assert fingerprint("integers.onnx") == fingerprint("number.skops", integer=["level", "pay"]) != free


def test_integer_inputs_move_in_whole_steps():
    run = advcli.run(SPEC | {"model": "integers.onnx", "epsilon": [0.9, 1.9], "threat": {"units": "raw"}})
    assert run.accuracy(0.9) == 1
    assert run.accuracy(1.9) == run.accuracy(1.9, "certified") == (abs(X.level + X.pay / 10 - 28.55) > 1.1).mean()
    with pytest.raises(InputError, match=r"`threat\.integer`"):
        advcli.run(SPEC | {"model": ["integers.onnx", "number.skops"]})


@pytest.mark.parametrize("scaler", [StandardScaler, RobustScaler, MinMaxScaler])
def test_swapped_columns_are_a_misfit(scaler):
    x = X.to_numpy(float)
    estimator = make_pipeline(scaler(), LogisticRegression()).fit(x, Y)
    same, swapped = (advcli.evaluate(estimator, rows, Y, epsilon=1, units="raw") for rows in (x, x[:, ::-1]))
    assert not any("scaler" in check for check in same.checks)
    assert any("`0`, `1` are far" in check for check in swapped.checks)


@pytest.mark.parametrize("scaler", [StandardScaler, RobustScaler, MinMaxScaler])
@pytest.mark.parametrize("levels", [2, 8])
def test_a_column_has_two_values_only_if_the_scaler_agrees(scaler, levels):
    estimator = make_pipeline(scaler(), LogisticRegression()).fit(X.assign(level=X.level % levels), Y)
    run = advcli.evaluate(estimator, X.assign(level=X.level % 2), Y, epsilon=1, units="raw")
    assert any("two values" in notice for notice in run.notices) == (levels == 2)


def test_a_scaler_is_compared_with_the_fills_that_it_saw():
    x = X.astype(float).mask(DRAW.random(X.shape) < 0.4)
    estimator = make_pipeline(
        SimpleImputer(strategy="constant", fill_value=-99), StandardScaler(), LogisticRegression()
    )
    assert advcli.evaluate(estimator.fit(x, Y), x, Y, epsilon=0.1).accuracy(0) == estimator.score(x, Y)
