"""Arrow's columns as a Table takes them. pyarrow's own conversions to numpy would import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa

from advcli.arrays import Floats
from advcli.data.table import Words

TEXT = pa.dictionary(pa.int32(), pa.string())


def matrix(table: Any, count: int) -> Floats:
    """A table's first `count` columns, which hold float64, with NaN for null."""
    x, start = np.empty((table.num_rows, count)), 0
    for batch in table.select(range(count)).to_batches() if count else ():
        x[start : start + batch.num_rows] = memoryview(batch.to_tensor(null_to_nan=True, row_major=False))
        start += batch.num_rows
    return x


def words(column: Any) -> Words:
    """A dictionary-encoded array of strings, with "" for null."""
    spellings = ["" if each is None else each for each in column.dictionary.to_pylist()]
    return Words(spellings, np.from_dlpack(column.indices).astype(np.intp))
