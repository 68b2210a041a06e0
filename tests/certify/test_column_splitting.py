"""L0 on networks, against a fine grid over every pair of columns."""

from itertools import combinations, product

import numpy as np
import pytest
from support import margins, net, observe, random_network


def fewest_on_a_grid(network, x, label, groups, values):
    for count in (0, 1, 2):
        for chosen in combinations(set(groups), count):
            columns = np.flatnonzero(np.isin(groups, chosen))
            points = np.tile(x, (len(values) ** len(columns), 1))
            points[:, columns] = list(product(values, repeat=len(columns)))
            if (margins(network, points, np.full(len(points), label)) <= 0).any():
                return count
    return np.inf


@pytest.mark.parametrize(
    ("widths", "activation", "shape"),
    [
        ([8, 12, 3], "relu", (8,)),
        ([8, 6, 6, 2], "tanh", (8,)),
        ([27, 8, 2], "relu", (3, 3, 3)),
        ([12, 2], None, (3, 2, 2)),
    ],
)
def test_one_and_two_changes_are_exact(widths, activation, shape):
    rng = np.random.default_rng(0)
    x = rng.random((16, widths[0]))
    network = random_network(rng, widths, activation, x)
    network.layers[-1].bias[0] += 4  # Or one change would break every row.
    y = network.scores(x).argmax(axis=1)
    groups = {(8,): np.arange(8), (3, 3, 3): np.arange(27) // 3, (3, 2, 2): np.arange(12) % 4}[shape]
    values = np.linspace(0, 1, 25 if len(shape) == 1 else 2)
    seen = observe(network, x.reshape(-1, *shape), y, [1, 2], norm="l0", bounds=(0, 1), attack="noise")
    assert seen.curve("worst") == seen.curve("certified") and len(set(seen.broken_at)) > 1
    assert (
        seen.broken_at <= [fewest_on_a_grid(network, *each, groups, values) for each in zip(x, y, strict=True)]
    ).all()
    for row, example in seen.examples.items():
        assert len(set(groups[example != x[row]])) == seen.broken_at[row]
        assert margins(network, example[None], y[[row]]) <= 0 and 0 <= example.min() <= example.max() <= 1


@pytest.mark.parametrize(("height", "broken_at"), [(1.001, 2), (0.999, np.inf)])
def test_a_narrow_peak_between_the_ends_of_two_columns(height, broken_at):
    # The rival's score is `height` less 100 times the L1 distance from (0.3, 0.7), against the label's 1.
    first = [[1, -1, 0, 0], [0, 0, 1, -1], [0, 0, 0, 0]], [-0.3, 0.3, -0.7, 0.7], "relu"
    network = net(first, ([[0, -100]] * 4, [1, height]))
    seen = observe(network, [[0.9, 0.1, 0.5]], [0], [1, 2], norm="l0", bounds=(0, 1), attack="noise")
    assert (seen.broken_at[0], seen.certified_to[0]) == (broken_at, min(broken_at - 1, 2))
