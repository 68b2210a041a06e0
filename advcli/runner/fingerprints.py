"""Digests: exact ones for the cache, and ones for run.json that hold from machine to machine."""

import hashlib
import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import slices
from advcli.data.dataset import Dataset, fold
from advcli.data.words import kept_apart, tidy
from advcli.digests import digest
from advcli.threat.rules import ColumnRules

LARGE_BYTES = 1 << 16


def array_digest(array: NDArray[Any]) -> str:
    total = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()


def pickle_by_reference(value: object, reference: Callable[[NDArray[Any]], object]) -> bytes:
    """A pickle in which each large array is only its `reference`. Equal values give equal bytes."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: object) -> object:
            return reference(part) if isinstance(part, np.ndarray) and part.nbytes > LARGE_BYTES else None

    file = io.BytesIO()
    pickler = Pickler(file, protocol=4)  # Protocol 5 records whether an array is a view, or read-only.
    pickler.fast = True  # Or it would record which equal parts are one object.
    pickler.dump(value)
    return file.getvalue()


def rows_fingerprint(dataset: Dataset) -> str:
    """Of the test rows' values to float32, and their labels. How the file spells or orders its columns is left out."""
    order = _column_order(dataset)
    parts = []
    for part in slices(len(dataset.x_test), 4096):
        x = dataset.x_test[part].astype(np.float32) + np.float32(0)  # Adding zero turns −0 into 0.
        for place, categories in dataset.categories.items():
            x[:, place] = _codes((*categories, ""))[np.nan_to_num(x[:, place], nan=-1).astype(int)]
        x[np.isnan(x)] = np.inf
        parts.append(array_digest(x.take(order, axis=1)))
    return digest(*parts, array_digest(_codes(dataset.classes)[dataset.y_test]))


def threat_fingerprint(dataset: Dataset, rules: ColumnRules) -> str:
    """To eight digits, since a deviation's last bits depend on the machine. An anchor is 0 or the lower bound."""
    columns = (rules.unit, rules.low, rules.high, rules.rises, rules.falls, rules.step)
    return digest(" ".join(f"{value:.8g}" for column in columns for value in column[_column_order(dataset)].tolist()))


def _column_order(dataset: Dataset) -> list[int]:
    places = range(len(dataset.columns))
    return sorted(places, key=lambda place: fold(dataset.columns[place])) if dataset.named else list(places)


def _codes(names: tuple[str, ...]) -> NDArray[np.int32]:
    """A number for each name, which float32 holds exactly. Spelling counts only where it tells two names apart."""
    apart = kept_apart(names)
    keys = [tidy(name) if fold(name) in apart else fold(name) for name in names]
    return np.array([int(digest(key)[:6], 16) for key in keys], np.int32)
