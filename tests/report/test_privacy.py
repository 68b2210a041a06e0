"""The files that get shared hold no row of a user's data, unless that was asked for."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import command, in_own_folder, write_spec  # noqa: F401
from sklearn.linear_model import LogisticRegression

import advcli

SHARED = ("report.html", "results.md", "results.csv", "classes.csv", "run.json", "accuracy.svg", "spec.yaml")


def page(folder="out"):
    return Path(folder, "report.html").read_text("utf-8")


def shows_rows(text):
    return bool(re.search(r"data:image|decision boundary</h2>|Row \d", text))


def test_no_value_of_a_table_is_shared_whatever_the_cache_holds(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    values = np.random.default_rng(0).integers(10_000, 99_999, (60, 2))
    frame = pd.DataFrame(values, columns=["income", "debt"])
    frame.assign(y=frame.income > frame.debt).to_csv("rows.csv", index=False)
    write_spec(dataset="rows.csv", model="logistic", train={}, epsilon=[0.5, 9], threat={"bounds": "data"})

    def quoted():
        texts = [Path("out", name).read_text("utf-8") for name in SHARED] + [Path("summary.md").read_text("utf-8")]
        numbers = re.findall(r"(?<![\w.])\d\d,?\d{3}(?!\w)", " ".join(texts))
        return {int(number.replace(",", "")) for number in numbers} & set(values.ravel().tolist())

    for flags in ([], ["--save-examples"], [], ["--save-examples"]):
        command("run", "tiny.yaml", "--out", "out", *flags)
        assert bool(quoted()) == shows_rows(page()) == Path("out/examples").exists() == bool(flags)
        assert ("mean change" in page()) != bool(flags)


def test_no_spelling_of_a_cell_is_shared():
    frame = pd.DataFrame({"x": np.arange(40.0) % 7, "doctor": ["Quill", "quill", "Other", "Other"] * 10})
    frame.assign(y=frame.x > 3).to_csv("rows.csv", index=False)
    run = advcli.run({"dataset": "rows.csv", "model": "logistic", "epsilon": 0.5}, out="out")
    assert any("Quill" in notice for notice in run.notices)
    assert not any("quill" in Path("out", name).read_text("utf-8").lower() for name in SHARED)


@pytest.mark.parametrize("save", [False, True])
def test_images_from_memory_are_shown_only_on_request(save):
    images = np.random.default_rng(0).random((40, 4, 4))
    labels = images[:, 0, 0] > 0.5
    model = LogisticRegression(C=100).fit(images.reshape(40, -1), labels)
    advcli.evaluate(model, images, labels, epsilon=0.3, units="raw", out="out", save_examples=save)
    assert shows_rows(page()) == save


def test_built_in_rows_are_shown_but_not_a_test_file_beside_them():
    spec = {"dataset": "moons", "model": "logistic", "epsilon": 0.5}
    assert shows_rows(page(advcli.run(spec).folder))
    x = np.random.default_rng(0).normal(size=(30, 2))
    np.savez("mine.npz", x=x, y=(x[:, 1] < 0).astype(int))
    assert not shows_rows(page(advcli.run(spec | {"dataset": {"name": "moons", "test": "mine.npz"}}).folder))
