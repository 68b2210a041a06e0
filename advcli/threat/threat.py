"""A norm and the column rules, as they apply to one network's inputs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from advcli.arrays import Flags, Floats, Ints, positive_part, safe_divide
from advcli.threat.box import Box
from advcli.threat.categories import CategoryColumn, category_moves, spans
from advcli.threat.category_region import CategoryRegion
from advcli.threat.curves import BinnedNumber, CurvedNumber
from advcli.threat.lattice import Lattice
from advcli.threat.norms.l0 import L0
from advcli.threat.norms.protocol import Norm
from advcli.threat.region import Region
from advcli.threat.room import Room
from advcli.threat.rules import ON_STEP, ColumnRules


@dataclass(frozen=True)
class Threat:
    """`rules` and `missing_flags` have an entry for each of the `movable` inputs, the numbers. There is at least one.

    A missing flag is the input that is 1 where the cell is missing, or −1 if there is none. A model that reads such a
    flag takes "missing" for a category, so the cell stays as it is.

    `rivals[label]` marks the classes that a row of that label tries to be taken for. With none, it does not attack.
    The numerics do not read it: they are given only the rows that attack, and a network with only their rivals.

    Binned numbers come last in `categories`. Their bins follow from their values, so no `held` or `cells` lists them.
    """

    norm: Norm
    movable: Ints
    rules: ColumnRules
    missing_flags: Ints
    categories: tuple[CategoryColumn, ...] = ()
    rivals: Flags | None = None
    curves: tuple[CurvedNumber, ...] = ()

    @property
    def binned(self) -> list[BinnedNumber]:
        return [column for column in self.categories if isinstance(column, BinnedNumber)]

    @property
    def number_inputs(self) -> tuple[Ints, Floats]:
        """The input that each number's entry in a move changes, and by how much for each 1 of it."""
        inputs, unit = self.movable.copy(), self.rules.unit.copy()
        for number in self.curves:
            inputs[number.entry], unit[number.entry] = number.input, number.scale
        return inputs, unit

    @property
    def features(self) -> int:
        """The entries of a move."""
        return len(self.movable) + sum(len(column.table) for column in self.categories)

    @property
    def columns(self) -> Ints:
        """The choice that each entry of a move belongs to. The numbers are all one, except under L0."""
        count, sizes = len(self.movable), [len(column.table) for column in self.categories]
        numbers = self.norm.columns(count) if isinstance(self.norm, L0) else np.zeros(count, np.intp)
        return np.concatenate([numbers, np.repeat(count + np.arange(len(sizes)), sizes)])

    @property
    def discrete(self) -> bool:
        """Whether the attacker chooses among columns or categories, so that a region is not convex."""
        return bool(self.categories) or not self.norm.convex

    def room(self, x: Floats, dtype: DTypeLike, held: Ints | None = None) -> Room:
        """`held` has each row's category in each of `categories`. Two categories can give the same inputs."""
        room = self._room_in_own_values(x, dtype, held)
        if not (self.curves or self.binned):
            return room
        values = self._movable_values(x).astype(np.float64)
        held = self._with_bins(held, values)
        values[self._stays_missing(x)] = np.nan
        if lattice := room.lattice:  # A curve's steps are uneven, and the room adds them.
            plain = self.number_inputs[0] == self.movable
            lattice = Lattice(Box(lattice.start.low * plain, lattice.start.high * plain), lattice.step * plain)
        curves = tuple((number, number.start(values[:, number.entry])) for number in self.curves)
        return Room(room.box, lattice, dtype, held, values, curves)

    def _room_in_own_values(self, x: Floats, dtype: DTypeLike, held: Ints | None) -> Room:
        values = self._movable_values(x)
        if not self.rules.step.any() and self._inside_bounds(values):
            return Room(self._keep_missing(self._to_bounds(values, dtype), x), None, dtype, held)
        values = values.astype(np.float64)
        low, high = (np.broadcast_to(side, values.shape) for side in self._to_bounds(values, np.float64))
        start = Box(-self._first_move(values, -1), self._first_move(values, 1))
        step = self.rules.step / self.rules.unit
        slack = 2 * ON_STEP * step  # A value that is only nearly on a step must still reach the last one.
        box = Box(np.where(low < 0, low - slack, 0), np.where(high > 0, high + slack, 0))
        return Room(self._keep_missing(box, x), Lattice(start, step), dtype, held)

    def region(self, room: Room, epsilons: Floats, free: Flags | None = None) -> Region:
        """The region of rows with this `room`, each with its own ε (in float64) and its `free` category columns."""
        radius, box, lattice = room.within(epsilons)
        one_way = None if (self.rules.rises & self.rules.falls).all() else (self.rules.rises, self.rules.falls)
        numbers = Region(self.norm, radius, box, len(self.movable), lattice, one_way)
        return CategoryRegion.around(numbers, room, epsilons, self.categories, free) if self.categories else numbers

    def steepest_allowed(self, g: Floats) -> Floats:
        """The direction that `Region.along` takes to follow g: the steepest of length 1 that the column rules allow."""
        if self.discrete:
            return g
        if not (self.rules.rises & self.rules.falls).all():
            g = g * np.where(g > 0, self.rules.rises, self.rules.falls)
        return self.norm.steepest(g, np.ones(1, g.dtype))

    def largest_sums(self, weight: Floats) -> Floats:
        """For each output of a first layer, a bound on the sizes of the terms that a move adds, for each unit of ε."""
        inputs, unit = self.number_inputs
        sums = self.norm.dual_length(np.abs(weight[inputs]).T * unit)[:, 0]
        for column in self.categories:
            if not isinstance(column, BinnedNumber):  # No ε is too small to change a bin.
                sums += column.largest_sums(weight) / column.cost
        return sums

    def cells(self, x: Floats, u: Floats, held: Ints | None = None, epsilons: Floats | None = None) -> Floats:
        """What the columns that can change hold after a real move: the numbers, and then each column's category.

        The numbers are in float64, free of the rounding that would leave them just off a step or past a bound.
        Those with a curve or bins are kept within each row's ε.
        """
        rules, before, moves = self.rules, self._movable_values(x), u[:, : len(self.movable)]
        values = moves * rules.unit
        values += before
        if rules.step.any():
            on_steps = rules.anchor + np.rint(safe_divide(values - rules.anchor, rules.step)) * rules.step
            on_steps = np.where(np.abs(on_steps - rules.high) < ON_STEP * rules.step, rules.high, on_steps)
            values = np.where(rules.step > 0, on_steps, values)
        np.copyto(Box(rules.low, rules.high).clip(values), before, where=moves == 0)
        epsilons = np.full(len(x), np.inf) if epsilons is None else epsilons
        for number in self.curves:
            own = before[:, number.entry].astype(np.float64)
            values[:, number.entry] = number.after(own, moves[:, number.entry], epsilons)
        taken, parts = [], spans(self.categories, len(self.movable))
        for at, (column, part) in enumerate(zip(self.categories, parts, strict=True)):
            changed, chosen = u[:, part].any(axis=1), u[:, part].argmax(axis=1)
            if isinstance(column, BinnedNumber):
                own = before[:, column.entry].astype(np.float64)
                values[:, column.entry] = column.after(own, np.where(changed, chosen, column.bins(own)), epsilons)
            elif held is not None:
                taken.append(np.where(changed, chosen, held[:, at]))
        return np.column_stack([values, *taken]) if taken else values

    def moves(self, x: Floats, cells: Floats, held: Ints | None = None) -> Floats:
        """The inverse of `cells`."""
        count, (inputs, unit) = len(self.movable), self.number_inputs
        before, after = self._movable_values(x), cells[:, :count]
        numbers = np.nan_to_num((self.inputs(x, cells)[:, inputs] - x[:, inputs]) / unit) * self.rules.moves
        held, taken = self._with_bins(held, before), self._with_bins(cells[:, count:].astype(np.intp), after)
        if held is None or taken is None:
            return numbers
        return category_moves(numbers, spans(self.categories, count), held, taken)

    def _with_bins(self, held: Ints | None, values: Floats) -> Ints | None:
        bins = [column.bins(values[:, column.entry]) for column in self.binned]
        return np.column_stack(bins if held is None else [held, *bins]) if bins else held

    def inputs(self, x: Floats, cells: Floats) -> Floats:
        """The network's inputs, once the rows hold these `cells`."""
        if len(self.movable) == x.shape[1] and not self.categories:
            return cells
        point = x.astype(np.float64)
        point[:, self.movable] = cells[:, : len(self.movable)]
        for number in self.curves:
            point[:, number.input] = number.curve(cells[:, number.entry])
        bins = [column.bins(cells[:, column.entry]) for column in self.binned]
        for column, taken in zip(self.categories, [*cells[:, len(self.movable) :].T, *bins], strict=True):
            point[:, column.inputs] = column.table[taken.astype(np.intp)]
        return point

    def moved(self, x: Floats, u: Floats, held: Ints | None = None) -> Floats:
        return self.inputs(x, self.cells(x, u, held))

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
        low, high = distance(rules.low, rules.falls), distance(rules.high, rules.rises)
        if rules.reach is not None:
            reach = (rules.furthest(values) / rules.unit).astype(dtype)
            low, high = np.maximum(low, -reach), np.minimum(high, reach)
        return Box(*np.broadcast_arrays(low, high))

    def _keep_missing(self, box: Box, x: Floats) -> Box:
        if (self.missing_flags < 0).all():
            return box
        stays = self._stays_missing(x)
        return Box(np.where(stays, 0, box.low), np.where(stays, 0, box.high))

    def _stays_missing(self, x: Floats) -> Flags:
        return np.asarray((self.missing_flags >= 0) & (x[:, self.missing_flags] == 1))

    def _first_move(self, values: Floats, direction: int) -> Floats:
        """The least move in one direction that ends on a step inside the bounds: 0 from a value that is on one."""
        rules = self.rules
        to_bounds = positive_part(rules.low - values if direction > 0 else values - rules.high)
        position = safe_divide(direction * (values - rules.anchor) + to_bounds, rules.step)
        to_step = np.ceil(position - ON_STEP) - position
        return np.asarray((to_bounds + np.where(to_step > ON_STEP, to_step * rules.step, 0)) / rules.unit)
