"""What a cell says: a number as people spell it, a gap, or a word."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from advcli.errors import InputError

GAPS = frozenset({"", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"})
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫₴₦₱฿¢"
SYMBOLS = str.maketrans(
    {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}
    | {chr(ord(each) + 0xFEE0): each for each in "0123456789+-.,%"}  # Their full-width forms.
    | dict.fromkeys(CURRENCY_SIGNS)
)
LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"  # Indian grouping: 1,00,000
SPELLINGS = {
    mark: re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:\{mark}\d*)?|\{mark}\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?")
    for mark, grouped in (
        (".", r"[1-9]\d{0,2}(?:[, ']\d{3})+|" + LAKHS),
        (",", r"[1-9]\d{0,2}(?:[. ']\d{3})+"),
    )
}
UNGROUP = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
# Short cuts past `parse_number` for the commonest cells. A pointed number shows its decimal mark, as `1.234` does not.
PLAIN = re.compile(r" ?-?[0-9]+(?:\.[0-9]+)?").fullmatch
POINTED = re.compile(r" ?-?(?:0\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))").fullmatch
LETTER_OF_NO_NUMBER = re.compile(r"[a-dghj-mo-su-xz]", re.IGNORECASE).search

CURRENCY = (
    rf"[A-Z]{{0,3}}[{CURRENCY_SIGNS}]|Rs|Rp|RM|kr|Fr|zł|Kč|AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|"
    r"HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
DIGITS = r"[+-]?[0-9](?:[0-9.,' ]*[0-9])?"
UNIT = rf"(?:[^\W\d_]|[°/²³.{CURRENCY_SIGNS}]){{1,12}}"
COMMON_UNIT = (
    rf"{CURRENCY}|[kKM]|bn|[kmµ]?g|lbs?|oz|[kcm]?m|ft|mi|m[lL²2]|m?s|min|h|hrs?|yrs?|[kKMGT]B|k?W|mph|km/h|°[CF]?"
)
# `CHF 88`, `$1.2k`, `84 months`, `12kg` and `1.5bar` are plainly amounts. `2A` and `3rd` may be codes.
AMOUNT = re.compile(
    rf"-?(?:{CURRENCY})\.? ?{DIGITS} ?(?:{UNIT})?|{DIGITS}(?: {UNIT}|{COMMON_UNIT})|-?[0-9]+[.,][0-9]+{UNIT}"
    rf"|{DIGITS}(?: [a-z.]{{1,12}}){{2,3}}"  # `24 years old` and `80 sq ft`, but not `12 Main Street`.
).fullmatch
AMOUNT_OR_CODE = re.compile(DIGITS + UNIT).fullmatch


@lru_cache(maxsize=1 << 16)
def parse_number(cell: str, decimal: str) -> float | None:
    """The cell's value: NaN for a gap and None for a word. It reads `1,234.5`, `$12`, `12%`, `(12)` and `12-`."""
    text = cell.strip().lower()
    if text in GAPS:
        return math.nan
    if not SPELLINGS[decimal].fullmatch(text):
        text = text.translate(SYMBOLS).strip()
        if text == "-":
            return 0.0  # Excel's accounting format writes zero as `$ -`.
        if text.startswith("(") and text.endswith(")"):
            text = "-" + text[1:-1].strip()
        elif text.endswith("-"):
            text = "-" + text[:-1]
        elif text.endswith("%"):
            text = text[:-1].rstrip() + "e-2"
        text = text.replace("- ", "-")
        if not SPELLINGS[decimal].fullmatch(text):
            return None
    return float(text.translate(UNGROUP[decimal]))


def missing_numbers(missing: Iterable[str]) -> list[float]:
    """The numbers among the words of `dataset.missing`."""
    return [value for word in missing if (value := parse_number(word, ".")) is not None]


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in GAPS


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    if PLAIN(cell):
        return True
    if LETTER_OF_NO_NUMBER(cell) or is_gap(cell):
        return False
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_gap(cell)


def mostly_numbers(counts: Mapping[str, int]) -> bool:
    """Whether a column with these cells, each so many times, was meant to hold numbers."""
    numbers = [count for cell, count in counts.items() if is_number(cell)]
    if not numbers:
        return False
    words = [count for cell, count in counts.items() if is_word(cell)]
    # Many different numbers beside a few words, however common, are measurements with a word for "unknown".
    return sum(numbers) >= sum(words) or len(numbers) >= max(10, 2 * len(words))


def shown_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of the cells need, if any needs one."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if POINTED(cell):
            votes["."] += 1
        elif not cell.isdecimal():
            marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
    return max(".,", key=lambda mark: votes[mark]) if votes else None


def find_decimal(columns: Collection[Collection[str]], where: str, delimiter: str | None) -> str:
    """The decimal mark of these columns of numbers. It is an error if a cell depends on it and none shows it."""
    if mark := shown_decimal(cell for cells in columns for cell in cells):
        return mark
    for cells in columns:
        # `1.234` is in doubt only where decimal commas are at home, or where it stands among whole numbers.
        among_whole = delimiter not in (",", " ") and any(cell.strip().isdecimal() for cell in cells)
        marks = ".," if delimiter == ";" or among_whole else ","
        for cell in cells:
            if (
                any(mark in cell for mark in marks)
                and is_number(cell)
                and parse_number(cell, ".") != parse_number(cell, ",")
            ):
                readings = f"{parse_number(cell, '.'):g} or {parse_number(cell, ','):g}"
                message = f"`{cell.strip()}` could be {readings}, and no other cell says which"
                raise InputError(message, where, 'set `dataset.decimal` to "." or ",", the decimal mark')
    return "."
