"""The threat's units, bounds and column rules."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from advcli.data.load import load_dataset
from advcli.data.rules import resolve_threat
from advcli.data.sources.in_memory import from_memory
from advcli.errors import InputError
from advcli.models.usage import column_use
from advcli.spec.schema import DatasetSpec
from advcli.spec.threat import ThreatSpec


def table(repeats=1, **columns):
    frame = pd.concat([pd.DataFrame(columns)] * repeats)
    return from_memory(frame, np.arange(len(frame)) % 2)


PEOPLE = table(5, age=[20, 30, 40, 70], pay=[1.5, np.nan, 2.5, 8], town=list("abab"), one=1)


def resolved(dataset=PEOPLE, **keys):
    return resolve_threat(ThreatSpec(**keys), dataset, column_use(dataset, [], trains=True))


def rules(dataset=PEOPLE, **keys):
    return resolved(dataset, **keys).rules


def test_defaults_follow_the_kind_of_data():
    people, digits = resolved(), resolved(load_dataset(DatasetSpec(name="digits")))
    table, image = people.rules, digits.rules
    np.testing.assert_allclose(table.unit, [np.std([20, 30, 40, 70]), np.std([1.5, 2.5, 8]), 1, 1])
    assert table.rises.tolist() == table.falls.tolist() == [True, True, False, False]
    assert (people.unit_name, table.low[0], table.high[0]) == ("standard deviations", -np.inf, np.inf)
    assert "frozen: `town`" in people.notices[-1]
    assert (digits.unit_name, set(image.low), set(image.high)) == ("pixel values in [0, 1]", {0}, {1})
    assert resolved(from_memory([[-1, 0.5]], [0])).unit_name == "raw units"


def test_deviations_survive_offsets_scales_and_rounding():
    noise = np.random.default_rng(0).normal(size=50_000)
    x = np.column_stack(
        [noise + 1e9, noise * 1e-20, np.where(noise > 0, 0.3, 0.1 + 0.2), noise * 0 + 0.1, noise * np.nan]
    )
    found = rules(from_memory(x, noise > 0), units="std")
    np.testing.assert_allclose(found.unit[:2], [noise.std(), noise.std() * 1e-20], rtol=1e-6)
    assert found.moves.tolist() == [True, True, False, False, False]


def test_units_come_from_the_training_rows_and_bounds_from_all():
    dataset = load_dataset(DatasetSpec(name="wine"))
    found, every = rules(dataset, units="range", bounds="data"), np.vstack([dataset.x_train, dataset.x_test])
    np.testing.assert_array_equal(found.unit, np.ptp(dataset.x_train, axis=0))
    np.testing.assert_array_equal([found.low, found.high], [every.min(axis=0), every.max(axis=0)])


@pytest.mark.parametrize("test", [None, "all"])
def test_limit_does_not_change_the_threat(test):
    whole, few = (
        rules(load_dataset(DatasetSpec(name="wine", test=test, limit=limit), needs_training=False), bounds="data")
        for limit in (None, 5)
    )
    np.testing.assert_allclose([few.unit, few.low, few.high], [whole.unit, whole.low, whole.high], rtol=1e-12)


def test_rules_reach_the_columns_that_they_name():
    threat = resolved(
        units={"Age": 5, 1: "range", "one": 1},
        bounds={"age": (18, np.inf)},
        increase_only=("age",),
        decrease_only=(1,),
        integer=("age",),
    )
    found = threat.rules
    assert (found.unit.tolist(), threat.unit_name) == ([5, 6.5, 1, 1], "per-column units")
    assert (found.rises.tolist(), found.falls.tolist()) == ([True, False, False, True], [False, True, False, True])
    assert (found.low[:2].tolist(), found.step.tolist()) == ([18, -np.inf], [1, 0, 0, 0])
    assert "name `pay`, so ε is in standard deviations" in resolved(units={"age": 5}).notices[0]


def test_a_position_counts_the_files_columns():
    dataset = replace(PEOPLE, file_columns=("id", "y", *PEOPLE.columns), label="y")
    assert rules(dataset, frozen=(2,)).rises.tolist() == [False, True, False, False]
    with pytest.raises(InputError, match="is the label"):
        rules(dataset, frozen=(1,))
    with pytest.raises(InputError, match="is dropped"):
        rules(dataset, integer=("id",))


def test_bytes_must_say_their_unit():
    dataset = from_memory(np.array([[0, 255]], np.uint8), [0])
    with pytest.raises(InputError, match="0-1 or of 0-255"):
        rules(dataset)
    assert rules(dataset, units="raw").unit.tolist() == [1, 1]
    assert rules(dataset, units=255.0).unit.tolist() == [255, 255]


def test_a_float32_row_on_its_bound_is_inside():
    assert rules(from_memory(np.float32([[0.1], [0]]), [0, 1]), bounds=(0, 0.1)).high[0] == np.float32(0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bounds": (0, 50)}, "`age` runs from 20 to 70"),
        ({"bounds": {"pay": (2, 9)}}, "outside the bounds in `pay`"),
        ({"frozen": ("agee",)}, "did you mean `age`"),
        ({"frozen": ("age", "pay", "one")}, "nothing can move"),
        ({"frozen": ("age", "pay"), "bounds": "data"}, "nothing can move"),
        ({"increase_only": ("age",), "decrease_only": (0,)}, "both name `age`"),
        ({"increase_only": ("age",), "frozen": ("age",)}, "both name `age`"),
        ({"increase_only": ("town",)}, "holds categories"),
        ({"integer": ("pay",)}, "holds 1.5"),
        ({"units": {"age": 1, 0: 2}}, "two values"),
    ],
)
def test_an_impossible_threat_says_why(keys, message):
    with pytest.raises(InputError, match=message):
        rules(**keys)


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        ([True] + [False] * 39, {}, (0, 1, 1)),
        ([0, 1, np.nan, 1] * 10, {"units": "raw", "bounds": (-9, 99)}, (0, 1, 1)),
        ([0, 1] * 20, {"integer": ("flag",), "units": {"flag": 1}}, (0, 1, 1)),
        ([-1, 1] * 20, {}, (-1, 1, 2)),
        ([2.5] * 30 + [36] * 10, {}, (2.5, 36, 33.5)),
        ([2.5] * 31 + [36] * 9, {}, (-np.inf, np.inf, 0)),
        ([0, 1] * 5 + [np.nan] * 30, {}, (-np.inf, np.inf, 0)),
        ([0, 1] * 19 + [0, 0.5], {}, (-np.inf, np.inf, 0)),
        ([0, 1] * 20, {"bounds": {"flag": (0, 1)}}, (0, 1, 0)),
        ([36, 60] * 20, {"integer": ("flag",)}, (-np.inf, np.inf, 1)),
        ([1, 2] * 20, {"frozen": ("flag",)}, (-np.inf, np.inf, 0)),
    ],
)
def test_a_column_that_plainly_has_two_values_takes_no_other(cells, keys, expected):
    threat = resolved(table(flag=cells, other=np.arange(40.0)), **keys)
    found, paired = threat.rules, expected[1] - expected[0] == expected[2]
    assert (found.low[0], found.high[0], found.step[0]) == expected
    assert found.anchor[0] == (expected[0] if paired else 0)
    assert any("two values" in notice and "`flag`" in notice for notice in threat.notices) == paired


def test_arrays_and_tables_of_pixels_have_no_two_valued_columns():
    pixels = np.random.default_rng(0).integers(256, size=(40, 64))
    pixels[:, 0] = np.arange(40) % 2
    for x in (pd.DataFrame(pixels), pixels[:, :2]):
        assert not rules(from_memory(x, np.arange(40) % 2), units="raw").step.any()
