"""From a table's rows, whatever file they came from, to a Dataset."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Floats, Ints
from advcli.data.columns import Column, as_categories, as_labels, as_numbers, check_present, holds_numbers, infinite
from advcli.data.dataset import Dataset, find_column, unsplit
from advcli.data.files import check_fits, stem
from advcli.data.layout import Layout, Row, fits
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

LABEL_NAMES = ("label", "labels", "target", "class", "y", "outcome")
BLOCK_CELLS = 1 << 19


@dataclass(frozen=True)
class Words:
    """A stretch of a text column: row i holds spellings[codes[i]]."""

    spellings: Sequence[str]
    codes: Ints


@dataclass(frozen=True)
class Block:
    """Rows as they are read: a matrix of the Table's `numeric` columns, and its `worded` columns."""

    lines: Ints
    numbers: Floats
    words: Sequence[Words]


class Table:
    """Collects blocks of rows in one growing matrix, in which a text cell is the number of its spelling."""

    def __init__(self, layout: Layout, spec: DatasetSpec, like: Dataset | None) -> None:
        """A test file is read `like` its training file."""
        self.spec, path = spec, layout.path
        if like and not (like.named and layout.named):
            if len(layout.names) != len(like.file_columns):
                message = f"this has {len(layout.names)} columns, but the training data have {len(like.file_columns)}"
                raise InputError(message, str(path), "give both files the same columns, or a header")
            layout = replace(layout, names=like.file_columns, named=like.named)
        self.layout, names = layout, layout.names
        if like and like.label:
            self.label = find_column(names, like.label, str(path))
            self.kept = [find_column(names, name, str(path)) for name in like.columns]
            self.text = {self.kept[i] for i in like.categories}
            self.must_be_numbers = set(self.kept) - self.text
        else:
            self.label = find_column(names, -1 if spec.label is None else spec.label, "dataset.label")
            dropped = {find_column(names, column, "dataset.drop") for column in spec.drop}
            if self.label in dropped and spec.label is not None:
                raise InputError(f"`{names[self.label]}` is the label, so it cannot be dropped", "dataset.drop")
            if spec.label is None:
                self.label = max(set(range(len(names))) - dropped, default=0)
            self.kept = [i for i in range(len(names)) if i != self.label and i not in dropped]
            self.text = {find_column(names, column, "dataset.text") for column in spec.text}
            self.must_be_numbers = set()
        if not self.kept:
            raise InputError("no column is left beside the label", str(path))
        numeric = layout.numeric - self.text
        self.numeric = [i for i in self.kept if i in numeric]
        self.worded = [*(i for i in self.kept if i not in numeric), self.label]
        self._place = {column: place for place, column in enumerate(self.kept)}
        self._spellings: dict[int, dict[str, int]] = {column: {} for column in self.worded}
        self._first_lines: dict[int, list[int]] = {column: [] for column in self.worded}  # Of each spelling.
        self._numeric_places = [self._place[column] for column in self.numeric] if len(self.worded) > 1 else np.s_[:]
        # float32 until a number needs more. A worded column may yet turn out to hold any number.
        self._x: Floats = np.empty((0, len(self.kept)), np.float32 if len(self.worded) == 1 else np.float64)
        self._count = 0
        self._y: list[Ints] = []

    def reserve(self, rows: int) -> None:
        """Make room for about this many rows in all. Room that is never filled costs no memory."""
        check_fits(8 * rows * (len(self.kept) + 2), self.layout.path)
        self._move(rows + rows // 2, self._x.dtype)

    def _move(self, rows: int, dtype: DTypeLike) -> None:
        filled, self._x = self._x[: self._count], np.empty((rows, len(self.kept)), dtype)
        self._x[: self._count] = filled

    def add(self, block: Block) -> None:
        block = _without_blank_rows(block)
        if np.isinf(block.numbers).any():
            row, place = np.argwhere(np.isinf(block.numbers))[0]
            raise infinite(self.layout, self.numeric[place], block.lines[row])
        end = self._count + len(block.lines)
        if end > len(self._x):
            self.reserve(end)
        numbers = narrowed(block.numbers) if self._x.dtype == np.float32 else block.numbers
        if numbers.dtype != self._x.dtype:
            self._move(len(self._x), numbers.dtype)
        x, self._count = self._x[self._count : end], end
        x[:, self._numeric_places] = numbers
        for column, words in zip(self.worded[:-1], block.words[:-1], strict=True):
            x[:, self._place[column]] = self._codes(column, words, block.lines)
        self._y.append(self._codes(self.label, block.words[-1], block.lines))

    def add_rows(self, rows: Iterable[Row]) -> None:
        """Add rows of text, checking each cell."""
        for batch in self._batches(iter(rows)):
            lines = np.array([row.line for row in batch])
            columns = list(zip(*(row.cells for row in batch), strict=False))  # Rows may differ in their padding.
            numbers, once = np.empty((len(batch), len(self.numeric))), np.ones(len(batch), int)
            for place, column in enumerate(self.numeric):
                numbers[:, place] = as_numbers(Column(self.layout, column, columns[column], lines, once))
            self.add(Block(lines, numbers, [Words(columns[column], np.arange(len(batch))) for column in self.worded]))

    def finish(self) -> Dataset:
        if not self._count:
            raise InputError("the table has no rows", str(self.layout.path))
        names, notices = self.layout.names, list(self.layout.notices)
        x, categories = self._x[: self._count], {}
        for column in self.worded[:-1]:
            place = self._place[column]
            codes = x[:, place].astype(np.intp)
            cells = self._column(column, codes)
            if column not in self.text and (column in self.must_be_numbers or holds_numbers(cells)):
                values = as_numbers(cells)
            else:
                values, categories[place], merged = as_categories(cells)
                notices += merged
            x[:, place] = values[codes]
        codes = np.concatenate(self._y)
        cells = self._column(self.label, codes)
        if self.spec.classes is None:
            check_present(cells, text=self.label in self.text)
        classes, positions, merged = as_labels(cells, text=self.label in self.text)
        y, notices = positions[codes], [*notices, *merged, *self._other_label()]
        dataset = unsplit(stem(self.layout.path), "table", narrowed(x), y, classes, [names[i] for i in self.kept])
        dataset = replace(dataset, categories=categories, named=self.layout.named, file_columns=names)
        return replace(dataset, label=names[self.label]).noting(*notices)

    def _batches(self, rows: Iterator[Row]) -> Iterator[list[Row]]:
        width = len(self.layout.names)
        filled = (row for row in rows if "".join(row.cells).strip())
        while batch := list(islice(filled, max(1, BLOCK_CELLS // width))):
            if row := next((row for row in batch if not fits(row.cells, width)), None):
                tip = "complete the row, or quote a cell that holds the delimiter; `dataset.skip` passes a title"
                raise InputError(f"this row has {len(row.cells)} cells, not {width}", self.layout.at(row.line), tip)
            yield batch

    def _codes(self, column: int, words: Words, lines: Ints) -> Ints:
        known, first_lines = self._spellings[column], self._first_lines[column]
        codes = np.array([known.setdefault(each, len(known)) for each in words.spellings], np.intp)[words.codes]
        if len(known) > len(first_lines):
            new = codes >= len(first_lines)
            first_lines += lines[new][np.unique(codes[new], return_index=True)[1]].tolist()
        return codes

    def _column(self, column: int, codes: Ints) -> Column:
        spellings, first_lines = list(self._spellings.pop(column)), np.array(self._first_lines.pop(column))
        return Column(self.layout, column, spellings, first_lines, np.bincount(codes, minlength=len(spellings)))

    def _other_label(self) -> Iterator[str]:
        names = self.layout.names
        likely = [names[i] for i in (self.label, *self.kept) if names[i].lower() in LABEL_NAMES]
        if self.spec.label is None and likely and likely[0] != names[self.label]:
            yield f"the label is the last column, `{names[self.label]}`; if it is `{likely[0]}`, set `dataset.label`"


def _without_blank_rows(block: Block) -> Block:
    """Leave out the rows in which no cell has a value."""
    blank = np.ones(len(block.lines), bool)
    for words in reversed(block.words):
        blank &= np.array([not each.strip() for each in words.spellings], bool)[words.codes]
        if not blank.any():
            return block
    blank[blank] = np.isnan(block.numbers[blank]).all(axis=1)
    kept = []
    for words in block.words:
        used, codes = np.unique(words.codes[~blank], return_inverse=True)
        kept.append(Words([words.spellings[i] for i in used], codes))
    return Block(block.lines[~blank], block.numbers[~blank], kept)


def narrowed(x: Floats) -> Floats:
    """x in float32 if that loses nothing, else as it is."""
    if x.dtype == np.float32:
        return x
    narrow, count = np.empty_like(x, np.float32), x.size // BLOCK_CELLS + 1
    for ours, theirs in zip(np.array_split(narrow, count), np.array_split(x, count), strict=True):
        with np.errstate(over="ignore"):
            ours[:] = theirs
        if not np.isnan(theirs[ours != theirs]).all():
            return x
    return narrow
