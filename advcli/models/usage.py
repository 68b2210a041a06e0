"""What a run's models do with each column of its data."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from advcli.data.dataset import Dataset
from advcli.data.measure import sample
from advcli.data.scalers import ScalerRecord, far_from_training
from advcli.data.usage import ColumnUse, names
from advcli.models.encoding import Model, place_columns


def column_use(dataset: Dataset, loaded: Collection[Model], *, trains: bool) -> ColumnUse:
    count = len(dataset.columns)
    real, integer, one_hot, weighted = np.zeros((4, count), bool)
    for model in loaded:
        has_weight = np.count_nonzero(model.network.layers[0].weight, axis=1) > 0
        for position, place in enumerate(place_columns(model.encoding, dataset)):
            column = model.encoding.columns[position]
            if place is None:
                continue
            one_hot[place] |= bool(column.categories)
            if column.number:
                integer[place] |= position in model.integer_columns
                real[place] |= position not in model.integer_columns
                weighted[place] |= (
                    has_weight[model.encoding.starts[position]] or position in model.encoding.only_derived
                )
    scalers = tuple(record for model in loaded for record in _scalers(model, dataset))
    return ColumnUse(np.full(count, trains), real, integer, one_hot, weighted, scalers)


def misfits(name: str, model: Model, dataset: Dataset) -> Iterator[str]:
    """A self-check, where the rows are far from those that the model's scaler saw."""
    if not model.scalers:
        return
    rows = sample(dataset.parts)
    far = np.zeros(len(dataset.columns), bool)
    for record in _scalers(model, dataset):
        far[record.columns] |= far_from_training(record, rows)
    if far.any():
        yield (
            f"The values in {names(dataset, far)} are far from those that {name}'s scaler was fitted on. "
            "Check the order of the columns, and their scale."
        )


def _scalers(model: Model, dataset: Dataset) -> Iterator[ScalerRecord]:
    """The model's records, for the columns of numbers that the data has, under their places there."""
    places = np.array([-1 if place is None else place for place in place_columns(model.encoding, dataset)])
    for record in model.scalers:
        found = places[record.columns]
        yield replace(record, columns=found).take((found >= 0) & ~np.isin(found, list(dataset.categories)))
