"""Arrays, lists and data frames that are already in memory."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Floats, Ints
from advcli.data.dataset import NUMBER, Dataset, narrowed, unsplit
from advcli.data.words import distinct_names, is_null, spelling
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
        columns = [x[column] for column in x.columns]
        rows, categories = _from_columns(columns, names, where)
        dataset = unsplit(name, "table", rows, labels, classes, names)
        dataset = replace(dataset, named=names != list(map(str, range(len(names)))))
    else:
        flat = x.reshape(len(x), -1)
        columns = list(flat.T)
        if x.dtype.kind in NUMERIC:
            dtype = np.float32 if np.can_cast(x.dtype, np.float32) else np.float64
            rows, categories = narrowed(np.ascontiguousarray(flat, dtype)), {}
        else:
            rows, categories = _from_columns(columns, list(map(str, range(flat.shape[1]))), where)
        dataset = unsplit(name, "array", rows, labels, classes)
        dataset = replace(dataset, image_shape=x.shape[1:] if x.ndim > 2 else None, bytes_valued=x.dtype == np.uint8)
    if np.isinf(rows).any():
        row, place = np.argwhere(np.isinf(rows))[0]
        message = f"x holds an infinite number in row {row}, column `{dataset.columns[place]}`"
        raise InputError(message, where, "put a finite number there, or NaN for a missing one")
    gap_markers = {place: _gap_markers(columns[place], rows[:, place]) for place in categories}
    return replace(dataset, categories=categories, gap_markers=gap_markers, typed=True)


def _gap_markers(column: Any, codes: Floats) -> frozenset[str]:
    gaps = np.asarray(column, object)[np.isnan(codes)]
    return frozenset("None" if gap is None else "NaN" for gap in gaps)


def _array(values: Any, what: str, where: str | None) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} is not an array with rows of one length ({error})", where) from error
    # numpy would turn the numbers and gaps in a mixed list into strings.
    return np.asarray(values, object) if array.dtype.kind == "U" and not isinstance(values, np.ndarray) else array


def _from_columns(columns: list[Any], names: list[str], where: str | None) -> tuple[Floats, dict[int, tuple[str, ...]]]:
    from advcli.data.sources.frames import frame_matrix  # It imports pyarrow, which plain numbers do without.

    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{count} columns are named `{name}`", where, "give each column its own name")
    return frame_matrix(columns, names, where)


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
    if labels.dtype.kind in "OUS":
        labels = np.array(["nan" if is_null(label) else spelling(label) for label in labels])
    gaps = np.isin(labels, ("nan", "NaN")) if labels.dtype.kind == "U" else labels != labels
    if gaps.any():
        raise InputError(f"row {np.argmax(gaps)} has no label", where, "fill it in, or leave the row out")
    values, codes = np.unique(labels, return_inverse=True)
    # Labels that their owner spelt differently are different classes, but 1.0 is the class `1`.
    names = [str(value).removesuffix(".0") if NUMBER.fullmatch(str(value)) else str(value) for value in values]
    classes, positions = distinct_names(names, apart=lambda key: labels.dtype.kind == "U")
    return classes, positions[codes]
