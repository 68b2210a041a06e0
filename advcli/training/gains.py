"""Upper bounds on linear functions over each row's region, with their gradient, for the interval loss's first layer.

Under a discrete threat a move is a few *changes*, each to one column, and then a move of the numbers within the radius
that is left. The bound takes the m changes that gain most, as if they were the m cheapest, for the best m. So it is
exact where all changes cost the same, and no row needs a point of its own for each function.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, positive_part
from advcli.threat.box import Box
from advcli.threat.category_region import CategoryRegion, affordable
from advcli.threat.norms.l1 import L1
from advcli.threat.norms.protocol import Pullback
from advcli.threat.region import Region
from advcli.threat.threat import Threat

L1_WIDTH = 1e-2
"""The width over which L1's bound is rounded off. It errs upwards, and lets the gradient reach more than one weight."""

OTHER_WIDTH = 1e-5
"""The other norms' bounds err downwards, so their width is far below any weight that matters."""

CANDIDATES = 32
"""Under L0, the columns for each function whose gain is worked out row by row. A row's best is mostly among them."""


class ChangeGains(NamedTuple):
    gains: Floats  # [row, function, change]
    costs: Floats  # The length of each change.
    add_gradient: Callable[[Floats, Floats], None]  # Given a weight for each gain, adds to the functions' gradient.


def largest_gains(functions: Floats, threat: Threat, region: Region, epsilon: float) -> tuple[Floats, Pullback]:
    """[row, function]. Under a discrete threat, each row has the whole `epsilon` or does not move."""
    if not threat.discrete:
        return _smooth_gains(functions, region, region.box)
    numbers = len(threat.movable)
    box = Box(region.box.low[:, :numbers], region.box.high[:, :numbers])
    kinds = []
    if isinstance(region, CategoryRegion):
        kinds += [_category_changes(functions, region, at, epsilon) for at in range(len(region.columns))]
    if region.norm.convex:
        on_numbers, numbers_pullback = _smooth_gains(functions[:, :numbers], region, box)
    else:
        kinds.append(_number_changes(functions[:, :numbers], threat, region, box, epsilon))
        on_numbers = np.zeros((len(region.radius), len(functions)), functions.dtype)

    # The last axis is now m, from 0 to the most changes that ε pays for.
    costs = np.sort(np.concatenate([kind.costs for kind in kinds]))
    used = np.array([0, *accumulate(costs, region.norm.joined)])
    used = np.minimum(used[affordable(used, np.array(epsilon))], epsilon)
    share_left = region.norm.remaining_radius(np.full(len(used), epsilon), used) / epsilon
    gains = np.sort(np.concatenate([kind.gains for kind in kinds], axis=2))

    bounds = on_numbers.copy()
    shares = np.ones_like(bounds)  # Of ε, for the numbers.
    least_taken = np.full_like(bounds, np.inf)
    total = np.zeros_like(bounds)
    for count, share in enumerate(share_left[1:].tolist(), start=1):
        total += gains[:, :, -count]
        better = total + share * on_numbers > bounds
        bounds = np.where(better, total + share * on_numbers, bounds)
        shares = np.where(better, share, shares)
        least_taken = np.where(better, gains[:, :, -count], least_taken)

    def pullback(weights: Floats) -> Floats:
        gradient = np.zeros(functions.shape, functions.dtype)
        if region.norm.convex:
            gradient[:, :numbers] = numbers_pullback(weights * shares)
        for kind in kinds:
            kind.add_gradient(weights[:, :, None] * (kind.gains >= least_taken[:, :, None]), gradient)
        return gradient

    return bounds, pullback


def _smooth_gains(functions: Floats, region: Region, box: Box) -> tuple[Floats, Pullback]:
    width = L1_WIDTH if isinstance(region.norm, L1) else OTHER_WIDTH
    return region.norm.smooth_upper_bound(functions, width, float(region.radius.max()), box)


def _category_changes(functions: Floats, region: CategoryRegion, at: int, epsilon: float) -> ChangeGains:
    """The best change of one column. Along an order, it is charged for one step however far it goes."""
    column = region.columns[at]
    part = region.parts[at]
    held = region.held[:, at]
    values = functions[:, part]
    if column.places is None:
        best = values[:, :-1].argmax(axis=1)  # The last is a missing cell, which no row can take.
    else:
        distinct, positions = np.unique(held, return_inverse=True)
        reachable = affordable(column.lengths(distinct), np.array(epsilon))
        best = np.array([np.where(each, values, -np.inf).argmax(axis=1) for each in reachable])[positions]
    each_function = np.arange(len(functions))
    can_change = region.box.high[:, part].any(axis=1, keepdims=True)
    gains = positive_part(values[each_function, best] - values.T[held]) * can_change

    def add_gradient(weights: Floats, gradient: Floats) -> None:
        starts = each_function * gradient.shape[1] + part.start  # np.add.at is quick only on flat arrays.
        np.add.at(gradient.ravel(), np.broadcast_to(starts + best, gains.shape).ravel(), weights.ravel())
        np.subtract.at(gradient.ravel(), (starts + held[:, None]).ravel(), weights.ravel())

    return ChangeGains(gains[:, :, None], np.array([column.cost]), add_gradient)


def _number_changes(functions: Floats, threat: Threat, region: Region, box: Box, epsilon: float) -> ChangeGains:
    """Under L0, each pixel's channels go to an end of their room. A column of a table is a pixel with one channel.

    Only the pixels that gain most with the widest room of any row are listed. If some are left out, the last ε keep
    that widest room in every row, so that whatever a move takes from the rest, it could take no less from them.
    """
    count, numbers = functions.shape
    channels = _channels(threat.columns[:numbers])
    spare = ((0, 0), (0, 1))
    slopes = np.pad(functions, spare)[:, channels]  # [function, pixel, channel]
    low, high = (np.pad(np.broadcast_to(side, (len(region.radius), numbers)), spare) for side in box)
    ends = np.hstack([low, high])
    widest = np.concatenate([low.min(axis=0), high.max(axis=0)])
    best_ends = np.where(slopes > 0, channels + low.shape[1], channels)

    pixels = np.argsort(-(slopes * widest[best_ends]).sum(axis=2))[:, : CANDIDATES + int(epsilon)]
    listed = np.arange(count)[:, None], pixels
    moves = ends.take(best_ends[listed], axis=1)
    if pixels.shape[1] < len(channels):
        attacks = region.radius.reshape(-1, 1, 1, 1) > 0
        further_ends = best_ends[listed][:, CANDIDATES:]
        further_moves = widest[further_ends]
        moves[:, :, CANDIDATES:] = np.where(attacks, further_moves, 0)

    def add_gradient(weights: Floats, gradient: Floats) -> None:
        at_slopes = np.zeros((count, numbers + 1), gradient.dtype)
        at_slopes[np.arange(count)[:, None, None], channels[pixels]] = np.einsum("rfp,rfpc->fpc", weights, moves)
        gradient[:, :numbers] += at_slopes[:, :numbers]

    return ChangeGains(np.einsum("rfpc,fpc->rfp", moves, slopes[listed]), np.ones(pixels.shape[1]), add_gradient)


def _channels(pixel_of: Ints) -> Ints:
    """Each pixel's entries in a move. Where it has fewer than others, a spare entry after the last fills its row."""
    sizes = np.bincount(pixel_of)
    channels = np.full((len(sizes), sizes.max()), len(pixel_of))
    channels[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(pixel_of, kind="stable")
    return channels
