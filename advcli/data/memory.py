"""Arrays, lists and data frames that are already in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Floats, Ints
from advcli.data.dataset import Dataset, unsplit
from advcli.data.layout import check_distinct
from advcli.data.table import narrowed
from advcli.data.words import as_classes
from advcli.errors import InputError

NUMERIC = "biuf"


def from_memory(x: Any, y: Any, name: str = "data", *, where: str | None = None) -> Dataset:
    """All of x as test rows. A data frame is a table; anything else is an array. Neither x nor y is written to."""
    framed = hasattr(x, "columns") or (hasattr(x, "name") and hasattr(x, "to_numpy"))
    if framed and not hasattr(x, "columns"):
        x = x.to_frame()
    if not framed:
        x = _array(x.toarray() if hasattr(x, "toarray") else x, "x", where)
    if len(x.shape) == 0 or 0 in x.shape:
        raise InputError(f"x holds no rows or no columns: its shape is {tuple(x.shape)}", where)
    classes, labels = _labels(y, x.shape[0], where)
    if framed:
        names = [str(column) for column in x.columns]
        check_distinct(names, where)
        rows, categories = _by_column([x[column] for column in x.columns], names, where)
        dataset = unsplit(name, "table", rows, labels, classes, names)
        dataset = replace(dataset, categories=categories, named=names != list(map(str, range(len(names)))))
    else:
        flat = x.reshape(len(x), -1)
        if x.dtype.kind in NUMERIC:
            rows, categories = _floats(flat), {}
        else:
            rows, categories = _by_column(list(flat.T), list(map(str, range(flat.shape[1]))), where)
        dataset = replace(unsplit(name, "array", rows, labels, classes), categories=categories)
        dataset = replace(dataset, image_shape=x.shape[1:] if x.ndim > 2 else None, bytes_valued=x.dtype == np.uint8)
    if np.isinf([np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None)]).any():
        row, column = np.argwhere(np.isinf(rows))[0]
        message = f"x holds an infinite number in row {row}, column `{dataset.columns[column]}`"
        raise InputError(message, where, "put a finite number there, or NaN for a missing one")
    return replace(dataset, typed=True)


def _array(values: Any, what: str, where: str | None) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} is not an array with rows of one length ({error})", where) from error
    # numpy would turn the numbers and gaps in a mixed list into strings.
    return np.asarray(values, object) if array.dtype.kind == "U" and not isinstance(values, np.ndarray) else array


def _floats(x: NDArray[Any]) -> Floats:
    return narrowed(np.ascontiguousarray(x, np.float32 if np.can_cast(x.dtype, np.float32) else np.float64))


def _by_column(columns: list[Any], names: list[str], where: str | None) -> tuple[Floats, dict[int, tuple[str, ...]]]:
    x, categories = np.empty((len(columns[0]), len(columns))), {}
    for place, column in enumerate(columns):
        values = np.asarray(column)
        categorical = str(column.dtype).lower().startswith(("categor", "enum"))
        if values.dtype.kind in NUMERIC and not categorical:
            x[:, place] = values
            continue
        if values.dtype.kind == "c":
            raise InputError(f"column `{names[place]}` holds complex numbers", where)
        cells = column.tolist() if hasattr(column, "tolist") else column.to_list()
        present = [not _is_gap(cell) for cell in cells]
        cells = [cell for cell, there in zip(cells, present, strict=True) if there]
        x[:, place] = np.nan
        # In a frame, strings are text by their owner's choice. An array of strings has no way to say so.
        numbers = None if categorical else _as_numbers(cells, parse=column is values and values.dtype.kind in "US")
        if numbers is None:
            distinct, codes = np.unique(np.array([_text(cell) for cell in cells], object), return_inverse=True)
            categories[place] = tuple(distinct)
        x[present, place] = codes if numbers is None else numbers
    return narrowed(x), categories


def _as_numbers(cells: list[Any], *, parse: bool) -> Floats | None:
    if not parse and any(isinstance(cell, str | bytes) for cell in cells):
        return None
    try:
        return np.array([float(cell) for cell in cells])
    except (ValueError, TypeError):
        return None


def _is_gap(cell: Any) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT"))


def _text(cell: Any) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def _is_one_hot(rows: NDArray[Any]) -> bool:
    return bool((np.sort(rows)[:, ::-1] == np.eye(1, rows.shape[1])).all())


def _labels(y: Any, rows: int, where: str | None) -> tuple[tuple[str, ...], Ints]:
    labels = _array(y, "y", where)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and labels.dtype.kind in NUMERIC and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.shape != (rows,):
        message = f"x has {rows:,} rows, but y has the shape {labels.shape}"
        raise InputError(message, where, "give one label, or one one-hot row, for each row of x")
    gaps = list(map(_is_gap, labels)) if labels.dtype.kind == "O" else labels != labels
    if np.any(gaps):
        raise InputError(f"row {np.argmax(gaps)} has no label", where, "fill it in, or leave the row out")
    return as_classes(np.array([_text(label) for label in labels]) if labels.dtype.kind == "O" else labels)
