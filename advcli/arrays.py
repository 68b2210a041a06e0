"""Names for the arrays that the numerics pass around, and quick row-by-row arithmetic on them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

LEAST_EXPONENT = -40.0
"""Exponents are clipped to this, short of float32's slow denormal numbers."""


def slices(count: int, most: int) -> Iterator[slice]:
    """Cut range(count) into the fewest near-equal parts of at most `most`."""
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))


def take_rows(array: Floats, rows: Ints | slice) -> Floats:
    """array[rows], for reading. Where that is all of them in order, nothing is copied."""
    whole = not isinstance(rows, slice) and len(rows) == len(array) and (rows[1:] > rows[:-1]).all()
    return array if whole else array[rows]


def row_dot(a: Floats, b: Floats) -> Floats:
    """Each row's dot product, as a column."""
    products: Floats = np.einsum("ij,ij->i", a, b)
    return products[:, None]


def row_sum(a: Floats) -> Floats:
    """Each row's sum, as a column. On short rows, einsum is several times faster than sum."""
    sums: Floats = np.einsum("ij->i", a)
    return sums[:, None]


def apply_linear(functions: Floats, points: Floats) -> Floats:
    """[rows, k] values of k linear functions, either shared ([k, d]) or each row's own ([rows, k, d]).

    A single column of `points` stands for d equal ones.
    """
    if points.shape[1] == 1:
        return np.asarray(points * np.einsum("...d->...", functions))
    if functions.ndim == 2:
        return np.asarray(points @ functions.T)
    return np.asarray(functions @ points[:, :, None])[:, :, 0]


def positive_part(a: Floats) -> Floats:
    return np.clip(a, 0, np.inf)  # Twice as fast as np.maximum with a scalar.


def clipped_exp(exponents: Floats) -> Floats:
    """exp of exponents that are at most 0, held above the denormal numbers."""
    clipped = np.clip(exponents, LEAST_EXPONENT, 0)
    return np.exp(clipped)


def safe_divide(a: Floats | float, b: Floats) -> Floats:
    """a / b for b ≥ 0, and 0 where b is too small to divide by."""
    tiny = 1e-34 if b.dtype == np.float32 else 1e-280
    return a * (b > tiny) / np.maximum(b, tiny)
