import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sample_table import FRAME, RANDOM, assert_is_the_frame, load

from advcli.errors import InputError


def test_parquet_equals_text(tmp_path):
    FRAME.astype({"town": "category"}).set_axis(RANDOM.permutation(60)).to_parquet(path := tmp_path / "t.parquet")
    assert_is_the_frame(load(path))
    pd.DataFrame({"a": [1, None], "b": [None, "x"], "c": [True, None], "y": [1.0, 2.0]}).to_parquet(path)
    np.testing.assert_array_equal(load(path).x_test, [[1, np.nan, 1], [np.nan, 0, np.nan]])
    assert load(path).classes == ("1", "2")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated"):
        load(path)


def test_a_categorical_of_numbers_holds_categories(tmp_path):
    FRAME.assign(age=pd.Categorical(FRAME.age % 3, [0, 1, 2, 9])).to_parquet(path := tmp_path / "t.parquet")
    assert load(path).categories[0] == ("0", "1", "2")


@pytest.mark.parametrize("kind", [pa.decimal128(5, 2), pa.decimal128(38, 9), pa.decimal256(50, 20)])
def test_decimals_are_correctly_rounded(tmp_path, kind):
    values = [Decimal(i) / 100 for i in range(0, 9000, 5)]
    parquet.write_table(pa.table({"v": pa.array(values, kind), "y": [0, 1] * 900}), path := tmp_path / "t.parquet")
    assert load(path).x_test[:, 0].tolist() == list(map(float, values))


def test_raw_bytes_are_text_and_a_blank_row_keeps_the_count(tmp_path):
    keys = [uuid.UUID(int=2**127 + i % 2).bytes for i in range(3)]
    cells = {"key": pa.array([None, *keys], pa.binary(16)), "v": [None, 1, 2, np.inf], "y": [None, "a", "b", "a"]}
    parquet.write_table(pa.table(cells), path := tmp_path / "t.parquet")
    with pytest.raises(InputError, match="row 4: `v` holds an infinite"):
        load(path)
    np.testing.assert_array_equal(load(path, missing=("inf",)).x_test, [[0, 1], [1, 2], [0, np.nan]])


@pytest.mark.parametrize(("dropped", "kept"), [(0, [5, 6]), (2, [1, 2])])
def test_of_two_columns_of_one_name_the_right_one_is_dropped(tmp_path, dropped, kept):
    table = pa.table([[1, 2], [3, 4], [5, 6], ["p", "q"]], names=["a", "b", "a", "y"])
    parquet.write_table(table, path := tmp_path / "t.parquet")
    dataset = load(path, drop=(dropped, 1))
    assert dataset.x_test[:, 0].tolist() == kept
