"""A norm and the column rules, as they apply to one network's inputs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Flags, Floats, Ints, positive_part, safe_divide
from advcli.threat.box import Box
from advcli.threat.lattice import EPSILON_ROUNDING, Lattice
from advcli.threat.norms.protocol import Norm
from advcli.threat.region import Region
from advcli.threat.rules import ColumnRules

ON_STEP = 1e-9
"""A value within this share of a step from the lattice is on it."""


class Room(NamedTuple):
    """How the column rules let each row move, whatever ε is. With a lattice it is in float64, to count steps."""

    box: Box
    lattice: Lattice | None
    dtype: DTypeLike

    def take(self, rows: Ints) -> "Room":
        return Room(self.box.take(rows), None if self.lattice is None else self.lattice.take(rows), self.dtype)


@dataclass(frozen=True)
class Threat:
    """`rules` and `missing_flags` have an entry for each of the `movable` inputs.

    A missing flag is the input that is 1 where the cell is missing, or −1 if there is none. A model that reads such a
    flag takes "missing" for a category, so the cell stays as it is.
    """

    norm: Norm
    movable: Ints
    rules: ColumnRules
    missing_flags: Ints

    def room(self, x: Floats, dtype: DTypeLike) -> Room:
        values = self._movable_values(x)
        if not self.rules.step.any() and self._inside_bounds(values):
            return Room(self._keep_missing(self._to_bounds(values, dtype), x), None, dtype)
        values = values.astype(np.float64)
        low, high = (np.broadcast_to(side, values.shape) for side in self._to_bounds(values, np.float64))
        start = Box(-self._first_move(values, -1), self._first_move(values, 1))
        step = self.rules.step / self.rules.unit
        slack = 2 * ON_STEP * step  # A value that is only nearly on a step must still reach the last one.
        box = Box(np.where(low < 0, low - slack, 0), np.where(high > 0, high + slack, 0))
        return Room(self._keep_missing(box, x), Lattice(start, step), dtype)

    def region(self, room: Room, epsilons: Floats) -> Region:
        """The region of rows with this `room`, each with its own ε (in float64)."""
        radius = epsilons.astype(room.dtype)[:, None]
        if room.lattice is None:
            box, lattice = Box(np.maximum(room.box.low, -radius), np.minimum(room.box.high, radius)), None
        else:
            box, lattice = _whole_steps(room.box, room.lattice, epsilons[:, None], room.dtype)
        one_way = None if (self.rules.rises & self.rules.falls).all() else (self.rules.rises, self.rules.falls)
        return Region(self.norm, radius, box, len(self.movable), lattice, one_way)

    def steepest_allowed(self, g: Floats) -> Floats:
        """The steepest step of length 1 among the directions that the column rules allow."""
        if not (self.rules.rises & self.rules.falls).all():
            g = g * np.where(g > 0, self.rules.rises, self.rules.falls)
        return self.norm.steepest(g, np.ones(1, g.dtype))

    def moved(self, x: Floats, u: Floats) -> Floats:
        """x + δ in float64, free of the rounding that would leave it just off a step or past a bound."""
        rules, before = self.rules, self._movable_values(x)
        values = u * rules.unit
        values += before
        if rules.step.any():
            on_steps = rules.anchor + np.rint(safe_divide(values - rules.anchor, rules.step)) * rules.step
            on_steps = np.where(np.abs(on_steps - rules.high) < ON_STEP * rules.step, rules.high, on_steps)
            values = np.where(rules.step > 0, on_steps, values)
        np.copyto(Box(rules.low, rules.high).clip(values), before, where=u == 0)
        if len(self.movable) == x.shape[1]:
            return values
        point = x.astype(np.float64)
        point[:, self.movable] = values
        return point

    def _movable_values(self, x: Floats) -> Floats:
        return x if len(self.movable) == x.shape[1] else x[:, self.movable]

    def _inside_bounds(self, values: Floats) -> bool:
        """Only a missing cell's fill value can lie outside them."""
        low, high = self.rules.low, self.rules.high
        if np.isinf(low).all() and np.isinf(high).all():
            return True
        return bool(((values.min(axis=0, initial=np.inf) >= low) & (values.max(axis=0, initial=-np.inf) <= high)).all())

    def _to_bounds(self, values: Floats, dtype: DTypeLike) -> Box:
        def distance(bound: Floats, allowed: Flags) -> Floats:
            if allowed.all() and np.isinf(bound).all():
                return np.full((len(values), 1), bound[0], dtype)
            narrow = bound.astype(dtype)
            moves = ((narrow if (narrow == bound).all() else bound) - values).astype(dtype, copy=False)
            if (self.rules.unit != 1).any():
                moves /= self.rules.unit.astype(dtype)
            moves[:, ~allowed] = 0
            return moves

        rules = self.rules
        return Box(*np.broadcast_arrays(distance(rules.low, rules.falls), distance(rules.high, rules.rises)))

    def _keep_missing(self, box: Box, x: Floats) -> Box:
        if (self.missing_flags < 0).all():
            return box
        stays = (self.missing_flags >= 0) & (x[:, self.missing_flags] == 1)
        return Box(np.where(stays, 0, box.low), np.where(stays, 0, box.high))

    def _first_move(self, values: Floats, direction: int) -> Floats:
        """The least move in one direction that ends on a step inside the bounds: 0 from a value that is on one."""
        rules = self.rules
        to_bounds = positive_part(rules.low - values if direction > 0 else values - rules.high)
        position = safe_divide(direction * (values - rules.anchor) + to_bounds, rules.step)
        to_step = np.ceil(position - ON_STEP) - position
        return np.asarray((to_bounds + np.where(to_step > ON_STEP, to_step * rules.step, 0)) / rules.unit)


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
