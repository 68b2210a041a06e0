"""What a column of cells holds: numbers, categories or labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.cells import GAPS, is_number, is_word, mostly_numbers, number
from advcli.data.dataset import fold, listed
from advcli.data.layout import Layout
from advcli.data.words import gather, merges, tidy
from advcli.errors import InputError

TRUTH = {"false": 0.0, "true": 1.0} | dict.fromkeys(GAPS, math.nan)
JUDGED_CELLS = 5_000


class MixedColumn(InputError):
    """A word in a column of numbers."""

    column = ""
    share = 0.0  # Of words, among the cells that were read with it.


@dataclass(frozen=True)
class Column:
    """Some of a column's cells. Each stands on one of `lines`, and `counts` times in all."""

    layout: Layout
    position: int
    cells: Sequence[str]
    lines: Ints
    counts: Ints

    @property
    def name(self) -> str:
        return self.layout.names[self.position]


def holds_numbers(column: Column) -> bool:
    sample = dict(islice(zip(column.cells, column.counts.tolist(), strict=True), JUDGED_CELLS))
    return _is_boolean(column) or mostly_numbers(sample)


def _is_boolean(column: Column) -> bool:
    return all(cell.strip().lower() in TRUTH for cell in column.cells)


def as_numbers(column: Column) -> Floats:
    if _is_boolean(column):
        return np.array([TRUTH[cell.strip().lower()] for cell in column.cells])
    values = [number(cell, column.layout.decimal) for cell in column.cells]
    if None in values:
        raise _not_a_number(column, values.index(None))
    numbers = np.array(values, float)
    if np.isinf(numbers).any():
        raise infinite(column.layout, column.position, column.lines[np.isinf(numbers).argmax()])
    return numbers


def _not_a_number(column: Column, bad: int) -> MixedColumn:
    layout, cell, line = column.layout, column.cells[bad], column.lines[bad]
    tip = f"correct or empty the cell; if `{column.name}` holds categories, list it under `dataset.text`"
    if is_number(cell):
        tip = f"the decimal mark is taken to be `{layout.decimal}`; `dataset.decimal` sets it"
    message = f"{listed([tidy(cell)])} is not a number, but the column `{column.name}` holds numbers"
    error = MixedColumn(message, layout.at(line), tip)
    error.column, error.share = column.name, _share(column, list(map(is_word, column.cells)))
    return error


def _share(column: Column, flags: Sequence[bool]) -> float:
    return float(np.average(flags, weights=column.counts))


def infinite(layout: Layout, position: int, line: int) -> InputError:
    tip = "put a finite number there, or empty the cell"
    return InputError(f"`{layout.names[position]}` holds an infinite number", layout.at(line), tip)


def as_categories(column: Column) -> tuple[Floats, tuple[str, ...], list[str]]:
    """Each cell's position among the categories (NaN if it is empty), the categories, and notices."""
    categories, positions = gather(column.cells, column.counts.tolist())
    blank = categories.index("") if "" in categories else len(categories)
    values = np.where(positions == blank, np.nan, positions - (positions > blank))
    return values, tuple(filter(None, categories)), merges(column.name, column.cells, positions)


def check_present(column: Column, *, text: bool) -> None:
    """Refuse a row with no label, or with a word among numbers. `None` and `NA` are good labels among other words."""
    numeric = list(map(is_number, column.cells))
    words_are_slips = not text and _share(column, numeric) > 0.9
    for cell, line, is_numeric in zip(column.cells, column.lines, numeric, strict=True):
        if cell.strip() in ("", "?") or (words_are_slips and not is_numeric):
            holds = f"holds {listed([tidy(cell)])}, among numbers" if words_are_slips else f"is `{cell.strip()}`"
            message = f"this row has no label: `{column.name}` {holds if cell.strip() else 'is empty'}"
            tip = "fill it in, name another column as `dataset.label`, or keep only some `dataset.classes`"
            raise InputError(message, column.layout.at(line), tip)


def as_labels(column: Column, *, text: bool) -> tuple[tuple[str, ...], Ints, list[str]]:
    """The classes, each cell's position among them, and notices."""
    spellings = column.cells if text else [_plain(cell, column.layout.decimal) for cell in column.cells]
    classes, positions = gather(spellings, column.counts.tolist())
    return classes, positions, merges(column.name, spellings, positions)


def _plain(cell: str, decimal: str) -> str:
    """A number in its simplest spelling. A class such as `1-`, `5%` or `$` keeps its own."""
    value = number(cell, decimal)
    if value is None or not math.isfinite(value) or not cell.strip()[-1].isdigit():
        return cell
    return fold(cell if cell.strip().isdecimal() else repr(value))
