"""Keeping some of a data set's classes or columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from advcli.data.dataset import Dataset, find_class, listed
from advcli.errors import InputError


def keep_classes(dataset: Dataset, wanted: Sequence[str] | None) -> Dataset:
    """Only the rows of the `wanted` classes, which keep their order."""
    if wanted is None:
        return dataset
    found = [find_class(dataset, label) for label in wanted]
    if None in found:
        message = f"`dataset.classes` names `{wanted[found.index(None)]}`, which no row has"
        raise InputError(message, dataset.name, f"the classes are {listed(dataset.classes, 12)}")
    kept = sorted({position for position in found if position is not None})
    if len(kept) == len(dataset.classes):
        return dataset
    train, test = np.isin(dataset.y_train, kept), np.isin(dataset.y_test, kept)
    if not test.any():
        raise InputError("no test row is of a class in `dataset.classes`", dataset.name)
    return replace(
        dataset,
        classes=tuple(dataset.classes[i] for i in kept),
        class_codes=tuple(code for i, code in enumerate(dataset.class_codes) if i in kept),
        x_train=dataset.x_train[train],
        y_train=np.searchsorted(kept, dataset.y_train[train]),
        x_test=dataset.x_test[test],
        y_test=np.searchsorted(kept, dataset.y_test[test]),
    )


def drop_columns(dataset: Dataset, dropped: Collection[int]) -> Dataset:
    if not dropped:
        return dataset
    kept = sorted(set(range(len(dataset.columns))).difference(dropped))
    if not kept:
        raise InputError(f"no column is left once {listed(dataset.columns)} are dropped", dataset.name)
    return replace(
        dataset,
        columns=tuple(dataset.columns[i] for i in kept),
        file_columns=dataset.file_columns or dataset.columns,
        categories={new: dataset.categories[old] for new, old in enumerate(kept) if old in dataset.categories},
        x_train=dataset.x_train.take(kept, axis=1),
        x_test=dataset.x_test.take(kept, axis=1),
    )
