"""`normalize` gives what normalising the rows by hand gives."""

import numpy as np
import onnx
import pandas as pd
import pytest
import skops.io
from model_samples import graph
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import advcli
from advcli.errors import InputError

DRAW = np.random.default_rng(0)
MEAN, STD = np.array([100, 120, 140]), np.array([50, 60, 80])


@pytest.mark.parametrize(
    ("shape", "mean", "std"),
    [
        ((3, 2, 2), MEAN[:, None, None], STD[:, None, None]),
        ((2, 2, 3), MEAN, STD),
        ((3,), MEAN, STD),
        ((5,), np.array(0), np.array(255)),
    ],
)
def test_numbers_channels_and_columns(shape, mean, std):
    x = DRAW.integers(256, size=(100, *shape)).astype(np.uint8)
    flat, y = ((x - mean) / std).reshape(100, -1), x.reshape(100, -1)[:, :3].sum(axis=1) > 380
    model = LogisticRegression().fit(flat, y)
    normalize = {"mean": mean.ravel().tolist(), "std": std.ravel().tolist()}
    run = advcli.evaluate(model, x, y, epsilon=8, units="raw", normalize=normalize)
    loss = 8 * (abs(model.coef_[0]) / np.broadcast_to(std, shape).ravel()).sum()
    assert run.accuracy(0) == model.score(flat, y)
    assert run.accuracy(8, "certified") == (model.decision_function(flat) * (2 * y - 1) > loss).mean() < run.accuracy(0)


def test_fills_and_scalers_follow(tmp_path):
    x = DRAW.normal(MEAN, STD, (200, 3))
    y = x.sum(axis=1) > 360
    x[::7, 0] = np.nan
    normalised = (x - MEAN) / STD
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(normalised, y)
    skops.io.dump(model, tmp_path / "m.skops")
    pd.DataFrame(x, columns=list("abc")).assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    entry = {"path": tmp_path / "m.skops", "normalize": {"mean": MEAN.tolist(), "std": STD.tolist()}}
    spec = {"dataset": {"path": tmp_path / "t.csv", "test": "all"}, "model": entry, "epsilon": 0.3}
    run, by_hand = (
        advcli.run(spec, out=tmp_path / "out"),
        advcli.evaluate(model, normalised, y, epsilon=0.3, units="std"),
    )
    assert (run.accuracy(0), run.accuracy(0.3)) == (model.score(normalised, y), by_hand.accuracy(0.3))


def test_a_trained_model_takes_it_too(tmp_path):
    x = DRAW.random((100, 4))
    y = x.sum(axis=1) > 2
    np.savez(tmp_path / "d.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    run = advcli.run({"dataset": tmp_path / "d.npz", "model": "logistic", "epsilon": 0.1}, out=tmp_path / "out")
    saved = tmp_path / "out/models/logistic.npz"
    again = advcli.evaluate(saved, x * 255, y, epsilon=0.1, units=255, normalize={"std": 255})
    assert (again.accuracy(0), again.accuracy(0.1)) == (run.accuracy(0), run.accuracy(0.1))


def test_what_it_cannot_mean_is_refused():
    x, y = DRAW.integers(3, size=(60, 12)), np.arange(60) % 2
    with pytest.raises(InputError, match="has 3 numbers, but the model takes 12 columns"):
        advcli.evaluate(LogisticRegression().fit(x, y), x, y, epsilon=1, normalize={"mean": [1, 2, 3]})
    for typed, message in (({"std": 0}, r"normalize\.std"), ({"sd": 1}, "did you mean"), (255, "normalize")):
        with pytest.raises(InputError, match=message):
            advcli.evaluate(LogisticRegression().fit(x, y), x, y, epsilon=1, normalize=typed)
    columns = make_column_transformer((OneHotEncoder(), [0]), remainder="passthrough")
    with pytest.raises(InputError, match="changes `0`, which the model takes as categories"):
        advcli.evaluate(make_pipeline(columns, LogisticRegression()).fit(x, y), x, y, epsilon=1, normalize={"std": 2})


def test_a_network_whose_loader_normalised_equals_one_that_does_so_itself(tmp_path):
    x, first, last = DRAW.normal(MEAN, STD, (60, 3)), DRAW.normal(size=(3, 5)), DRAW.normal(size=(8, 2))
    layers = [("MatMul", ..., first), ("Relu",), ("Concat", ..., "2", {"axis": 1}), ("MatMul", ..., last)]
    onnx.save(graph(("Identity",), ("Identity",), *layers, shape=("n", 3)), tmp_path / "bare.onnx")
    onnx.save(
        graph(("Sub", ..., 1.0 * MEAN), ("Div", ..., 1.0 * STD), *layers, shape=("n", 3)), tmp_path / "whole.onnx"
    )
    z = (x - MEAN) / STD
    keys = {"x": x, "y": (np.c_[np.maximum(z @ first, 0), z] @ last).argmax(axis=1), "epsilon": 15, "units": "raw"}
    bare = advcli.evaluate(tmp_path / "bare.onnx", normalize={"mean": MEAN.tolist(), "std": STD.tolist()}, **keys)
    whole = advcli.evaluate(tmp_path / "whole.onnx", **keys)
    assert bare.accuracy(0) == 1 > bare.accuracy(15) == bare.accuracy(15, "certified") == whole.accuracy(15)
