"""Labels and categories: from their spellings to positions in a sorted list."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.dataset import NUMBER, fold, listed


def distinct_names(
    spellings: Sequence[str], counts: Sequence[int] = (), apart: Callable[[str], bool] = lambda key: False
) -> tuple[tuple[str, ...], Ints]:
    """The distinct names among `spellings`, sorted, and the position of each spelling among them.

    Spellings that `fold` to one key are one name, spelt as the commonest or else the first, unless that key's
    spellings are to stay `apart`. Numbers sort by value, before words.
    """
    keys = []
    for spelling in spellings:
        key = fold(spelling)
        order = (0, Decimal(key)) if NUMBER.fullmatch(key) else (1, key)
        keys.append((*order, tidy(spelling) if apart(key) else ""))
    chosen = {}
    for i in sorted(range(len(keys)), key=lambda i: -counts[i]) if counts else range(len(keys)):
        if keys[i] not in chosen:
            chosen[keys[i]] = tidy(spellings[i])
    position = {key: i for i, key in enumerate(sorted(chosen))}
    return tuple(chosen[key] for key in position), np.array([position[key] for key in keys], np.intp)


def kept_apart(names: Sequence[str]) -> set[str]:
    """The keys to which several of the names fold."""
    return {key for key, count in Counter(map(fold, names)).items() if count > 1}


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())


def merge_notices(column: str, spellings: Sequence[str], positions: Floats | Ints) -> list[str]:
    """A notice, if spellings that a reader could tell apart were given one position."""
    if len(np.unique(positions)) == len(positions):
        return []
    groups: defaultdict[float, set[str]] = defaultdict(set)
    for spelling, position in zip(spellings, positions.tolist(), strict=True):
        groups[position].add(tidy(spelling))
    merged = sorted(" = ".join(sorted(group)) for group in groups.values() if len(group) > 1)
    return [f"in `{column}`, these spellings count as one: {listed(merged, 4)}"] if merged else []


def is_null(value: object) -> bool:
    """Whether a Python value is one of the ways in which numpy, pandas and polars mark a gap."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def spelling(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
