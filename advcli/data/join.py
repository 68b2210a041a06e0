"""Training rows and test rows from separate sources, as one data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.dataset import Dataset, find_class, listed
from advcli.data.words import distinct_names, kept_apart, merge_notices
from advcli.errors import InputError


def join(train: Dataset, test: Dataset, where: str) -> Dataset:
    """Train on the rows of `train` and test on those of `test`. Both are unsplit, with their columns in one order."""
    shapes = [each.image_shape or each.x_test.shape[1:] for each in (train, test)]
    if len(train.columns) != len(test.columns) or (train.image_shape and test.image_shape and shapes[0] != shapes[1]):
        raise InputError(f"a test row has the shape {shapes[1]}, but a training row has {shapes[0]}", where)
    if train.bytes_valued != test.bytes_valued and train.kind == test.kind:
        message = "of the training and test rows only one are bytes (uint8), so their scales may differ"
        raise InputError(message, where, "save both with the same type and scale")
    dtype = np.result_type(train.x_test, test.x_test)
    x_train, x_test = train.x_test.astype(dtype, copy=False), test.x_test.astype(dtype, copy=False)
    categories = {}
    for place in sorted({*train.categories, *test.categories}):
        ours, theirs = train.categories.get(place, ()), test.categories.get(place, ())
        if not ours or not (theirs or np.isnan(x_test[:, place]).all()):
            raise InputError(f"`{train.columns[place]}` holds text in one file and numbers in the other", where)
        categories[place], positions = _united(ours, theirs)
        x_train[:, place] = _recoded(x_train[:, place], positions[: len(ours)])
        x_test[:, place] = _recoded(x_test[:, place], positions[len(ours) :])
    classes, positions, notices = _classes(train, test)
    if train.named and test.named and (extra := len(test.file_columns) - len(train.file_columns)) > 0:
        names = [name for name in test.file_columns if name not in (*test.columns, test.label, *train.file_columns)]
        notices.append(
            f"the test file has {extra} more columns than the training file; they are ignored: {listed(names)}"
        )
    y_train, y_test = positions[train.y_test], positions[len(train.classes) + test.y_test]
    joined = replace(train, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    spellings = {name: (*own, *test.spellings.get(name, ())) for name, own in train.spellings.items()}
    joined = replace(joined, classes=classes, categories=categories, spellings=spellings)
    return joined.noting(*(notice for notice in test.notices if notice not in train.notices), *notices)


def _classes(train: Dataset, test: Dataset) -> tuple[tuple[str, ...], Ints, list[str]]:
    """The classes of both, and the position among them of each training class and then each test class."""
    if train.class_codes:
        found = [find_class(train, label) for label in test.classes]
        if None not in found:
            return train.classes, np.array([*range(len(train.classes)), *found]), []
    classes, positions = _united(train.classes, test.classes)
    return classes, positions, merge_notices(train.label or "y", [*train.classes, *test.classes], positions)


def _united(ours: Sequence[str], theirs: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
    """The names of both. Spellings that either keeps apart stay apart."""
    apart = kept_apart(ours) | kept_apart(theirs)
    return distinct_names([*ours, *theirs], apart=lambda key: key in apart)


def _recoded(codes: Floats, positions: Ints) -> Floats:
    """positions[codes], with NaN left as it is."""
    with_gap: Floats = np.concatenate([positions, [np.nan]])
    return with_gap[np.nan_to_num(codes, nan=-1).astype(np.intp)]
