"""The columns as a spec's `threat` names them, and as a run's models read them."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from advcli.arrays import Flags
from advcli.data.dataset import Dataset, find_column, fold, listed
from advcli.data.scalers import ScalerRecord
from advcli.errors import InputError
from advcli.spec.threat import Column, ThreatSpec


@dataclass(frozen=True)
class ColumnUse:
    """What a run's models do with each column of the data. A flag is set where any one of them does so."""

    trained: Flags  # A model that we train reads it as a number. The other fields describe the loaded models.
    real: Flags  # Read as a number that may have a fraction.
    integer: Flags  # Read as a number, through an input that holds only whole ones.
    one_hot: Flags
    weighted: Flags  # Its number has a weight other than 0.
    scalers: tuple[ScalerRecord, ...]


@dataclass(frozen=True)
class NamedColumns:
    """The columns that a key of `threat` names, by their positions among the features."""

    values: dict[int, Any]
    entries: dict[int, Column]  # The name or pattern that stands for each.
    flags: Flags
    exact: Flags  # Those that it names one by one, and not by a pattern.


def find_named(
    threat: ThreatSpec,
    dataset: Dataset,
    path: tuple[object, ...],
    listing: Iterable[Column] | Mapping[Column, Any],
    applies: Flags,
    joined: Mapping[str, Iterable[int]] = {},
    any_by_name: bool = False,
) -> NamedColumns:
    """Look up the `listing` that was typed at `path`. A name counts before a pattern.

    A pattern passes over the columns that the key does not apply to, and to name one is an error unless `any_by_name`.
    `joined` has the names given to dummy columns.
    """
    by_name: dict[int, tuple[Column, Any]] = {}
    by_pattern: dict[int, tuple[Column, Any]] = {}
    file_columns = dataset.file_columns or dataset.columns
    positions = {name: place for place, name in enumerate(dataset.columns)}
    if not isinstance(listing, Mapping):
        listing = dict.fromkeys(listing)
    for column, value in listing.items():
        where = threat.where(*path, column)
        is_pattern = "*" in str(column) and fold(str(column)) not in map(fold, (*file_columns, *joined))
        if is_pattern:
            places = _matching(str(column), dataset, applies, joined, str(path[0]), where)
        elif str(column) in joined:
            places = list(joined[str(column)])
        elif (name := file_columns[find_column(file_columns, column, where)]) in positions:
            places = [positions[name]]
        elif name == dataset.label:
            raise InputError(f"`{name}` is the label, which never moves", where, "take it off the list")
        elif path[0] == "frozen":
            continue
        else:
            raise InputError(f"`{name}` is dropped", where, "take it off the list")
        found = by_pattern if is_pattern else by_name
        for place in places:
            if not (applies[place] or any_by_name):
                tip = "take it off the list"
                if path[0] in ("increase_only", "decrease_only", "reach"):
                    tip = f"give its order, as in `categories: {{{column}: {{order: [low, high]}}}}`; or {tip}"
                raise InputError(f"`{dataset.columns[place]}` holds categories, not numbers", where, tip)
            if found.setdefault(place, (column, value))[1] != value:
                raise InputError(f"`{dataset.columns[place]}` is given two values", where, "keep one")
    both = by_pattern | by_name
    values = {place: value for place, (_, value) in both.items()}
    entries = {place: column for place, (column, _) in both.items()}
    return NamedColumns(values, entries, dataset.flags(both), dataset.flags(by_name))


def _matching(
    pattern: str, dataset: Dataset, applies: Flags, joined: Mapping[str, Iterable[int]], key: str, where: str
) -> list[int]:
    """`*` stands for any text. No other character is special, since names such as `char_[` are common."""
    matches = re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", pattern.casefold()))).match
    places = [place for place, name in enumerate(dataset.columns) if matches(name.casefold())]
    places += [place for name, members in joined.items() if matches(name.casefold()) for place in members]
    if not applies[places].any():
        those = f" that `threat.{key}` applies to" if places else ""
        raise InputError(f"`{pattern}` matches no column{those}", where, f"the columns are {listed(dataset.columns)}")
    return [place for place in places if applies[place]]


def names(dataset: Dataset, flags: Flags) -> str:
    return listed([dataset.columns[i] for i in np.flatnonzero(flags)])
