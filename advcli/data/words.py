"""Labels and categories: from their spellings to positions in a sorted list."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Floats, Ints
from advcli.data.dataset import NUMBER, fold, listed


def gather(spellings: Sequence[str], counts: Sequence[float] | None = None) -> tuple[tuple[str, ...], Ints]:
    """The distinct names among `spellings`, sorted, and the position of each spelling among them.

    Spellings that `fold` alike go by the commonest, or else the first. Numbers sort by value, before words.
    """
    keys = [fold(spelling) for spelling in spellings]
    chosen: dict[str, str] = {}
    for i in range(len(keys)) if counts is None else np.argsort(np.negative(counts), kind="stable").tolist():
        chosen.setdefault(keys[i], tidy(spellings[i]))
    order = sorted(chosen, key=lambda key: (0, Decimal(key)) if NUMBER.fullmatch(key) else (1, key))
    position = {key: i for i, key in enumerate(order)}
    return tuple(chosen[key] for key in order), np.array([position[key] for key in keys], np.intp)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())


def merges(column: str, spellings: Sequence[str], positions: Ints) -> list[str]:
    """A notice, if spellings that a reader could tell apart were taken for one."""
    groups: defaultdict[int, set[str]] = defaultdict(set)
    for spelling, position in zip(spellings, positions.tolist(), strict=True) if _repeats(positions) else ():
        groups[position].add(tidy(spelling))
    merged = [" = ".join(sorted(group)) for _, group in sorted(groups.items()) if len(group) > 1]
    return [f"in `{column}`, these spellings count as one: {listed(merged, 4)}"] if merged else []


def _repeats(positions: Ints) -> bool:
    return len(positions) > int(positions.max(initial=0)) + 1


def as_classes(labels: NDArray[Any]) -> tuple[tuple[str, ...], Ints]:
    """The classes of an array of numbers or strings, and each row's position among them."""
    values, codes = np.unique(labels, return_inverse=True)
    spellings = [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values]
    classes, positions = gather([fold(each) if NUMBER.fullmatch(each) else each for each in spellings])
    return classes, positions[codes]


def recoded(codes: Floats, values: Floats | Ints) -> Floats:
    """values[codes], with NaN left as it is."""
    return np.append(values, np.nan)[np.where(np.isnan(codes), len(values), codes).astype(np.intp)]
