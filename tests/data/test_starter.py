"""The spec that `advcli init` writes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import load_spec

from advcli.data.load import load_dataset
from advcli.data.rules import resolve_threat
from advcli.data.starter import starter_spec
from advcli.models.usage import column_use
from advcli.spec.sweep import AUTO

ROWS = np.arange(60)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Write a starter with its hints switched on, and load all that it names."""
    monkeypatch.chdir(tmp_path)

    def start(name):
        text = re.sub(r"# (bounds|from|reach|increase_only):", r"\1:", starter_spec(name and Path(name)))
        Path("spec.yaml").write_text(text, encoding="utf-8")
        spec = load_spec("spec.yaml")
        dataset = load_dataset(spec.dataset)
        return spec, dataset, resolve_threat(spec.threat, dataset, column_use(dataset, [], trains=True)).rules

    return start


def test_with_no_data_it_is_the_digits_experiment(start):
    spec, dataset, _ = start(None)
    assert (dataset.name, spec.alpha, len(spec.epsilon["linf"])) == ("digits", (1.0, 0.5), 11)


def test_it_is_fitted_to_a_table(start):
    doors = np.array(["2", "3", "4", "5more"])[ROWS % 4]
    cells = {"id": ROWS, "Survived": ROWS % 2, "class": ROWS % 3, "doors": doors, "fare": ROWS / 7, "notes": None}
    pd.DataFrame(cells).to_csv("cars.csv", index=False)
    spec, dataset, rules = start("cars.csv")
    assert (spec.dataset.label, spec.dataset.drop, spec.dataset.text) == ("Survived", ("id", "notes"), ("doors",))
    assert (dataset.columns, rules.step.tolist()) == (("class", "doors", "fare"), [True, False, False])


def test_a_label_in_the_first_column_is_found_without_a_header(start):
    np.savetxt("wine.data", np.column_stack([ROWS % 3 + 1, ROWS / 7, ROWS % 5, ROWS * 31]), delimiter=",")
    _, dataset, rules = start("wine.data")
    assert (dataset.classes, rules.step.tolist()) == (("1", "2", "3"), [False, True, True])


@pytest.mark.parametrize("name", ["no", "1e3", "0", "a: b, [c] #d", 'say "hi" \\n', "*x", "😀\u200d", "~"])
def test_names_stay_text(start, name):
    pd.DataFrame({"a": ROWS / 7, name + "_": ROWS % 5, name: ROWS % 2}).to_csv("~my #1 data.csv", index=False)
    _, dataset, rules = start("~my #1 data.csv")
    assert (dataset.label, rules.step.tolist()) == (name, [False, True])


def test_bytes_are_given_a_unit_and_bounds(start):
    np.savez("images.npz", x_test=np.arange(240, dtype=np.uint8).reshape(60, 2, 2), y_test=ROWS % 2)
    _, dataset, rules = start("images.npz")
    assert (len(dataset.y_test), set(rules.unit), set(rules.high)) == (15, {1}, {255})


@pytest.mark.parametrize(("top", "stop"), [(255, 50), (16, 3), (1, 0.2)])
def test_a_table_of_pixels_is_given_their_scale(start, top, stop):
    pixels = np.random.default_rng(0).integers(17, size=(60, 64)) / 16 * top
    pd.DataFrame(pixels).add_prefix("p").assign(label=ROWS % 2).to_csv("pixels.csv", index=False)
    spec, _, rules = start("pixels.csv")
    assert (set(rules.unit), set(rules.low), set(rules.high), spec.epsilon["linf"]) == ({1}, {0}, {top}, AUTO)
    assert spec.train.epsilon["linf"] == (stop / 2,)


def test_a_score_after_the_label_is_not_taken_for_it(start):
    cells = {"a": ROWS / 7, "kind": np.array(["normal", "flood", "scan"])[ROWS % 3], "score": ROWS % 15}
    pd.DataFrame(cells).to_csv("flows.csv", index=False, header=False)
    assert start("flows.csv")[1].classes == ("flood", "normal", "scan")


def test_it_gets_past_a_repeated_name_and_infinity(start):
    rows = np.column_stack([ROWS % 5, ROWS % 5, np.r_[np.inf, -np.inf, ROWS[2:] / 7], ROWS % 2])
    pd.DataFrame(rows, columns=["a", "a", "rate", "y"]).to_csv("flows.csv", index=False)
    spec, dataset, _ = start("flows.csv")
    assert (dataset.columns, spec.dataset.missing) == (("a", "rate"), ("Infinity", "-Infinity"))


def test_it_finds_dummies_signs_and_categories(start):
    rng = np.random.default_rng(0)
    kinds = pd.DataFrame({"home type": rng.choice(list("abc"), 60), "home_city": rng.choice(["x y", "x z"], 60)})
    frame = pd.get_dummies(kinds, prefix_sep="=").drop(columns="home type=a")
    frame = frame.assign(has_car=ROWS % 2, has_dog=ROWS % 3 == 0, loss=ROWS % 7, change=ROWS / 4 - 3, y=ROWS % 4 == 0)
    frame.to_csv("homes.csv", index=False)
    spec, _, rules = start("homes.csv")
    assert {name: each.columns for name, each in spec.threat.categories.items()} == {
        "home type": ("home type=b", "home type=c"),
        "home_city=x": ("home_city=x y", "home_city=x z"),
    }
    assert (spec.norm, spec.epsilon["l0"], spec.threat.integer) == (("linf", "l0"), (0, 1, 2, 3), ("loss",))
    assert (rules.low[4:].tolist(), rules.high[4:].tolist()) == ([0, 0, 0, -np.inf], [1, 1, np.inf, np.inf])
    assert "# only: " in starter_spec(Path("homes.csv")) and spec.threat.from_ == ("True",)


def test_a_table_of_words_gets_l0_alone(tmp_path):
    pd.DataFrame({"a": list("pq") * 30, "b": list("rst") * 20, "y": ROWS % 2}).to_csv(
        tmp_path / "words.csv", index=False
    )
    (tmp_path / "spec.yaml").write_text(starter_spec(tmp_path / "words.csv"), encoding="utf-8")
    assert load_spec(tmp_path / "spec.yaml").norm == ("l0",)
