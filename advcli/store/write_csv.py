"""Write results.csv, classes.csv and rows.csv.

The `csv` module is not used, since it leaves a semicolon unquoted.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from advcli.results import CELL, COLUMNS, Record, Results, RowResults

_SHARES = ("accuracy", "ci_low", "ci_high", "target_hit")
_FORMULA = re.compile(r"['\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # With the full-width signs.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SEPARATOR = re.compile(r'[,;\t"\r\n]')  # In some locales a spreadsheet splits at semicolons.


def csv_files(results: Results, row_results: Sequence[RowResults] = ()) -> dict[str, bytes]:
    columns = (*COLUMNS, *results.varying)
    files = {"results.csv": _records_csv(results.records, columns)}
    if results.class_records:
        files["classes.csv"] = _records_csv(results.class_records, (*columns, "class"))
    if row_results:
        header = _encode([_line([*CELL, "row", "label", "broken_at", "certified_to"])])
        files["rows.csv"] = b"".join([header, *map(_row_lines, row_results)])
    return files


def table_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    return _encode([_line(header), *map(_line, rows)])


def as_written(record: Record) -> Record:
    """A record with the digits that the files and --json give."""
    return record | {key: round(float(record[key]), 6) for key in _SHARES if record[key] is not None}


def _records_csv(records: Sequence[Record], columns: Sequence[str]) -> bytes:
    return table_csv(columns, (map(as_written(record).get, columns) for record in records))


def _row_lines(rows: RowResults) -> bytes:
    import numpy as np

    cell = _line(vars(rows.cell).values())
    classes = [_text(name) for name in rows.classes]
    # A sweep has few ε, so each is formatted once.
    epsilons = np.unique([rows.broken_at, rows.certified_to])
    texts = ["" if np.isnan(epsilon) else str(epsilon) for epsilon in epsilons]
    positions = np.searchsorted(epsilons, [rows.broken_at, rows.certified_to]).tolist()
    return _encode(
        f"{cell},{row},{classes[label]},{texts[broken]},{texts[certified]}"
        for row, (label, broken, certified) in enumerate(zip(rows.labels.tolist(), *positions, strict=True))
    )


def _line(values: Iterable[object]) -> str:
    return ",".join("" if value is None else _text(str(value)) for value in values)


@lru_cache(maxsize=1024)
def _text(text: str) -> str:
    """Text that a spreadsheet would run gets an apostrophe. So does a leading apostrophe, so a reader can strip one."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _SEPARATOR.search(text) else text


def _encode(lines: Iterable[str]) -> bytes:
    return ("\n".join(lines) + "\n").encode(errors="backslashreplace")  # A file's name need not be valid Unicode.
