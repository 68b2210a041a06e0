"""From a table's cells, whatever file they came from, to a Dataset."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from advcli.arrays import Floats
from advcli.data.dataset import Dataset, unsplit
from advcli.data.files import stem
from advcli.data.matrix import span
from advcli.data.tables import arrow, columns
from advcli.data.tables.arrow import Spellings
from advcli.data.tables.cells import find_decimal, number
from advcli.data.tables.roles import ColumnRoles, NeedsKey
from advcli.data.words import merge_notices
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec


@dataclass(frozen=True)
class RawTable:
    """What every reader of a table gives."""

    path: Path
    roles: ColumnRoles
    cells: Any  # A pyarrow.Table of `roles.used`. A column holds numbers, or text that is still to be typed.
    locate: columns.Locate
    decimal: str | None = None  # The mark, if the reader has had to settle it.
    delimiter: str | None = None
    notices: tuple[str, ...] = ()


def to_dataset(table: RawTable, spec: DatasetSpec) -> Dataset:
    """Type each column of text from all of its rows, and join the columns in one matrix."""
    roles = table.roles
    if not len(table.cells):
        raise InputError("the table has no rows", str(table.path))
    *kinds, _ = table.cells.schema.types
    text: dict[int, Spellings] = {}
    numeric: dict[int, Spellings] = {}
    for place, (column, kind) in enumerate(zip(roles.features, kinds, strict=True)):
        if column in roles.text:
            text[place] = _spellings(table, place, spec)
        elif not arrow.holds_numbers(kind):
            spellings = _spellings(table, place, spec)
            is_numeric = column in roles.numbers or columns.spells_numbers(spellings, table.locate)
            (numeric if is_numeric else text)[place] = spellings
    label = _spellings(table, len(kinds), spec)

    decimal = spec.decimal or table.decimal
    decimal = decimal or find_decimal([each.cells for each in numeric.values()], str(table.path), table.delimiter)
    gaps = [value for word in spec.missing if (value := number(word, ".")) is not None]
    decoded = {}
    for place, spellings in numeric.items():
        values = columns.as_numbers(spellings, decimal, table.locate)
        decoded[place] = (np.where(np.isin(values, gaps), np.nan, values), spellings.codes)
    categories, written, notices = {}, {}, list(table.notices)
    for place, spellings in text.items():
        categories[place], values = columns.as_categories(spellings, verbatim=roles.features[place] in roles.verbatim)
        decoded[place] = (values, spellings.codes)
        written[spellings.name] = tuple(spellings.cells)
        notices += merge_notices(spellings.name, spellings.cells, values)
    x = arrow.to_matrix(table.cells.remove_column(len(kinds)), decoded, gaps)
    _check_finite(x, table)

    if spec.classes is None:
        columns.check_labelled(label, table.locate, verbatim=roles.label in roles.verbatim)
    classes, positions = columns.as_labels(label, decimal, verbatim=roles.label in roles.verbatim)
    notices += merge_notices(label.name, label.cells, positions)
    return replace(
        unsplit(stem(table.path), "table", x, positions[label.codes], classes, roles.used_names[:-1]),
        categories=categories,
        spellings=written,
        named=roles.named,
        file_columns=roles.names,
        label=roles.names[roles.label],
        notices=tuple(notices),
    )


def _spellings(table: RawTable, place: int, spec: DatasetSpec) -> Spellings:
    name = table.roles.names[table.roles.used[place]]
    return columns.blank_missing(arrow.spellings_of(table.cells.column(place), name), spec.missing)


def _check_finite(x: Floats, table: RawTable) -> None:
    if np.isinf(span([x])).any():
        row, place = np.argwhere(np.isinf(x))[0].tolist()
        word = "-Infinity" if x[row, place] < 0 else "Infinity"
        message = f"`{table.roles.names[table.roles.features[place]]}` holds an infinite number"
        tip = f"put a finite number there, or count it as missing with `dataset.missing: [{word}]`"
        raise NeedsKey(message, table.locate(row), tip, "missing", word)
