"""Saved examples, loaded again as a data set."""

import json

import numpy as np
import pandas as pd
import pytest
from support import run_without_files

import advcli
from advcli.data.load import load_dataset
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("table"), np.random.default_rng(0)
    rows = pd.DataFrame({"row": rng.normal(size=200), "town": rng.choice(["Ayr", "=Bath", "Cork"], 200)})
    rows["risk"] = np.where(rows["row"] + (rows["town"] == "Ayr") + rng.normal(size=200) / 2 > 0, "good", "@bad")
    rows["debt"] = np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200))
    rows.to_csv(folder / "loans.csv", index=False)
    spec = {"dataset": {"path": folder / "loans.csv", "label": "risk"}, "model": "logistic", "norm": "l0", "epsilon": 1}
    return advcli.run(spec, out=folder / "out", save_examples=True, cache=False, jobs=1)


@pytest.mark.parametrize("ending", ["npz", "csv"])
def test_a_model_gets_all_of_its_own_examples_wrong(table, ending):
    dataset = {"path": table.folder / f"examples/logistic_l0.{ending}"}
    dataset |= {"label": "risk", "test": "all"} if ending == "csv" else {}
    again = run_without_files({"dataset": dataset, "model": table.folder / "models/logistic.npz", "epsilon": 0})
    saved = [row for row in table.rows if row["broken_at"] in ((1,) if ending == "csv" else (0, 1))]
    assert [row["label"] for row in again.rows] == [row["label"] for row in saved]
    assert len(saved) > 20
    assert again.accuracy(0) == 0
    assert not any("ignores" in notice for notice in again.notices)


def test_examples_of_a_table_with_no_header_can_be_its_test_rows(table, tmp_path):
    rows = pd.read_csv(table.folder.parent / "loans.csv")[["row", "town", "risk"]]
    rows.to_csv(tmp_path / "bare.csv", index=False, header=False)
    spec = {"dataset": tmp_path / "bare.csv", "model": "logistic", "norm": "l0", "epsilon": 1}
    advcli.run(spec, out=tmp_path / "out", save_examples=True, jobs=1)
    dataset = {"path": tmp_path / "bare.csv", "test": tmp_path / "out/examples/logistic_l0.csv"}
    assert (
        run_without_files(spec | {"dataset": dataset, "model": tmp_path / "out/models/logistic.npz"}).accuracy(0) == 0
    )


def test_the_two_files_of_a_table_hold_the_same_rows(table):
    data = load_dataset(DatasetSpec(path=table.folder / "examples/logistic_l0.npz"), needs_training=False)
    written = pd.read_csv(table.folder / "examples/logistic_l0.csv")
    changed = data.x_test[[example["epsilon"] > 0 for example in table.examples]]
    assert (data.columns, data.kind) == (("row", "town", "debt"), "table")
    assert [data.categories[1][int(code)] for code in changed[:, 1]] == written["town"].str.lstrip("'").tolist()
    np.testing.assert_allclose(changed[:, [0, 2]], written[["row", "debt"]], rtol=1e-12)


def test_images_keep_their_shape_and_units(tmp_path):
    spec = {"dataset": {"name": "digits", "limit": 20}, "model": "logistic", "epsilon": 0.3}
    run = advcli.run(spec, out=tmp_path, save_examples=True, jobs=1)
    path = tmp_path / "examples/logistic_linf.npz"
    again = run_without_files({"dataset": path, "model": tmp_path / "models/logistic.npz", "epsilon": 0})
    assert (again.accuracy(0), len(again.rows), again.unit) == (0, 20, run.unit)
    assert load_dataset(DatasetSpec(path=path), needs_training=False).image_shape == (8, 8)


@pytest.mark.parametrize(
    "damage", [{"kind": "sound"}, {"categories": {"1": ["Ayr"]}}, {"classes": []}, {"image_shape": 3}]
)
def test_a_description_that_does_not_fit_is_refused(table, tmp_path, damage):
    with np.load(table.folder / "examples/logistic_l0.npz") as saved:
        facts = json.dumps(json.loads(saved["description"].tobytes()) | damage).encode()
        np.savez(tmp_path / "edited.npz", **{**saved, "description": np.frombuffer(facts, np.uint8)})
    with pytest.raises(InputError, match="do not fit"):
        load_dataset(DatasetSpec(path=tmp_path / "edited.npz"), needs_training=False)
