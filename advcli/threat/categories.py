"""A column of categories: which of them a row can change to, and what each does to a network's inputs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from advcli.arrays import Floats, Ints


@dataclass(frozen=True)
class CategoryColumn:
    """Category j sets the network's `inputs` to `table[j]`, whatever the encoder was.

    The last row of the table is a missing cell. It can become any category, and none can become it.
    """

    inputs: Ints
    table: Floats
    cost: float = 1.0  # The length of a change, or of each step along the order.
    places: Ints | None = None  # Each category's place in the order, if there is one.
    steps: tuple[float, float] = (-np.inf, np.inf)  # How far it may go down the order, and up.
    counts_once: bool = False  # Under L0 a change has one length, however many steps it takes.

    def lengths(self, held: Ints) -> Floats:
        """For rows that hold these categories, the length of a change to each category: ∞ where it is forbidden."""
        missing = len(self.table) - 1
        lengths = np.full((len(held), len(self.table)), float(self.cost))
        if self.places is not None:
            known = np.flatnonzero(held != missing)
            steps = self.places - self.places[held[known], None]
            allowed = (self.steps[0] <= steps) & (steps <= self.steps[1])
            lengths[known, :-1] *= np.where(allowed, 1 if self.counts_once else np.abs(steps), np.inf)
        lengths[:, missing] = np.inf
        lengths[np.arange(len(held)), held] = 0
        return lengths

    def largest_sums(self, weight: Floats) -> Floats:
        """For each output of a first layer, a bound on the sizes of the terms that a change adds."""
        return np.asarray(2 * (np.abs(self.table) @ np.abs(weight[self.inputs])).max(axis=0))


def spans(columns: tuple[CategoryColumn, ...], numbers: int) -> list[slice]:
    """Where a move keeps each column's entries, which come after those of the numbers."""
    ends = np.cumsum([numbers, *(len(column.table) for column in columns)]).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def category_moves(numbers: Floats, parts: list[slice], held: Ints, taken: Ints) -> Floats:
    """The moves that change the numbers by `numbers`, and the `held` categories to those `taken`."""
    u = np.zeros((len(numbers), parts[-1].stop if parts else numbers.shape[1]), numbers.dtype)
    rows, starts = np.arange(len(u))[:, None], np.array([part.start for part in parts], np.intp)
    u[:, : numbers.shape[1]] = numbers
    u[rows, starts + taken] = 1
    u[rows, starts + held] -= 1
    return u
