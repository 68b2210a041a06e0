"""Numbers that a model reads through a step that never falls, such as a logarithm or a cut into bins.

ε stays in the data's own values. Under L∞ and L0 each number moves within an interval of its own, and such a step maps
that interval onto the one between the images of its ends. So the region is still a box, and its corners are real rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.errors import InputError
from advcli.threat.box import Box
from advcli.threat.categories import CategoryColumn
from advcli.threat.lattice import EPSILON_ROUNDING
from advcli.threat.rules import ColumnRules

CurveStage = Callable[[Floats], Floats]

LARGEST = float(np.finfo(float).max)

CURVE_ERROR = 1e-10
"""A share of a curve's value. The worst stage is the normal quantile function, which errs by 4e-11 in its tails."""

CLEARANCE = 1e-9
"""An example goes past a jump by this share of its size, if ε allows, so that a reader's rounding does not undo it."""

SPARE_STEPS, MOST_LEVELS = 1_000, 20_000
"""How many steps beyond the data's are listed, and at most in all. Past those, a search takes them as continuous."""


@dataclass(frozen=True)
class Curve:
    """Functions of one number that never fall, applied in turn. It is NaN or infinite where one is undefined."""

    stages: tuple[CurveStage, ...] = ()

    def __call__(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            for stage in self.stages:
                values = stage(values)
        return values

    def then(self, *stages: CurveStage) -> Curve:
        return Curve((*self.stages, *stages))

    def first_reaching(self, levels: Floats) -> Floats:
        """The least float at which the curve is at each level or above, by bisection on the floats' bit patterns."""

        def value(rank: Ints) -> Floats:
            size = np.abs(rank).view(np.float64)
            return np.copysign(size, rank)

        high = np.full(len(levels), LARGEST).view(np.int64)
        low = -high
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)  # Their sum would overflow.
            reached = self(value(middle)) >= levels
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return value(high)


class CurveStart(NamedTuple):
    """Where each row stands on a curve, whatever ε is."""

    here: Floats
    shortest: Box  # Its shortest moves. They are far from 0 in a column of steps, or where the curve jumps.

    def take(self, rows: Ints | slice) -> CurveStart:
        return CurveStart(self.here[rows], self.shortest.take(rows))


@dataclass(frozen=True)
class CurvedNumber:
    """A number whose entry in a move is the change in its curve, over `scale`. `rules` are its own."""

    name: str  # Of the column.
    step: str  # In the user's terms.
    entry: int
    input: int
    curve: Curve
    rules: ColumnRules
    scale: float = 1.0
    levels: Floats | None = None  # In a column of steps: the curve at those round the data's, over `scale`.

    def at_scale(self, scale: float, values: Floats) -> CurvedNumber:
        """For rows that hold these values."""
        step = self.rules.step[0]
        count = np.ptp(values) / step + 2 * SPARE_STEPS if step else np.inf
        if count > MOST_LEVELS:
            return replace(self, scale=scale)
        steps = self.rules.at_least(values.min() + step * (np.arange(count) - SPARE_STEPS - 0.5))
        levels = self.curve(steps[steps <= self.rules.high]) / scale
        return replace(self, scale=scale, levels=np.unique(levels[np.isfinite(levels)]))

    def start(self, values: Floats) -> CurveStart:
        here = self.curve(values)
        nearest = self.rules.at_most(np.nextafter(values, -np.inf)), self.rules.at_least(np.nextafter(values, np.inf))
        return CurveStart(here, self._moves(here, self._at_both(nearest), -CURVE_ERROR))

    def box(self, values: Floats, here: Floats, epsilons: Floats) -> Box:
        """It holds every move that the rules allow, with all that rounding could add. `here` is the curve's value."""
        ends = self.rules.ends(values, epsilons, slack=EPSILON_ROUNDING)
        there = self._at_both(ends)
        undefined = ~np.isfinite(there) & ~np.isnan(values)
        if undefined.any():
            raise InputError(
                f"`{self.name}` can move to {np.array(ends)[undefined][0]:.3g}, where {self.step} has no finite value",
                "threat",
                "keep it to values that the model takes, as with `bounds: data` or a `reach`",
            )
        return self._moves(here, there, CURVE_ERROR)

    def _at_both(self, ends: tuple[Floats, Floats]) -> Floats:
        return self.curve(np.concatenate(ends)).reshape(2, -1)

    def _moves(self, here: Floats, there: Floats, error: float) -> Box:
        """The curve's changes, down and up. One that is not 0 grows by `error`, a share of its two values."""
        with np.errstate(invalid="ignore"):  # A cell that stays missing, and so does not move.
            sizes = np.abs(there - here)
            magnitudes = np.abs(here) + np.abs(there)
            rounding = np.where(sizes > 0, error * magnitudes, 0)
            sizes = np.fmax(sizes + rounding, 0) / self.scale
        return Box(-sizes[0], sizes[1])

    def after(self, values: Floats, moves: Floats, epsilons: Floats) -> Floats:
        """The nearest allowed values that move the curve as far, or else the furthest that ε allows."""
        ends = self.rules.ends(values, epsilons)
        up = moves > 0
        moved = np.where(moves == 0, values, np.where(up, ends.high, ends.low))
        levels = self.curve(values) + moves * self.scale * (1 - CURVE_ERROR)  # Rounding must not add a whole step.
        spare = np.sign(moves) * (self.curve(moved) - levels)
        short = np.flatnonzero(spare > 2 * CURVE_ERROR * np.abs(moves) * self.scale)  # These need not go to the end.
        if len(short):
            up, levels = up[short], levels[short]
            over_levels = np.nextafter(levels, np.inf)
            crossing = self.curve.first_reaching(np.where(up, levels, over_levels))
            under_crossing = np.nextafter(crossing, -np.inf)
            wanted = _just_past(self.rules, np.where(up, crossing, under_crossing), up)
            moved[short] = np.clip(wanted, ends.low[short], ends.high[short])
        return moved


@dataclass(frozen=True, kw_only=True)
class BinnedNumber(CategoryColumn):
    """A number of which the model sees only the bin. The bins are its categories, and its own entry stays 0."""

    entry: int
    edges: Floats  # The least value of each bin but the first.
    accepted: Flags  # The model rejects the other bins, as an encoder may one that it never saw.
    rules: ColumnRules

    def bins(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges, values, side="right")

    def reachable(self, values: Floats, epsilons: Floats) -> Flags:
        """For each row, the bins that hold a value to which it can move."""
        first, last = self._allowed()
        ends = self.rules.ends(values, epsilons, slack=EPSILON_ROUNDING)
        within = self.accepted & (first <= last) & (first <= ends.high[:, None]) & (last >= ends.low[:, None])
        return np.pad(within, ((0, 0), (0, 1)))  # The last category is the missing cell.

    def after(self, values: Floats, taken: Ints, epsilons: Floats) -> Floats:
        """The nearest allowed values in these bins, as far as ε allows."""
        first, last = self._allowed().take(taken)
        held = self.bins(values)
        nearer_edge = np.where(taken > held, first, last)
        wanted = np.clip(_just_past(self.rules, nearer_edge, taken > held), first, last)
        reached = np.clip(wanted, *self.rules.ends(values, epsilons))
        return np.where(taken == held, values, reached)

    def _allowed(self) -> Box:
        """The least and the greatest value in each bin that the column can take."""
        first = self.rules.at_least(np.r_[-np.inf, self.edges])
        return Box(first, self.rules.at_most(np.r_[np.nextafter(self.edges, -np.inf), np.inf]))


def _just_past(rules: ColumnRules, values: Floats, up: Flags) -> Floats:
    magnitudes = np.maximum(np.abs(values), rules.unit)
    clearance = np.where(rules.step == 0, CLEARANCE * magnitudes, 0)
    return np.where(up, rules.at_least(values + clearance), rules.at_most(values - clearance))
