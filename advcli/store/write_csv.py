"""Write results.csv, classes.csv, rows.csv and transfer.csv.

The `csv` module is not used, since it leaves a semicolon unquoted.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from advcli.results import CELL, COLUMNS, Record, Results, RowResults, accuracy_columns

_SHARES = ("accuracy", "ci_low", "ci_high", "target_hit")
_TRANSFER_COLUMNS = ("dataset", *(f"source_{key}" for key in CELL if key != "norm"), *COLUMNS[1:-1])
_FORMULA = re.compile(r"['\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # With the full-width signs.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SEPARATOR = re.compile(r'[,;\t"\r\n]')  # In some locales a spreadsheet splits at semicolons.


def csv_files(results: Results, row_results: Sequence[RowResults] = ()) -> dict[str, bytes]:
    columns = (*COLUMNS, *results.varying)
    files = {"results.csv": _records_csv(results.records, columns)}
    if results.class_records:
        files["classes.csv"] = _records_csv(results.class_records, (*columns, "class"))
    if results.transfers:
        files["transfer.csv"] = _records_csv(_transfer_records(results), _TRANSFER_COLUMNS)
    if row_results:
        header = _encode([_line([*CELL, "row", "label", "broken_at", "certified_to", *row_results[0].distances])])
        files["rows.csv"] = b"".join([header, *map(_row_lines, row_results)])
    return files


def table_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    return _encode([_line(header), *map(_line, rows)])


def as_written(record: Record) -> Record:
    """A record with the digits that the files and --json give."""
    return record | {key: round(float(record[key]), 6) for key in _SHARES if record[key] is not None}


def _records_csv(records: Iterable[Record], columns: Sequence[str]) -> bytes:
    return table_csv(columns, (map(as_written(record).get, columns) for record in records))


def _row_lines(rows: RowResults) -> bytes:
    import numpy as np

    cell = _line(vars(rows.cell).values())
    classes = [_text(name) for name in rows.classes]
    radii = [rows.broken_at, rows.certified_to, *rows.distances.values()]
    epsilons = np.unique(radii)  # A sweep has few ε, so each is formatted once.
    texts = np.array(["" if np.isnan(epsilon) else str(epsilon) for epsilon in epsilons], object)
    ends = map(",".join, texts[np.searchsorted(epsilons, radii).T].tolist())
    return _encode(
        f"{cell},{row},{classes[label]},{end}"
        for row, (label, end) in enumerate(zip(rows.labels.tolist(), ends, strict=True))
    )


def _transfer_records(results: Results) -> Iterator[Record]:
    for each in results.transfers:
        pair = vars(each.target) | {f"source_{key}": value for key, value in vars(each.source).items()}
        curve = pair | {"dataset": results.records[0]["dataset"], "method": each.attack, "target_hit": None}
        for epsilon, correct in each.correct.items():
            yield curve | {"epsilon": epsilon, **accuracy_columns(correct, each.rows)}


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
