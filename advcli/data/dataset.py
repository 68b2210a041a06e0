"""Rows in the file's own columns and labels."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.data.matrix import span
from advcli.errors import InputError

Kind = Literal["image", "table", "array"]
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    """A split data set.

    `x_train` and `x_test` have one column for each of `columns`, in float32 where that loses nothing. NaN is a missing
    cell. A text column holds positions in its `categories`, and a label is a position in `classes`. There may be no
    training rows.
    """

    name: str
    kind: Kind
    columns: tuple[str, ...]
    classes: tuple[str, ...]
    x_train: Floats
    y_train: Ints
    x_test: Floats
    y_test: Ints
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    named: bool = False  # False where `columns` are only the positions "0", "1", ...
    image_shape: tuple[int, ...] | None = None
    bytes_valued: bool = False  # Read from a uint8 array.
    typed: bool = False  # From arrays or a frame, in which no word stands for a gap or a number.
    # Which of "None" and "NaN" mark the gaps in each such text column. scikit-learn tells the two apart.
    gap_markers: Mapping[int, frozenset[str]] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    # The test rows that `limit` left out. Units and bounds count them, so that `limit` does not change the threat.
    x_spare: Floats | None = None
    # The file's columns, with the label and those dropped: what a position in the spec counts. Empty means `columns`.
    file_columns: tuple[str, ...] = ()
    label: str | None = None  # The label's column, in a table.
    # For a built-in set with named classes, the number by which each of `classes` is also known.
    class_codes: tuple[str, ...] = ()
    test_share: float | None = None  # Where the test rows were split off here.
    # Every way in which the files spell the cells of a text column, by the column's name. An export needs them.
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def parts(self) -> list[Floats]:
        """All rows, in the matrices that hold any."""
        return [part for part in (self.x_train, self.x_test, self.x_spare) if part is not None and len(part)]

    @cached_property
    def span(self) -> tuple[Floats, Floats]:
        """Each column's least and greatest value over all rows; NaN for a column that has none."""
        return span(self.parts)

    def flags(self, places: Iterable[int]) -> Flags:
        """For each column, whether it is among `places`."""
        return np.isin(np.arange(len(self.columns)), list(places))

    def noting(self, *notices: str) -> Dataset:
        return replace(self, notices=(*self.notices, *notices))


def unsplit(name: str, kind: Kind, x: Floats, y: Ints, classes: Sequence[str], names: Sequence[str] = ()) -> Dataset:
    """A data set whose rows are all test rows. With no `names`, its columns are known by position."""
    unnamed = position_names(x.shape[1])
    columns = tuple(names) or unnamed
    return Dataset(name, kind, columns, tuple(classes), x[:0].copy(), y[:0], x, y, named=columns != unnamed)


def position_names(count: int) -> tuple[str, ...]:
    """The names of columns that have none."""
    return tuple(map(str, range(count)))


def find_class(dataset: Dataset, label: str) -> int | None:
    """The position in `classes` of a label, given by its name or, in a built-in set, by its number."""
    if label in dataset.classes:
        return dataset.classes.index(label)
    for names in (dataset.classes, dataset.class_codes):
        keys = [fold(name) for name in names]
        if fold(label) in keys:
            return keys.index(fold(label))
    return None


def require_class(dataset: Dataset, label: str, where: str) -> int:
    if (position := find_class(dataset, label)) is None:
        raise InputError(f"there is no class `{label}`", where, f"the classes are {listed(dataset.classes, 12)}")
    return position


def fold(text: str) -> str:
    """The key under which two names or labels are the same.

    It ignores letter case, stray spaces, a closing full stop (as in the UCI test files) and a number's spelling.
    """
    key = " ".join(unicodedata.normalize("NFC", text).casefold().replace("\u2212", "-").replace("\0", " ").split())
    if NUMBER.fullmatch(key):
        digits = format(Decimal(key), "f")
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        return "0" if digits == "-0" else digits
    return key.removesuffix(".").rstrip() or key


def find_column(columns: Sequence[str], column: str | int, where: str | None = None) -> int:
    """The position of a column, given its name or its position (from 0, or from the end if negative)."""
    if isinstance(column, str):
        if column in columns:
            return columns.index(column)
        keys = [fold(name) for name in columns]
        if fold(column) in keys:
            return keys.index(fold(column))
        if not re.fullmatch(r"-?[0-9]{1,9}", column):
            close = difflib.get_close_matches(fold(column), keys, n=1)
            tip = f"did you mean `{columns[keys.index(close[0])]}`?" if close else f"the columns are {listed(columns)}"
            if tuple(keys) == position_names(len(keys)):
                tip = f"the columns have no names, so give a position from 0 to {len(keys) - 1}"
            raise InputError(f"there is no column `{column}`", where, tip)
    if not -len(columns) <= int(column) < len(columns):
        raise InputError(f"there is no column {column}", where, f"positions run from 0 to {len(columns) - 1}")
    return int(column) % len(columns)


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, cut short if they are many or long."""
    shown = ", ".join(f"`{name if len(name) <= 40 else name[:39] + '…'}`" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
