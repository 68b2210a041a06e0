import csv
import io
import json
import math
from pathlib import Path

import pytest
from command import in_own_folder  # noqa: F401
from folders import AUTO, BREAKS, FGSM, GRID, PGD, RUN, save

from advcli.errors import InputError
from advcli.store import compare as comparing
from advcli.store.folder import read_folder


def compare(old, new, max_drop):
    return comparing.compare(old, new, max_drop, max_class_drop=1)


def passed(comparison):
    return all(gate.passed for gate in comparison.gates)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def test_old_new_change_and_the_rows_that_newly_broke():
    breaks = list(BREAKS)
    breaks[20], breaks[60], breaks[61], breaks[0] = 0.03, 0.2, 0.2, 0.03
    retrained = RUN["fingerprints"] | {"models": {"mlp": "cc"}}
    comparison = compare(save("old"), save("new", breaks, fingerprints=retrained), 0.01)
    changes = json.loads(json.dumps(comparison.changes["mlp, L∞"]))
    assert list(map(comparing.figures, changes)) == [
        ("0.950", "0.960", "+0.010"),
        ("0.800", "0.790", "-0.010"),
        ("0.500", "0.480", "-0.020"),
    ]
    assert [change["passed"] for change in changes] == [True, True, False]
    assert comparison.newly_broken == {"mlp, L∞": [20, 60, 61]}
    [gate] = comparison.gates
    assert not gate.passed
    assert "0.500 to 0.480 at ε = 0.2 (2 of 100 rows)" in gate.detail


@pytest.mark.parametrize("points", [0, 1, 3, 7, 29])
def test_a_fall_of_exactly_the_limit_passes(points):
    for lost, verdict in ((points, True), (points + 1, False)):
        assert passed(compare(save("old"), save("new", BREAKS[: 100 - lost] + [0.2] * lost), points / 100)) == verdict


def test_a_finer_sweep_and_more_models_change_nothing():
    comparison = compare(save("old"), save("new", grid=(*GRID[:1], 0.03, *GRID[1:], 9), models=("mlp", "more")), 0)
    assert (passed(comparison), comparison.newly_broken, len(comparison.changes["mlp, L∞"])) == (True, {}, 3)
    assert comparison.notices == ["more, L∞ is not in the baseline, so it was not judged"]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: edit(path, lambda data: data[:200])])
def test_a_baseline_needs_no_rows_csv(spoil):
    spoil(save("old") / "rows.csv")
    comparison = compare(Path("old"), save("new", [0.2] * 100), 0.01)
    assert (passed(comparison), comparison.newly_broken) == (False, {})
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
        ({"certify": "exact"}, {}, "searched longer"),
        ({"linear": ["mlp"], "attacks": {}}, {"attacks": {}}, "`auto` did not attack"),
        ({"attacks": {"fgsm": FGSM}}, {"attacks": {"fgsm": FGSM}}, "`auto` did not attack"),
        ({"linear": ["mlp"], "certify": "exact"}, {"linear": ["mlp"], "open_rows": 1}, "searched longer"),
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
    assert passed(compare(save("old"), save("new", **new), 0))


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
        read_folder(Path("old"))


@pytest.mark.parametrize("name", ["results.csv", "run.json"])
def test_a_file_cut_anywhere_is_refused(name):
    path = save("old") / name
    whole = path.read_bytes()
    for end in range(len(whole) - 1):
        path.unlink()
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match=name):
            read_folder(path.parent)
