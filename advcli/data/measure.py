"""What the rows show about each column. Missing cells are skipped."""

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.data.matrix import blocks, span

SAMPLE_CELLS = 1 << 21  # 16 MB, so a wide table gives fewer rows.
SAMPLE_ROWS = (100, 2000)  # The fewest and the most. 2,000 rows give a share to within two points.
FEW_ROWS = 20  # With fewer, even a normal column's deviation is off by more than a sixth, one time in three.
LEAST_PIXELS = 48  # A 7 × 7 or 4 × 4 × 3 image.
LEAST_REPEATS = 10  # A value that a continuous column holds by accident does not come up this often.


def unit_rows(dataset: Dataset) -> list[Floats]:
    """The rows on which units are measured: the training rows or, where there are none, all rows."""
    return [dataset.x_train] if len(dataset.x_train) else dataset.parts


def sample(parts: list[Floats]) -> Floats:
    """A random sample of the rows, the same at every run."""
    total = sum(map(len, parts))
    size = np.clip(SAMPLE_CELLS // parts[0].shape[1], *SAMPLE_ROWS)
    random = np.random.default_rng(0)
    shares = [min(len(part), round(size * len(part) / total)) for part in parts]
    chosen = [part[random.choice(len(part), share, replace=False)] for part, share in zip(parts, shares, strict=True)]
    return np.concatenate(chosen, dtype=float)


def spreads(parts: list[Floats]) -> dict[str, Floats]:
    """Each column's `range` and `std`. Both are 0 where it is constant."""
    low, high = span(parts)
    # Values that differ only in their last bits, as 0.3 and 0.1 + 0.2 do, are one constant.
    varies = high - low > 4 * np.finfo(float).eps * np.maximum(abs(low), abs(high))
    width = np.where(varies, high - low, 1)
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
    variance = squares / count - (total / count) ** 2
    deviation = width * np.sqrt(variance.clip(min=0))
    return {"range": np.where(varies, width, 0), "std": np.where(varies, deviation, 0)}


def two_valued(dataset: Dataset) -> tuple[Flags, Floats, Floats]:
    """Which columns plainly take only two values, and each column's lower and higher value."""
    low, high = dataset.span
    candidates = np.flatnonzero(low < high)
    lows, highs = np.zeros((2, len(low)), int)
    for block in blocks(dataset.parts):
        if not len(candidates):
            break
        cells = block[:, candidates]
        lows[candidates] += (cells == low[candidates]).sum(axis=0)
        highs[candidates] += (cells == high[candidates]).sum(axis=0)
        between = (low[candidates] < cells) & (cells < high[candidates])
        candidates = candidates[~between.any(axis=0)]
    indicator = (low == 0) & (high == 1) & (lows + highs >= FEW_ROWS)
    repeated = np.minimum(lows, highs) >= LEAST_REPEATS
    return dataset.flags(candidates) & (indicator | repeated), low, high


def holds_pixels(dataset: Dataset) -> bool:
    """Whether the data are many columns on one scale, as the pixels of images are."""
    if len(dataset.columns) < LEAST_PIXELS or dataset.categories:
        return False
    rows = sample(dataset.parts)
    low, high = span([rows])
    varies = low < high
    if not varies.any():
        return False
    floor, ceiling = np.nanmin(low), np.nanmax(high)
    fills_the_scale = high - low >= (ceiling - floor) / 2
    has_shades = ((low < rows) & (rows < high)).any(axis=0)  # Unlike a dummy column.
    # Standardised columns share a scale too. Unlike normalised pixels, they share no darkest value.
    has_floor = (floor >= 0) | (low == floor)
    return bool((fills_the_scale & has_shades & has_floor)[varies].mean() > 0.5)


def pixel_scale(dataset: Dataset) -> tuple[float, float]:
    """The ends of the scale that pixels lie on: 0 to 1, 0 to 255, or else their span, rounded outwards."""
    low, high = dataset.span
    least, most = np.nanmin(low), np.nanmax(high)
    if dataset.bytes_valued or (least >= 0 and 128 < most <= 255):
        return 0, 255
    if least >= 0:
        return 0, float(np.ceil(most))
    return float(np.floor(least * 100) / 100), float(np.ceil(most * 100) / 100)
