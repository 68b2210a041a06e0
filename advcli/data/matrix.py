"""Quick passes over a matrix of rows, which may be held in several parts. The rows are never copied whole."""

from collections.abc import Iterator, Sequence

import numpy as np

from advcli.arrays import Floats

BLOCK_CELLS = 1 << 17  # A block and what is computed from it stay in the processor's cache.
LONG_ROW = 2048  # numpy reduces along rows of this many cells ten times faster than along rows of 20.


def blocks(parts: Sequence[Floats]) -> Iterator[Floats]:
    for part in parts:
        step = max(1, BLOCK_CELLS // max(1, part[:1].size))
        for start in range(0, len(part), step):
            yield part[start : start + step]


def span(parts: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Each column's least and greatest value; NaN for a column that has none."""
    low = np.fmin.reduce([_reduced(np.fmin, part) for part in parts])
    high = np.fmax.reduce([_reduced(np.fmax, part) for part in parts])
    return low.astype(float), high.astype(float)


def _reduced(function: np.ufunc, x: Floats) -> Floats:
    """function.reduce(x), with short rows first laid end to end as long ones."""
    width = x.shape[1]
    joined = LONG_ROW // width
    if joined > 1 and len(x) > joined:
        end = len(x) - len(x) % joined
        long_row = function.reduce(x[:end].reshape(-1, joined * width))
        x = np.vstack([long_row.reshape(joined, width), x[end:]])
    return np.asarray(function.reduce(x))


def fits_float32(x: Floats) -> bool:
    if x.dtype == np.float32:
        return True
    with np.errstate(over="ignore"):
        return all(((block.astype(np.float32) == block) | np.isnan(block)).all() for block in blocks([x]))


def narrowed(x: Floats) -> Floats:
    """x in float32 if that loses nothing, else as it is."""
    return x.astype(np.float32, copy=False) if fits_float32(x) else x
