"""Checking an imported model against its source's own predictions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.errors import InputError
from advcli.models.encoding import Model, encode, fill_value, has_gaps, place_columns
from advcli.models.limits import explained
from advcli.models.matching import as_numbers, match_categories
from advcli.models.network import Network

BLOCK_CELLS = 1 << 21
# How many times its estimated rounding error a source's score may differ from ours.
SLACK = 16


@dataclass(frozen=True)
class Table:
    """Rows in a model's own columns. `categories` replaces the columns that it one-hot encodes."""

    numbers: Floats
    categories: Mapping[int, NDArray[np.object_]]

    def columns(self, start: int, stop: int) -> NDArray[Any]:
        inside = [place for place in self.categories if start <= place < stop]
        cells = self.numbers[:, start:stop].astype(object if inside else float, copy=False)
        for place in inside:
            cells[:, place - start] = self.categories[place]
        return cells


@dataclass(frozen=True)
class Source:
    """Our reading of a model, and the model itself.

    `predict` gives, for each row, which classes the source ranks highest, and its scores (one logit for two classes).
    """

    model: Model
    predict: Callable[[Table], tuple[Flags, Floats]]
    spellings: Mapping[tuple[int, str | None], Any]
    precision: float
    probabilities: bool = False  # The scores have been through a softmax.
    labelled: bool = True  # The source names its classes.
    shape: tuple[int, ...] | None = None  # Of one row, where the source states it.


def verify(source: Source, dataset: Dataset) -> None:
    network, x = source.model.network, encode(source.model.encoding, dataset, "test").x
    widest = max(len(source.model.encoding.columns), *(max(layer.weight.shape) for layer in network.layers))
    size = max(64, BLOCK_CELLS // widest)
    for start, table in zip(range(0, len(x), size), _tables(source, dataset, size), strict=True):
        rows = x[start : start + size].astype(float)
        ours, error = _scores_and_error(network, rows, source.precision)
        with explained("the model itself fails on the test rows"):
            highest, theirs = source.predict(table)
            tolerance = SLACK * error.max(axis=1, keepdims=True)
            _check_ties(network, rows, highest, tolerance, start)
            agree = (highest & (ours >= ours.max(axis=1, keepdims=True) - 2 * tolerance)).any(axis=1)
            if source.probabilities:
                odds = np.exp(ours - ours.max(axis=1, keepdims=True))
                ours, tolerance = odds / odds.sum(axis=1, keepdims=True), tolerance + SLACK * source.precision
            elif theirs.shape[1] == 1:
                ours = ours[:, 1:] - ours[:, :1]
            close = (np.abs(ours - theirs) <= tolerance).all(axis=1)
        if not (agree & close).all():
            row = int(np.argmin(agree & close))
            raise InputError(
                f"advcli's reading of the model gives other {'scores' if agree[row] else 'predictions'} "
                f"than the model itself, first on test row {start + row}",
                tip="its results would describe another model; see docs/models.md for what advcli can read",
            )


def _check_ties(network: Network, rows: Floats, highest: Flags, tolerance: Floats, start: int) -> None:
    """Refuse a source whose last sigmoid, tanh or softmax rounds away the order of its logits."""
    tied = np.flatnonzero(highest.sum(axis=1) > 1)
    if not len(tied):
        return
    scores = network.without_last_activation().scores(rows[tied])
    second, first = np.sort(scores)[:, -2:].T
    # Saturated units bring unlike logits within rounding of each other. Elsewhere so small a lead is a near-tie.
    least_lead = 0 if network.saturates else 2 * tolerance[tied, 0]
    # Under a last ReLU, classes that all score 0 tie for us as well.
    lost = (first - second > least_lead) & (scores.argmax(axis=1) < network.outputs)
    if lost.any():
        raise InputError(
            f"the model's outputs round to a tie where its logits differ, first on test row {start + tied[lost][0]}, "
            "so its predictions there depend on rounding",
            tip="export it with the logits as its output, without the last Sigmoid, Tanh or Softmax",
        )


def _scores_and_error(network: Network, x: Floats, precision: float) -> tuple[Floats, Floats]:
    """The scores, and the likely size of their rounding error at the source's precision.

    Errors of different units add in squares. Worst cases would add up until any deep network passed.
    """
    variance = np.zeros((len(x), 0))
    for layer in network.layers:
        carried = variance @ layer.weight**2 if variance.size else 0
        variance = carried + (precision * (np.abs(x) @ np.abs(layer.weight) + np.abs(layer.bias))) ** 2
        z = x @ layer.weight + layer.bias
        x = layer.activate(z)
        if layer.activation:
            reach = SLACK * np.sqrt(variance)
            spread = layer.activate(z + reach) - layer.activate(z - reach)
            variance = (spread / (2 * SLACK)) ** 2 + (precision * (layer.activation != "relu")) ** 2
    return x, np.sqrt(variance)


def _tables(source: Source, dataset: Dataset, size: int) -> Iterator[Table]:
    """The test rows as the source takes them. Its own imputers see the gaps; a column that the data lacks is 0."""
    encoding = source.model.encoding
    places, gaps = place_columns(encoding, dataset), has_gaps(dataset.x_test)
    found = [(at, encoding.columns[at], place) for at, place in enumerate(places) if place is not None]
    fills = {
        at: fill_value(column, dataset, place) if column.number else 0
        for at, column, place in found
        if gaps[place] and column.fill is None and (column.number or not column.flag)
    }
    absent = [at for at, place in enumerate(places) if place is None]
    worded = [(at, place) for at, column, place in found if column.number and place in dataset.categories]
    coded = [(at, column, place) for at, column, place in found if column.categories and not column.number]
    for start in range(0, len(dataset.x_test), size):
        rows = dataset.x_test[start : start + size]
        numbers = rows[:, [place or 0 for place in places]].astype(float)
        numbers[:, absent] = 0
        for at, place in worded:
            numbers[:, at] = as_numbers(dataset, place, rows[:, place])
        for at, fill in fills.items():
            numbers[np.isnan(numbers[:, at]), at] = fill
        categories = {}
        for at, column, place in coded:
            known = [source.spellings[at, category] for category in column.categories]
            unseen = "\x01" if any(isinstance(each, str) for each in known) else max(known, default=0) + 1
            spelt = np.array([*known, source.spellings.get((at, None), unseen), unseen], object)
            categories[at] = spelt[match_categories(column.categories, column.fussy, dataset, place, rows[:, place])]
        yield Table(numbers, categories)
