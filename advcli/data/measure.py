"""Each column's extent and deviation, skipping gaps and without a copy of the rows."""

from collections.abc import Iterator

import numpy as np

from advcli.arrays import Floats
from advcli.data.dataset import Dataset

BLOCK_CELLS = 1 << 17


def all_rows(dataset: Dataset) -> list[Floats]:
    return [part for part in (dataset.x_train, dataset.x_test, dataset.x_spare) if part is not None and len(part)]


def span(parts: list[Floats]) -> tuple[Floats, Floats]:
    """Each column's least and greatest value; NaN for a column that has none."""
    low = np.fmin.reduce([np.fmin.reduce(part) for part in parts])
    high = np.fmax.reduce([np.fmax.reduce(part) for part in parts])
    return low.astype(float), high.astype(float)


def blocks(parts: list[Floats]) -> Iterator[Floats]:
    for part in parts:
        step = max(1, BLOCK_CELLS // part.shape[1])
        for start in range(0, len(part), step):
            yield part[start : start + step]


def spread(dataset: Dataset, kind: str) -> Floats:
    """Each column's unit, over the training rows or, where there are none, over all rows."""
    if kind == "raw":
        return np.ones(len(dataset.columns))
    parts = [dataset.x_train] if len(dataset.x_train) else all_rows(dataset)
    low, high = span(parts)
    # Values that differ only in their last bits, as 0.3 and 0.1 + 0.2 do, are one constant.
    varies = high - low > 4 * np.finfo(float).eps * np.maximum(abs(low), abs(high))
    width = np.where(varies, high - low, 1)
    if kind == "range":
        return width
    count, total, squares = np.zeros((3, len(width)))
    for block in blocks(parts):
        # In [0, 1], with both ends taken, the sum of squares neither overflows nor cancels the variance away.
        scaled = (block - low) / width
        missing = np.isnan(scaled)
        scaled[missing] = 0
        count += len(block) - missing.sum(axis=0)
        total += scaled.sum(axis=0)
        squares += np.einsum("ij,ij->j", scaled, scaled)
    count = np.maximum(count, 1)
    return np.where(varies, width * np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0)), 1)
