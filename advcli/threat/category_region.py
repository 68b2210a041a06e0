"""The region of rows whose categories can change too.

After its numbers, a move has an entry for every category of every column: −1 for the one that the row leaves, and 1 for
the one that it takes. So a network's first layer is still linear in the move. The points between such moves are their
convex hull, through which an ascent may pass, and `round` brings it back to real categories.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from advcli.arrays import Flags, Floats, Ints, positive_part, safe_divide
from advcli.threat.box import Box
from advcli.threat.categories import CategoryColumn, category_moves, spans
from advcli.threat.curves import BinnedNumber
from advcli.threat.dominance import contenders, undominated
from advcli.threat.lattice import EPSILON_ROUNDING
from advcli.threat.norms.linf import Linf
from advcli.threat.norms.protocol import Norm
from advcli.threat.region import Region
from advcli.threat.room import Room


class Choices(NamedTuple):
    """Ways to set all the category columns, sorted by row. Each leaves a radius for the numbers."""

    row: Ints
    categories: Ints
    left: Floats

    def best(self, values: Floats) -> Ints:
        """The position of each row's choice of highest value."""
        return np.lexsort((-values, self.row))[np.flatnonzero(np.diff(self.row, prepend=-1))]


class ColumnOptions(NamedTuple):
    """For each row, one category column, and some categories that it can keep or take there."""

    column: Ints
    categories: Ints
    lengths: Floats
    gains: Floats


@dataclass(frozen=True, kw_only=True)
class CategoryRegion(Region):
    """`box` covers the whole move, and `lattice` only the numbers, of which there are `numbers`."""

    room: Room
    epsilons: Floats  # The radii in float64, since a change is either affordable or not.
    columns: tuple[CategoryColumn, ...]
    held: Ints
    numbers: int

    @staticmethod
    def around(
        numbers: Region, room: Room, epsilons: Floats, columns: tuple[CategoryColumn, ...], free: Flags | None = None
    ) -> CategoryRegion:
        """Add the categories to the region of the numbers. `free` has each row's columns that can change."""
        assert room.held is not None
        parts = spans(columns, numbers.features)
        low, high = np.zeros((2, len(epsilons), parts[-1].stop), room.dtype)
        low[:, : numbers.features], high[:, : numbers.features] = numbers.box
        for at, (column, part) in enumerate(zip(columns, parts, strict=True)):
            lengths = column.lengths(room.held[:, at])
            allowed = (lengths > 0) & affordable(lengths, epsilons[:, None])
            if free is not None:
                allowed &= free[:, [at]]
            if isinstance(column, BinnedNumber):
                assert room.values is not None
                allowed &= column.reachable(room.values[:, column.entry], epsilons)
            high[:, part] = allowed
            can_change = np.flatnonzero(allowed.any(axis=1))
            low[can_change, part.start + room.held[can_change, at]] = -1
        whole: dict[str, Any] = vars(numbers) | {"box": Box(low, high), "features": parts[-1].stop}
        return CategoryRegion(
            **whole, room=room, epsilons=epsilons, columns=columns, held=room.held, numbers=numbers.features
        )

    @cached_property
    def parts(self) -> list[slice]:
        return spans(self.columns, self.numbers)

    def take(self, rows: Ints | slice) -> Self:
        return replace(
            super().take(rows), room=self.room.take(rows), epsilons=self.epsilons[rows], held=self.held[rows]
        )

    def number_region(self, radii: Floats, rows: Ints | slice = slice(None)) -> Region:
        radius, box, lattice = self.room.take(rows).within(radii)
        return Region(self.norm, radius, box, self.numbers, lattice, self.one_way)

    def move(self, numbers: Floats, categories: Ints) -> Floats:
        return category_moves(numbers, self.parts, self.held, categories)

    def _numbers_after(self, used: Floats) -> Region:
        return self.number_region(radius_left(self.norm, self.epsilons, used))

    def sample(self, rng: np.random.Generator) -> Floats:
        corner = self.maximise(rng.standard_normal((len(self.radius), self.features)).astype(self.radius.dtype))
        corner[:, : self.numbers] *= rng.random((len(corner), self.numbers), np.float32)
        return corner

    def along(self, direction: Floats) -> Floats:
        return self.round(self.maximise(direction))

    def ascend(self, u: Floats, g: Floats, size: Floats) -> Floats:
        """The numbers take their usual step, and the categories a Frank-Wolfe step of the same share of ε."""
        share = np.minimum(safe_divide(size, self.radius), 1)
        stepped: Floats = u + (self.maximise(g) - u) * share
        if self.norm.convex:
            own = np.s_[:, : self.numbers]
            stepped[own] = self.number_region(self.epsilons).ascend(u[own], g[own].copy(), size)
        return stepped

    def project(self, u: Floats) -> Floats:
        """Each part on its own. Only `round` makes them share the budget."""
        u[:, : self.numbers] = self.number_region(self.epsilons).textbook_project(u[:, : self.numbers])
        return self.box.clip(u)

    textbook_project = project

    def maximise(self, g: Floats, rough: bool = False) -> Floats:
        choices, gains = self.choices(g)
        on_numbers = g[choices.row, : self.numbers]
        numbers = self.number_region(choices.left, choices.row).maximise(on_numbers.copy(), rough)
        best = choices.best(gains + np.einsum("ij,ij->i", on_numbers, numbers))
        return self.move(numbers[best], choices.categories[best])

    def choices(self, g: Floats) -> tuple[Choices, Floats]:
        """The choices that no other beats both in the gain on g and in the radius left, and their gains.

        This is dynamic programming for a multiple-choice knapsack, a column at a time (Nemhauser and Ullmann, 1969).
        """
        rows, epsilons = np.arange(len(g))[:, None], self.epsilons[:, None]
        used: Floats = np.zeros((len(g), 1))
        gain: Floats = np.zeros((len(g), 1))
        trail = []  # For each step and entry: the entry that it extends, and the column and category that it sets.
        for options in self._options(g):
            before, option = np.divmod(np.arange(used.shape[1] * options.gains.shape[1]), options.gains.shape[1])
            used = self.norm.joined(used[:, before], options.lengths[:, option])
            gain = np.where(affordable(used, epsilons), gain[:, before] + options.gains[:, option], -np.inf)
            kept, gain = undominated(self.norm.remaining_radius(epsilons, np.minimum(used, epsilons)), gain)
            used = used[rows, kept]
            taken = options.categories[rows, option[kept]]
            trail.append((before[kept].astype(np.int32), options.column, taken.astype(np.int32)))

        real = gain != -np.inf
        entry: Ints
        row, entry = np.nonzero(real)
        categories = self.held[row]
        # Backwards, so an ordered column's own step overwrites any later one in which it was only padding.
        for extended, column, taken in reversed(trail):
            categories[np.arange(len(row)), column[row]] = taken[row, entry]
            entry = extended[row, entry]
        return Choices(row, categories, radius_left(self.norm, self.epsilons[row], used[real])), gain[real]

    def _options(self, g: Floats) -> Iterator[ColumnOptions]:
        """Those of each column that can be part of a best choice."""
        rows = np.arange(len(g))
        best, best_gains = self.held.copy(), np.zeros(self.held.shape)
        for at, (column, part) in enumerate(zip(self.columns, self.parts, strict=True)):
            held, values = self.held[:, at], g[:, part]
            gains = np.where(self.box.high[:, part] > 0, values - values[rows, held][:, None], -np.inf)
            gains[rows, held] = 0
            if column.places is None or column.counts_once:  # All changes cost the same, so only the best matters.
                best[:, at] = gains.argmax(axis=1)
                best_gains[:, at] = gains[rows, best[:, at]]
            else:
                every_category = np.tile(np.arange(len(column.table)), (len(g), 1))
                yield ColumnOptions(np.full(len(g), at), every_category, column.lengths(held), gains)

        costs = np.array([column.cost for column in self.columns])
        for chosen in contenders(best_gains, costs, most_changes=len(self._cheapest_lengths)).T:
            held = self.held[rows, chosen]
            categories = np.column_stack([held, best[rows, chosen]])
            lengths = costs[chosen, None] * (categories != held[:, None])
            gains = np.column_stack([np.zeros(len(g)), best_gains[rows, chosen]])
            yield ColumnOptions(chosen, categories, lengths, gains)

    @cached_property
    def _cheapest_lengths(self) -> Floats:
        """The least length of one change, of two, and so on, as far as any row can afford."""
        costs = np.sort([column.cost for column in self.columns])
        lengths: Floats = np.array(list(accumulate(np.split(costs, len(costs)), self.norm.joined))).ravel()
        return lengths[affordable(lengths, np.asarray(self.epsilons.max(initial=0)))]

    def upper_bound(self, functions: Floats) -> Floats:
        """The m best changes, and the numbers in what the m cheapest would leave. It is exact where costs are equal."""
        gains = [self._best_gain(functions, at) for at in range(len(self.columns))]
        on_numbers = np.ascontiguousarray(functions[..., : self.numbers])
        bound = self.number_region(self.epsilons).upper_bound(on_numbers)
        if isinstance(self.norm, Linf):
            return bound + sum(gains)
        lengths = self._cheapest_lengths
        sums = np.zeros((len(lengths) + 1, *bound.shape), bound.dtype)  # The largest sum of up to m gains.
        for gain in gains:
            with_gain = sums[:-1] + gain
            sums[1:] = np.maximum(sums[1:], with_gain)
        for length, total in zip(lengths, sums[1:], strict=True):
            total += self._numbers_after(length).upper_bound(on_numbers)
            larger = np.maximum(bound, total)
            bound = np.where(affordable(length, self.epsilons)[:, None], larger, bound)
        return bound

    def _best_gain(self, functions: Floats, at: int) -> Floats:
        """The most that a change in one column adds to each function, or 0."""
        values, held = functions[..., self.parts[at]], self.held[:, at]
        allowed = self.box.high[:, self.parts[at]] > 0
        if functions.ndim == 3:
            best = values.max(axis=2, where=allowed[:, None], initial=-np.inf)
            own = values[np.arange(len(held)), :, held]
            return positive_part(best - own)
        # The rows share the functions, so those that may take the same categories share their best one too.
        if self.columns[at].places is None:  # Allowing a row its own category gains nothing, and makes the rows alike.
            allowed[np.arange(len(held)), held] = allowed.any(axis=1)
        packed = np.packbits(allowed, axis=1)
        _, first, kind = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        best = np.array([values.max(axis=1, where=each, initial=-np.inf) for each in allowed[first]])
        return positive_part(best.reshape(len(first), len(values))[kind] - values.T[held])

    def round(self, u: Floats) -> Floats:
        """A real move near any u. The categories that have gone furthest are paid first, and the numbers last."""
        categories, used = self._rounded_categories(u)
        numbers = self._numbers_after(used)
        return self.move(numbers.round(numbers.textbook_project(u[:, : self.numbers].copy())), categories)

    def _rounded_categories(self, u: Floats) -> tuple[Ints, Floats]:
        """Each row's categories, and the length of its changes. A column's vote is how far it has gone to another."""
        rows = np.arange(len(u))
        wanted = np.empty_like(self.held)
        votes, lengths = np.empty((2, *wanted.shape))
        for at, (column, part) in enumerate(zip(self.columns, self.parts, strict=True)):
            weights = np.where(self.box.high[:, part] > 0, u[:, part], -np.inf)
            wanted[:, at] = weights.argmax(axis=1)
            staying = 1 + u[rows, part.start + self.held[:, at]] if self.norm.convex else 0
            votes[:, at] = weights[rows, wanted[:, at]] - staying
            lengths[:, at] = column.lengths(self.held[:, at])[rows, wanted[:, at]]
        shares = safe_divide(np.abs(u), self.box.extent(u))[:, : self.numbers]
        categories = self.held.copy()
        used = np.zeros(len(u))
        for at in np.argsort(-votes, axis=1, kind="stable").T:
            vote = votes[rows, at]
            total = self.norm.joined(used, lengths[rows, at])
            # Under L0 a number cannot shrink to make room, so those that have gone further keep their places.
            ahead = 0 if self.norm.convex else (np.minimum(shares, 1) > vote[:, None]).sum(axis=1)
            taken = np.flatnonzero((vote > 0) & affordable(total + ahead, self.epsilons))
            categories[taken, at[taken]] = wanted[taken, at[taken]]
            used[taken] = total[taken]
        return categories, used

    def contains(self, u: Floats, tolerance: float) -> Flags:
        categories, used = self._rounded_categories(u)
        numbers = u[:, : self.numbers]
        inside = self._numbers_after(used).contains(numbers, tolerance)
        return np.asarray(inside & (self.move(numbers, categories) == u).all(axis=1))


def affordable(lengths: Floats, epsilons: Floats) -> Flags:
    return np.asarray(lengths <= epsilons * (1 + EPSILON_ROUNDING))


def radius_left(norm: Norm, epsilons: Floats, used: Floats) -> Floats:
    """What changes of this length leave of each ε. The digits that the whole ε lost in the spec go to that rest."""
    whole = epsilons * (1 + EPSILON_ROUNDING)
    used = np.minimum(used, epsilons)
    left = norm.remaining_radius(epsilons, used)
    return np.where((left > 0) & (left < epsilons), norm.remaining_radius(whole, used) / (1 + EPSILON_ROUNDING), left)
