"""Numbers and users' text, as people read them."""

import math
import re
from collections.abc import Sequence

from advcli.results import Results

# Controls, line and direction marks, and the code points that XML or UTF-8 cannot hold.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CODE = re.compile(r"(?<![^\s(])`((?:\w+: )?[\w:.+-]+)`(?![^\s.,;:)])")


def plain(text: object) -> str:
    """One line that can steer neither a terminal nor a parser: control characters are spelled out."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def split_code(sentence: str) -> list[str]:
    """One of our sentences in pieces, of which every second is a word or a setting that stood between backticks."""
    return _CODE.split(plain(sentence))


def feature(name: str) -> str:
    """A column that is known by its position would pass for a number."""
    return f"column {name}" if name.isdecimal() else plain(name)


def shorten(text: str, width: int) -> str:
    """Drop the middle, since names tend to differ at their ends."""
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{text[: width - 1 - tail]}…{text[-tail:]}"


def percent(share: float, decimals: int = 1) -> str:
    """A share in percent. Only a perfect score reads 100.0."""
    return f"{100 * share if share == 1 else min(100 * share, 100 - 10**-decimals):.{decimals}f}"


def percents(low: float, high: float) -> tuple[str, str]:
    """Two shares with as few decimals as tell them apart."""
    decimals = next((count for count in range(1, 9) if percent(low, count) != percent(high, count)), 1)
    return percent(low, decimals), percent(high, decimals)


def class_name(name: str) -> str:
    """As a sentence has it, so that a class such as good does not read as a word."""
    return f"`{shorten(plain(name), 40)}`"


def number(value: float, digits: int = 4) -> str:
    return f"{float(f'{value:.{digits}g}'):.15g}"


def numbers(values: Sequence[float], digits: int = 3) -> list[str]:
    """The values with as few digits as tell them apart."""
    while True:
        texts = [number(value, digits) for value in values]
        if digits >= 15 or len(set(texts)) >= len(set(values)):
            return texts
        digits += 1


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def joined(items: Sequence[str], word: str) -> str:
    """As in `a, b and c`."""
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def left_out(most: int, total: int, things: str) -> list[str]:
    """A note, if only the first `most` are shown."""
    return [f"Showing the first {most} of {total:,} {things}."] if total > most else []


def evenly_spaced[Item](items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, with both ends. A stride that divides a grid keeps its round values."""
    if len(items) <= most:
        return list(items)
    last = len(items) - 1
    least = math.ceil(last / (most - 1))
    stride = next((step for step in range(least, least * 3 // 2 + 1) if last % step == 0), least)
    return [*items[:last:stride], items[last]]


def shareable_notices(results: Results) -> list[str]:
    """The notices for files that get passed on. Those on spellings quote cells of the data, as `a = A`."""
    return [re.sub(r"`[^`]* = [^`]*`", "…", notice) if results.private else notice for notice in results.notices]
