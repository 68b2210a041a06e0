"""What a cell says: a number as people spell it, a gap, or a word."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import filterfalse

GAPS = frozenset({"", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"})
SYMBOLS = str.maketrans(
    {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"} | dict.fromkeys("$€£¥₹")
)
SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d+)(?:\{mark}\d*)?|\{mark}\d+)"
        r"(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
    )
    for mark, other in (".,", ",.")
}
# The commonest cells, known without being read. The second kind needs the point: it is not like `1.234`.
PLAIN = re.compile(r" ?-?[0-9]+(?:\.[0-9]+)?").fullmatch
POINTED = re.compile(r" ?-?(?:0\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))").fullmatch
UNGROUP = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


@lru_cache(maxsize=1 << 16)
def number(cell: str, decimal: str) -> float | None:
    """The cell's value: NaN for a gap and None for a word. It reads `1,234.5`, `$12`, `12%`, `(12)` and `12-`."""
    text = cell.strip().lower()
    if text in GAPS:
        return math.nan
    if not SPELLINGS[decimal].fullmatch(text):
        text = text.translate(SYMBOLS).strip()
        if text.startswith("(") and text.endswith(")"):
            text = "-" + text[1:-1]
        elif text.endswith("-"):
            text = "-" + text[:-1]
        elif text.endswith("%"):
            text = text[:-1].rstrip() + "e-2"
        if not SPELLINGS[decimal].fullmatch(text):
            return None
    return float(text.translate(UNGROUP[decimal]))


def is_word(cell: str) -> bool:
    return not PLAIN(cell) and number(cell, ".") is None and number(cell, ",") is None


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(PLAIN(cell)) or (cell.strip().lower() not in GAPS and not is_word(cell))


def mostly_numbers(counts: Mapping[str, int]) -> bool:
    """Whether a column with these cells, each so many times, was meant to hold numbers."""
    numbers = [count for cell, count in counts.items() if is_number(cell)]
    words = [count for cell, count in counts.items() if is_word(cell)]
    return bool(numbers) and (sum(numbers) >= sum(words) or len(numbers) >= max(10, 2 * len(words)))


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, list[str]]:
    """The decimal mark that most cells need, if any needs one, and the cells that can be read both ways (`1,234`)."""
    votes: Counter[str] = Counter()
    doubtful = []
    for cell in filterfalse(str.isdecimal, cells):
        if POINTED(cell):
            votes["."] += 1
            continue
        point, comma = number(cell, "."), number(cell, ",")
        if (point is None) != (comma is None):
            votes["." if comma is None else ","] += 1
        elif point != comma and is_number(cell):
            doubtful.append(cell.strip())
    return (max(".,", key=lambda mark: votes[mark]) if votes else None), doubtful
