"""How the column rules let each row move, whatever ε is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Flags, Floats, Ints
from advcli.threat.box import Box
from advcli.threat.curves import CurvedNumber, CurveStart
from advcli.threat.lattice import EPSILON_ROUNDING, Lattice, UnevenSteps


class Room(NamedTuple):
    """`box` and `lattice` are those of the numbers. With a lattice they are in float64, to count steps."""

    box: Box
    lattice: Lattice | None
    dtype: DTypeLike
    held: Ints | None = None  # Each row's own category in each category column.
    values: Floats | None = None  # The numbers, if some have a curve or bins. NaN is a cell that stays missing.
    curves: tuple[tuple[CurvedNumber, CurveStart], ...] = ()

    def take(self, rows: Ints | slice) -> Room:
        lattice = None if self.lattice is None else self.lattice.take(rows)
        held = None if self.held is None else self.held[rows]
        values = None if self.values is None else self.values[rows]
        curves = tuple((number, start.take(rows)) for number, start in self.curves)
        return Room(self.box.take(rows), lattice, self.dtype, held, values, curves)

    def only(self, free: Flags) -> Room:
        """The room if just these numbers of each row can move."""
        return self._replace(box=Box(np.where(free, self.box.low, 0), np.where(free, self.box.high, 0)))

    def within(self, epsilons: Floats) -> tuple[Floats, Box, Lattice | None]:
        """Each row's radius, its box cut to that, and the lattice if anything can still move on it."""
        radius = epsilons.astype(self.dtype)[:, None]
        if self.curves:
            return self._with_curves(epsilons)
        if self.lattice is None:
            return radius, Box(np.maximum(self.box.low, -radius), np.minimum(self.box.high, radius)), None
        return radius, *_whole_steps(self.box, self.lattice, epsilons[:, None], self.dtype)

    def _with_curves(self, epsilons: Floats) -> tuple[Floats, Box, Lattice]:
        """A curve may move further than ε, and the radius then grows to hold the box.

        Not every point of the box need be a real row, so there is always a lattice: the referee then rebuilds each.
        """
        assert self.values is not None
        radius, box, lattice = self._replace(curves=()).within(epsilons)
        low, high = (np.array(np.broadcast_to(side, self.values.shape)) for side in box)
        free = np.broadcast_to((self.box.low < 0) | (self.box.high > 0), self.values.shape)
        no_steps = np.zeros(self.values.shape[1], self.dtype)
        lattice = lattice or Lattice(Box(np.zeros_like(low), np.zeros_like(low)), no_steps)
        start, uneven = lattice.start, []
        for number, (on_curve, shortest) in self.curves:
            values = np.where(free[:, number.entry], self.values[:, number.entry], np.nan)
            here = np.where(free[:, number.entry], on_curve, np.nan)
            low[:, number.entry], high[:, number.entry] = own = number.box(values, here, epsilons)
            start.low[:, number.entry], start.high[:, number.entry] = map(own.clip, map(np.copy, shortest))
            if number.levels is not None:
                uneven.append(UnevenSteps(number.entry, number.levels, here / number.scale))
        furthest = np.maximum(-low, high).max(axis=1, keepdims=True)
        radius = np.maximum(radius, furthest)
        return radius, Box(low, high), lattice._replace(uneven=tuple(uneven))


def _whole_steps(box: Box, lattice: Lattice, epsilons: Floats, dtype: DTypeLike) -> tuple[Box, Lattice | None]:
    """The box cut to ε and then to the lattice, and the lattice if anything can still move on it."""
    jumps = (lattice.step > 0) | (lattice.start.low < 0) | (lattice.start.high > 0)
    reach = epsilons * np.where(jumps, 1 + EPSILON_ROUNDING, 1)
    down, _ = lattice.neighbours(np.maximum(box.low, -reach))
    up, _ = lattice.neighbours(np.minimum(box.high, reach))
    start = Box(lattice.start.low * (down > 0), lattice.start.high * (up > 0))
    matters = (lattice.step * (up + down)).any() or start.low.any() or start.high.any()
    narrowed = Lattice(Box(start.low.astype(dtype), start.high.astype(dtype)), lattice.step.astype(dtype))
    return Box((-down).astype(dtype), up.astype(dtype)), narrowed if matters else None
