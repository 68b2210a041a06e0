"""From Arrow's columns to numpy's matrix. pyarrow's own conversions would import pandas, which is slow."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from advcli.arrays import Floats, Ints
from advcli.data.matrix import narrowed

PIECE_CELLS = 1 << 20  # Enough to hide what Arrow pays for each column of a piece.


@dataclass(frozen=True)
class Spellings:
    """A column of text: row i holds cells[codes[i]]. A null is an empty cell."""

    name: str
    cells: list[str]
    codes: Ints
    counts: list[int]  # The rows that hold each of `cells`.

    def first_row(self, cell: str) -> int:
        return int(np.argmax(self.codes == self.cells.index(cell)))


@dataclass(frozen=True)
class Piece:
    """Some rows of a table. Their numbers have left Arrow, which takes much memory for each column of each piece."""

    numbers: Floats  # The columns that are not in `text`, in float32 if that loses nothing.
    text: dict[int, Any]  # Arrow's columns, by their places in the table.


def holds_numbers(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def numbers_or_text(column: Any) -> Any:
    """A column of any flat type, as numbers that `to_piece` takes or as strings."""
    kind = column.type
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())  # The direct cast is not correctly rounded.
    if pa.types.is_boolean(kind) or pa.types.is_float16(kind) or pa.types.is_null(kind):
        return column.cast(pa.float32())
    return column if holds_numbers(kind) else as_text(column)


def as_text(column: Any) -> Any:
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # UUIDs, raw bytes, intervals
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())


def spellings_of(column: Any, name: str) -> Spellings:
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode(null_encoding="encode")
    column = column.combine_chunks()
    cells = [cell or "" for cell in column.dictionary.to_pylist()]
    codes = np.from_dlpack(column.indices).astype(np.min_scalar_type(-len(cells)))
    return Spellings(name, cells, codes, np.bincount(codes, minlength=len(cells)).tolist())


def to_piece(rows: Any, numeric: Sequence[int], text: Sequence[int], gaps: Sequence[float]) -> Piece:
    """These columns of a record batch, with NaN for the numbers in `gaps`."""
    texts = {place: rows.column(place) for place in text}
    if not (numeric and len(rows)):
        return Piece(np.empty((len(rows), len(numeric)), np.float32), texts)
    tensor = rows.select(numeric).to_tensor(null_to_nan=True, row_major=False)
    numbers = np.asarray(memoryview(tensor))
    if gaps:
        numbers = np.where(np.isin(numbers, np.array(gaps, numbers.dtype)), np.nan, numbers)
    return Piece(narrowed(numbers), texts)


def to_pieces(table: Any, gaps: Sequence[float] = ()) -> list[Piece]:
    kinds = table.schema.types
    numeric = [place for place, kind in enumerate(kinds) if holds_numbers(kind)]
    text = [place for place, kind in enumerate(kinds) if not holds_numbers(kind)]
    return [to_piece(rows, numeric, text, gaps) for rows in table.to_batches(max(1, PIECE_CELLS // len(kinds)))]


def text_column(pieces: Sequence[Piece], place: int) -> Any:
    return pa.chunked_array([piece.text[place] for piece in pieces])


def to_matrix(pieces: Sequence[Piece], decoded: Mapping[int, tuple[Floats, Ints]]) -> Floats:
    """The pieces' numbers, and the columns of text that are `decoded` as (values, codes), in one matrix."""
    width = pieces[0].numbers.shape[1] + len(decoded)
    numeric = [place for place in range(width) if place not in decoded] if decoded else slice(None)
    dtypes = {piece.numbers.dtype for piece in pieces} | {narrowed(values).dtype for values, _ in decoded.values()}
    ends = list(accumulate(len(piece.numbers) for piece in pieces))
    pa.default_memory_pool().release_unused()  # numpy cannot use the memory that Arrow keeps.
    x = np.empty((ends[-1], width), np.result_type(*dtypes))

    def fill(piece: Piece, end: int) -> None:
        rows = slice(end - len(piece.numbers), end)
        x[rows, numeric] = piece.numbers
        for place, (values, codes) in decoded.items():
            x[rows, place] = values[codes[rows]]

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill, pieces, ends))
    return x
