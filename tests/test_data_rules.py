"""The threat's units, bounds and column rules."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from advcli.data.load import load_dataset
from advcli.data.memory import from_memory
from advcli.data.rules import column_rules
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec, ThreatSpec

PEOPLE = from_memory(
    pd.DataFrame({"age": [20, 30, 40, 70], "pay": [1.5, np.nan, 2.5, 8], "town": list("abab"), "one": 1}), [0, 1, 0, 1]
)


def rules(dataset=PEOPLE, **keys):
    return column_rules(ThreatSpec(**keys), dataset)


def test_defaults_follow_the_kind_of_data():
    table, image = rules(), rules(load_dataset(DatasetSpec(name="digits")))
    np.testing.assert_allclose(table.unit, [np.std([20, 30, 40, 70]), np.std([1.5, 2.5, 8]), 1, 1])
    assert table.rises.tolist() == table.falls.tolist() == [True, True, False, True]
    assert (table.unit_name, table.low[0], table.high[0]) == ("standard deviations", -np.inf, np.inf)
    assert "frozen: `town`" in table.notices[0]
    assert (image.unit_name, set(image.low), set(image.high)) == ("pixel values in [0, 1]", {0}, {1})
    assert rules(from_memory([[-2, 3]], [0])).unit_name == "raw units"


def test_deviations_survive_offsets_scales_and_rounding():
    noise = np.random.default_rng(0).normal(size=50_000)
    x = np.column_stack(
        [noise + 1e9, noise * 1e-20, np.where(noise > 0, 0.3, 0.1 + 0.2), noise * 0 + 0.1, noise * np.nan]
    )
    unit = rules(from_memory(x, noise > 0), units="std").unit
    np.testing.assert_allclose(unit, [noise.std(), noise.std() * 1e-20, 1, 1, 1], rtol=1e-6)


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
    found = rules(
        units={"Age": 5, 1: "range"},
        bounds={"age": (18, np.inf)},
        increase_only=("age",),
        decrease_only=(1,),
        integer=("age",),
    )
    assert (found.unit.tolist(), found.unit_name) == ([5, 6.5, 1, 1], "per-column units")
    assert (found.rises.tolist(), found.falls.tolist()) == ([True, False, False, True], [False, True, False, True])
    assert (found.low[:2].tolist(), found.integer.tolist()) == ([18, -np.inf], [True, False, False, False])
    assert "default, `std`: `one`" in found.notices[0]


def test_a_position_counts_the_files_columns():
    dataset = replace(PEOPLE, file_columns=("id", "y", *PEOPLE.columns), label="y")
    assert rules(dataset, frozen=(2,)).rises.tolist() == [False, True, False, True]
    with pytest.raises(InputError, match="is the label"):
        rules(dataset, frozen=(1,))
    with pytest.raises(InputError, match="is dropped"):
        rules(dataset, integer=("id",))


def test_bytes_must_say_their_unit():
    dataset = from_memory(np.array([[0, 255]], np.uint8), [0])
    with pytest.raises(InputError, match="0-1 or of 0-255"):
        rules(dataset)
    assert rules(dataset, units="raw").unit.tolist() == [1, 1]
    assert column_rules(ThreatSpec.model_construct(units=255.0), dataset).unit.tolist() == [255, 255]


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
        ({"increase_only": ("town",)}, "holds text"),
        ({"integer": ("pay",)}, "holds 1.5"),
        ({"units": {"age": 1, 0: 2}}, "two values"),
    ],
)
def test_an_impossible_threat_says_why(keys, message):
    with pytest.raises(InputError, match=message):
        rules(**keys)
