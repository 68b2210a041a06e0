"""Read results.csv and rows.csv back into values."""

import csv
import io
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from advcli.digests import digest
from advcli.errors import InputError
from advcli.results import CELL, COLUMNS, NORM_NAMES, Cell, Record

RESTORE = "restore it from version control, or run the spec again"

_TEXT = ("dataset", "model", "train_attack", "method")
_NORMS = ("norm", "train_norm")
_WHOLE = ("seed", "rows", "correct")
_OPTIONAL = ("train_norm", "train_epsilon", "train_attack", "target_hit")
_NOT_IN_FORMAT_1 = "train_attack"
_COUNTS = COLUMNS[: COLUMNS.index("correct") + 1]


class StoredRows(NamedTuple):
    """A cell's columns of rows.csv."""

    labels: list[str]
    broken_at: list[float]  # +∞ for none.
    certified_to: list[float]  # −∞ for none.


def read_records(data: bytes, where: str) -> tuple[Record, ...]:
    records = []
    for line, cells in _rows(data, COLUMNS, where):
        record = _values(COLUMNS, cells, f"{where}:{line}")
        rows, correct = record["rows"], record["correct"]
        if not (rows > 0 and abs(correct / rows - record["accuracy"]) <= 0.005001):  # Allow for two decimals.
            raise InputError(f"`accuracy` is not {correct} of {rows} rows", f"{where}:{line}", RESTORE)
        records.append(record)
    return tuple(records)


def read_rows(data: bytes, where: str) -> dict[Cell, StoredRows]:
    """Only for a file that is as its run wrote it. It can have millions of lines, so they are not checked again."""
    lines = csv.reader(io.StringIO(data.decode(), newline=""))
    header = next(lines)
    cell_columns = tuple(column for column in CELL if column in header)
    cell_cells = itemgetter(*map(header.index, cell_columns))
    row_cells = itemgetter(*map(header.index, ("label", "broken_at", "certified_to")))
    found = {}
    for cell, own in groupby(lines, cell_cells):
        rows = list(map(row_cells, own))
        found[Cell(**_values(cell_columns, cell, where))] = StoredRows(
            [_text(label) for label, _, _ in rows],
            [float(radius or "inf") for _, radius, _ in rows],
            [float(radius or "-inf") for _, _, radius in rows],
        )
    return found


def counts_digest(data: bytes) -> str | None:
    """A digest of what results.csv says, however it is quoted, ordered or spelled. None if it cannot be read."""
    try:
        records = [_values(_COUNTS, cells, "") for _, cells in _rows(data, _COUNTS, "")]
    except InputError:
        return None
    rows = [repr([value for key, value in each.items() if value or key != _NOT_IN_FORMAT_1]) for each in records]
    return digest("\n".join(sorted(rows)))[:32]


def _rows(data: bytes, columns: tuple[str, ...], where: str) -> Iterator[tuple[int, list[str]]]:
    """The line and the named cells of each row that is not blank."""
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""))
    rows = (row for row in reader if any(map(str.strip, row)))
    try:
        header = [name.strip().lower() for name in next(rows, [])]
        if missing := [column for column in columns if column not in (*header, _NOT_IN_FORMAT_1)]:
            message = f"the first row is not advcli's comma-separated header: it has no `{missing[0]}` column"
            raise InputError(message, where, RESTORE)
        positions = [header.index(column) if column in header else None for column in columns]
        last = max(filter(None, positions))
        for row in rows:
            if len(row) <= last:
                raise InputError("the row is cut short", f"{where}:{reader.line_num}", RESTORE)
            yield reader.line_num, ["" if position is None else row[position].strip() for position in positions]
    except UnicodeDecodeError:
        raise InputError("the file is no longer UTF-8 text", where, RESTORE) from None
    except csv.Error as error:
        raise InputError(f"the file is damaged: {error}", f"{where}:{reader.line_num}", RESTORE) from None


def _values(columns: tuple[str, ...], cells: Sequence[str], where: str) -> Record:
    values = {}
    for column, cell in zip(columns, cells, strict=True):
        try:
            values[column] = None if not cell and column in _OPTIONAL else _PARSERS.get(column, _finite)(cell)
        except ValueError:
            raise InputError(f"`{column}` is {cell[:40]!r}, which advcli did not write", where, RESTORE) from None
    return values


def _text(cell: str) -> str:
    return cell.removeprefix("'")  # It keeps a spreadsheet from reading the text as a formula.


def _finite(cell: str) -> float:
    if not math.isfinite(value := float(cell)):
        raise ValueError(cell)
    return value


def _norm(cell: str) -> str:
    if cell not in NORM_NAMES:
        raise ValueError(cell)
    return cell


_PARSERS: dict[str, Callable[[str], Any]] = (
    dict.fromkeys(_TEXT, _text) | dict.fromkeys(_NORMS, _norm) | dict.fromkeys(_WHOLE, int)
)
