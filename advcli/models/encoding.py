"""The one place where a data set's columns and labels become a network's numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.data.dataset import Dataset, listed
from advcli.data.scalers import ScalerRecord
from advcli.data.words import kept_apart
from advcli.errors import InputError
from advcli.models.derived import Derived, derive
from advcli.models.limits import MAX_ENCODED_CELLS
from advcli.models.matching import (
    MISSING,
    UNSEEN,
    as_numbers,
    check_read_as_text,
    loose_matches,
    match_categories,
    match_classes,
    match_columns,
    other_spellings,
)
from advcli.models.network import Network

Part = Literal["train", "test"]


@dataclass(frozen=True)
class ColumnEncoding:
    """A column that a model reads. Its inputs are, in order: its number, an indicator for each category, its flag."""

    name: str
    number: bool = True
    fill: float | None = None  # Stands in for a missing number.
    categories: tuple[str, ...] = ()
    flag: bool = False  # An input that is 1 where the cell is missing.
    strict: bool = False  # An unseen category is an error, where otherwise every indicator is 0.
    case_sensitive: bool = False  # The model treats two spellings of one category, such as `Red` and `red`, apart.
    spellings: tuple[str, ...] = ()  # How else the training file wrote the categories, for an export to know them by.

    @cached_property
    def features(self) -> tuple[str, ...]:
        names = [self.name] if self.number else []
        names += [f"{self.name}={category}" for category in self.categories]
        if self.flag:
            names.append(f"{self.name} is missing")
        return tuple(names)


@dataclass(frozen=True)
class Encoding:
    columns: tuple[ColumnEncoding, ...]
    classes: tuple[str, ...]  # The label of each output.
    named: bool = False
    derived: tuple[Derived, ...] = ()  # Their inputs follow those of the columns.
    only_derived: frozenset[int] = frozenset()  # The columns whose number reaches the network only through those.

    @cached_property
    def features(self) -> tuple[str, ...]:
        names = [feature for column in self.columns for feature in column.features]
        for each in self.derived:
            name = f"{', '.join(self.columns[position].name for position in sorted(each.columns))} after {each.step}"
            names += [name] if each.width == 1 else [f"{name} [{output}]" for output in range(each.width)]
        return tuple(names)

    def derived_from(self, position: int) -> list[Derived]:
        return [each for each in self.derived if position in each.columns]

    def passes_gaps_on(self, position: int) -> bool:
        """Whether a step that is simply run sees this column's missing cells, and so needs no value for them."""
        return self.columns[position].flag and any(each.opaque for each in self.derived_from(position))

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """The position of each column's first input."""
        return tuple(accumulate((len(column.features) for column in self.columns), initial=0))[:-1]

    @property
    def missing_flags(self) -> Ints:
        """For each input that is a column's number, the input that flags it as missing. All others have -1."""
        flags = np.full(len(self.features), -1)
        for column, start in zip(self.columns, self.starts, strict=True):
            if column.number and column.flag:
                flags[start] = start + len(column.features) - 1
        return flags


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    network: Network
    # What only a model from elsewhere says about its columns, by their positions in the encoding.
    scalers: tuple[ScalerRecord, ...] = ()
    integer_columns: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Encoded:
    """A network's inputs. `source` is the data set's column through which each input moves, or -1 if it cannot.

    `y` holds positions in the encoding's classes. Among training rows, a label that the model lacks is -1.
    """

    x: Floats
    y: Ints
    features: tuple[str, ...]
    source: Ints
    notices: tuple[str, ...]


def fit_encoding(dataset: Dataset) -> Encoding:
    """Fill values and categories from the training rows. A missing or unseen category sets no indicator."""
    may_lack = dataset.kind == "table" or has_gaps(dataset.x_train).any() or has_gaps(dataset.x_test).any()
    columns = []
    for place, name in enumerate(dataset.columns):
        cells = dataset.x_train[:, place]
        if place in dataset.categories:
            seen = np.unique(cells[~np.isnan(cells)]).astype(int)
            categories = tuple(dataset.categories[place][i] for i in seen)
            column = ColumnEncoding(
                name,
                number=False,
                categories=categories,
                case_sensitive=bool(kept_apart(categories)),
                spellings=other_spellings(categories, dataset, name),
            )
        else:
            column = ColumnEncoding(name, fill=_median(cells) if may_lack else None)
        columns.append(column)
    return Encoding(tuple(columns), dataset.classes, dataset.named)


def place_columns(encoding: Encoding, dataset: Dataset) -> list[int | None]:
    """Where the data set keeps each of the model's columns. It may lack those that give no input."""
    names = [column.name for column in encoding.columns]
    return match_columns(names, [bool(column.features) for column in encoding.columns], encoding.named, dataset)


def columns_read(encoding: Encoding, dataset: Dataset) -> dict[int, tuple[ColumnEncoding, int]]:
    """By its place in the data, each column that gives inputs, and the position of the first."""
    columns = zip(encoding.columns, encoding.starts, place_columns(encoding, dataset), strict=True)
    return {place: (column, start) for column, start, place in columns if place is not None and column.features}


def fill_value(column: ColumnEncoding, dataset: Dataset, place: int) -> float:
    """The model's own value for a missing number, or else the data's median."""
    if column.fill is not None:
        return column.fill
    rows = dataset.x_train if len(dataset.x_train) else dataset.x_test
    return _median(as_numbers(dataset, place, rows[:, place]))


def encode(encoding: Encoding, dataset: Dataset, part: Part) -> Encoded:
    rows = dataset.x_train if part == "train" else dataset.x_test
    y = _labels(encoding, dataset, part)
    used = columns_read(encoding, dataset)
    source = np.full(len(encoding.features), -1)
    for place, (column, start) in used.items():
        if column.number and not column.categories and place not in dataset.categories:
            source[start] = place
    notices = []
    if ignored := [name for place, name in enumerate(dataset.columns) if place not in used]:
        notices.append(f"the model ignores {listed(ignored)}")
    if np.array_equal(source, range(rows.shape[1])) and not has_gaps(rows).any():
        return Encoded(rows, y, encoding.features, source, tuple(notices))
    passed_on = {column.name for at, column in enumerate(encoding.columns) if encoding.passes_gaps_on(at)}
    x, changes = _build(used, source, dataset, rows, part, passed_on)
    if encoding.derived:
        x = x.astype(np.float64)
        derive(encoding.derived, x)
        _check_finite(encoding, x, part)
    return Encoded(x, y, encoding.features, source, (*notices, *changes))


def _check_finite(encoding: Encoding, x: Floats, part: Part) -> None:
    for each in encoding.derived:
        if rejected := np.count_nonzero(~np.isfinite(x[:, each.inputs]).all(axis=1)):
            names = listed([encoding.columns[position].name for position in sorted(each.columns)])
            message = f"{each.step} gives no finite value for {names} in {rejected:,} {part} rows"
            raise InputError(message, tip="the model cannot predict those rows: correct or remove them")


def _labels(encoding: Encoding, dataset: Dataset, part: Part) -> Ints:
    labels = dataset.y_train if part == "train" else dataset.y_test
    y = match_classes(encoding.classes, dataset)[labels]
    if part == "test" and (y < 0).any():
        lacking = [dataset.classes[label] for label in np.unique(labels[y < 0])]
        message = f"the test rows hold the labels {listed(lacking)}; the model knows only {listed(encoding.classes)}"
        tip = "name the model's outputs with its `classes` key, or leave those rows out with `dataset.classes`"
        if dataset.label and (y < 0).all():
            tip = f"if `{dataset.label}` is not the label's column, set `dataset.label`; or else {tip}"
        raise InputError(message, tip=tip)
    return y


def _build(
    used: Mapping[int, tuple[ColumnEncoding, int]],
    source: Ints,
    dataset: Dataset,
    rows: Floats,
    part: Part,
    passed_on: set[str],
) -> tuple[Floats, list[str]]:
    """The inputs as a new array, and notices of what had to be done to the cells."""
    if (source < 0).any() and len(rows) * len(source) > MAX_ENCODED_CELLS:
        widest = max((column for column, _ in used.values()), key=lambda column: len(column.categories))
        raise InputError(
            f"an input for each category gives {len(rows):,} rows of {len(source):,} inputs; "
            f"advcli takes up to {MAX_ENCODED_CELLS:,} cells",
            tip=f"`{widest.name}` has {len(widest.categories):,} categories; `dataset.drop` leaves a column out",
        )
    gaps = has_gaps(rows)
    numbers = {place: column for place, (column, _) in used.items() if column.number}
    fills = {place: fill_value(column, dataset, place) for place, column in numbers.items() if gaps[place]}
    x = np.take(rows, source, axis=1)  # Right for the plain numbers. The loop writes all other inputs.
    if any(float(x.dtype.type(fill)) != fill for fill in fills.values()):
        x = x.astype(np.float64)
    notices: list[str] = []
    for place, (column, start) in used.items():
        cells = rows[:, place]
        if column.number and (gaps[place] or source[start] < 0):
            x[:, start] = np.where(np.isnan(cells), np.float64(fills.get(place, 0)), as_numbers(dataset, place, cells))
        if column.categories or column.flag:
            found = match_categories(column.categories, column.case_sensitive, dataset, place, cells)
            check_read_as_text(column.categories, dataset, place, found)
            first = start + 1 if column.number else start
            x[:, first : start + len(column.features)] = _indicators(column, found)
            notices += _category_notices(
                column, found, part, loose_matches(column.categories, dataset, place, cells, found)
            )
    standing_in = [place for place in fills if numbers[place].name not in passed_on]
    if filled := np.count_nonzero(np.isnan(rows[:, standing_in])):
        borrowed = any(numbers[place].fill is None for place in standing_in)
        how = "take the data's median, unless the model imputes them" if borrowed else "the model fills in"
        notices.append(f"missing numbers in the {part} rows that {how}: {filled:,}")
    return x, notices


def column_inputs(column: ColumnEncoding, numbers: Floats, found: Ints) -> Floats:
    """A column's inputs, for cells with these numbers and these positions among its categories."""
    indicators = _indicators(column, found).astype(float)
    return np.column_stack([numbers, indicators]) if column.number else indicators


def _indicators(column: ColumnEncoding, found: Ints) -> Flags:
    positions = list(range(len(column.categories)))
    return np.asarray(found[:, None] == ([*positions, MISSING] if column.flag else positions))


def _category_notices(column: ColumnEncoding, found: Ints, part: Part, loose: Sequence[str]) -> Iterator[str]:
    if loose:
        yield (
            f"in `{column.name}`, spellings that the model does not know are read as {listed(loose, 4)}; "
            "its accuracy on the cells as they stand may differ"
        )
    if not column.categories:
        return
    unseen = np.count_nonzero(found == UNSEEN)
    missing = np.count_nonzero(found == MISSING)
    rejected = unseen if column.flag else unseen + missing
    if column.strict and part == "test" and rejected:
        raise InputError(
            f"{rejected:,} test rows have a missing or unseen category in `{column.name}`, "
            f"which the model rejects; it knows {listed(column.categories)}",
            tip="set the encoder's `handle_unknown` and fit the model again, or remove those rows",
        )
    if unseen:
        yield f"{part} rows with a category in `{column.name}` that the model never saw: {unseen:,}"
    if missing:
        treatment = "is left to the model's own rule" if column.flag else "counts as none of its categories"
        yield f"{part} rows with no value in `{column.name}`, which {treatment}: {missing:,}"


def has_gaps(rows: Floats) -> Flags:
    """Which columns hold a NaN, found without an array of the rows' size."""
    if not np.isnan(rows.min(initial=0)):  # Several times quicker than a minimum for each column.
        return np.zeros(rows.shape[1], bool)
    return np.asarray(np.isnan(rows.min(axis=0, initial=0)))


def _median(cells: Floats) -> float:
    ordered = np.sort(cells)  # Quicker than np.nanmedian. NaN comes last.
    count = int(ordered.searchsorted(ordered.dtype.type(np.nan)))
    return float((ordered[(count - 1) // 2] + ordered[count // 2]) / 2) if count else 0.0
