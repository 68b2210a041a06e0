"""The columns as a spec's `threat` names them, and as a run's models read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from advcli.arrays import Flags
from advcli.data.dataset import Dataset, find_column, listed
from advcli.data.scalers import ScalerRecord
from advcli.errors import InputError
from advcli.spec.schema import Column

Value = TypeVar("Value")


@dataclass(frozen=True)
class ColumnUse:
    """What a run's models do with each column of the data. A flag is set where any one of them does so."""

    trained: Flags  # A model that we train reads it as a number. The other fields describe the loaded models.
    real: Flags  # Read as a number that may have a fraction.
    integer: Flags  # Read as a number, through an input that holds only whole ones.
    one_hot: Flags
    weighted: Flags  # Its number has a weight other than 0.
    scalers: tuple[ScalerRecord, ...]


def by_position(dataset: Dataset, key: str, entries: Iterable[tuple[Column, Value]]) -> dict[int, Value]:
    """The entries of `threat.<key>`, under their positions among the features. The spec counts the file's columns."""
    in_file = dataset.file_columns or dataset.columns
    positions = {name: i for i, name in enumerate(dataset.columns)}
    found: dict[int, Value] = {}
    for column, value in entries:
        name = in_file[find_column(in_file, column, f"threat.{key}")]
        if name == dataset.label:
            raise InputError(f"`{name}` is the label, which never moves", f"threat.{key}", "take it off the list")
        if key != "frozen" and (name not in positions or positions[name] in dataset.categories):
            why = "holds text, so it is frozen" if name in positions else "is dropped"
            raise InputError(f"`{name}` {why}", f"threat.{key}", "take it off the list")
        if name in positions and found.setdefault(positions[name], value) != value:
            raise InputError(f"`{name}` is given two values", f"threat.{key}", "keep one")
    return found


def names(dataset: Dataset, flags: Flags) -> str:
    return listed([dataset.columns[i] for i in np.flatnonzero(flags)])
