"""A model that has become far worse on one class passes no gate and no comparison, and is never called best."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from command import cache_entries, command, in_own_folder, table, write_spec  # noqa: F401
from sklearn.linear_model import LogisticRegression

import advcli
from advcli.store.compare import compare
from advcli.store.merge import merge

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"
# Good rows lie at -3 to 1, and bad ones at 0.05 to 1.95.
X = np.r_[np.linspace(-3, 1, 180), np.linspace(0.05, 1.95, 20)][:, None]
Y = np.array(["good"] * 180 + ["bad"] * 20)


def cut_at(threshold):
    """Says `bad` above the threshold."""
    model = LogisticRegression().fit([[0], [1]], ["good", "bad"])
    model.coef_[:], model.intercept_[:] = -1, threshold
    return model


def scored(threshold, out=None, **keys):
    return advcli.evaluate(cut_at(threshold), X, Y, epsilon=[0.1], units="raw", attack="auto", out=out, **keys)


def minimal(folder):
    """What the manual says to commit."""
    Path("minimal").mkdir()
    for name in ("results.csv", "run.json"):
        shutil.copy(Path(folder, name), "minimal")
    return Path("minimal")


def test_classes_csv_counts_each_class():
    scored(0.5, "out")
    rows = table("out/classes.csv")
    assert list(rows[0]) == [*table("out/results.csv")[0], "class"] and len(rows) == 8
    for row in rows:
        members, epsilon = X[row["class"] == Y], float(row["epsilon"])
        pushed = members + (epsilon if row["class"] == "good" else -epsilon)
        correct = (cut_at(0.5).predict(pushed) == row["class"]).sum()
        assert (int(row["rows"]), int(row["correct"])) == (len(members), correct)


def test_a_gate_on_a_class():
    floors = [("BAD", "worst", 0.7), ("bad", "certified", 0.71), ("good", "worst", 0.8)]
    run = scored(0.5, expect=[{"epsilon": 0.1, "class": name, "method": how, "min": low} for name, how, low in floors])
    assert [gate.passed for gate in run.gates] == [True, False, True]
    assert "(14 of 20 rows)" in run.gates[1].detail and "class bad" in run.gates[1].name


@pytest.mark.parametrize(
    ("keys", "gate", "said"),
    [
        ({}, {"class": "rose"}, "the classes are `setosa`"),
        ({}, {"class": "setosa", "method": "fgsm"}, "cannot judge `fgsm`"),
        ({"dataset": "rows.npz", "threat": {"units": "raw"}}, {"class": 2}, "no test row"),
    ],
)
def test_a_gate_on_a_class_that_cannot_be_judged_is_refused_before_training(keys, gate, said):
    np.savez("rows.npz", x_train=X[:30], y_train=np.arange(30) % 3, x_test=X[:10], y_test=np.arange(10) % 2)
    write_spec(expect=[{"epsilon": 0.2, "min": 0.5} | gate], **keys)
    with pytest.raises(advcli.InputError, match=said):
        advcli.run("tiny.yaml")
    assert not cache_entries()
    assert said in command("check", "tiny.yaml", code=2)[1]


def test_a_built_in_class_is_known_by_its_number_too():
    expect = [{"epsilon": 0, "min": 0.5, "class": name} for name in (0, "malignant")]
    run = advcli.run({"dataset": "breast_cancer", "model": "logistic", "epsilon": 0.1, "expect": expect})
    assert run.gates[0].detail == run.gates[1].detail and "of 53 rows" in run.gates[0].detail


def test_a_fall_in_one_class_fails_a_comparison_though_accuracy_rose():
    old, new = scored(0.5, "old"), scored(1.2, "new")
    assert new.accuracy(0) > old.accuracy(0) and new.accuracy(0.1) > old.accuracy(0.1)
    for baseline in (Path("old"), minimal("old")):
        (gate,) = compare(baseline, Path("new"), 0.01, 0.1).gates
        assert not gate.passed and "class `bad` fell" in gate.detail and "(7 of 20 rows)" in gate.detail
    command("compare", "old", "new", "--max-drop", "1%", code=1)
    command("compare", "old", "new", "--max-class-drop", "34%", code=1)
    document = json.loads(command("compare", "old", "new", "--max-class-drop", "35 %", "--json")[0])
    assert min(change["change"] for change in document["classes"]) == -0.35


@pytest.mark.parametrize(("threshold", "passed"), [(0.7, True), (0.8, False)])
def test_a_class_may_lose_two_rows(threshold, passed):
    scored(0.5, "old"), scored(threshold, "new")
    assert compare(Path("old"), Path("new"), 0.01, 0).gates[0].passed == passed


def test_a_model_that_predicts_one_class_fails_every_gate_and_comparison():
    expect = [{"epsilon": 0.1, "min": 0.5, "method": "certified"}, {"epsilon": 0, "min": 0.5, "class": "good"}]
    run = scored(9, "old", expect=expect)
    assert run.accuracy(0.1, "certified") == 0.9
    assert all(not gate.passed and "predicts only `good`" in gate.detail for gate in run.gates)
    scored(9, "new")
    (gate,) = compare(Path("old"), minimal("new"), 0.5, 1).gates
    assert not gate.passed and "predicts only `good`" in gate.detail
    assert advcli.evaluate(cut_at(9), X[:50], Y[:50], epsilon=0.1, units="raw", expect=expect).passed


def test_unequal_classes_show_the_base_rate_and_the_weakest_class():
    shown = repr(scored(0.5, "out"))
    lines = [line.split() for line in shown.splitlines()]
    assert ["class", "bad", "75.0", "70.0"] in lines and ["always", "good", "90.0", "90.0"] in lines
    assert "Always answering <code>good</code> scores 90.0%" in Path("out/report.html").read_text("utf-8")
    drawn = Path("out/accuracy.svg").read_text("utf-8")
    assert "base rate (always good)" in drawn and "weakest class (bad)" in drawn
    equal = advcli.evaluate(cut_at(0.5), X[160:], Y[160:], epsilon=0.1, units="raw")
    assert "base rate" not in repr(equal) and "weakest" not in repr(equal)


@pytest.mark.parametrize(("threshold", "said"), [(1.8, "given up class `bad`"), (9, "predicts only `good`")])
def test_a_model_that_gave_up_a_class_is_never_best_and_every_output_says_so(threshold, said, monkeypatch):
    import joblib

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    pd.DataFrame({"x": X[:, 0], "y": Y}).to_csv("rows.csv", index=False)
    for name, cut in (("useful", 0.5), ("lazy", threshold)):
        joblib.dump(cut_at(cut), f"{name}.joblib")
        spec = {"dataset": {"path": "rows.csv", "test": "all"}, "model": f"{name}.joblib", "threat": {"units": "raw"}}
        write_spec(f"{name}.yaml", **spec, epsilon=0.1, train={})
        run = advcli.run(f"{name}.yaml", out=name, trust_pickle=True)
    assert run.accuracy(0.1) >= 0.9

    merged = " ".join(command("report", "useful", "lazy")[0].split())
    assert "the accuracy of useful is exactly 83.5%" in merged and "lazy is not ranked" in merged
    assert "best" not in merged and said in merged
    assert said in Path("report/results.md").read_text("utf-8")
    assert said.replace(" `", " <code>").replace("`", "</code>") in Path("report/report.html").read_text("utf-8")
    assert len(table("report/classes.csv")) == 16

    out, err = command("run", "lazy.yaml", "--trust-pickle", "--out", "again", "-q", "--json", "--junit", "gates.xml")
    assert said in err and any(said in check["text"] for check in json.loads(out)["checks"])
    assert said in ElementTree.parse("gates.xml").find(".//system-out").text
    assert said in Path("summary.md").read_text("utf-8")
    Path("summary.md").unlink()
    assert said in command("compare", "lazy", "again", "-q", code=int(threshold == 9))[1]
    assert said in Path("summary.md").read_text("utf-8")


def test_format_1_still_compares_and_merges():
    old = FORMAT_1 / "baseline"
    fresh = advcli.run(FORMAT_1 / "gate.yaml", out="new")
    comparison = compare(old, Path("new"), 0, 0)
    assert comparison.gates[0].passed and {change["change"] for change in comparison.class_changes} == {0}
    assert sorted(map(str, merge([old]).class_records)) == sorted(map(str, merge([Path("new")]).class_records))
    assert merge([Path("new")]).class_records == fresh.class_records
    command("report", old, "new")

    bare = compare(minimal(old), Path("new"), 0, 0)
    assert bare.gates[0].passed and "classes were not compared" in bare.self_checks[-1].text
    assert "no counts by class" in command("report", "minimal", "new", "--quiet")[1]
    shutil.copytree(old, "reused")
    assert advcli.run(FORMAT_1 / "gate.yaml", out="reused").records == fresh.records
