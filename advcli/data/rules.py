"""The spec's `threat`, worked out for each column of a data set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeVar

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset, find_column, listed
from advcli.data.measure import all_rows, blocks, span, spread
from advcli.errors import InputError
from advcli.spec.schema import Column, ThreatSpec

Value = TypeVar("Value")
UNIT_NAMES = {"raw": "raw units", "std": "standard deviations", "range": "column ranges"}


@dataclass(frozen=True)
class Rules:
    """How each column may move. A column that neither `rises` nor `falls` is frozen."""

    unit: Floats
    low: Floats
    high: Floats
    rises: Flags
    falls: Flags
    integer: Flags
    unit_name: str
    notices: tuple[str, ...]


def default_units(dataset: Dataset) -> Literal["std", "raw"]:
    return "std" if dataset.kind == "table" else "raw"


def default_bounds(dataset: Dataset) -> tuple[float, float] | Literal["none"]:
    return (0.0, 1.0) if dataset.kind == "image" else "none"


def column_rules(threat: ThreatSpec, dataset: Dataset) -> Rules:
    text = np.zeros(len(dataset.columns), bool)
    text[list(dataset.categories)] = True
    frozen = _flags(dataset, "frozen", threat.frozen)
    up = _flags(dataset, "increase_only", threat.increase_only)
    down = _flags(dataset, "decrease_only", threat.decrease_only)
    integer = _flags(dataset, "integer", threat.integer)
    for clash, keys in (
        (up & down, "`increase_only` and `decrease_only`"),
        (frozen & up, "`frozen` and `increase_only`"),
        (frozen & down, "`frozen` and `decrease_only`"),
    ):
        if clash.any():
            raise InputError(f"{keys} both name {_names(dataset, clash)}", "threat", "keep one rule for each column")
    _check_whole(dataset, integer)
    low, high = _bounds(threat, dataset, text)
    moves = ~(frozen | text)
    if not (moves & (high - low >= np.where(integer, 1, np.finfo(float).tiny))).any():
        message = "nothing can move: every column is frozen, holds text, or has no room between its bounds"
        raise InputError(message, "threat", "leave at least one column of numbers free")
    unit, unit_name, notices = _units(threat, dataset, moves)
    if text.any():
        notices.append(f"text columns are one-hot encoded and frozen: {_names(dataset, text)}")
    return Rules(unit, low, high, moves & ~down, moves & ~up, integer, unit_name, tuple(notices))


def _units(threat: ThreatSpec, dataset: Dataset, moves: Flags) -> tuple[Floats, str, list[str]]:
    mapping = threat.units if isinstance(threat.units, Mapping) else {}
    default = None if isinstance(threat.units, Mapping) else threat.units
    chosen = _by_position(dataset, "units", mapping.items())
    unnamed = moves.copy()
    unnamed[list(chosen)] = False
    if default is None and dataset.bytes_valued and unnamed.any():
        tip = "under `threat`, set `units: raw` for ε in 0-255 or `units: 255` for ε in 0-1, and `bounds: [0, 255]`"
        raise InputError("the data are bytes (uint8), so ε could be on a scale of 0-1 or of 0-255", "threat.units", tip)
    if default is None:
        default = default_units(dataset)
    choices = [chosen.get(i, default) if free else "raw" for i, free in enumerate(moves)]
    measured = cache(lambda kind: spread(dataset, kind))
    unit = np.array([measured(each)[i] if isinstance(each, str) else each for i, each in enumerate(choices)], float)
    if (bad := ~(np.isfinite(unit) & (unit > 0))).any():
        raise InputError(f"the unit of {_names(dataset, bad)} must be a finite number above 0", "threat.units")
    notices = []
    if mapping and unnamed.any():
        notices.append(f"`threat.units` leaves these columns in the default, `{default}`: {_names(dataset, unnamed)}")
    return unit, _unit_name({choices[i] for i in np.flatnonzero(moves)}, dataset), notices


def _unit_name(choices: set[str | float], dataset: Dataset) -> str:
    if len(choices) > 1:
        return "per-column units"
    (choice,) = choices
    if choice in ("raw", 1):
        return "pixel values in [0, 1]" if dataset.kind == "image" else UNIT_NAMES["raw"]
    return UNIT_NAMES[choice] if isinstance(choice, str) else f"multiples of {choice:g}"


def _bounds(threat: ThreatSpec, dataset: Dataset, text: Flags) -> tuple[Floats, Floats]:
    low, high = np.full(len(text), -np.inf), np.full(len(text), np.inf)
    bounds = threat.bounds or default_bounds(dataset)
    if bounds == "none":
        return low, high
    least, most = span(all_rows(dataset))
    if isinstance(bounds, str):
        unknown = text | np.isnan(least)
        return np.where(unknown, low, least), np.where(unknown, high, most)
    if isinstance(bounds, Mapping):
        for position, pair in _by_position(dataset, "bounds", bounds.items()).items():
            low[position], high[position] = pair
    else:
        low[~text], high[~text] = bounds
    if (bad := ~(low <= high)).any():
        raise InputError(f"the lower bound of {_names(dataset, bad)} is above the upper one", "threat.bounds")
    # float32's 0.1 lies above 0.1. A row that equals its bound in the data's own precision is inside it.
    with np.errstate(over="ignore"):
        rounded_low, rounded_high = np.array([low, high], dataset.x_test.dtype)
    outside = (least < np.fmin(low, rounded_low)) | (most > np.fmax(high, rounded_high))
    if outside.any():
        i = int(outside.argmax())
        message = (
            f"rows lie outside the bounds in {_names(dataset, outside)}: `{dataset.columns[i]}` runs from "
            f"{least[i]:.9g} to {most[i]:.9g}, and its bounds are [{low[i]:.9g}, {high[i]:.9g}]"
        )
        raise InputError(message, "threat.bounds", "widen the bounds, or use `bounds: data`; rows are never clipped")
    return np.fmin(low, least), np.fmax(high, most)


def _check_whole(dataset: Dataset, integer: Flags) -> None:
    for block in blocks(all_rows(dataset) if integer.any() else []):
        values = block[:, integer]
        if (fraction := abs(values - np.rint(values)) > 0).any():
            row, column = np.argwhere(fraction)[0]
            name = dataset.columns[np.flatnonzero(integer)[column]]
            message = f"`{name}` is declared an integer column, but holds {values[row, column]}"
            raise InputError(message, "threat.integer", "take it off the list, or round it in the data")


def _by_position(dataset: Dataset, key: str, entries: Iterable[tuple[Column, Value]]) -> dict[int, Value]:
    """The entries of `threat.<key>`, under their positions among the features. The spec counts the file's columns."""
    in_file = dataset.file_columns or dataset.columns
    positions = {name: i for i, name in enumerate(dataset.columns)}
    found: dict[int, Value] = {}
    for column, value in entries:
        name = in_file[find_column(in_file, column, f"threat.{key}")]
        if name == dataset.label:
            raise InputError(f"`{name}` is the label, which never moves", f"threat.{key}", "take it off the list")
        if key != "frozen" and (name not in positions or positions[name] in dataset.categories):
            why = "holds text, so it is frozen" if name in positions else "is dropped"
            raise InputError(f"`{name}` {why}", f"threat.{key}", "take it off the list")
        if name in positions and found.setdefault(positions[name], value) != value:
            raise InputError(f"`{name}` is given two values", f"threat.{key}", "keep one")
    return found


def _flags(dataset: Dataset, key: str, columns: Iterable[Column]) -> Flags:
    flags = np.zeros(len(dataset.columns), bool)
    flags[list(_by_position(dataset, key, ((column, True) for column in columns)))] = True
    return flags


def _names(dataset: Dataset, flags: Flags) -> str:
    return listed([dataset.columns[i] for i in np.flatnonzero(flags)])
