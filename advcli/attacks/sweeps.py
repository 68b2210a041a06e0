"""The attacks that are run afresh at every ε: noise, fgsm and bim."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.referee import Points, Referee
from advcli.attacks.scene import block_rows, slices
from advcli.threat.region import Region

RAY_PRODUCTS = 20_000_000
"""Below this many rows × weights, scoring every point takes less time than importing scipy.sparse."""


class Judged(NamedTuple):
    """Some rows, their positions in the ε grid, and the referee's verdicts on their candidates."""

    rows: Ints
    at: Ints
    points: Points
    verdicts: Ints


def every_point(referee: Referee, rows: Ints, attack: Callable[[Ints, Region], Floats]) -> Iterator[Judged]:
    """In ascending ε. Where the rows are few, several ε share a block."""
    scene = referee.scene
    for part in slices(len(rows) * (len(scene.epsilons) - 1), block_rows(scene.network)):
        at, which = np.divmod(np.arange(part.start, part.stop), len(rows))
        at, chosen = at + 1, rows[which]
        region = scene.region(chosen, at)
        u = attack(chosen, region)
        yield Judged(chosen, at, u.__getitem__, referee.verdicts(chosen, at, region, u))


def one_step(referee: Referee, rows: Ints, direction: Floats) -> Iterator[Judged]:
    """The whole of each ε in each row's `direction`, which has length 1."""
    scene = referee.scene
    if scene.threat.integer.any() or len(rows) * scene.network.size < RAY_PRODUCTS:
        yield from every_point(referee, rows, lambda rows, region: region.along(direction[rows]))
        return
    from advcli.attacks.rays import first_layers

    direction, view = direction[rows], scene.view.take(rows)
    inside = scene.threat.norm.length(direction)[:, 0] <= 1 + referee.slack  # Clipping only shortens it.
    box = scene.region(rows, np.full(len(rows), -1)).box
    for position, z in enumerate(first_layers(view, direction, box, scene.epsilons[1:]), start=1):
        scene.pulse()
        at, epsilon = np.full(len(rows), position), float(scene.epsilons[position])

        def points(which: Ints, epsilon: float = epsilon) -> Floats:
            return box.take(which).clip(direction[which] * epsilon)

        yield Judged(rows, at, points, referee.settle(rows, at, points, view.network.trace(z), inside))
