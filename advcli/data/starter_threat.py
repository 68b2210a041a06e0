"""What a table's rows show about its threat, for the spec that `advcli init` writes."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from advcli.data.categories import are_dummies
from advcli.data.dataset import Dataset, fold
from advcli.data.matrix import blocks
from advcli.data.measure import two_valued

SEPARATOR = re.compile(r"[_=:. -]")
LEAST_COINCIDENCES = 5
"""Unrelated flags that are expected to meet in this many rows meet in none with a chance below 1%."""


@dataclass(frozen=True)
class TableShape:
    """Columns by their places. Text, dummies and columns of two values are neither `whole` nor `never_negative`."""

    dummies: dict[str, list[int]]
    whole: list[int]
    never_negative: list[int]


def table_shape(dataset: Dataset) -> TableShape:
    pairs, low, high = two_valued(dataset)
    is_text = dataset.flags(dataset.categories)
    dummies = _dummies(dataset, np.flatnonzero(pairs & ~is_text & (low == 0) & (high == 1)).tolist())
    fractions = np.any([(block > np.floor(block)).any(axis=0) for block in blocks(dataset.parts)], axis=0)
    numbers = ~pairs & ~is_text & (low < high)
    whole = np.flatnonzero(numbers & ~fractions).tolist()
    never_negative = np.flatnonzero(numbers & (low >= 0)).tolist()
    return TableShape(dummies, whole, never_negative)


def _dummies(dataset: Dataset, flags: list[int]) -> dict[str, list[int]]:
    """Columns of 0 and 1 whose names start with the same words, and that are never 1 together."""
    starts = defaultdict(list)
    for place in flags:
        for separator in SEPARATOR.finditer(dataset.columns[place], 1):
            starts[dataset.columns[place][: separator.start()]].append(place)
    found: dict[str, list[int]] = {}
    # The largest sets come first, each under the longest start that its names share.
    for name, places in sorted(starts.items(), key=lambda item: (-len(item[1]), -len(item[0]))):
        is_free = not any(places[0] in others for others in found.values())
        if len(places) > 1 and is_free and are_dummies(dataset, places) and _no_accident(dataset, places):
            while fold(name) in map(fold, (*dataset.file_columns, *dataset.columns, *found)):
                name += "_category"
            found[name] = places
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _no_accident(dataset: Dataset, places: list[int]) -> bool:
    """Whether flags that never meet must be dummies, and are not merely rare."""
    rows = sum(map(len, dataset.parts))
    ones = np.sum([part[:, places].sum(axis=0, dtype=float) for part in dataset.parts], axis=0)
    coincidences = (ones.sum() ** 2 - (ones**2).sum()) / (2 * rows)  # Expected, over all pairs of unrelated flags.
    return bool(ones.sum() == rows or coincidences >= LEAST_COINCIDENCES)
