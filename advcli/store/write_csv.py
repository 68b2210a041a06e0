"""Write results.csv, classes.csv, rows.csv and transfer.csv.

The `csv` module is not used, since it leaves a semicolon unquoted.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from advcli.results import CELL, COLUMNS, Record, Results, accuracy_columns
from advcli.row_results import RowResults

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
    if transfers := list(_transfer_records(results)):
        files["transfer.csv"] = _records_csv(transfers, (*_TRANSFER_COLUMNS, *results.varying))
    if row_results:
        header = csv_lines([_cells([*CELL, "row", "label", "broken_at", "certified_to", *row_results[0].distances])])
        files["rows.csv"] = b"".join([header, *map(_row_lines, row_results)])
    return files


def csv_lines(rows: Iterable[Iterable[str]]) -> bytes:
    """Of cells that are numbers, or have been through `csv_text`."""
    lines = "".join(",".join(row) + "\n" for row in rows)
    return lines.encode(errors="backslashreplace")  # A file's name need not be valid Unicode.


@lru_cache(maxsize=1024)
def csv_text(text: str) -> str:
    """Text that a spreadsheet would run gets an apostrophe. So does a leading apostrophe, so a reader can strip one."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _SEPARATOR.search(text) else text


def as_written(record: Record) -> Record:
    """A record with the digits that the files and --json give."""
    return record | {key: round(float(record[key]), 6) for key in _SHARES if record[key] is not None}


def _records_csv(records: Iterable[Record], columns: Sequence[str]) -> bytes:
    rows = (map(as_written(record).get, columns) for record in records)
    return csv_lines(map(_cells, [columns, *rows]))


def _row_lines(rows: RowResults) -> bytes:
    import numpy as np

    count = len(rows.labels)
    cell = ",".join(_cells(vars(rows.cell).values()))
    labels = np.array(_cells(rows.classes), object)[rows.labels]
    radii = [rows.broken_at, rows.certified_to, *rows.distances.values()]
    epsilons = np.unique(radii)  # A sweep has few ε, so each is formatted once.
    texts = np.array(["" if math.isnan(epsilon) else str(epsilon) for epsilon in epsilons.tolist()], object)
    columns = texts[np.searchsorted(epsilons, radii)].tolist()
    return csv_lines(zip([cell] * count, map(str, range(count)), labels.tolist(), *columns, strict=True))


def _transfer_records(results: Results) -> Iterator[Record]:
    for run in results.runs:
        settings = {key: run.records[0][key] for key in ("dataset", *results.varying)}
        for each in run.transfers:
            pair = vars(each.target) | {f"source_{key}": value for key, value in vars(each.source).items()}
            curve = settings | pair | {"method": each.attack, "target_hit": None}
            for epsilon, correct in each.correct.items():
                yield curve | {"epsilon": epsilon, **accuracy_columns(correct, each.rows)}


def _cells(values: Iterable[object]) -> list[str]:
    return ["" if value is None else csv_text(str(value)) for value in values]
