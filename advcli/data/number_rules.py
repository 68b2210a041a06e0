"""How far each column of numbers may move, and in what steps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.data.matrix import blocks
from advcli.data.measure import holds_pixels, two_valued
from advcli.data.scalers import saw_values_beyond
from advcli.data.usage import ColumnUse, NamedColumns, names
from advcli.errors import InputError
from advcli.spec.threat import ThreatSpec
from advcli.threat.rules import ColumnRules


def default_bounds(dataset: Dataset) -> tuple[float, float] | Literal["none"]:
    return (0.0, 1.0) if dataset.kind == "image" else "none"


def number_rules(
    threat: ThreatSpec,
    dataset: Dataset,
    named: Mapping[str, NamedColumns],
    use: ColumnUse,
    numbers: Flags,
    moves: Flags,
) -> tuple[ColumnRules, Flags]:
    """The rules but for their units, and which columns take only two values."""
    low, high = _bounds(threat, dataset, named["bounds"].values, ~numbers)
    step = _whole_columns(threat, dataset, named["integer"].flags, use, moves).astype(float)
    anchor = np.zeros(len(step))
    pairs = np.zeros(len(step), bool)
    if dataset.kind == "table" and not holds_pixels(dataset):
        pairs, lower, higher = two_valued(dataset)
        # Bounds of its own, or whole steps between the two values, say that a column takes other values too.
        pairs &= moves & ~named["bounds"].flags & ~(named["integer"].flags & (higher - lower != 1))
        for record in use.scalers:
            pairs[record.columns[saw_values_beyond(record, lower, higher)]] = False
        low[pairs], high[pairs] = lower[pairs], higher[pairs]
        anchor[pairs] = lower[pairs]
        step[pairs] = (higher - lower)[pairs]
    rises = moves & ~named["decrease_only"].flags
    falls = moves & ~named["increase_only"].flags
    rules = ColumnRules(np.ones(len(step)), low, high, rises, falls, step, anchor)
    if threat.reach is None:
        return rules, pairs
    common = np.inf if isinstance(threat.reach, Mapping) else threat.reach
    typed = [named["reach"].values.get(place, common) if free else np.inf for place, free in enumerate(moves)]
    reach = np.array([float(each[:-1]) / 100 if isinstance(each, str) else each for each in typed])
    return replace(rules, reach=reach, relative=np.array([isinstance(each, str) for each in typed])), pairs


def within_span(rules: ColumnRules, dataset: Dataset) -> tuple[ColumnRules, Flags]:
    """The data's span closes each side on which a number could move without end. Also gives those columns."""
    endless = np.isinf(rules.furthest(rules.unit))
    below = endless & rules.falls & np.isinf(rules.low)
    above = endless & rules.rises & np.isinf(rules.high)
    least, most = dataset.span
    empty = np.isnan(least) & (below | above)
    low = np.where(below & ~empty, least, rules.low)
    high = np.where(above & ~empty, most, rules.high)
    return replace(rules, low=low, high=high, rises=rules.rises & ~empty, falls=rules.falls & ~empty), below | above


def _whole_columns(threat: ThreatSpec, dataset: Dataset, declared: Flags, use: ColumnUse, moves: Flags) -> Flags:
    """The columns that move in whole steps, because the spec or the model's inputs say so."""
    implied = use.integer & moves & ~declared
    if (disputed := implied & (use.real | use.trained)).any():
        message = f"one model takes {names(dataset, disputed)} as integers, and another takes fractions there"
        raise InputError(
            message, threat.where(), "list them under `threat.integer`, or give each model a run of its own"
        )
    whole = declared | implied
    if not whole.any():
        return whole
    for block in blocks(dataset.parts):
        values = block[:, whole]
        if (fraction := abs(values - np.rint(values)) > 0).any():
            row, column = np.argwhere(fraction)[0]
            place = np.flatnonzero(whole)[column]
            name = dataset.columns[place]
            value = values[row, column]
            if implied[place]:
                raise InputError(f"the model takes `{name}` as integers, but it holds {value}", tip="round it")
            message = f"`{name}` is declared an integer column, but holds {value}"
            raise InputError(message, threat.where("integer", name), "take it off the list, or round it in the data")
    return whole


def _bounds(
    threat: ThreatSpec, dataset: Dataset, named: Mapping[int, tuple[float, float]], text: Flags
) -> tuple[Floats, Floats]:
    low, high = np.full(len(text), -np.inf), np.full(len(text), np.inf)
    bounds = threat.bounds or default_bounds(dataset)
    if bounds == "none":
        return low, high
    least, most = dataset.span
    if isinstance(bounds, str):
        unknown = text | np.isnan(least)
        return np.where(unknown, low, least), np.where(unknown, high, most)
    if isinstance(bounds, Mapping):
        for position, pair in named.items():
            low[position], high[position] = pair
    else:
        low[~text], high[~text] = bounds
    if (bad := ~(low <= high)).any():
        raise InputError(f"the lower bound of {names(dataset, bad)} is above the upper one", threat.where("bounds"))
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
        raise InputError(
            message,
            threat.where("bounds", dataset.columns[i]),
            "widen the bounds, or use `bounds: data`; rows are never clipped",
        )
    return np.fmin(low, least), np.fmax(high, most)
