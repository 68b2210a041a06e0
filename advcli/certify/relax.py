"""Two lines that enclose an activation over each unit's interval (Zhang et al., 2018, tables 2 and 3)."""

from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats
from advcli.models.network import Activation
from advcli.threat.box import ratio


class Lines(NamedTuple):
    """lower_slope z + lower_offset ≤ activation(z) ≤ upper_slope z + upper_offset"""

    lower_slope: Floats
    lower_offset: Floats
    upper_slope: Floats
    upper_offset: Floats


def relax(activation: Activation, low: Floats, high: Floats) -> Lines:
    if activation == "relu":
        above, below = np.clip(high, 0, np.inf), np.clip(-low, 0, np.inf)
        slope = np.where(low >= 0, 1, above / np.maximum(above + below, np.finfo(low.dtype).tiny))
        return Lines(
            (high > -low).astype(low.dtype), np.zeros_like(low), slope, np.maximum(slope * below, above * (1 - slope))
        )
    # sigmoid(z) = (1 + tanh(z / 2)) / 2, and tanh is odd, so the line above tanh gives all four.
    scale, shift = (1.0, 0.0) if activation == "tanh" else (0.5, 0.5)
    start, end = scale * low.astype(np.float64), scale * high.astype(np.float64)
    (lower_slope, under), (upper_slope, over) = _above_tanh(-end, -start), _above_tanh(start, end)
    lines = scale**2 * lower_slope, shift - scale * under, scale**2 * upper_slope, shift + scale * over
    return Lines(*(each.astype(low.dtype) for each in lines))


def _above_tanh(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The line above tanh that is lowest at the middle. Its offset is fitted to its slope, so any slope is sound."""

    def chord(end: Floats) -> Floats:
        return np.clip(ratio(np.tanh(end) - np.tanh(low), end - low), 0, 1)

    def where_slope_is(slope: Floats) -> Floats:
        return np.asarray(np.arccosh(np.clip(slope, 1e-300, 1) ** -0.5))

    touch: Floats = np.clip(-low / 2, 0, 3)  # Where a line from the left end touches the concave half.
    for _ in range(3):
        touch = where_slope_is(chord(touch))
    middle = (low + high) / 2
    slope = np.where((low >= 0) | (middle > touch), 1 - np.tanh(middle) ** 2, chord(np.minimum(touch, high)))
    candidates = np.stack([low, high, np.clip(where_slope_is(slope), low, high)])
    return slope, (np.tanh(candidates) - slope * candidates).max(axis=0)
