"""The first layer along a ray, for one-step attacks.

At clip(ε direction) the first layer is linear in ε, but for a kink where a feature meets its bound. Few do, so one
dense product and a sparse one serve the whole sweep, where scoring each point would take a dense product for each ε.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from advcli.arrays import Floats
from advcli.attacks.scene import View
from advcli.threat.box import Box


def first_layers(view: View, direction: Floats, box: Box, epsilons: Floats) -> Iterator[Floats]:
    """Its pre-activations at each ε in turn. `box` is that of the largest."""
    weight, count = view.network.layers[0].weight, len(direction)
    room, size = box.room(direction), np.abs(direction)
    moving = room > 0
    slope, start = (direction * moving) @ weight, view.offset.copy()
    stopping = np.flatnonzero(moving & (room < size * size.dtype.type(epsilons[-1])))
    speed, stop = direction.ravel()[stopping], room.ravel()[stopping] / size.ravel()[stopping]
    at = np.searchsorted(epsilons, stop).astype(np.uint16)
    order, ends = np.argsort(at, kind="stable"), np.cumsum(np.bincount(at, minlength=len(epsilons)))
    for epsilon, these in zip(epsilons.tolist(), np.split(order, ends), strict=False):
        if len(these):
            row, feature = np.divmod(stopping[these], direction.shape[1])
            layout = feature, np.searchsorted(row, np.arange(count + 1))
            slope -= csr_array((speed[these], *layout), shape=direction.shape) @ weight
            start += csr_array((speed[these] * stop[these], *layout), shape=direction.shape) @ weight
        z = slope * epsilon
        z += start
        yield z
