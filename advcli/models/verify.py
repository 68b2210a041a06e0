"""Checking our reading of a model against the original's own predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Flags, Floats, slices
from advcli.data.dataset import Dataset
from advcli.errors import InputError
from advcli.models.encoding import Model, fill_value, has_gaps, place_columns
from advcli.models.limits import explained
from advcli.models.matching import as_numbers, match_categories
from advcli.models.network import Network
from advcli.models.threshold import Probability

BLOCK_CELLS = 1 << 21
SLACK = 16  # How many times its estimated rounding error the original's score may differ from ours.
SINGLE_PRECISION = float(np.finfo(np.float32).eps)
DOUBLE_PRECISION = 1e-13  # Far above float64's own, since folding the steps together rounds too.


@dataclass(frozen=True)
class NativeRows:
    """Rows as the original takes them. `categories` replaces the columns that it one-hot encodes."""

    numbers: Floats
    categories: Mapping[int, NDArray[np.object_]]

    def columns(self, start: int, stop: int) -> NDArray[Any]:
        inside = [position for position in self.categories if start <= position < stop]
        cells = self.numbers[:, start:stop].astype(object if inside else float, copy=False)
        for position in inside:
            cells[:, position - start] = self.categories[position]
        return cells


Predict = Callable[[NativeRows], tuple[Flags, Floats]]
"""For each row, which classes the original ranks highest, and its scores (one logit for two classes)."""


@dataclass(frozen=True)
class ImportedModel:
    """Our reading of a model, and the original."""

    model: Model
    predict: Predict | None  # None for one of advcli's own, which has no original.
    # Each category of each column as the original holds it. None is a missing cell.
    native_values: Mapping[tuple[int, str | None], Any] = field(default_factory=dict)
    precision: float = DOUBLE_PRECISION
    link: Callable[[Floats], Floats] | None = None  # From our scores to its own, where those differ.
    probability: Probability | None = None  # For two classes, if the original gives one.
    labelled: bool = True  # The original names its classes.
    shape: tuple[int, ...] | None = None  # Of one row, where the original states it.


def verify(imported: ImportedModel, dataset: Dataset, x: Floats) -> None:
    """`x` is the test rows as our network takes them."""
    if imported.predict is None:
        return
    widest = max(len(imported.model.encoding.columns), imported.model.network.widest)
    to_native = _translator(imported, dataset)
    for block in slices(len(x), max(64, BLOCK_CELLS // widest)):
        native = to_native(dataset.x_test[block])
        with explained("the model itself fails on the test rows"):
            _compare(imported, x[block].astype(float), *imported.predict(native), block.start)


def _compare(imported: ImportedModel, x: Floats, highest: Flags, theirs: Floats, first_row: int) -> None:
    network = imported.model.network
    ours, error = _scores_and_error(network, x, imported.precision)
    tolerance = SLACK * error.max(axis=1, keepdims=True)
    if (tied := _lost_to_rounding(network, x, highest, tolerance[:, 0])).any():
        raise InputError(
            "the model's outputs round to a tie where its logits differ, "
            f"first on test row {first_row + tied.argmax()}, so its predictions there depend on rounding",
            tip="export it with the logits as its output, without the last Sigmoid, Tanh or Softmax",
        )
    near_the_top = ours >= ours.max(axis=1, keepdims=True) - 2 * tolerance
    same_prediction = (highest & near_the_top).any(axis=1)
    same = same_prediction & _same_scores(imported, ours, theirs, tolerance).all(axis=1)
    if not same.all():
        row = int(np.argmin(same))
        raise InputError(
            f"advcli's reading of the model gives other {'scores' if same_prediction[row] else 'predictions'} "
            f"than the model itself, first on test row {first_row + row}",
            tip="its results would describe another model; see docs/models.md for what advcli can read",
        )


def _same_scores(imported: ImportedModel, ours: Floats, theirs: Floats, tolerance: Floats) -> Flags:
    """For two classes, a link is a monotone function of the second's lead. For more, it is no steeper than 1."""
    if theirs.shape[1] == 1:
        ours = ours[:, 1:] - ours[:, :1]
    if imported.link is None:
        return np.asarray(np.abs(ours - theirs) <= tolerance)
    if theirs.shape[1] == 1:
        tolerance = np.abs(imported.link(ours + tolerance) - imported.link(ours - tolerance))
    return np.asarray(np.abs(imported.link(ours) - theirs) <= tolerance + SLACK * imported.precision)


def _lost_to_rounding(network: Network, x: Floats, highest: Flags, tolerance: Floats) -> Flags:
    """The rows on which the original's last sigmoid, tanh or softmax rounds away the order of its logits."""
    tied = np.count_nonzero(highest, axis=1) > 1
    scores = network.without_last_activation().scores(x[tied])
    second, first = np.sort(scores)[:, -2:].T
    # Saturated units bring unlike logits within rounding of each other. Elsewhere so small a lead is a near-tie.
    least_lead = 0 if network.saturates else 2 * tolerance[tied]
    lost = np.zeros(len(x), bool)
    # Under a last ReLU, classes that all score 0 tie for us as well.
    lost[tied] = (first - second > least_lead) & (scores.argmax(axis=1) < network.outputs)
    return lost


def _scores_and_error(network: Network, x: Floats, precision: float) -> tuple[Floats, Floats]:
    """The scores, and the likely size of their rounding error at the original's precision.

    Errors of different units add in squares. Worst cases would add up until any deep network passed.
    """
    variance: Floats = np.zeros((len(x), 0))
    sizes = np.abs(x)
    for layer in network.layers:
        carried = variance @ layer.weight**2 if variance.size else 0
        variance = carried + (precision * (sizes @ np.abs(layer.weight) + np.abs(layer.bias))) ** 2
        z = x @ layer.weight + layer.bias
        x = layer.activate(z)
        if rule := layer.rule:
            sizes = np.maximum(np.abs(x), rule.rounding_floor)  # A sigmoid near 0 errs as much as one near 1.
            reach = SLACK * np.sqrt(variance)
            variance = ((layer.activate(z + reach) - layer.activate(z - reach)) / (2 * SLACK)) ** 2
            if rule.leak is None:  # Straight pieces are computed exactly.
                variance += precision**2
    return x, np.sqrt(variance)


def _translator(imported: ImportedModel, dataset: Dataset) -> Callable[[Floats], NativeRows]:
    """From the data's rows to the original's. Its own imputers see the gaps, and a column that the data lack is 0."""
    encoding = imported.model.encoding
    places = place_columns(encoding, dataset)
    gaps = has_gaps(dataset.x_test)
    found = {position: place for position, place in enumerate(places) if place is not None}
    fills, worded, values = {}, [], {}
    for position, place in found.items():
        column = encoding.columns[position]
        takes_gaps = column.fill is not None or (column.flag and not column.number) or encoding.passes_gaps_on(position)
        if gaps[place] and not takes_gaps:
            fills[position] = fill_value(column, dataset, place) if column.number else 0
        if column.number and place in dataset.categories:
            worded.append(position)
        elif column.categories and not column.number:
            known = [imported.native_values[position, category] for category in column.categories]
            unseen = "\x01" if any(isinstance(each, str) for each in known) else max(known) + 1
            # The last two are at the positions MISSING and UNSEEN.
            values[position] = np.array([*known, imported.native_values.get((position, None), unseen), unseen], object)

    def translate(rows: Floats) -> NativeRows:
        numbers = np.zeros((len(rows), len(places)))
        numbers[:, list(found)] = rows[:, list(found.values())]
        for position in worded:
            numbers[:, position] = as_numbers(dataset, found[position], rows[:, found[position]])
        for position, fill in fills.items():
            numbers[np.isnan(numbers[:, position]), position] = fill
        categories = {}
        for position, native in values.items():
            column, place = encoding.columns[position], found[position]
            categories[position] = native[
                match_categories(column.categories, column.case_sensitive, dataset, place, rows[:, place])
            ]
        return NativeRows(numbers, categories)

    return translate
