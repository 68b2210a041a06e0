"""What the search for the best categories can leave out, since something else gains as much for no greater cost."""

import numpy as np

from advcli.arrays import Floats, Ints


def contenders(gains: Floats, costs: Floats, most_changes: int) -> Ints:
    """For each row, the columns that a best choice may need. Other columns pad the short rows.

    Let m be `most_changes`. A column is not needed if m others cost no more and gain no less: a choice that changes it
    leaves one of those unchanged, and can change that instead.
    """
    by_cost = np.argsort(costs, kind="stable")
    gains = gains[:, by_cost]
    to_beat = np.full(gains.shape, np.inf)  # After k rounds, the kth largest gain among the columns before each.
    for _ in range(most_changes):
        to_beat[:, 1:] = np.maximum.accumulate(np.minimum(gains, to_beat), axis=1)[:, :-1]
        to_beat[:, 0] = 0
    needless = (gains <= to_beat) | (gains <= 0)
    most_needed = (~needless).sum(axis=1).max(initial=0)
    return np.asarray(by_cost[np.argsort(needless, axis=1, kind="stable")[:, :most_needed]])


def undominated(left: Floats, gain: Floats) -> tuple[Ints, Floats]:
    """In each row, the entries that gain more than all that leave as much, and their gains. −∞ pads the short rows."""
    rows = np.arange(len(gain))[:, None]
    order = np.lexsort(np.broadcast_arrays(-gain, -left))
    gain = gain[rows, order]
    gain[:, 1:][gain[:, 1:] <= np.maximum.accumulate(gain, axis=1)[:, :-1]] = -np.inf
    beaten = gain == -np.inf
    first = np.argsort(beaten, axis=1, kind="stable")[:, : (~beaten).sum(axis=1).max(initial=1)]
    return order[rows, first], gain[rows, first]
