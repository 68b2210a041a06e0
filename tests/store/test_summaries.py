"""A merged report knows of each run what the run's own report knew."""

import io
import json
import math
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from command import in_own_folder  # noqa: F401
from folders import RUN, save
from made_up import GRID, made_up

from advcli.report.curves import model_curves
from advcli.report.markdown import result_blocks
from advcli.report.plots.transfer import draw_transfer
from advcli.results import CellSummary, ColumnChange, Distances, Successes, Transfer
from advcli.store.manifest import run_summary
from advcli.store.merge import merge
from advcli.store.publish import publish
from advcli.store.write_csv import csv_files


def stored(name, broken, private=True):
    results, (rows,) = made_up(models=["logistic"], alphas=[1.0], classes=("bad", "good"))
    counts = dict.fromkeys(GRID, broken)
    won = Successes(rows.cell, ("good",), 200, counts, counts, 0.1, (ColumnChange("job", broken, 3, "Quill"),))
    results = replace(results, private=private, attackers=("bad",), successes=(won,))
    distances = Distances(rows.cell, 200, {"worst": (0.25,) * 99 + (math.inf,)}, 7)
    more = {"distances": (distances,), "transfers": (Transfer(rows.cell, rows.cell, "fgsm", 450, counts),)}
    run = json.dumps(RUN | run_summary(replace(results, **more)), allow_nan=False)
    publish(Path(name), csv_files(results) | {"run.json": run.encode()})
    return replace(results, **more)


def test_all_is_read_back():
    written, (read,) = stored("one", 50), merge([Path("one")]).runs
    for field in ("overviews", "successes", "distances", "transfers"):
        assert getattr(read, field) == getattr(written, field)


def test_runs_with_the_same_cell_keep_their_own_sentences_and_summaries():
    stored("one", 50), stored("two", 80)
    text = "\n".join(result_blocks(merge([Path("one"), Path("two")])))
    assert "logistic (run = one) gets right, 50 (25%)" in text and "logistic (run = two) gets right, 80 (40%)" in text
    assert text.partition("L∞ summary")[2].partition("##")[0].count("| logistic, run = ") == 2


def test_each_run_keeps_its_transfers():
    stored("one", 45), stored("two", 90)
    results = merge([Path("one"), Path("two")])
    table = pd.read_csv(io.BytesIO(csv_files(results)["transfer.csv"]))
    assert table.groupby("run")["accuracy"].agg(set).to_dict() == {"one": {0.1}, "two": {0.2}}
    assert [panel.title.partition(":")[0] for panel in draw_transfer(results).panels] == ["one", "two"]


def test_run_json_names_no_category_that_was_not_screened():
    stored("shown", 50, private=False)
    assert "Quill" not in Path("shown/run.json").read_text("utf-8")
    assert "to another category" in "".join(result_blocks(merge([Path("shown")])))


def test_a_folder_of_format_1_gets_a_summary_from_its_curves():
    (model,) = model_curves(merge([save("old", grid=(0.0, 0.1, 0.2), open_rows=3)]))
    assert model.summaries == (CellSummary(model.cell, 0.95, 0.2, pytest.approx((95 + 2 * 80 + 50) / 400), 3),)
