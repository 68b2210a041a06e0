"""What ε = 1 is in each column. Where the data cannot settle that, the user is asked."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.data.measure import FEW_ROWS, holds_pixels, pixel_scale, sample, spreads, unit_rows
from advcli.data.scalers import unlike_training
from advcli.data.usage import ColumnUse, names
from advcli.errors import InputError
from advcli.spec.threat import ThreatSpec, Unit

UNIT_NAMES = {"raw": "raw units", "std": "standard deviations", "range": "column ranges"}
SCALERS_THAT_KNOW = {"std": ("standard", "standard or robust"), "range": ("range",)}
WIDELY = 3  # Raw and standard units differ widely beyond this factor. Iris, in centimetres, stays within it.
NORMALISED = 5  # Pixels stay within ± this after the usual normalisations: MNIST's reaches 2.8.
CLOSE = 1.1  # Deviations within this factor of the scaler's are right, whatever else the rows show.
MOST_FIGURES = 100  # A tip with more would not be read.


@dataclass(frozen=True)
class Units:
    """`idle` columns have no unit that means anything, and no model gives them weight. Their `size` is a stand-in."""

    size: Floats
    idle: Flags
    name: str
    notices: tuple[str, ...]


@dataclass(frozen=True)
class UnknownUnit:
    """Why some columns' unit is not known. `{columns}` in the reason stands for their names."""

    columns: Flags
    reason: str
    tip: str | None = None


def default_units(dataset: Dataset) -> Literal["std", "raw"]:
    return "std" if dataset.kind == "table" else "raw"


def resolve_units(
    threat: ThreatSpec, dataset: Dataset, named: Mapping[int, Unit], moves: Flags, use: ColumnUse
) -> Units:
    """`named` has the units that the spec gives to single columns."""
    common = None if isinstance(threat.units, Mapping) else threat.units
    others = default_units(dataset) if common is None else common
    choices = [named.get(place, others) if free else "raw" for place, free in enumerate(moves)]
    unnamed = moves & ~dataset.flags(named)

    measured = np.array([choice in ("std", "range") for choice in choices])
    spread = spreads(unit_rows(dataset)) if measured.any() else {}
    size = np.array([_size(choice, place, spread) for place, choice in enumerate(choices)], float)
    constant = measured & (size == 0)
    size[constant] = 1
    if (bad := ~(np.isfinite(size) & (size > 0))).any():
        raise InputError(f"the unit of {names(dataset, bad)} must be a finite number above 0", threat.where("units"))

    unknowns = list(_about_the_default(dataset, unnamed)) if common is None and unnamed.any() else []
    if measured.any():
        unknowns += _about_the_rows(dataset, measured, constant, use, spread["std"])
    # The models that we train give no weight to a column that is constant in their training rows.
    weighted = use.weighted | (use.trained & ~constant)
    idle = np.zeros(len(moves), bool)
    for unknown in unknowns:
        idle |= unknown.columns
    for unknown in unknowns:
        if (asked := unknown.columns & weighted).any():
            tip = unknown.tip or _tip_with_figures(dataset, choices, idle & weighted, moves & weighted, use)
            raise InputError(unknown.reason.replace("{columns}", names(dataset, asked)), threat.where("units"), tip)

    notices = []
    if named and (rest := unnamed & ~idle).any():
        notices.append(
            f"`threat.units` does not name {names(dataset, rest)}, so ε is in {UNIT_NAMES[str(others)]} there"
        )
    if idle.any():
        notices.append(f"no model gives weight to {names(dataset, idle)}, and the rows give no unit there: frozen")
    return Units(size, idle, _name({choices[i] for i in np.flatnonzero(moves & ~idle)}, dataset), tuple(notices))


def _size(choice: Unit, place: int, spread: Mapping[str, Floats]) -> float:
    if choice == "raw":
        return 1
    return float(spread[choice][place]) if isinstance(choice, str) else choice


def _name(choices: set[Unit], dataset: Dataset) -> str:
    if not choices:
        return "costs of changing a category"
    if len(choices) != 1:
        return "per-column units"
    (choice,) = choices
    if choice in ("raw", 1):
        return "pixel values in [0, 1]" if dataset.kind == "image" else UNIT_NAMES["raw"]
    return UNIT_NAMES[choice] if isinstance(choice, str) else f"multiples of {choice:g}"


def _about_the_default(dataset: Dataset, unnamed: Flags) -> Iterator[UnknownUnit]:
    """An array is in raw units and a table in standard deviations, but only where the data make that plain."""
    if dataset.kind == "image":
        return
    if dataset.bytes_valued:
        reason = "the data are bytes (uint8), so ε could be on a scale of 0-1 or of 0-255"
        yield UnknownUnit(unnamed, reason, _pixel_tip(dataset))
        return
    low, high = dataset.span
    least, most = float(np.fmin.reduce(low)), float(np.fmax.reduce(high))
    # A quiet column round 0 may be standardised, or an indicator. One far from 0 is in units of its own.
    far_from_zero = (low > 1) | (high < -1)
    may_be_loud = high - low > 2 * WIDELY  # A deviation is at most half of the range.
    normalised = dataset.kind == "array" and max(-least, most) <= NORMALISED
    # The spans alone may settle it, which saves sampling the rows.
    if normalised and (dataset.image_shape or not (far_from_zero | may_be_loud).any()):
        return
    if holds_pixels(dataset):
        if not normalised:
            reason = f"the columns share one scale, from {least:g} to {most:g}, as pixels do, so ε has no default unit"
            yield UnknownUnit(unnamed, reason, _pixel_tip(dataset))
    elif dataset.kind == "array":
        deviation = spreads([sample(dataset.parts)])["std"]
        apart = (deviation > WIDELY) | ((deviation < 1 / WIDELY) & far_from_zero)
        yield UnknownUnit(
            unnamed & apart,
            "ε could be in raw units or in standard deviations, which differ widely in {columns}",
            "set `units` to `std` or `raw`, or give each column's unit",
        )


def _pixel_tip(dataset: Dataset) -> str:
    low, high = pixel_scale(dataset)
    units, normalize = "`units: raw` for ε in the data's own values", "`model.normalize`"
    if low == 0 and high > 1:
        units += f" or `units: {high:g}` for ε in 0-1"
        normalize += f", such as `{{std: {high:g}}}`"
    return (
        f"under `threat`, set {units}, and `bounds: [{low:g}, {high:g}]`; if they are not pixels, `units: std`. "
        f"If a model of your own takes another scale, say so with {normalize}"
    )


def _about_the_rows(
    dataset: Dataset, measured: Flags, constant: Flags, use: ColumnUse, deviation: Floats
) -> Iterator[UnknownUnit]:
    """`std` and `range` mean those of the rows that a model was trained on, or of rows like them."""
    parts = unit_rows(dataset)
    count = sum(map(len, parts))
    if not len(dataset.x_train) and count < FEW_ROWS:
        yield UnknownUnit(measured, f"the unit of {{columns}} cannot be measured on fewer than {FEW_ROWS} rows")
    if len(dataset.classes) < 2:
        yield UnknownUnit(measured, "the unit of {columns} cannot be measured on the rows of one class")
    yield UnknownUnit(constant, "the unit of {columns} cannot be measured, since every row has the same value there")
    for record in use.scalers:
        unlike = unlike_training(record, sample(parts))
        ratio = (deviation[record.columns] / record.scale)[measured[record.columns]]
        confirmed = record.kind in SCALERS_THAT_KNOW["std"] and ((ratio > 1 / CLOSE) & (ratio < CLOSE)).all()
        if unlike.any() and not confirmed:
            witnesses = names(dataset, dataset.flags(record.columns[unlike]))
            reason = f"the model's scaler shows that these rows are unlike its training rows in {witnesses}"
            yield UnknownUnit(measured, f"{reason}, so the unit cannot be measured on them")


def _tip_with_figures(dataset: Dataset, choices: list[Unit], asked: Flags, shown: Flags, use: ColumnUse) -> str:
    """A mapping to paste, in a form that both YAML and Python read."""
    figures = {
        place: float(scale)
        for record in use.scalers
        for place, scale in zip(record.columns.tolist(), record.scale, strict=True)
        if record.kind in SCALERS_THAT_KNOW.get(str(choices[place]), ())
    }
    entries = []
    for place in np.flatnonzero(shown).tolist():
        unit = figures.get(place) if asked[place] else choices[place]
        if asked[place] or unit != default_units(dataset):
            key = json.dumps(dataset.columns[place], ensure_ascii=False) if dataset.named else dataset.columns[place]
            entries.append(f"{key}: {_spelt(unit)}")
    if len(entries) > MOST_FIGURES:
        return "set `units` to `raw`, to a number, or to a mapping from each column to its spread in the training rows"
    mapping = "`units: {" + ", ".join(entries) + "}`"
    if figures.keys() >= set(np.flatnonzero(asked).tolist()):
        return f"the model's scaler gives the training rows' figures: {mapping}"
    return f"give each column's spread in the training rows, as in {mapping}; or list the column under `frozen`"


def _spelt(unit: Unit | None) -> str:
    if unit is None:
        return "..."
    return json.dumps(unit) if isinstance(unit, str) else f"{unit:.6g}"
