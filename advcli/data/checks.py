"""Columns and labels that would make a run meaningless."""

import re
from collections.abc import Collection

import numpy as np

from advcli.arrays import Floats
from advcli.data.dataset import NUMBER, Dataset, listed
from advcli.errors import InputError

MOST_CLASSES = 1_000
MOST_CATEGORIES = 1_000
ENOUGH_ROWS = 20  # With fewer, values that all differ mean nothing.
MOSTLY_DISTINCT = 0.9  # An identifier may repeat in a few rows, as after a join.
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|idx|row|row[ _]?(number|no|id|names?)|no\.?|#|unnamed: 0)|.*[a-z]I[dD]"
)
LABEL_NAMES = ("label", "labels", "target", "class", "y", "outcome")
LABEL_GUESSES = (*LABEL_NAMES, "diagnosis", "species", "survived", "churn", "default", "fraud", "is_fraud", "spam")


def idle_columns(dataset: Dataset, spared: Collection[str] = ()) -> dict[int, str]:
    """The columns of a table that no model should learn from, each with the reason."""
    x = dataset.x_train if len(dataset.x_train) else dataset.x_test
    idle = {int(place): "is empty" for place in np.flatnonzero(np.isnan(x[0])) if np.isnan(x[:, place]).all()}
    if len(x) >= ENOUGH_ROWS:
        for place, name in enumerate(dataset.columns):
            if name not in spared and place not in idle and _is_identifier(dataset, place, x[:, place]):
                idle[place] = "names each row, like an identifier"
    return idle


def _is_identifier(dataset: Dataset, place: int, values: Floats) -> bool:
    name = dataset.columns[place]
    if place in dataset.categories:
        present = values[~np.isnan(values)].astype(np.intp)
        return int(np.count_nonzero(np.bincount(present))) >= max(ENOUGH_ROWS, MOSTLY_DISTINCT * len(present))
    if dataset.named:
        is_whole_id = ID_NAME.fullmatch(name) is not None and bool((values % 1 == 0).all())
        return is_whole_id and len(np.unique(values)) >= MOSTLY_DISTINCT * len(values)
    counts_the_rows = name == "0" and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
    return counts_the_rows and len(dataset.columns) > 1


def has_few_values(dataset: Dataset, place: int) -> bool:
    """Whether a feature could be a label."""
    values = np.unique(np.concatenate([dataset.x_train[:, place], dataset.x_test[:, place]]))
    rows = len(dataset.y_train) + len(dataset.y_test)
    return 2 <= len(values) <= min(100, max(2, rows / 3)) and bool((values % 1 == 0).all())


def check_default_label(dataset: Dataset) -> None:
    """Refuse to take the last column for the label when another is named like one: it would be learnt from."""
    if str(dataset.label).lower() in LABEL_GUESSES:
        return
    for place, name in enumerate(dataset.columns):
        if name.lower() in LABEL_NAMES and has_few_values(dataset, place):
            message = f"the label could be the last column, `{dataset.label}`, or `{name}`"
            raise InputError(message, dataset.name, f"set `dataset.label: {name}`, or `dataset.label: {dataset.label}`")


def check_labels(dataset: Dataset, *, training: bool, chosen: bool) -> None:
    """Refuse a label that is a measurement or an identifier, unless its classes were `chosen` by name."""
    classes = dataset.classes
    rows = len(dataset.y_train) + len(dataset.y_test)
    label = f"the label `{dataset.label}`" if dataset.label else "the label"
    # Up to ten fractions may be grades, such as 0.5 to 5 stars. Under three rows a class, nothing can be learnt.
    fractions = len(classes) > min(10, max(2, rows / 2)) and any("." in c and NUMBER.fullmatch(c) for c in classes)
    scattered = training and len(classes) > ENOUGH_ROWS and rows < 3 * len(classes)
    if len(classes) > MOST_CLASSES or (not chosen and (fractions or scattered)):
        kind = "continuous" if all(map(NUMBER.fullmatch, classes[:100])) else "like an identifier"
        message = f"{label} looks {kind}: it takes {len(classes):,} values in {rows:,} rows ({listed(classes, 3)})"
        tip = f"name another `dataset.label`, or bin this one into classes (at most {MOST_CLASSES:,})"
        raise InputError(message, dataset.name, tip)
    if training and len(classes) < 2:
        message = f"{label} is {listed(classes)} in every row, and training needs two classes"
        raise InputError(message, dataset.name, "check `dataset.label` and `dataset.classes`")


def check_trainable(dataset: Dataset) -> None:
    trained = np.bincount(dataset.y_train, minlength=len(dataset.classes)) > 0
    if unseen := [dataset.classes[i] for i in np.flatnonzero(~trained)]:
        seen = [dataset.classes[i] for i in np.flatnonzero(trained)]
        tip = f"the training labels are {listed(seen)}; correct the spelling, or keep only those with `dataset.classes`"
        raise InputError(f"the test rows have labels that no training row has: {listed(unseen)}", dataset.name, tip)
    for place, categories in dataset.categories.items():
        if len(categories) > MOST_CATEGORIES:
            message = f"`{dataset.columns[place]}` has {len(categories):,} categories; the limit is {MOST_CATEGORIES:,}"
            raise InputError(message, dataset.name, "group them, or leave the column out with `dataset.drop`")
