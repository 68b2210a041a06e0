"""Rows in the file's own columns and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from advcli.arrays import Floats, Ints


@dataclass(frozen=True)
class Dataset:
    """A split data set.

    `x_train` and `x_test` have one column for each of `columns`, in float32 where that loses nothing. NaN is a missing
    cell. A text column holds positions in its `categories`, and a label is a position in `classes`. There may be no
    training rows.
    """

    name: str
    kind: Literal["image", "table", "array"]
    columns: tuple[str, ...]
    classes: tuple[str, ...]
    x_train: Floats
    y_train: Ints
    x_test: Floats
    y_test: Ints
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    named: bool = False  # False where `columns` are only the positions "0", "1", ...
    image_shape: tuple[int, ...] | None = None
    bytes_valued: bool = False  # Read from a uint8 array.
    notices: tuple[str, ...] = ()
