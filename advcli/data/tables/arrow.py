"""From Arrow's columns to numpy's matrix. pyarrow's own conversions would import pandas, which is slow."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from advcli.arrays import Floats, Ints
from advcli.data.matrix import fits_float32

T = TypeVar("T")
R = TypeVar("R")
BATCH_CELLS = 1 << 20  # Enough to hide what Arrow pays for each column of a batch.
MOST_THREADS = 8  # Each holds a piece of the file, and one thread must read for them all.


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


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
    """Each item with its result, in order. `Executor.map` would take in all the items at once, and hold them."""
    threads = min(pa.cpu_count(), MOST_THREADS)
    waiting: deque[tuple[T, Future[R]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append((item, pool.submit(function, item)))
            if len(waiting) > threads:
                first, future = waiting.popleft()
                yield first, future.result()
        for item, future in waiting:
            yield item, future.result()


def to_matrix(table: Any, decoded: Mapping[int, tuple[Floats, Ints]], gaps: Sequence[float] = ()) -> Floats:
    """The table's cells, in float32 if that loses nothing.

    A column of text is `decoded` as (values, codes). In any other, the numbers in `gaps` become NaN.
    """
    numeric = [place for place in range(table.num_columns) if place not in decoded]
    batches = table.select(numeric).to_batches(max(1, BATCH_CELLS // len(numeric))) if numeric else []
    batches = [batch for batch in batches if len(batch)]
    blocks = chain((values for values, _ in decoded.values()), (_numbers(batch, gaps) for batch in batches))
    x = np.empty(table.shape, np.float32 if all(map(fits_float32, blocks)) else np.float64)

    def fill(start: int, batch: Any) -> None:
        x[start : start + len(batch), numeric if decoded else slice(None)] = _numbers(batch, gaps)

    with ThreadPoolExecutor(min(pa.cpu_count(), MOST_THREADS)) as pool:
        list(pool.map(fill, accumulate(map(len, batches), initial=0), batches))
    for place, (values, codes) in decoded.items():
        x[:, place] = values[codes]
    return x


def _numbers(batch: Any, gaps: Sequence[float]) -> Floats:
    block = np.asarray(memoryview(batch.to_tensor(null_to_nan=True, row_major=False)))
    return np.where(np.isin(block, np.array(gaps, block.dtype)), np.nan, block) if gaps else block
