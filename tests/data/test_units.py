"""ε means what it says, or the user is asked."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
import skops.io
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import advcli
from advcli.errors import InputError


def loans(rows, seed):
    draw = np.random.default_rng(seed)
    x = pd.DataFrame({"income": draw.normal(50_000, 15_000, rows), "debt": draw.normal(20_000, 8_000, rows)})
    return x, (x.income / 15_000 - x.debt / 8_000 + draw.normal(size=rows) / 4 > 0.8).astype(int)


TRAIN, (X, Y) = loans(1000, 0), loans(400, 1)
MODEL = make_pipeline(StandardScaler(), LogisticRegression()).fit(*TRAIN)


def evaluate(model, x, y, epsilon=0.5, **keys):
    return advcli.evaluate(model, x, y, epsilon=epsilon, attack="fgsm", **keys)


def at_every_corner(model, x, y, reach):
    corners = [x + np.multiply(reach, signs) for signs in ((1, 1), (1, -1), (-1, 1), (-1, -1))]
    return np.all([model.predict(corner) == y for corner in corners], axis=0).mean()


def pasted(error):
    return ast.literal_eval(re.search(r"`units: (\{.*\})`", str(error.value))[1])


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (X[:1], "fewer than 20 rows"),
        (X[:19], "fewer than 20 rows"),
        (X[Y == 1], "one class"),
        (X.assign(debt=20_000.0), "every row has the same value"),
        (X[X.income > 50_000], "unlike its training rows in `income`"),
        (X[abs(X.income - 50_000) < 9_000], "unlike its training rows in `income`"),
    ],
)
def test_rows_that_cannot_give_the_unit_get_the_scalers_figures(x, reason):
    y = Y[x.index]
    with pytest.raises(InputError, match=reason) as error:
        evaluate(MODEL, x, y)
    units = pasted(error)
    assert units == pytest.approx(TRAIN[0].std(ddof=0)[list(units)].to_dict(), rel=1e-5)
    assert "debt" in units
    expected = at_every_corner(MODEL, x, y, [units.get(name, x[name].std(ddof=0)) / 2 for name in x])
    assert evaluate(MODEL, x, y, units=units).accuracy(0.5, "certified") == pytest.approx(expected)


def test_a_range_comes_from_a_min_max_scaler_and_a_deviation_does_not():
    model = make_pipeline(MinMaxScaler(), LogisticRegression()).fit(TRAIN[0].to_numpy(), TRAIN[1])
    with pytest.raises(InputError) as error:
        evaluate(model, X[:5].to_numpy(), Y[:5], units="range")
    assert pasted(error) == pytest.approx(dict(enumerate(np.ptp(TRAIN[0].to_numpy(), axis=0))), rel=1e-5)
    with pytest.raises(InputError, match=r"\{0: \.\.\., 1: \.\.\.\}"):
        evaluate(model, X[:5].to_numpy(), Y[:5], units="std")


def test_an_onnx_scaler_is_heard_too(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(to_onnx(MODEL, X[:1].to_numpy(np.float32)).SerializeToString())
    assert evaluate(path, X, Y).accuracy(0.5) == evaluate(MODEL, X, Y).accuracy(0.5)
    with pytest.raises(InputError, match="unlike its training rows") as error:
        evaluate(path, X[X.income > 50_000], Y[X.income > 50_000])
    assert pasted(error) == pytest.approx(TRAIN[0].std(ddof=0).to_dict(), rel=1e-5)


def test_a_column_without_weight_needs_no_unit():
    columns = make_column_transformer((StandardScaler(), ["income", "debt"]))
    model = make_pipeline(columns, LogisticRegression()).fit(TRAIN[0].assign(year=2020), TRAIN[1])
    assert evaluate(model, X.assign(year=2021), Y).accuracy(0.5) == evaluate(MODEL, X, Y).accuracy(0.5)
    few = evaluate(model, X[:3].assign(year=[1, 2, 3]), Y[:3], units={"income": 1000, "debt": 1000})
    assert few.unit == "multiples of 1000"


def test_a_constant_column_is_frozen_for_our_models_and_asked_for_a_loaded_one(tmp_path):
    X.assign(debt=20_000, y=Y).to_csv(tmp_path / "t.csv", index=False)
    skops.io.dump(MODEL, tmp_path / "m.skops")
    spec = {"dataset": {"path": tmp_path / "t.csv", "test": 0.5}, "epsilon": 0.5, "attack": "fgsm"}
    run = advcli.run(spec | {"model": "logistic"}, out=tmp_path / "out")
    assert any("`debt`" in notice and "frozen" in notice for notice in run.notices)
    with pytest.raises(InputError, match="`debt` cannot be measured"):
        advcli.run(spec | {"model": ["logistic", tmp_path / "m.skops"]}, out=tmp_path / "out")


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_of_incomes_must_say_its_unit():
    with pytest.raises(InputError, match="differ widely in `0`, `1`"):
        evaluate(MODEL, X.to_numpy(), Y)
    expected = at_every_corner(MODEL, X, Y, X.std(ddof=0).to_numpy() / 2)
    assert evaluate(MODEL, X.to_numpy(), Y, units="std").accuracy(0.5) == pytest.approx(expected)
    assert evaluate(MODEL, X, Y).accuracy(0.5) == pytest.approx(expected)


DIGITS, DIGIT = load_digits(n_class=2, return_X_y=True)
WIDE = np.random.default_rng(0).normal(size=DIGITS.shape)
NORMALISED = (DIGITS / 16 - 0.13) / 0.31


def unit_of(x, y=DIGIT):
    model = LogisticRegression(solver="liblinear").fit(np.reshape(np.asarray(x), (len(x), -1)), y)
    return evaluate(model, x, y).unit


@pytest.mark.parametrize(
    "x",
    [DIGITS, DIGITS.reshape(-1, 8, 8) / 16 * 255, *map(pd.DataFrame, (DIGITS, DIGITS / 16, DIGITS * 15, NORMALISED))],
)
def test_pixels_have_no_default_unit(x):
    with pytest.raises(InputError, match=r"as pixels do(?s:.*)`units: raw`.*`bounds: \[.*`model.normalize`"):
        unit_of(x)


@pytest.mark.parametrize("x", [DIGITS / 16, DIGITS / 8 - 1, NORMALISED, NORMALISED.reshape(-1, 8, 8), WIDE, WIDE > 2])
def test_arrays_are_raw_where_that_is_plain(x):
    assert unit_of(x) == "raw units"


def test_iris_in_centimetres_is_raw():
    x, y = load_iris(return_X_y=True)
    assert unit_of(x, y > 0) == "raw units"


@pytest.mark.parametrize("x", [WIDE, WIDE > 0, np.exp(WIDE) * np.geomspace(1, 1000, 64)])
def test_other_wide_tables_are_in_deviations(x):
    assert unit_of(pd.DataFrame(x)) == "standard deviations"
