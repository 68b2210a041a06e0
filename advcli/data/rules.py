"""The spec's `threat`, worked out for each column of a data set and for the models that read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.data.measure import all_rows, blocks, holds_pixels, span, two_valued
from advcli.data.scalers import saw_values_beyond
from advcli.data.units import resolve_units
from advcli.data.usage import ColumnUse, by_position, names
from advcli.errors import InputError
from advcli.spec.schema import ThreatSpec
from advcli.threat.rules import ColumnRules

COLUMN_KEYS = ("units", "bounds", "frozen", "increase_only", "decrease_only", "integer")


@dataclass(frozen=True)
class ResolvedThreat:
    """`rules` say what moves.

    `compared` is the same, but leaves free the columns that were frozen only because no model gives them weight. That
    changes no result, so it must not make two runs' threats differ.
    """

    rules: ColumnRules
    compared: ColumnRules
    unit_name: str
    notices: tuple[str, ...]


def default_bounds(dataset: Dataset) -> tuple[float, float] | Literal["none"]:
    return (0.0, 1.0) if dataset.kind == "image" else "none"


def resolve_threat(threat: ThreatSpec, dataset: Dataset, use: ColumnUse) -> ResolvedThreat:
    named = {key: _named(threat, dataset, key) for key in COLUMN_KEYS}
    _check_clashes(dataset, named)
    text = np.isin(np.arange(len(dataset.columns)), list(dataset.categories))
    coded = use.one_hot & ~text & ~named["frozen"]
    _check_coded(dataset, coded, named, use)
    moves = ~(named["frozen"] | text | coded)

    low, high = _bounds(threat, dataset, text)
    step = _whole_columns(dataset, named["integer"], use, moves).astype(float)
    anchor = np.zeros(len(step))
    pairs = np.zeros(len(step), bool)
    if dataset.kind == "table" and not holds_pixels(dataset):
        pairs, lower, higher = two_valued(dataset)
        # Bounds of its own, or whole steps between the two values, say that a column takes other values too.
        pairs &= moves & ~named["bounds"] & ~(named["integer"] & (higher - lower != 1))
        for record in use.scalers:
            pairs[record.columns[saw_values_beyond(record, lower, higher)]] = False
        low[pairs], high[pairs] = lower[pairs], higher[pairs]
        anchor[pairs] = lower[pairs]
        step[pairs] = (higher - lower)[pairs]
    if not (moves & (high > low) & (high - low >= step)).any():
        message = "nothing can move: every column is frozen, holds categories, or has no room between its bounds"
        raise InputError(message, "threat", "leave at least one column of numbers free")

    units = resolve_units(threat, dataset, moves, use)
    rises, falls = moves & ~named["decrease_only"], moves & ~named["increase_only"]
    compared = ColumnRules(units.size, low, high, rises, falls, step, anchor)
    rules = replace(compared, rises=rises & ~units.idle, falls=falls & ~units.idle)
    remarks = {
        "text columns are one-hot encoded and frozen": text,
        "the model one-hot encodes these columns' numbers, so they are frozen as text is": coded,
        "these columns take only the two values that they hold, unless `threat.bounds` names them": pairs,
        "the model takes these columns as integers, so they move in whole steps": use.integer & moves & ~pairs,
    }
    notices = [f"{remark}: {names(dataset, columns)}" for remark, columns in remarks.items() if columns.any()]
    return ResolvedThreat(rules, compared, units.name, (*units.notices, *notices))


def _named(threat: ThreatSpec, dataset: Dataset, key: str) -> Flags:
    """The columns that a key names. One value for all columns names none."""
    value = getattr(threat, key)
    for_all = key in ("units", "bounds") and not isinstance(value, Mapping)
    positions = by_position(dataset, key, dict.fromkeys(() if for_all else value).items())
    return np.isin(np.arange(len(dataset.columns)), list(positions))


def _check_clashes(dataset: Dataset, named: Mapping[str, Flags]) -> None:
    for one, other in (("increase_only", "decrease_only"), ("frozen", "increase_only"), ("frozen", "decrease_only")):
        if (clash := named[one] & named[other]).any():
            message = f"`{one}` and `{other}` both name {names(dataset, clash)}"
            raise InputError(message, "threat", "keep one rule for each column")


def _check_coded(dataset: Dataset, coded: Flags, named: Mapping[str, Flags], use: ColumnUse) -> None:
    """A number that a model one-hot encodes cannot move. It is frozen unasked only where nothing says that it does."""
    reasons = {f"`threat.{key}` lets it move": columns for key, columns in named.items()}
    reasons["a model also reads it as a number"] = use.real | use.integer | use.trained
    for reason, columns in reasons.items():
        if (clash := coded & columns).any():
            raise InputError(
                f"a model one-hot encodes {names(dataset, clash)}, and advcli cannot change a category; yet {reason}",
                "threat",
                "if the attacker cannot change it, list it under `threat.frozen`; or else fit the model on its numbers",
            )


def _whole_columns(dataset: Dataset, declared: Flags, use: ColumnUse, moves: Flags) -> Flags:
    """The columns that move in whole steps, because the spec or the model's inputs say so."""
    implied = use.integer & moves & ~declared
    if (disputed := implied & (use.real | use.trained)).any():
        message = f"one model takes {names(dataset, disputed)} as integers, and another takes fractions there"
        raise InputError(message, "threat", "list them under `threat.integer`, or give each model a run of its own")
    whole = declared | implied
    if not whole.any():
        return whole
    for block in blocks(all_rows(dataset)):
        values = block[:, whole]
        if (fraction := abs(values - np.rint(values)) > 0).any():
            row, column = np.argwhere(fraction)[0]
            place = np.flatnonzero(whole)[column]
            name, value = dataset.columns[place], values[row, column]
            if implied[place]:
                raise InputError(f"the model takes `{name}` as integers, but it holds {value}", tip="round it")
            message = f"`{name}` is declared an integer column, but holds {value}"
            raise InputError(message, "threat.integer", "take it off the list, or round it in the data")
    return whole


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
        for position, pair in by_position(dataset, "bounds", bounds.items()).items():
            low[position], high[position] = pair
    else:
        low[~text], high[~text] = bounds
    if (bad := ~(low <= high)).any():
        raise InputError(f"the lower bound of {names(dataset, bad)} is above the upper one", "threat.bounds")
    # float32's 0.1 lies above 0.1. A row that equals its bound in the data's own precision is inside it.
    with np.errstate(over="ignore"):
        rounded_low, rounded_high = np.array([low, high], dataset.x_test.dtype)
    outside = (least < np.fmin(low, rounded_low)) | (most > np.fmax(high, rounded_high))
    if outside.any():
        i = int(outside.argmax())
        message = (
            f"rows lie outside the bounds in {names(dataset, outside)}: `{dataset.columns[i]}` runs from "
            f"{least[i]:.9g} to {most[i]:.9g}, and its bounds are [{low[i]:.9g}, {high[i]:.9g}]"
        )
        raise InputError(message, "threat.bounds", "widen the bounds, or use `bounds: data`; rows are never clipped")
    return np.fmin(low, least), np.fmax(high, most)
