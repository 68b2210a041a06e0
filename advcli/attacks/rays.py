"""One-step attacks on large jobs.

At clip(ε direction) the first layer is linear in ε, but for a kink where a feature meets its bound. Few do, so one
dense product and a sparse one serve the whole sweep, where scoring each point would take a dense product for each ε.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from advcli.arrays import Floats, Ints, slices
from advcli.attacks.every_epsilon import Judged
from advcli.robustness.perturbed import PerturbedNetwork
from advcli.robustness.referee import Referee
from advcli.threat.box import Box


def judge_rays(referee: Referee, rows: Ints, direction: Floats, box: Box) -> Iterator[Judged]:
    """`box` is that of the largest ε."""
    problem, epsilons = referee.problem, referee.problem.grid[1:]
    perturbed = problem.perturbed.take(rows)
    inside = problem.threat.norm.length(direction)[:, 0] <= 1 + referee.tolerance  # Clipping only shortens it.

    def points(epsilon: Floats, chosen: Ints) -> Floats:
        """At one ε, or at one for each of the chosen rows, which may repeat."""
        return box.take(chosen).clip(direction[chosen] * epsilon[..., None].astype(direction.dtype))

    radii = np.broadcast_to(epsilons[:, None], (len(epsilons), len(rows)))
    predictions, clear = np.empty(radii.shape, np.intp), np.empty(radii.shape, bool)
    for at, z in enumerate(_first_layer(perturbed, direction, box, epsilons)):
        problem.progress(0)
        predictions[at], clear[at] = referee.read_trace(rows, radii[at], perturbed.network.trace(z))

    # Few are in doubt at any one ε, so the sweep's are rescored together.
    doubtful = np.argwhere(~(inside & clear))
    for part in slices(len(doubtful), len(rows)):
        at, chosen = doubtful[part].T
        predictions[at, chosen] = referee.rescore(rows[chosen], epsilons[at], points(epsilons[at], chosen))
    for epsilon, own, predicted in zip(epsilons, radii, predictions, strict=True):
        yield Judged(rows, own, partial(points, epsilon), predicted)


def _first_layer(perturbed: PerturbedNetwork, direction: Floats, box: Box, epsilons: Floats) -> Iterator[Floats]:
    """Its pre-activations at each ε in turn, as intercept + ε slope."""
    weight = perturbed.network.layers[0].weight
    extent, size = box.extent(direction), np.abs(direction)
    moving = extent > 0
    slope, intercept = (direction * moving) @ weight, perturbed.offset.copy()

    # The cells that meet their bound, the ε at which they do, and the first ε of the sweep that is past it.
    cells = np.flatnonzero(moving & (extent < size * size.dtype.type(epsilons[-1])))
    speed, stop = direction.ravel()[cells], extent.ravel()[cells] / size.ravel()[cells]
    first_past = np.searchsorted(epsilons, stop).astype(np.uint16)
    ends = np.cumsum(np.bincount(first_past, minlength=len(epsilons)))
    groups = np.split(np.argsort(first_past, kind="stable"), ends)
    for epsilon, stopped in zip(epsilons.tolist(), groups, strict=False):
        if len(stopped):
            row, feature = np.divmod(cells[stopped], direction.shape[1])
            layout = feature, np.searchsorted(row, np.arange(len(direction) + 1))
            slope -= csr_array((speed[stopped], *layout), shape=direction.shape) @ weight
            intercept += csr_array((speed[stopped] * stop[stopped], *layout), shape=direction.shape) @ weight
        z = slope * epsilon
        z += intercept
        yield z
