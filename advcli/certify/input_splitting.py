"""Branch and bound over the input, where few features move. It takes any activation, and whole steps exactly.

A node is a box inside the row's own, and its two halves cover it. Let p be the box's nearest point to the clean row.
Every other point of the box lies outwards from p, so those that are in the ball lie in a smaller ball round p. That is
a region like any other, which intervals and CROWN bound afresh. The rounding allowance of the whole region is counted
twice: once for the move to p, and once for the move from there.
"""

import numpy as np

from advcli.arrays import Floats, Ints, slices
from advcli.certify.budget import Budget
from advcli.certify.relaxation import BATCH_VALUES, bound_leads, tighten_by_backsubstitution
from advcli.robustness.intervals import first_interval, first_interval_at, relax
from advcli.robustness.layer_bounds import PreActivations, ProofLayer
from advcli.robustness.referee import Referee
from advcli.robustness.rounding import worst_move_error
from advcli.robustness.scores import margin
from advcli.threat.box import Box
from advcli.threat.region import Region

MAX_DEPTH = 200
"""Only a near-tie gets this deep."""


def prove(referee: Referee, layers: list[ProofLayer], rows: Ints, radii: Floats, width: int, budget: Budget) -> Floats:
    """A `Splitting` (see `branch_and_bound`). It makes no forecast, and gives the width that a row's tree reached."""
    problem = referee.problem
    region = problem.region(rows, radii)
    first = first_interval(problem, layers[0], rows, region)
    influence = np.ones(len(layers[-1].bias))  # Of each feature on the scores. It chooses where to cut.
    for layer in reversed(layers):
        influence = layer.sizes @ (influence / influence.max())

    needed = np.zeros(len(rows))
    row = np.arange(len(rows))  # Of each box.
    low, high = (np.broadcast_to(side, (len(rows), region.features)) for side in region.box)
    batch = max(1, BATCH_VALUES // (problem.network.outputs * problem.perturbed.network.widest))
    for depth in range(MAX_DEPTH + 1):
        if not len(row):
            break
        bounds = np.empty(len(row))
        for part in slices(len(row), batch):
            labels = problem.labels[rows[row[part]]]
            bounds[part] = _bound(layers, first, region, row[part], low[part], high[part], labels, budget)
        unclosed = ~(bounds < 0)
        row, low, high = row[unclosed], low[unclosed], high[unclosed]

        _try_centres(referee, rows[row], radii[row], region.take(row), (low + high) / 2)
        widths = np.bincount(row, minlength=len(rows)).astype(float)
        widths[referee.broken_at[rows] <= radii] = np.inf
        widths[row[(low == high).all(axis=1)]] = np.inf  # A single point, within rounding of a tie.
        if depth == MAX_DEPTH:
            widths[:] = np.inf
        given_up = (widths[row] > width) | budget.exhausted
        needed[row[given_up]] = widths[row[given_up]]

        row, low, high = row[~given_up], low[~given_up], high[~given_up]
        low, high = _halves(region.take(row), low, high, ((high - low) * influence).argmax(axis=1))
        row = np.tile(row, 2)
    return needed


def _bound(
    layers: list[ProofLayer],
    first: PreActivations,
    whole: Region,
    row: Ints,
    low: Floats,
    high: Floats,
    labels: Ints,
    budget: Budget,
) -> Floats:
    """The largest lead in each box, or −∞ for one that lies outside the ball."""
    nearest = np.clip(np.zeros_like(low), low, high)
    # The ball is widened by the rounding of `used`, so that no box is wrongly left outside it.
    radius = whole.radius[row] * (1 + worst_move_error(whole.features, low.dtype))
    used = whole.norm.length(nearest)
    remaining = whole.norm.remaining_radius(radius, np.minimum(used, radius))
    box = Box(np.maximum(low - nearest, -remaining), np.minimum(high - nearest, remaining))
    region = Region(whole.norm, remaining, box, whole.features)

    offset = first.bias[row] + nearest @ layers[0].weight.T
    z = first_interval_at(offset, layers[0], region, 2 * first.terms[row], 2 * first.error[row])
    hidden = relax(layers, z, region, tighten_by_backsubstitution)
    budget.spend_on_relaxation(len(row), hidden, len(layers[-1].bias))
    largest_lead = bound_leads(layers[-1], hidden, region, labels).bounds.max(axis=1)
    return np.where(used[:, 0] > radius[:, 0], -np.inf, largest_lead)


def _try_centres(referee: Referee, rows: Ints, radii: Floats, region: Region, centres: Floats) -> None:
    """An attack that no masked gradient can mislead."""
    points = region.round(region.project(centres))
    scores = referee.problem.perturbed.take(rows).trace(points).scores
    referee.submit(rows, radii, region, points, margin(scores, referee.problem.labels[rows]) <= 0)


def _halves(region: Region, low: Floats, high: Floats, feature: Ints) -> tuple[Floats, Floats]:
    """Each box cut across one feature: all the lower halves, then the upper ones. On a lattice, between two steps."""
    middle = (low + high) / 2
    below = above = middle
    if region.lattice is not None:
        middle[middle == 0] = np.finfo(middle.dtype).tiny  # The lattice needs a direction.
        inner, outer = region.lattice.neighbours(middle)
        below, above = np.where(middle > 0, inner, -outer), np.where(middle > 0, outer, -inner)
    cut = np.arange(low.shape[1]) == feature[:, None]
    lower_ends = np.where(cut, np.clip(below, low, high), high)
    upper_starts = np.where(cut, np.clip(above, low, high), low)
    return np.concatenate([low, upper_starts]), np.concatenate([lower_ends, high])
