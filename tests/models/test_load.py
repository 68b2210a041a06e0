"""A user's own table, model and threat, through the command and through `advcli.evaluate`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from skl2onnx import to_onnx
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import advcli
from advcli.errors import InputError
from advcli.models.export import export_model

ROWS = 200
OWN = {"dataset": {"path": "t.csv", "test": "all"}, "model": "p.skops", "epsilon": 0.3}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments, code=0):
    done = subprocess.run([sys.executable, "-m", "advcli", *map(str, arguments)], capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stderr
    return done


def worst(done):
    return [row["accuracy"] for row in json.loads(done.stdout)["results"] if row["method"] == "worst"]


def table(cells=("red", "blue"), sep=",", labels=("no", "yes"), **options):
    """Write t.csv, whose label depends on every column, and give x and y as pandas reads them."""
    draw = np.random.default_rng(0)
    age, pay, kind = draw.integers(20, 60, ROWS), draw.normal(size=ROWS).round(2), draw.integers(len(cells), size=ROWS)
    y = (age - 40) / 10 + pay + 2 * (kind % 2) - 1 + draw.normal(size=ROWS) / 2 > 0
    rows = [("age", "pay", "kind", "y"), *zip(age, pay, np.take(cells, kind), np.take(labels, 1 * y), strict=True)]
    Path("t.csv").write_text("".join(sep.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    frame = pd.read_csv("t.csv", **options)
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def pipeline(x, y, strategy="most_frequent"):
    """Fit what most tutorials fit, and save it as p.skops."""
    numbers = list(x.select_dtypes("number"))
    text = [*[SimpleImputer(strategy=strategy)] * bool(strategy), OneHotEncoder(handle_unknown="ignore")]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (make_pipeline(*text), [name for name in x if name not in numbers]),
    )
    skops.io.dump(fitted := make_pipeline(columns, LogisticRegression()).fit(x, y), "p.skops")
    return fitted


@pytest.mark.parametrize("name", ["adult.data", "german.csv", "winequality-red.csv", "spambase.data"])
def test_init_then_run_needs_no_editing(name):
    path = Path(os.environ.get("ADVCLI_DATA", "absent")) / "tables" / name
    if not path.exists():
        pytest.skip(f"$ADVCLI_DATA/tables/{name} is absent")
    command("init", path)
    run = advcli.run("spec.yaml", overrides=["dataset.limit=100", "model=logistic", "alpha=1"])
    assert run.accuracy(0) > max(0.5, run.accuracy(max(each["epsilon"] for each in run.records)))


def test_the_three_line_spec():
    x, y = table(["red", "NA", "None", "?", "", "blue"])
    own = pipeline(x, y).score(x, y)
    Path("spec.yaml").write_text("dataset: {path: t.csv, test: all}\nmodel: p.skops\nepsilon: 0.3\n")
    clean, attacked = worst(command("run", "spec.yaml", "--json"))
    assert attacked < clean == pytest.approx(own, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "strategy"),
    [
        *(({"cells": ["red", "NA", "None", "?", "", "blue", "-"]}, each) for each in ("constant", None)),
        ({"cells": ["red", "NA", "None", "?", "", "blue"], "sep": ", "}, "most_frequent"),
        ({"cells": ["red", "None", "NA", ""], "keep_default_na": False}, "most_frequent"),
        ({"cells": ["red", "blue", "?"], "na_values": "?"}, "most_frequent"),
        ({"cells": ["true", "false"], "labels": ["False", "True"]}, None),
        ({"cells": ["True", "False", ""], "labels": ["0.0", "1.0"]}, "most_frequent"),
        ({"cells": ["1", "2", "NA", "None", ""]}, "most_frequent"),
    ],
)
def test_clean_accuracy_is_the_pipelines_own(options, strategy):
    x, y = table(**options)
    fitted = pipeline(x, y, strategy)
    from_file, from_frame = advcli.run(OWN), advcli.evaluate(fitted, x, y, epsilon=0.3)
    assert from_file.accuracy(0) == from_frame.accuracy(0) == pytest.approx(fitted.score(x, y))
    assert from_file.accuracy(0.3) == from_frame.accuracy(0.3)


@pytest.mark.parametrize("cells", [["1", "2", "?", "", "3"], ["10%", "20%"], ["-", "?"], ["1", "2", "3", "4+"]])
def test_numbers_that_the_pipeline_takes_for_text_need_the_key(cells):
    x, y = table(cells)
    own = pipeline(x, y).score(x, y)
    with pytest.raises(InputError, match=r"`kind`(?s:.*)`dataset\.text`"):
        advcli.run(OWN)
    assert advcli.run(OWN, overrides=["dataset.text=[kind]"]).accuracy(0) == pytest.approx(own)


def test_a_reading_that_is_not_the_pipelines_own_is_reported():
    fitted = pipeline(*table(["red", "NA", "blue", "green"]))
    x, y = table(["red", "?", "blue", "green"])
    assert "`? = missing`" in "\n".join(advcli.run(OWN).notices)
    assert advcli.evaluate(fitted, x, y, epsilon=0.1).accuracy(0) == pytest.approx(fitted.score(x, y))
    table(["RED", "NA", "blue", "green"])
    assert "`RED = red`" in "\n".join(advcli.run(OWN).notices)


def test_a_wrong_column_is_explained():
    x, y = table()
    pipeline(x, y)
    pd.concat([y.rename("answer"), x.assign(last=x.kind)], axis=1).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=r"if `last` is not the label's column, set `dataset\.label`"):
        advcli.run(OWN)
    x.assign(y=y).to_csv("t.csv", index=False, header=False)
    with pytest.raises(InputError, match="no names, so give a position from 0 to 3"):
        advcli.run(OWN | {"threat": {"frozen": ["age"]}})


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_a_model_of_numbered_classes_meets_the_built_in_set(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=name == "wine")
    fitted = make_pipeline(StandardScaler(), LogisticRegression(C=0.01)).fit(x, y)
    skops.io.dump(fitted, "p.skops")
    Path("p.onnx").write_bytes(to_onnx(fitted, np.asarray(x)[:1]).SerializeToString())
    attack = {"kind": "fgsm", "target": 1}
    run = advcli.run(OWN | {"dataset": {"name": name, "test": "all"}, "model": ["p.skops", "p.onnx"], "attack": attack})
    same = advcli.evaluate(fitted, x, y, epsilon=0.3, units="std", attack=attack)
    assert run.accuracy(0) == pytest.approx(fitted.score(x, y))
    assert {(r["accuracy"], r["target_hit"]) for r in run.records} == {
        (r["accuracy"], r["target_hit"]) for r in same.records
    }
    some, kept = {"name": name, "test": "all", "classes": [max(y), 0]}, np.isin(y, [0, max(y)])
    assert advcli.run(OWN | {"dataset": some, "threat": {"units": "raw"}}).accuracy(0) == pytest.approx(
        fitted.score(x[kept], y[kept])
    )


def test_bytes_must_say_their_scale_and_every_scale_agrees():
    x, y = datasets.load_digits(n_class=3, return_X_y=True)
    x = (15 * x).astype(np.uint8)
    fitted = LogisticRegression(C=1e-4, max_iter=500).fit(x, y)
    with pytest.raises(InputError, match="units: 255"):
        advcli.evaluate(fitted, x, y, epsilon=0.2)
    raw = advcli.evaluate(fitted, x, y, epsilon=51, units="raw", bounds=[0, 255]).accuracy(51)
    assert 0 < raw < 0.9
    assert advcli.evaluate(fitted, x, y, epsilon=0.2, units=255, bounds=[0, 255]).accuracy(0.2) == raw
    np.savez("t.npz", x_test=x.reshape(-1, 8, 8), y_test=y)
    skops.io.dump(fitted, "p.skops")
    spec = OWN | {"dataset": "t.npz", "epsilon": "51/255", "threat": {"units": 255, "bounds": [0, 255]}}
    assert advcli.run(spec).accuracy(0.2) == raw


@pytest.mark.parametrize(
    ("rules", "ages", "pays"),
    [
        ({}, [-7.5, 7.5], [-0.75, 0.75]),
        ({"frozen": ["pay"]}, [-7.5, 7.5], [0]),
        ({"increase_only": ["age"], "decrease_only": ["pay"]}, [0, 7.5], [-0.75, 0]),
        ({"integer": ["age"], "bounds": {"age": [20, 59]}}, [-7, 7], [-0.75, 0.75]),
    ],
)
def test_column_rules_against_the_pipeline_at_every_corner(rules, ages, pays):
    x, y = table()
    fitted = pipeline(x, y)
    low, high = rules.get("bounds", {}).get("age", (None, None))
    corners = [x.assign(age=(x.age + age).clip(low, high), pay=x.pay + pay) for age in ages for pay in pays]
    survive = np.all([fitted.predict(corner) == y for corner in corners], axis=0).mean()
    run = advcli.run(OWN | {"epsilon": 0.75, "threat": {"units": {"age": 10, "pay": 1}, **rules}})
    assert run.accuracy(0.75) == run.accuracy(0.75, "certified") == pytest.approx(survive)


@pytest.mark.parametrize("kind", ["logistic", "mlp"])
def test_a_hardened_model_is_exported_and_gives_the_same_curve(kind):
    x, y = table(["red", "?", "", "blue"])
    train = {"epsilon": 0.3, "epochs": 5 if kind == "mlp" else "auto"}
    trained = advcli.run(OWN | {"model": kind, "alpha": 0.5, "train": train}, out="trained")
    (saved,) = Path("trained/models").glob("*.npz")
    files = ["a.onnx", "b.skops", "c.joblib"]
    command("export", saved, files[0])
    for name in files[1:]:
        export_model(saved, Path(name))
    assert joblib.load("c.joblib").score(x, y) == pytest.approx(trained.accuracy(0))
    again = advcli.run(OWN | {"model": [*files, str(saved)]}, trust_pickle=True)
    for method in ("fgsm", "worst", "certified"):
        found = [row["accuracy"] for row in again.records if (row["method"], row["epsilon"]) == (method, 0.3)]
        assert found == [trained.accuracy(0.3, method)] * 4


def test_a_truncated_or_mislabelled_file_is_named():
    x, y = table()
    joblib.dump(pipeline(x, y), "p.joblib")
    frame, numbers = x.assign(y=y), x[["age", "pay"]].to_numpy()
    frame.to_csv("t.csv.gz", index=False)
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    np.savez("t.npz", x=numbers, y=y == "yes")
    Path("p.onnx").write_bytes(to_onnx(LogisticRegression().fit(numbers, y), numbers[:1]).SerializeToString())
    files = {path.name: path.read_bytes() for path in Path().iterdir()}
    for name in [*files, "p.npz"]:
        cut = [] if name in ("t.csv", "p.npz") else [files[name][: len(files[name]) // 2]]
        for contents in [b"", *cut, *(files[other] for other in files if other != name)]:
            (bad := Path(f"bad-{name}")).write_bytes(contents)
            keys = {"model": str(bad)} if name.startswith("p") else {"dataset": str(bad), "model": "logistic"}
            with pytest.raises(InputError, match=str(bad)):
                advcli.run(OWN | keys, trust_pickle=True)
    Path("spec.yaml").write_text(json.dumps(OWN | {"model": "bad-p.onnx"}))
    assert "bad-p.onnx" in command("run", "spec.yaml", code=2).stderr
