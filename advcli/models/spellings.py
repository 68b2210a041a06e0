"""The forms in which an exported model meets its categories and labels, once `pandas.read_csv` has read them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.data.dataset import NUMBER, fold
from advcli.data.words import tidy
from advcli.models.encoding import ColumnEncoding
from advcli.models.matching import PANDAS_GAPS, match_key


def known_spellings(column: ColumnEncoding) -> dict[str, int]:
    """Each spelling's position among the column's categories."""
    exact = {category: position for position, category in enumerate(column.categories)}
    folded = {fold(category): position for category, position in exact.items()}
    others = {each: exact.get(tidy(each), folded[fold(each)]) for each in column.spellings if fold(each) in folded}
    spellings = exact | others
    # pandas keeps the space after each comma of "a, b, c", which advcli's reader may have stripped.
    return spellings | {f" {each}": position for each, position in spellings.items() if not each.startswith(" ")}


def gap_category(column: ColumnEncoding) -> int | None:
    """The category, such as `None`, that pandas turns into NaN, unless NaN may also be another or an empty cell."""
    found = {position for each, position in known_spellings(column).items() if each in PANDAS_GAPS}
    return found.pop() if len(found) == 1 and "" not in column.spellings else None


def parsed_values(column: ColumnEncoding) -> dict[float, int]:
    """The category of each number or truth value that pandas makes of the cells; empty if it leaves them as text."""
    values: dict[float, int] = {}
    for spelling, position in known_spellings(column).items():
        text = spelling.strip()
        if text in PANDAS_GAPS:
            continue
        if text.lower() in ("true", "false"):
            value: float = text.lower() == "true"
        elif NUMBER.fullmatch(text):
            value = int(text) if text.lstrip("+-").isdecimal() and len(text) < 19 else float(text)
        else:
            return {}
        if values.setdefault(value, position) != position:
            return {}  # As numbers, `1.1` and `1.10` would be one category.
    return values


def parsed_labels(labels: Sequence[str]) -> NDArray[Any]:
    """Labels as the integers, reals or truth values that they spell, if all do, and else as text."""
    if len(set(map(match_key, labels))) < len(labels):
        return np.array(labels, object)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels):
        return np.array([int(label) for label in labels])
    if all(re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?", label) for label in labels):
        return np.array([float(label) for label in labels])
    if all(label.lower() in ("true", "false") for label in labels):
        return np.array([label.lower() == "true" for label in labels])
    return np.array(labels, object)
