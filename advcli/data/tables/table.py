"""From a table's cells, whatever file they came from, to a Dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from advcli.arrays import Floats
from advcli.data.dataset import Dataset, unsplit
from advcli.data.files import stem
from advcli.data.matrix import span
from advcli.data.tables import arrow, columns
from advcli.data.tables.arrow import Piece, Spellings
from advcli.data.tables.cells import find_decimal, missing_numbers
from advcli.data.tables.roles import ColumnRoles, NeedsKey
from advcli.data.words import merge_notices
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec


@dataclass(frozen=True)
class RawTable:
    """What every reader of a table gives."""

    path: Path
    roles: ColumnRoles
    pieces: list[Piece]  # Of the columns `roles.used`. Those in `roles.text` are text; other text is still to be typed.
    locate: columns.Locate
    decimal: str | None = None  # The mark, if the reader has had to settle it.
    delimiter: str | None = None
    notices: tuple[str, ...] = ()


def raw_table(
    path: Path, roles: ColumnRoles, used: Sequence[Any], spec: DatasetSpec, locate: columns.Locate, decimal: str
) -> RawTable:
    """For a reader that holds the columns `roles.used` whole, as Arrow arrays."""
    pairs = zip(roles.used, used, strict=True)
    arrays = [arrow.as_text(cells) if column in roles.text else cells for column, cells in pairs]
    pieces = arrow.to_pieces(pa.table(arrays, roles.used_names), missing_numbers(spec.missing))
    return RawTable(path, roles, pieces, locate, decimal)


def to_dataset(table: RawTable, spec: DatasetSpec) -> Dataset:
    """Type each column of text from all of its rows, and join the columns in one matrix."""
    roles = table.roles
    if not any(len(piece.numbers) for piece in table.pieces):
        raise InputError("the table has no rows", str(table.path))
    text: dict[int, Spellings] = {}
    numeric: dict[int, Spellings] = {}
    *places, last = table.pieces[0].text
    for place in places:
        column, spellings = roles.features[place], _spellings(table, place, spec)
        if column not in roles.text and (column in roles.numbers or columns.spells_numbers(spellings, table.locate)):
            numeric[place] = spellings
        else:
            text[place] = spellings
    label = _spellings(table, last, spec)

    decimal = spec.decimal or table.decimal
    decimal = decimal or find_decimal([each.cells for each in numeric.values()], str(table.path), table.delimiter)
    gaps = missing_numbers(spec.missing)
    decoded = {}
    for place, spellings in numeric.items():
        values = columns.parse_numbers(spellings, decimal, table.locate)
        decoded[place] = (np.where(np.isin(values, gaps), np.nan, values), spellings.codes)
    categories, written, notices = {}, {}, list(table.notices)
    for place, spellings in text.items():
        categories[place], values = columns.as_categories(spellings, verbatim=roles.features[place] in roles.verbatim)
        decoded[place] = (values, spellings.codes)
        written[spellings.name] = tuple(spellings.cells)
        notices += merge_notices(spellings.name, spellings.cells, values)
    x = arrow.to_matrix(table.pieces, decoded)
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
    return columns.blank_missing(arrow.spellings_of(arrow.text_column(table.pieces, place), name), spec.missing)


def _check_finite(x: Floats, table: RawTable) -> None:
    if np.isinf(np.array(span([x]))).any():
        row, place = np.argwhere(np.isinf(x))[0].tolist()
        word = "-Infinity" if x[row, place] < 0 else "Infinity"
        message = f"`{table.roles.names[table.roles.features[place]]}` holds an infinite number"
        tip = f"put a finite number there, or count it as missing with `dataset.missing: [{word}]`"
        raise NeedsKey(message, table.locate(row), tip, "missing", word)
