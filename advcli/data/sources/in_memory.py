"""Arrays, lists and data frames that are already in memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Floats, Ints
from advcli.data.dataset import NUMBER, Dataset, position_names, unsplit
from advcli.data.matrix import narrowed
from advcli.data.words import distinct_names, is_null, spelling
from advcli.errors import InputError

NUMERIC = "biuf"


def from_memory(x: Any, y: Any, name: str = "data", *, where: str | None = None) -> Dataset:
    """All of x as test rows. A data frame is a table; anything else is an array. Neither x nor y is written to."""
    if hasattr(x, "to_frame") and not hasattr(x, "columns"):  # A series.
        x = x.to_frame()
    is_frame = hasattr(x, "columns")
    if not is_frame:
        x = _array(x.toarray() if hasattr(x, "toarray") else x, "x", where)
    if len(x.shape) == 0 or 0 in x.shape:
        raise InputError(f"x holds no rows or no columns: its shape is {tuple(x.shape)}", where)
    classes, labels = _labels(y, x.shape[0], where)
    if is_frame:
        names = [str(column) for column in x.columns]
        dataset = _from_columns([x[column] for column in x.columns], names, labels, classes, where)
        dataset = replace(dataset, name=name, typed=True)
    else:
        flat = x.reshape(len(x), -1)
        if x.dtype.kind in NUMERIC:
            dtype = np.float32 if np.can_cast(x.dtype, np.float32) else np.float64
            dataset = unsplit(name, "array", narrowed(np.ascontiguousarray(flat, dtype)), labels, classes)
        else:
            dataset = _from_columns(list(flat.T), position_names(flat.shape[1]), labels, classes, where)
        image_shape = x.shape[1:] if x.ndim > 2 else None
        dataset = replace(
            dataset, name=name, kind="array", image_shape=image_shape, bytes_valued=x.dtype == np.uint8, typed=True
        )
    if np.isinf(np.array(dataset.span)).any():
        row, place = np.argwhere(np.isinf(dataset.x_test))[0]
        message = f"x holds an infinite number in row {row}, column `{dataset.columns[place]}`"
        raise InputError(message, where, "put a finite number there, or NaN for a missing one")
    return dataset


def _gap_markers(column: Any, codes: Floats) -> frozenset[str]:
    missing = np.isnan(codes)
    if not missing.any():
        return frozenset()
    gaps = np.asarray(column, object)[missing]
    return frozenset("None" if gap is None else "NaN" for gap in gaps)


def _array(values: Any, what: str, where: str | None) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} is not an array with rows of one length ({error})", where) from error
    # numpy would turn the numbers and gaps in a mixed list into strings.
    return np.asarray(values, object) if array.dtype.kind == "U" and not isinstance(values, np.ndarray) else array


def _from_columns(
    columns: list[Any], names: Sequence[str], labels: Ints, classes: Sequence[str], where: str | None
) -> Dataset:
    from advcli.data.sources.frames import frame_matrix  # It imports pyarrow, which plain numbers do without.

    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        raise InputError(f"{count} columns are named `{name}`", where, "give each column its own name")
    rows, categories = frame_matrix(columns, names, where)
    gap_markers = {place: _gap_markers(columns[place], rows[:, place]) for place in categories}
    return replace(unsplit("", "table", rows, labels, classes, names), categories=categories, gap_markers=gap_markers)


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
    is_text = labels.dtype.kind in "OUS"
    values, codes = _factorised(labels, where) if is_text else np.unique(labels, return_inverse=True)
    names = ["nan" if is_null(value) else spelling(value) for value in values]
    if gaps := [code for code, name in enumerate(names) if name in ("nan", "NaN")]:
        row = np.argmax(np.isin(codes, gaps))
        raise InputError(f"row {row} has no label", where, "fill it in, or leave the row out")
    # Labels that their owner spelt differently are different classes, but 1.0 is the class `1`.
    names = [name.removesuffix(".0") if NUMBER.fullmatch(name) else name for name in names]
    classes, places = distinct_names(names, apart=lambda key: is_text)
    return classes, places[codes]


def _factorised(labels: NDArray[Any], where: str | None) -> tuple[list[Any], Ints]:
    """The distinct labels, and each row's position among them. np.unique cannot sort a mixture of types."""
    seen: dict[Any, int] = {}
    try:
        codes = [seen.setdefault(label, len(seen)) for label in labels.tolist()]
    except TypeError as error:
        raise InputError(f"y holds more than plain labels ({error})", where, "give one label for each row") from error
    return list(seen), np.array(codes)
