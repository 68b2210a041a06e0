"""The threat's keys as a user meets them: in a spec file, in errors, in the report and in `compare`."""

import csv
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from command import contents, in_own_folder  # noqa: F401
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import load_spec, net, observe, run_without_files

import advcli
from advcli.errors import InputError
from advcli.runner.inputs import load_inputs
from advcli.runner.options import Options
from advcli.runner.plan import load_plan
from advcli.spec.dump import dump_spec
from advcli.store.comparable import check_comparable
from advcli.store.folder import read_folder
from advcli.store.merge import merge

SPEC = {"dataset": "rows.csv", "model": "logistic", "norm": "l0", "epsilon": [1, 2]}


@pytest.fixture(autouse=True)
def rows(in_own_folder):  # noqa: F811
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"pay_a": rng.integers(1, 50, 200), "pay_b": rng.integers(1, 50, 200) / 2})
    frame["job"], frame["savings"] = rng.choice(["cook", "=nurse"], 200), rng.choice(["low", "mid", "high"], 200)
    frame[["home_own", "home_rent"]] = np.eye(2, dtype=int)[rng.integers(2, size=200)]
    score = frame.pay_a + 20 * (frame.job == "=nurse") + 10 * (frame.savings == "high") + rng.normal(0, 3, 200)
    frame.insert(1, "risk", np.where(score > 35, "good", "bad"))
    frame.to_csv("rows.csv", index=False)
    return frame


def run(out="out", save_examples=False, **keys):
    spec = SPEC | {"dataset": {"path": "rows.csv", "label": "risk"}} | keys
    return advcli.run(spec, out=out, save_examples=save_examples, jobs=1, cache=False)


def load(text):
    Path("spec.yaml").write_text(f"dataset: {{path: rows.csv, label: risk}}\nmodel: logistic\n{text}\n")
    return load_inputs(load_plan(Path("spec.yaml")), Options(jobs=1))


@pytest.mark.parametrize(
    ("threat", "line", "words"),
    [
        ("from:\n  - bad\n  - ugly", 8, "there is no class `ugly`"),
        ("to: god", 6, "there is no class `god`"),
        ("from: bad\n  to: bad", 7, "is the class in `from`"),
        ("from: Bad\n  to: bad", 6, "no test row attacks"),
        ("only:\n  - job\n  - wage_*", 8, "`wage_*` matches no column"),
        ("only: [jbo]", 6, "did you mean `job`"),
        ("integer: j*", 6, "matches no column that `threat.integer` applies to"),
        ("integer: pay_*", 6, "`pay_b` is declared an integer column"),
        ("only: job\n  frozen: job", 6, "`frozen` and `only` both name `job`"),
        ("reach: -5%", 6, "of 0 or more"),
        ("reach: {'pay_*': 1, '*_a': 2}", 6, "`pay_a` is given two values"),
        ("reach: {job: 1}", 6, "give its order"),
        ("increase_only: job", 6, "give its order"),
        ("categories: {savings: {order: [low, mid, high]}}\n  reach: {savings: 5%}", 7, "cannot be a percentage"),
        ("categories:\n    job:\n    savings:\n      order: [low, high]", 9, "leaves out `mid`"),
        ("categories:\n    savings: {order: [low, mid, high, top]}", 7, "has no category `top`"),
        ("categories:\n    savings: {order: [low, mid, low]}", 7, "repeats a category"),
        ("categories:\n    savings: [low, mid, high]", 7, "write `{order: [...]}`"),
        ("categories:\n    job: {cost: 0}", 7, "above 0"),
        ("categories:\n  - job\n  - jobs", 8, "there is no column `jobs`"),
        ("categories: {pay: {columns: 'pay_*'}}", 6, "are not the dummies of one column"),
        ("categories: {job: {columns: 'home_*'}}", 6, "another column's name"),
        ("categories: {home: {columns: 'home_*'}, home_own: 2}", 6, "takes in `home_own` twice"),
        ("categories: {home: {columns: 'home_*'}}\n  frozen: home_own", 6, "only some of the dummy columns"),
        ("only: pay_a\n  reach: 0", 5, "nothing can move"),
    ],
)
def test_a_mistake_is_told_with_its_line(threat, line, words):
    with pytest.raises(InputError) as error:
        load(f"norm: l0\nepsilon: 1\nthreat:\n  {threat}")
    assert str(error.value).startswith(f"spec.yaml:{line}: ") and words in str(error.value)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("norm: l0\nepsilon: [1, 1.5]", 4),
        ("epsilon:\n  linf: 0.5\n  l0: {stop: 3}", 5),
        ("norm: [linf, l0]\nepsilon: 1\nalpha: 0.5\ntrain: {epsilon: 0.5}", 6),
    ],
)
def test_l0_takes_no_fraction(text, line):
    with pytest.raises(InputError, match=rf"^spec.yaml:{line}: under l0, `(train.)?epsilon` counts"):
        load(text)


@pytest.mark.parametrize(
    ("threat", "linf", "l0"),
    [
        ("{}", "pay_a pay_b home_own home_rent", "pay_a pay_b home_own home_rent job savings"),
        ("{categories: all, frozen: ['*_*', savings]}", "job", "job"),
        ("{only: [job, 'P*', 's*'], frozen: pay_b}", "pay_a job", "pay_a job savings"),
        ("{only: [home, 0], categories: {home: {columns: 'home_*'}, pay_a: 2}}", "pay_a home", "pay_a home"),
    ],
)
def test_what_can_change_under_each_norm(threat, linf, l0):
    inputs = load(f"norm: [linf, l0]\nepsilon: 1\nthreat: {threat}")
    for norm, expected in (("linf", linf), ("l0", l0)):
        found = inputs.threats[norm]
        numbers = np.array(inputs.dataset.columns)[found.rules.moves].tolist()
        assert [*numbers, *(rule.name for rule in found.categories)] == expected.split()
    spec = load_spec("spec.yaml")
    Path("again.yaml").write_text(dump_spec(spec, Path()))
    assert load_spec("again.yaml") == spec


def test_what_a_key_cannot_do_is_said():
    notices = load("norm: l0\nepsilon: 1\nthreat: {reach: 10%, units: raw}").notices
    assert any("`threat.reach` is less than one step" in each and "`home_own`" in each for each in notices)
    assert any("`units` can have no effect" in each for each in notices)
    with pytest.raises(InputError, match="no column holds categories"):
        run_without_files({"dataset": "iris", "model": "logistic", "epsilon": 1, "threat": {"categories": "all"}})


def test_a_star_in_a_name_is_no_pattern_and_a_bracket_is_plain():
    x = pd.DataFrame(np.eye(4), columns=["a*", "ab", "c[", "c[d]"])
    model = net((np.outer([1, 1, 2, 1], [0, 1]), [9, 0]))
    for only, expected in (("a*", [0]), ("c[*", [2, 3])):
        seen = observe(model, x, [0] * 4, 4, norm="l0", only=only, reach=100)
        assert np.flatnonzero(seen.examples[0] != x.iloc[0]).tolist() == expected[:1]
        assert [at for at, column in enumerate(seen.run.columns["l0"]) if column.rises] == expected


def test_the_report_and_the_csv_tell_the_lies(rows):
    threat = {"from": "bad", "only": ["job", "pay_a"], "reach": "10%", "integer": "pay_a"}
    found = run(threat=threat, save_examples=True, expect={"epsilon": 1, "class": "good", "min": 0.8})
    verdicts = pd.DataFrame(found.rows).query("label == 'bad' and broken_at != 0")
    header, *lines = csv.reader(Path("out/examples/logistic_l0.csv").read_text().splitlines())
    saved = pd.DataFrame(lines, columns=header)
    assert header == [*rows.columns, "row", "epsilon", "predicted", "changed"] and found.passed
    assert saved.row.astype(int).tolist() == verdicts.dropna(subset="broken_at").row.tolist()
    assert (set(saved.risk), set(saved.predicted)) == ({"bad"}, {"good"}) and "'=nurse" in set(saved.job)
    first = saved.query("epsilon == '1'")
    said = (
        f"Of the {len(verdicts)} bad rows that logistic gets right, {len(first)} ({len(first) / len(verdicts):.0%}) "
        f"are taken for good after changing one column. The most used (is|are) job ({sum(first.changed == 'job')})"
    )
    for text in (repr(found), Path("out/results.md").read_text("utf-8"), Path("out/report.html").read_text("utf-8")):
        text = " ".join(re.sub(r"</?code>|[`\\]", "", text).split())
        assert re.search(re.escape(said).replace(r"\(is\|are\)", "(is|are)"), text) and "to =nurse" in text
    assert "<td>job</td><td>cook</td><td>=nurse</td>" in Path("out/report.html").read_text("utf-8")


def test_a_rare_category_is_not_shared(rows):
    rows.loc[rows.query("risk == 'good'").pay_a.nsmallest(9).index, "job"] = "Quill"
    rows.to_csv("rows.csv", index=False)
    for save in (False, True):
        run(threat={"from": "bad", "only": "job"}, model={"kind": "logistic", "C": 100}, save_examples=save)
        shared = b"".join(data for name, data in contents("out").items() if "/" not in name)
        assert (b"Quill" in shared, b"to a rare category" in shared) == (save, not save)


def test_compare_knows_every_key_and_takes_a_further_norm(monkeypatch):
    monkeypatch.setattr("advcli.report.files.render", lambda *arguments: {})
    order = {"savings": {"order": ["low", "mid", "high"]}}
    base = {"from": "bad", "reach": 5, "categories": order}
    old = read_folder(run("old", threat=base).folder)
    both = run("both", threat=base | {"from": "Bad"}, norm=["linf", "l0"]).folder
    check_comparable(old, read_folder(both))
    merged = merge([old.path, both])
    assert (merged.units["l0"], merged.units["linf"]) == ("changed columns", "standard deviations")
    changes = [{"from": "good"}, {"reach": "5%"}, {"reach": 4}, {"frozen": "job"}, {"increase_only": "savings"}]
    for change in [
        *changes,
        {"from": None, "to": "bad"},
        {"categories": {"savings": {"order": ["mid", "low", "high"]}}},
    ]:
        with pytest.raises(InputError, match="different units, bounds or column rules"):
            check_comparable(old, read_folder(run("new", threat=base | change).folder))


def test_a_model_that_rejects_a_category_is_not_given_it(rows):
    x, known = rows[["savings", "pay_a"]], rows.savings != "high"
    columns = make_column_transformer((OneHotEncoder(), ["savings"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(x[known], rows.risk[known])
    rows[known].to_csv("test.csv", index=False)
    pytest.importorskip("skops.io").dump(model, "strict.skops")
    dataset = {"path": "rows.csv", "test": "test.csv", "label": "risk"}
    Path("spec.yaml").write_text(yaml.safe_dump(SPEC | {"dataset": dataset, "model": "strict.skops"}))
    (lookup,) = load_inputs(load_plan(Path("spec.yaml")), Options(jobs=1)).encoded["strict"].lookups["l0"]
    assert lookup.names == ("low", "mid")


def test_a_target_must_be_a_rival():
    spec = {"dataset": "iris", "model": "logistic", "epsilon": 3, "threat": {"to": "virginica"}}
    with pytest.raises(InputError, match="no row aims at the target `setosa`"):
        run_without_files(spec | {"attack": {"kind": "pgd", "target": "setosa"}})
    found = run_without_files(spec | {"attack": {"kind": "pgd", "target": "virginica"}})
    assert [each["target_hit"] for each in found.records if each["method"] == "pgd:virginica"] == [0, 1]
    assert {row["broken_at"] for row in found.rows if row["label"] == "virginica"} <= {None, 0}


def test_a_thousand_categories_take_little_memory():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=2000), "zip": [f"z{each % 1000}" for each in range(2000)]})
    frame.assign(y=frame.a + rng.normal(size=2000) > 0).to_csv("wide.csv", index=False)
    spec = SPEC | {
        "dataset": {"path": "wide.csv", "limit": 400},
        "model": ["logistic", "mlp"],
        "train": {"epochs": 1},
        "threat": {"reach": 0.1},
    }
    tracemalloc.start()
    try:
        found = run_without_files(spec)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150e6 and found.accuracy(2) == found.accuracy(2, "certified") < found.accuracy(0)
