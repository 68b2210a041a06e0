"""results.csv and rows.csv."""

import io
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Floats
from advcli.report.curves import extra_keys
from advcli.report.text import as_written
from advcli.results import CELL, COLUMNS, Detail, Record

BLOCK = 1 << 16

_FORMULA = re.compile(r"['\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # With the full-width signs.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SEPARATOR = re.compile(r'[,;\t"\r\n]')  # In some locales a spreadsheet splits at semicolons.


def results_csv(records: Sequence[Record], varying: Sequence[str] = ()) -> bytes:
    columns = [*COLUMNS, *extra_keys(varying)]
    lines = [_line(columns), *(_line(map(as_written(record).get, columns)) for record in records)]
    return _encode("\n".join(lines) + "\n")


def rows_csv(details: Sequence[Detail]) -> bytes:
    """Each distinct cell is formatted once, and a block of rows is one join."""
    out = io.BytesIO()
    out.write(_encode(_line([*CELL, "row", "label", "broken_at", "certified_to"]) + "\n"))
    positions = list(map(str, range(max(len(detail.labels) for detail in details))))
    for detail in details:
        start = _line(getattr(detail.cell, key) for key in CELL) + ","
        classes = np.array([f",{_cell(name)}," for name in detail.classes], dtype=object)
        for first in range(0, len(detail.labels), BLOCK):
            block = slice(first, min(first + BLOCK, len(detail.labels)))
            pieces = [start] * (5 * (block.stop - first))
            pieces[1::5] = positions[block]
            pieces[2::5] = classes[detail.labels[block]].tolist()
            pieces[3::5] = _epsilons(detail.broken_at[block], ",").tolist()
            pieces[4::5] = _epsilons(detail.certified_to[block], "\n").tolist()
            out.write(_encode("".join(pieces)))
    return out.getvalue()


def _epsilons(values: Floats, end: str) -> NDArray[np.object_]:
    distinct = np.unique(values)
    texts = np.array([("" if np.isnan(value) else str(value)) + end for value in distinct], dtype=object)
    return texts[np.searchsorted(distinct, values)]


def _line(values: Iterable[object]) -> str:
    return ",".join(
        [
            "" if value is None else str(value) if isinstance(value, int | float) else _cell(str(value))
            for value in values
        ]
    )


@lru_cache(maxsize=1024)
def _cell(text: str) -> str:
    """Text that a spreadsheet would run gets an apostrophe. So does a leading apostrophe, so a reader can strip one."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _SEPARATOR.search(text) else text


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # A file's name need not be valid Unicode.
