"""Limits on each feature's move."""

from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, apply_linear, take_rows


class Box(NamedTuple):
    """low ≤ 0 ≤ high, a row for each data row. One column stands for all where the features are alike."""

    low: Floats
    high: Floats

    def take(self, rows: Ints | slice) -> Box:
        return Box(take_rows(self.low, rows), take_rows(self.high, rows))

    def clip(self, u: Floats) -> Floats:
        """Clip in place. Two passes are twice as fast as np.clip with array limits."""
        np.maximum(u, self.low, out=u)
        np.minimum(u, self.high, out=u)
        return u

    def extent(self, direction: Floats) -> Floats:
        """How far the box reaches in each feature, the way that `direction` points. np.where is five times slower."""
        extent = self.high * (direction > 0)
        extent -= self.low * (direction < 0)
        return extent

    def directions(self) -> Box:
        """−1 where a feature can fall, and 1 where it can rise. np.sign is twice as slow."""
        falls = (self.low < 0).astype(self.low.dtype)
        return Box(np.negative(falls, out=falls), (self.high > 0).astype(self.high.dtype))

    def upper_bound(self, positive: Floats, negative: Floats) -> Floats:
        """The largest value over the box of linear functions, given as the sizes of their two parts."""
        return apply_linear(positive, self.high) - apply_linear(negative, self.low)
