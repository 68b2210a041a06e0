"""The headline says what ε allows in the data's own terms."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import command, in_own_folder  # noqa: F401

import advcli
from advcli.report.allowance import allowance, largest_change
from advcli.results import ColumnUnit


def both_ways(name, unit, **more):
    return ColumnUnit(name, unit, rises=True, falls=True, **more)


def test_the_headline_of_a_table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=["income", "debt", "age"])
    frame = frame.assign(loans=rng.integers(0, 9, 80), branch=rng.choice(["n", "s"], 80), y=frame.income > 0)
    frame.to_csv("rows.csv", index=False)
    units = {"income": 15000, "debt": 8000, "loans": 5}
    threat = {"units": units, "frozen": ["age"], "decrease_only": ["debt"], "integer": ["loans"]}
    run = advcli.run({"dataset": "rows.csv", "model": "logistic", "epsilon": 0.5, "threat": threat}, out="out")

    said = "That ε allows income ±7,500, debt −4,000, loans ±2. 2 of the 5 columns are assumed not to change."
    for text in (repr(run), *(Path("out", name).read_text("utf-8") for name in ("results.md", "report.html"))):
        assert said in " ".join(text.split())
    assert said in " ".join(command("report", "out")[0].split())
    recorded = json.loads(Path("out/run.json").read_bytes())["columns"]
    assert {column["name"]: column["unit"] for column in recorded} == units | {"age": None, "branch": None}


@pytest.mark.parametrize(
    ("columns", "norm", "said"),
    [
        ([both_ways(str(at), 1, width=1) for at in range(784)], "linf", "That ε allows ±1 in each of 784 columns."),
        (
            [both_ways(name, 1) for name in "abc"],
            "l2",
            "Spent on one column alone, that ε allows ±2 in any of 3 columns.",
        ),
        ([both_ways(str(at), at) for at in range(1, 8)], "linf", "column 3 ±6, column 4 ±8 and 3 more."),
        ([ColumnUnit("a", 1.2345, rises=True, falls=False)], "linf", "That ε allows a +2.47."),
        (
            [both_ways("a", 1, step=5), both_ways("b", 8, step=5)],
            "linf",
            "b ±15. That ε is less than one whole step in 1",
        ),
    ],
)
def test_the_forms_of_the_sentence(columns, norm, said):
    assert said in allowance(columns, norm, 2)


def test_a_fraction_keeps_its_last_step():
    pixel = both_ways("pixel", 255, step=1)
    assert [largest_change(pixel, float(f"{steps / 255:.12g}")) for steps in range(256)] == list(range(256))
