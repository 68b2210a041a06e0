"""Data frames, and arrays of objects or strings."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from advcli.arrays import Floats
from advcli.data.tables import arrow
from advcli.data.words import is_null, spelling
from advcli.errors import InputError


def frame_matrix(
    columns: Sequence[Any], names: Sequence[str], where: str | None
) -> tuple[Floats, dict[int, tuple[str, ...]]]:
    """The rows, and the categories of each text column. Strings are text by their owner's choice, and stay as spelt."""
    table = pa.table([_as_arrow(column, name, where) for column, name in zip(columns, names, strict=True)], names)
    pieces = arrow.to_pieces(table)
    categories, decoded = {}, {}
    for place in pieces[0].text:
        encoded = table.column(place).dictionary_encode(null_encoding="encode").combine_chunks()
        cells = encoded.dictionary.to_pylist()
        categories[place] = tuple(sorted(cell for cell in cells if cell is not None))
        position = {cell: float(i) for i, cell in enumerate(categories[place])}
        decoded[place] = (np.array([position.get(cell, np.nan) for cell in cells]), encoded.indices.to_numpy())
    return arrow.to_matrix(pieces, decoded), categories


def _as_arrow(column: Any, name: str, where: str | None) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "US":
        with suppress(ValueError):  # An array of strings has no way to say that they are text.
            column = column.astype(float)
    categorical = str(column.dtype).lower().startswith(("categor", "enum"))
    with suppress(pa.ArrowException, OverflowError, TypeError):
        cells = column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column, from_pandas=True)
        if not (categorical or pa.types.is_temporal(cells.type)):
            return arrow.numbers_or_text(cells)
    # Categories, dates and mixed objects are spelt as Python spells them, as a fitted model's are.
    cells = [None if is_null(cell) else cell for cell in column]
    if any(isinstance(cell, complex) for cell in cells):
        raise InputError(f"column `{name}` holds complex numbers", where)
    if not categorical and not any(isinstance(cell, str | bytes) for cell in cells):
        with suppress(ValueError, TypeError):
            return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())
    return pa.array([None if cell is None else spelling(cell) for cell in cells], pa.string())
