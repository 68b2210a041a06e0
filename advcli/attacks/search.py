"""The search along ε. Each row looks for its own edge, so a curve costs little more than one of its points."""

from collections.abc import Callable

import numpy as np

from advcli.arrays import Flags, Ints
from advcli.attacks.referee import Referee

Probe = Callable[[Ints, Ints], Flags]
"""Given rows and a position in the ε grid for each, says for which of them something is true there."""


def edge(falls: Probe, rows: Ints, low: Ints, high: Ints, gallop: int = 0) -> Ints:
    """For each row, the last position before it `falls`, given that it stands at `low` and falls at `high`.

    Plain bisection, unless the edge is expected near one end: `gallop` of 1 starts just above `low`, and of −1 just
    below `high`, in strides that double.
    """
    low, high = low.copy(), high.copy()
    while len(live := np.flatnonzero(high - low > 1)):
        at = (low[live] + high[live]) // 2
        if gallop:
            at = np.minimum(at, low[live] + gallop) if gallop > 0 else np.maximum(at, high[live] + gallop)
        fell = falls(rows[live], at)
        high[live[fell]], low[live[~fell]] = at[fell], at[~fell]
        gallop *= 2
    return low


def descend(referee: Referee, rows: Ints, cheap: Probe, strong: Probe) -> None:
    """Bisect with the cheap attack, then spend the strong one just below each row's smallest break, until it fails.

    Both attacks report their successes to the referee.
    """
    gallop = 0
    while len(rows := rows[referee.first[rows] > 1]):
        edge(cheap, rows, np.zeros_like(rows), referee.first[rows], gallop)
        rows = rows[referee.first[rows] > 1]
        if len(rows):
            rows = rows[strong(rows, referee.first[rows] - 1)]
        gallop = -1
