import io
import re
import statistics
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from made_up import GRID, NAMES, made_up
from rich.cells import cell_len
from rich.console import Console

from advcli.report import terminal
from advcli.report.curves import model_curves
from advcli.report.headline import answers
from advcli.report.tables import plain_table
from advcli.report.text import plain
from advcli.results import Gate, SelfCheck

LOG_GRID = (0.0, *np.geomspace(1e-4, 1, 1000).tolist())


def shown(results):
    console = Console(file=io.StringIO(), width=80, color_system=None)
    terminal.show(results, console)
    return console.file.getvalue()


def lines_of(name, text):
    return [line.split()[len(name.split()) :] for line in text.splitlines() if re.match(rf"\s*{name}  ", line)]


def answer(results):
    return answers(results, model_curves(results))[0]


def test_the_quick_start_shows_every_number():
    results, _ = made_up()
    text = shown(results)
    assert "raw units" in text and "Showing" not in text and len(text.splitlines()) < 50
    assert [float(cell) for cell in lines_of("ε", text)[0]] == list(GRID)
    cells = [("logistic", 1), ("logistic", 0.5), ("mlp-64", 1), ("mlp-64", 0.5)]
    rows = [("fgsm", "fgsm", cells)]
    for method in ("worst", "certified"):
        rows += [("exact", method, cells[:2]), (method, method, cells[2:])]
    for name, method, own_cells in rows:
        for cell, line in zip(own_cells, lines_of(name, text), strict=True):
            found = [r for r in results.records if (r["model"], r["alpha"], r["method"]) == (*cell, method)]
            assert line == [f"{100 * record['accuracy']:.1f}" for record in found]


def test_an_attack_has_a_line_only_where_it_differs_from_the_upper_curve():
    results, _ = made_up()
    records = list(results.records)
    at = next(at for at, record in enumerate(records) if record["method"] == "auto" and record["epsilon"] == 0.1)
    assert not lines_of("auto", shown(results))
    records[at] = records[at] | {"accuracy": records[at]["accuracy"] + 1 / 450}
    text = shown(replace(results, records=tuple(records)))
    assert len(lines_of("auto", text)) == 1 and "Where auto has no line, it equals exact or worst." in text


def test_an_attack_that_a_model_never_met_is_not_said_to_equal_anything():
    results, _ = made_up(alphas=[1.0])
    records = tuple(record for record in results.records if (record["model"], record["method"]) != ("mlp-64", "auto"))
    text = shown(replace(results, records=records))
    assert len(lines_of("auto", text)) == 1 and "has no line" not in text


@pytest.mark.parametrize(
    "options",
    [
        {"grid": (0.0,)},
        {"grid": (0.0, round(8 / 255, 12)), "certify": False},
        {"grid": LOG_GRID, "models": ["m"], "seeds": [0, 1]},
        {"grid": (0.0, *(1e6 + step for step in range(30)))},
        {"models": ["模型" * 40, "x" * 300], "attacks": ["long:" + "name " * 30]},
        {"models": [f"mlp-{at}" for at in range(200)], "alphas": [1.0]},
        {"norms": ["l1", "l2", "linf"], "train_epsilons": [0.05, 0.1], "seeds": [0, 1, 2]},
    ],
)
def test_tables_fit_80_columns_with_whole_rows(options):
    text = shown(made_up(**options)[0])
    assert max(map(cell_len, text.splitlines())) <= 80 and " \n" not in text
    header, grid = lines_of("ε", text)[0], options.get("grid", GRID)
    rows = lines_of("worst", text) + lines_of("exact", text) or lines_of(r"mlp-\d+", text)[:200]
    assert {len(row) for row in rows} == {len(header)} == {len(set(header))}
    assert [float(header[0]), float(header[-1])] == pytest.approx([0, grid[-1]], rel=5e-3)
    assert (f"Showing {len(header)} of {len(grid):,} ε" in text) == (len(header) < len(grid))


def test_one_open_row_under_one_seed_is_not_exact():
    results, _ = made_up(models=["logistic"], alphas=[1.0], seeds=[0, 1])
    assert len(lines_of("exact", shown(results))) == 1
    last = max(at for at, r in enumerate(results.records) if r["method"] == "certified" and r["correct"])
    records = list(results.records)
    records[last] = records[last] | {"accuracy": records[last]["accuracy"] - 1 / 450}
    text = shown(replace(results, records=tuple(records)))
    assert not lines_of("exact", text) and lines_of("worst", text) and lines_of("certified", text)


def test_without_proofs_nothing_is_exact():
    text = shown(made_up(certify=False)[0])
    assert "exact" not in text and text.count("the truth may lie below") == 1


def test_seeds_show_as_a_mean_and_a_deviation():
    results, _ = made_up(models=["m"], alphas=[1.0], seeds=[0, 1, 2], attacks=[], certify=False)
    text = shown(results)
    shares = [[100 * r["accuracy"] for r in results.records if r["epsilon"] == epsilon] for epsilon in GRID]
    assert lines_of("worst", text) == [[f"{statistics.mean(seeds):.1f}" for seeds in shares]]
    assert lines_of("± sd", text) == [[f"{statistics.stdev(seeds):.1f}" for seeds in shares]]


def test_seeds_that_agree_show_no_deviation():
    results, _ = made_up(models=["m"], alphas=[1.0])
    text = shown(
        replace(results, records=tuple(r | {"seed": s} for s in (0, 1) for r in results.records), overviews=())
    )
    assert "2 seeds" in text and "±" not in text


def test_merged_runs_are_never_averaged_or_ranked_across_threats():
    results, _ = made_up(models=["m"], alphas=[1.0])
    records = [record | {"threat.units": unit} for unit in ("raw", "std") for record in results.records]
    merged = replace(results, records=tuple(records), overviews=(), class_records=(), varying=("threat.units",))
    text = shown(merged)
    assert "m, threat.units = raw" in text and "m, threat.units = std" in text and "±" not in text
    assert "not ranked" in answer(merged)


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_the_terminal(name):
    results, _ = made_up(models=[name], attacks=[name], alphas=[1.0])
    text = shown(replace(results, name=name, gates=(Gate(name, False, name),), self_checks=(SelfCheck(name),)))
    assert text.count(plain(name).strip()) >= 6 and "FAIL" in text
    assert not re.search(r"[\x00-\x09\x0b-\x1f\u202e\udc80]", text)


def test_a_plain_table_wraps_text_and_never_numbers():
    console = Console(file=io.StringIO(), width=80, color_system=None)
    terminal.show_tables([plain_table("[b]", ["name", "old", "change"], [["word " * 40, 0.123456789012, ""]])], console)
    terminal.show_tables([plain_table("", list("abcdefgh"), [[123456789.125] * 8])], console)
    text = console.file.getvalue()
    assert "[b]" in text and "0.123456789012" in text
    assert (text.count("word"), text.count("123456789.125")) == (40, 8)


def test_showing_results_imports_no_numerics():
    code = "import sys, advcli.report.terminal, advcli.report.markdown; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "matplotlib", "jinja2"} & set(loaded)


def test_a_setting_is_not_wrapped_apart_from_its_value():
    text = io.StringIO()
    terminal.show(made_up()[0], Console(file=text, width=80))
    summary = text.getvalue().partition("L∞ summary")[2].partition("Median ε is")[0]
    assert summary.count("train ε = 0.1") == 2
