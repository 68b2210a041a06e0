"""Arrow's columns as a Table takes them. pyarrow's own conversions to numpy would import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from advcli.arrays import Floats
from advcli.data.table import Words

TEXT = pa.dictionary(pa.int32(), pa.string())


def matrix(batch: Any, columns: Sequence[int]) -> Floats:
    """Columns of numbers from a record batch, with NaN for null."""
    if not columns:
        return np.empty((batch.num_rows, 0))
    tensor = batch.select(columns).to_tensor(null_to_nan=True, row_major=False)
    return np.asarray(memoryview(tensor), np.float64)


def words(column: Any) -> Words:
    """A dictionary-encoded array of strings, with "" for null."""
    spellings = ["" if each is None else each for each in column.dictionary.to_pylist()]
    return Words(spellings, np.from_dlpack(column.indices).astype(np.intp))
