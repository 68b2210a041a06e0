"""What a file of saved examples says about its rows, so that it loads as the data set that they came from."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from advcli.data.dataset import Dataset, Kind
from advcli.data.sources.in_memory import from_memory
from advcli.errors import InputError

ARRAYS = frozenset({"row", "epsilon", "y", "columns", "description"})
"""The arrays by which such an .npz file is known. Its rows are in `cells`, or else in `x`."""

NOTES = ("row", "epsilon", "predicted", "changed")
"""The last columns of such a CSV file. Each takes underscores until no column of the data has its name."""


def has_notes(header: Sequence[str]) -> bool:
    return tuple(name.rstrip("_") for name in header[-len(NOTES) :]) == NOTES


def unescaped(dataset: Dataset) -> Dataset:
    """A table of examples, less the apostrophes that keep a spreadsheet from running its text."""
    if not has_notes(dataset.file_columns):
        return dataset

    def plain(texts: Sequence[str]) -> tuple[str, ...]:
        return tuple(text.removeprefix("'") for text in texts)

    return replace(
        dataset,
        columns=plain(dataset.columns),
        file_columns=plain(dataset.file_columns),
        classes=plain(dataset.classes),
        label=(dataset.label or "").removeprefix("'"),
        categories={place: plain(names) for place, names in dataset.categories.items()},
        spellings={name.removeprefix("'"): plain(texts) for name, texts in dataset.spellings.items()},
    )


def description(dataset: Dataset, categories: Mapping[int, Sequence[str]]) -> NDArray[np.uint8]:
    """JSON in UTF-8. A cell of a text column is a position among its `categories`."""
    facts = {key: getattr(dataset, key) for key in ("kind", "named", "image_shape", "bytes_valued", "class_codes")}
    facts |= {"classes": dataset.classes, "categories": dict(categories)}
    return np.frombuffer(json.dumps(facts).encode(), np.uint8)


def described(rows: NDArray[Any], arrays: Mapping[str, NDArray[Any]], name: str, where: str) -> Dataset:
    if not rows.size:
        raise InputError("the file holds no example, since no row was broken", where, "run again with a larger ε")
    dataset = from_memory(rows, arrays["y"], name, where=where)
    try:
        facts = json.loads(arrays["description"].tobytes())
        columns, classes = tuple(map(str, arrays["columns"])), tuple(map(str, facts["classes"]))
        categories = {int(place): tuple(map(str, names)) for place, names in facts["categories"].items()}
        shape = facts["image_shape"] and tuple(map(int, facts["image_shape"]))
        codes, places = tuple(map(str, facts["class_codes"])), {name: at for at, name in enumerate(classes)}
        labels = np.array([places[label] for label in arrays["y"].tolist()])
        fits = facts["kind"] in get_args(Kind) and len(codes) in (0, len(classes))
        fits &= len(columns) == len(dataset.columns) == np.prod(shape or len(columns))
        for place, names in categories.items():
            cells = dataset.x_test[:, place]
            fits &= place >= 0 and bool((np.isnan(cells) | np.isin(cells, np.arange(len(names)))).all())
        flags: dict[str, Any] = {key: bool(facts[key]) for key in ("named", "bytes_valued")}
    except ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError:
        fits = False
    if not fits:
        tip = "save the examples again, or keep only the arrays `x` and `y`"
        raise InputError("the examples do not fit the file's `description` and `columns`", where, tip)
    dataset = replace(dataset, kind=facts["kind"], columns=columns, categories=categories, image_shape=shape, **flags)
    return replace(dataset, classes=classes, class_codes=codes, y_test=labels)
