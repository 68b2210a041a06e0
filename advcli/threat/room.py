"""How the column rules let each row move, whatever ε is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Flags, Floats, Ints
from advcli.threat.box import Box
from advcli.threat.lattice import EPSILON_ROUNDING, Lattice


class Room(NamedTuple):
    """`box` and `lattice` are those of the numbers. With a lattice they are in float64, to count steps."""

    box: Box
    lattice: Lattice | None
    dtype: DTypeLike
    held: Ints | None = None  # Each row's own category in each category column.

    def take(self, rows: Ints | slice) -> "Room":
        lattice = None if self.lattice is None else self.lattice.take(rows)
        return Room(self.box.take(rows), lattice, self.dtype, None if self.held is None else self.held[rows])

    def only(self, free: Flags) -> "Room":
        """The room if just these numbers of each row can move."""
        return self._replace(box=Box(np.where(free, self.box.low, 0), np.where(free, self.box.high, 0)))

    def within(self, epsilons: Floats) -> tuple[Floats, Box, Lattice | None]:
        """Each row's radius, its box cut to that, and the lattice if anything can still move on it."""
        radius = epsilons.astype(self.dtype)[:, None]
        if self.lattice is None:
            return radius, Box(np.maximum(self.box.low, -radius), np.minimum(self.box.high, radius)), None
        return radius, *_whole_steps(self.box, self.lattice, epsilons[:, None], self.dtype)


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
