import csv
import io
import json
import math
from pathlib import Path

import pytest
import yaml

from advcli.errors import InputError
from advcli.report.delimited import results_csv
from advcli.results import CELL, COLUMNS
from advcli.runner.compare import compare
from advcli.runner.folder import publish
from advcli.runner.merge import merge
from advcli.runner.stored import read
from advcli.spec.dump import dump_spec
from advcli.spec.loader import load_spec

GRID = (0.0, 0.031372549020, 0.2)
BREAKS = [0.0] * 5 + [0.03] * 15 + [0.2] * 30 + [math.inf] * 50
FGSM = {"kind": "fgsm", "steps": None, "step_size": None, "restarts": None, "target": None}
PGD = FGSM | {"kind": "pgd", "steps": 40, "step_size": "auto", "restarts": 2}
AUTO = FGSM | {"kind": "auto"}
RUN = {
    "format": 1,
    "name": "exp",
    "unit": "pixels",
    "fingerprints": {"test_rows": "aa", "threat": "bb", "models": {}},
    "certify": "bounds",
    "attacks": {"fgsm": FGSM, "pgd": PGD, "auto": AUTO},
    "linear": [],
}


def table(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def save(name, breaks=BREAKS, grid=GRID, models=("mlp",), norm="linf", seed=0, open_rows=1, spec=None, **run):
    """A result folder in which test row i breaks at `breaks[i]`."""
    results, rows = [COLUMNS], [(*CELL, "row", "label", "broken_at", "certified_to")]
    for model in models:
        cell = (model, norm, 1.0, None, None, seed)
        for epsilon in grid:
            worst = sum(at > epsilon for at in breaks)
            for method, correct in (("worst", worst), ("certified", worst - open_rows)):
                results.append(
                    ("digits", *cell, method, epsilon, len(breaks), correct, correct / len(breaks), 0, 1, "")
                )
        for row, at in enumerate(breaks):
            rows.append((*cell, row, "x", next((epsilon for epsilon in grid if at <= epsilon), None), None))
    files = {"results.csv": table(results), "rows.csv": table(rows), "run.json": json.dumps(RUN | run).encode()}
    publish(Path(name), files | ({"spec.yaml": yaml.safe_dump(spec).encode()} if spec else {}))
    return Path(name)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_old_new_change_and_the_rows_that_newly_broke():
    breaks = list(BREAKS)
    breaks[20], breaks[60], breaks[61], breaks[0] = 0.03, 0.2, 0.2, 0.03
    retrained = RUN["fingerprints"] | {"models": {"mlp": "cc"}}
    comparison = compare(save("old"), save("new", breaks, fingerprints=retrained), 0.01)
    assert comparison.rows == (
        ("mlp, L∞", "0", "0.950", "0.960", "+0.010"),
        ("mlp, L∞", "0.0313725", "0.800", "0.790", "-0.010"),
        ("mlp, L∞", "0.2", "0.500", "0.480", "-0.020"),
    )
    assert [change["passed"] for change in json.loads(json.dumps(comparison.changes))] == [True, True, False]
    assert comparison.newly_broken == {"mlp, L∞": (20, 60, 61)}
    [gate] = comparison.gates
    assert not gate.passed and not comparison.passed
    assert "0.500 to 0.480 at ε = 0.2 (2 of 100 rows)" in gate.detail


@pytest.mark.parametrize("points", [0, 1, 3, 7, 29])
def test_a_fall_of_exactly_the_limit_passes(points):
    for lost, passed in ((points, True), (points + 1, False)):
        assert compare(save("old"), save("new", BREAKS[: 100 - lost] + [0.2] * lost), points / 100, 1).passed == passed


def test_a_finer_sweep_and_more_models_change_nothing():
    comparison = compare(save("old"), save("new", grid=(*GRID[:1], 0.03, *GRID[1:], 9), models=("mlp", "more")), 0)
    assert (comparison.passed, comparison.newly_broken, len(comparison.rows)) == (True, {}, 3)
    assert comparison.notices == ("more, L∞ is not in the baseline, so it was not judged",)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: edit(path, lambda data: data[:200])])
def test_a_baseline_needs_no_rows_csv(spoil):
    spoil(save("old") / "rows.csv")
    comparison = compare(Path("old"), save("new", [0.2] * 100), 0.01)
    assert (comparison.passed, comparison.newly_broken) == (False, {})
    assert "no rows.csv" in comparison.notices[0]


def with_pgd(**settings):
    return {"attacks": {"fgsm": FGSM, "pgd": PGD | settings, "auto": AUTO}}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ({}, {"fingerprints": {"test_rows": "other", "threat": "bb"}}, "different test rows"),
        ({}, {"breaks": BREAKS[1:]}, "different test rows"),
        ({}, {"fingerprints": {"test_rows": "aa", "threat": "other"}}, "different units, bounds"),
        ({}, {"norm": "l2"}, "measured under linf"),
        ({}, {"seed": 1}, "lacks the baseline's mlp, L∞, seed 0"),
        ({"models": ("mlp", "other")}, {}, "no model `other`"),
        ({}, {"grid": GRID[:2]}, "ε = 0.2"),
        ({}, {"attacks": {"fgsm": FGSM}}, "ran the attack `pgd`"),
        ({}, with_pgd(kind="noise"), "ran the attack `pgd`"),
        ({}, with_pgd(target="random"), "ran the attack `pgd`"),
        ({}, with_pgd(steps=39), "`steps` is 39, and was 40"),
        ({}, with_pgd(steps=80, restarts=1), "`restarts` is 1"),
        ({}, with_pgd(step_size=0.5), "`step_size` is 0.5"),
        ({"certify": "exact"}, {}, "exact search"),
        ({"linear": ["mlp"], "attacks": {}}, {"attacks": {}}, "`auto` did not attack"),
        ({"attacks": {"fgsm": FGSM}}, {"attacks": {"fgsm": FGSM}}, "`auto` did not attack"),
        ({"linear": ["mlp"], "certify": "exact"}, {"linear": ["mlp"], "open_rows": 1}, "exact search"),
        ({"models": ()}, {}, "no rows"),
        ({"format": 3}, {}, "newer advcli"),
    ],
)
def test_a_comparison_that_means_nothing_is_refused(old, new, message):
    with pytest.raises(InputError, match=message):
        compare(save("old", **old), save("new", **new), 0.01)


@pytest.mark.parametrize(
    "new",
    [
        with_pgd(steps=80, restarts=3),
        {"attacks": {"one": FGSM, "weak": PGD | {"steps": 2}, "renamed": PGD, "auto": AUTO}},
        {"certify": "none"},
        {"certify": "exact"},
        {"attacks": {}, "linear": ["mlp"], "open_rows": 0},
    ],
)
def test_methods_that_are_no_weaker_are_accepted(new):
    assert compare(save("old"), save("new", **new), 0).passed


@pytest.mark.parametrize("max_drop", [math.nan, math.inf, -0.01, 1, 5])
def test_a_limit_that_cannot_fail_is_refused(max_drop):
    with pytest.raises(InputError, match="--max-drop"):
        compare(save("old"), save("new"), max_drop)


@pytest.mark.parametrize(
    ("old", "message"),
    [("absent", "no such"), ("link", "itself"), ("new/../new", "itself"), ("new/run.json", "a file"), (".", "mean")],
)
def test_a_baseline_must_be_another_result_folder(old, message):
    Path("link").symlink_to(save("new"))
    with pytest.raises(InputError, match=message):
        compare(Path(old), Path("new"), 0.01)


def resaved(data):
    """With a BOM, quotes, CRLF, shorter numbers, a new column, a blank row, and sorted another way."""
    header, *rows = csv.reader(io.StringIO(data.decode()))
    rows = [[cell.removesuffix(".0").removeprefix("'") for cell in row] + ["note"] for row in reversed(rows)]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([[*header, "notes"], *rows, [""] * 16])
    return text.getvalue().encode("utf-8-sig")


def test_a_resaved_baseline_reads_the_same():
    old, new = (save(name, models=("'=é, x",)) for name in ("old", "new"))
    expected = compare(old, new, 0)
    edit(old / "results.csv", resaved)
    for name in ("run.json", "rows.csv"):
        edit(old / name, lambda data: data.replace(b"\n", b"\r\n"))
    assert compare(old, new, 0) == expected
    assert expected.gates[0].name == "=é, x, L∞"


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (b",", b";", "comma-separated"),
        (b"0.03137254902", b"0.0313725", "rounded"),
        (b",50,0.5,", b",40,0.4,", "edited"),
        (b",50,0.5,", b",50,0.4,", "not 50 of 100"),
        (b",50,", b",nan,", "results.csv:6: `correct`"),
        (b"mlp", b"ml\xe9", "UTF-8"),
    ],
)
def test_a_changed_baseline_is_refused(before, after, message):
    edit(save("old") / "results.csv", lambda data: data.replace(before, after))
    with pytest.raises(InputError, match=message):
        read(Path("old"))


@pytest.mark.parametrize("name", ["results.csv", "run.json"])
def test_a_file_cut_anywhere_is_refused(name):
    path = save("old") / name
    whole = path.read_bytes()
    for end in range(len(whole) - 1):
        path.unlink()
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match=name):
            read(path.parent)


def merged(*folders):
    results, keys = merge(folders)
    return keys, list(dict.fromkeys(tuple(record[key] for key in keys) for record in results.records))


def spec(**sections):
    return {"name": "exp", "dataset": {"path": "../d.csv"}, "model": [{"kind": "mlp", "hidden": [64]}]} | sections


def test_merge_adds_what_differed():
    one = save("one", spec=spec(train={"epochs": 5, "steps": 3}, seed=[0]))
    changes = {"train": {"epochs": 9, "steps": 3}, "threat": {"frozen": ["a", "b"]}, "dataset": {"path": "../../d.csv"}}
    two = save("deeper/two", spec=spec(name="two", seed=[1], **changes))
    assert merged(one, two) == (("threat.frozen", "train.epochs"), [(None, 5), ("a, b", 9)])
    results, _ = merge([one, two, Path("deeper/../one")])
    assert (len(results.records), results.unit) == (12, "pixels")
    assert results.records[0].items() >= {"model": "mlp", "train_norm": None, "correct": 95, "epsilon": 0}.items()


def test_merge_repeats_no_column():
    logistic = save("logistic", models=("logistic",), spec=spec(model=[{"kind": "logistic", "C": 1.0}]))
    mlp, seeded = save("mlp", spec=spec()), save("seeded", seed=1, spec=spec(seed=[1]))
    assert merged(logistic, mlp, seeded)[0] == ()
    stiff = save("stiff", models=("logistic",), spec=spec(model=[{"kind": "logistic", "C": 0.1}]))
    assert merged(logistic, stiff, mlp) == (("model.C",), [(1.0,), (0.1,), (None,)])


def test_merge_always_tells_curves_apart():
    wide = save("wide", spec=spec(model=[{"kind": "mlp", "hidden": [8, 8]}]))
    assert merged(save("narrow", spec=spec()), wide) == (("model.hidden",), [("64",), ("8, 8",)])
    assert merged(save("a/exp"), save("b/exp")) == (("run",), [("a/exp",), ("b/exp",)])
    other_rows = save("other", seed=1, fingerprints={"test_rows": "other", "threat": "bb"})
    assert merged(wide, other_rows) == (("run",), [("wide",), ("other",)])


def test_merge_never_passes_two_units_off_as_one():
    folders = [save("one"), save("two", unit="standard deviations")]
    assert merged(*folders) == (("unit",), [("pixels",), ("standard deviations",)])
    results, _ = merge(folders)
    assert results.unit == "each run's own unit"
    assert "not comparable" in results.notices[-1]


def test_what_advcli_writes_is_read_back():
    records = tuple(record | {"model": "'=a;b"} for record in read(save("source")).records)
    Path("data.csv").write_text("x,y\n")
    Path("exp.yaml").write_text("{dataset: data.csv, model: [logistic, mlp], epsilon: 0.1}")
    overrides = {"one": ["train.learning_rate=1e-5"], "deeper/two": ["train.learning_rate=0.1", "epsilon=0.2"]}
    for name, settings in overrides.items():
        text = dump_spec(load_spec("exp.yaml", settings), Path(name))
        files = {"results.csv": results_csv(records), "spec.yaml": text.encode(), "run.json": json.dumps(RUN).encode()}
        publish(Path(name), files)
    assert read(Path("one")).records == records
    assert merged(*map(Path, overrides)) == (("train.learning_rate",), [(1e-5,), (0.1,)])
