"""From Arrow's columns to numpy's matrix. pyarrow's own conversions would import pandas, which is slow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from advcli.arrays import Floats, Ints
from advcli.data.matrix import fits_float32, narrowed

BATCH_CELLS = 1 << 22  # Enough to hide what Arrow pays for each column of a batch.


@dataclass(frozen=True)
class Spellings:
    """A column of text: row i holds cells[codes[i]]. A null is an empty cell."""

    name: str
    cells: list[str]
    codes: Ints
    counts: list[int]  # The rows that hold each of `cells`.

    def first_row(self, cell: str) -> int:
        return int(np.argmax(self.codes == self.cells.index(cell)))


def holds_numbers(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def numbers_or_text(column: Any) -> Any:
    """A column of any flat type, as numbers that `to_matrix` takes or as strings."""
    kind = column.type
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())  # The direct cast is not correctly rounded.
    if pa.types.is_boolean(kind) or pa.types.is_float16(kind) or pa.types.is_null(kind):
        return column.cast(pa.float32())
    return column if holds_numbers(kind) else as_text(column)


def as_text(column: Any) -> Any:
    try:
        return column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # UUIDs, raw bytes, intervals
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())


def spellings_of(column: Any, name: str) -> Spellings:
    if not pa.types.is_dictionary(column.type):
        column = as_text(column).dictionary_encode(null_encoding="encode")
    column = column.combine_chunks()
    cells = [cell or "" for cell in column.dictionary.to_pylist()]
    codes = np.from_dlpack(column.indices).astype(np.min_scalar_type(-len(cells)))
    return Spellings(name, cells, codes, np.bincount(codes, minlength=len(cells)).tolist())


def batches_of(table: Any) -> list[Any]:
    return list(table.to_batches(max(1, BATCH_CELLS // table.num_columns)))


def to_matrix(
    batches: list[Any], width: int, decoded: Mapping[int, tuple[Floats, Ints]], gaps: Sequence[float]
) -> Floats:
    """The first `width` columns, in float32 if that loses nothing. `batches` is emptied, so that each is freed in turn.

    A column of text is `decoded` as (values, codes). In any other, the numbers in `gaps` become NaN.
    """
    numeric = [place for place in range(width) if place not in decoded]
    dtype = np.result_type(np.float32, *{narrowed(values).dtype for values, _ in decoded.values()})
    x = np.empty((sum(map(len, batches)), width), dtype)
    end = 0
    while batches:
        batch = batches.pop(0)
        start, end = end, end + len(batch)
        if numeric and len(batch):
            block = _numbers(batch.select(numeric), gaps)
            if x.dtype == np.float32 and not fits_float32(block):
                x = _widened(x, start)
            x[start:end, numeric if decoded else slice(None)] = block
        for place, (values, codes) in decoded.items():
            x[start:end, place] = values[codes[start:end]]
        pa.default_memory_pool().release_unused()
    return x


def _widened(x: Floats, filled: int) -> Floats:
    """x in float64. Rows that are not filled yet take no memory, so they are left untouched."""
    wide = np.empty(x.shape)
    wide[:filled] = x[:filled]
    return wide


def _numbers(batch: Any, gaps: Sequence[float]) -> Floats:
    block = np.asarray(memoryview(batch.to_tensor(null_to_nan=True, row_major=False)))
    return np.where(np.isin(block, np.array(gaps, block.dtype)), np.nan, block) if gaps else block
