"""What a column of text holds: numbers, categories or labels. Each is judged from all of its rows."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.dataset import fold, listed
from advcli.data.tables.arrow import Spellings
from advcli.data.tables.cells import (
    AMOUNT,
    AMOUNT_OR_CODE,
    GAPS,
    PLAIN,
    is_gap,
    is_number,
    is_word,
    mostly_numbers,
    parse_number,
)
from advcli.data.tables.roles import NeedsKey
from advcli.data.words import distinct_names, tidy
from advcli.errors import InputError

Locate = Callable[[int], str]
"""Where a row, counted from 0, stands in its file."""

TRUTH = {"false": 0.0, "true": 1.0} | dict.fromkeys(GAPS, math.nan)
NO_LABEL = GAPS - {"none", "-", "--", "."}  # These four name classes as often as gaps.
SLIP_SHARE = 0.1  # In a column of numbers, a smaller share of words is typing errors. A larger one is codes.
MANY_CODES = 20  # So many different cells like `12x` are amounts, not codes.


def blank_missing(column: Spellings, missing: Collection[str]) -> Spellings:
    """The column with the words that mean a missing cell emptied."""
    if not missing:
        return column
    keys = set(map(fold, missing))
    return replace(column, cells=["" if fold(cell) in keys else cell for cell in column.cells])


def spells_numbers(column: Spellings, locate: Locate) -> bool:
    _refuse_units(column, locate)
    return _is_boolean(column) or mostly_numbers(dict(zip(column.cells, column.counts, strict=True)))


def _is_boolean(column: Spellings) -> bool:
    return all(cell.strip().lower() in TRUTH for cell in column.cells)


def _share(column: Spellings, test: Callable[[str], object]) -> float:
    """The share of the filled rows whose cell passes the test."""
    filled = [(cell, count) for cell, count in zip(column.cells, column.counts, strict=True) if not is_gap(cell)]
    return sum(count for cell, count in filled if test(cell)) / max(1, sum(count for _, count in filled))


def _refuse_units(column: Spellings, locate: Locate) -> None:
    """Numbers with a unit would be frozen as text, and the model would look more robust than it is."""
    words = {cell: " ".join(cell.split()) for cell in column.cells if not is_number(cell)}
    amounts = {cell for cell, word in words.items() if AMOUNT(word)}
    if len(doubtful := {cell for cell, word in words.items() if AMOUNT_OR_CODE(word)}) >= MANY_CODES:
        amounts |= doubtful
    if len(amounts) < 2 or _share(column, lambda cell: cell in amounts or cell not in words) <= 0.5:
        return
    first = next(cell for cell in column.cells if cell in amounts)
    message = f"`{column.name}` holds numbers with a unit, such as {listed([tidy(first)])}"
    tip = "remove the unit from the cells, or list the column under `dataset.text` or `dataset.drop`"
    where = locate(column.first_row(first))
    if len(column.cells) == 2:  # Two values are a choice, whatever their unit.
        raise NeedsKey(message, where, tip, "text", column.name)
    raise InputError(message, where, tip)


def parse_numbers(column: Spellings, decimal: str, locate: Locate) -> Floats:
    """The value of each spelling."""
    if _is_boolean(column):
        return np.array([TRUTH[cell.strip().lower()] for cell in column.cells])
    values = [parse_number(cell, decimal) for cell in column.cells]
    if None not in values:
        return np.array(values, float)
    cell = column.cells[values.index(None)]
    message = f"{listed([tidy(cell)])} is not a number, but the column `{column.name}` holds numbers"
    where = locate(column.first_row(cell))
    if is_number(cell):
        raise InputError(message, where, f"the decimal mark is taken to be `{decimal}`; `dataset.decimal` sets it")
    tip = (
        "correct the cell, or list its word under `dataset.missing`; "
        f"if `{column.name}` holds categories, list it under `dataset.text`"
    )
    if _share(column, is_word) >= SLIP_SHARE:
        raise NeedsKey(message, where, tip, "text", column.name)
    raise InputError(message, where, tip)


def as_categories(column: Spellings, *, verbatim: bool) -> tuple[tuple[str, ...], Floats]:
    """The categories, and each spelling's position among them, or NaN if it is empty."""
    categories, positions = distinct_names(column.cells, column.counts, lambda key: verbatim or _is_fraction(key))
    kept = {category: place for place, category in enumerate(filter(None, categories))}
    return tuple(kept), np.array([kept.get(category, np.nan) for category in categories], float)[positions]


def check_labelled(column: Spellings, locate: Locate, *, verbatim: bool) -> None:
    """Refuse a row with no label, or with a word among numbers."""
    among_numbers = not verbatim and _share(column, is_number) > 1 - SLIP_SHARE
    no_label = {"", "?"} if verbatim else NO_LABEL
    for cell in column.cells:
        if cell.strip().lower() in no_label or (among_numbers and not is_number(cell)):
            holds = f"holds {listed([tidy(cell)])}" if cell.strip() else "is empty"
            tip = "fill it in, name another column as `dataset.label`, or keep only some `dataset.classes`"
            if cell.strip() not in ("", "?"):
                tip += f"; if it is a class, list `{column.name}` under `dataset.text`"
            raise InputError(f"this row has no label: `{column.name}` {holds}", locate(column.first_row(cell)), tip)


def as_labels(column: Spellings, decimal: str, *, verbatim: bool) -> tuple[tuple[str, ...], Ints]:
    """The classes, and each spelling's position among them."""
    if verbatim:
        return distinct_names(column.cells, column.counts, lambda key: True)
    return distinct_names([_simplest(cell.strip(), decimal) for cell in column.cells], column.counts, _is_fraction)


def _simplest(cell: str, decimal: str) -> str:
    """A number in its simplest spelling. A class such as `1.10`, `1-`, `5%` or `$` keeps its own."""
    value = parse_number(cell, decimal)
    if value is None or not math.isfinite(value) or not cell[-1].isdigit():
        return cell
    if value % 1 and PLAIN(pointed := cell.replace(decimal, ".")):
        return pointed
    return fold(cell if cell.isdecimal() else repr(value))


def _is_fraction(key: str) -> bool:
    """As names, `1.1` and `1.10` are two versions or sections, whereas `1` and `1.0` are one code."""
    return "." in key and bool(PLAIN(key))
