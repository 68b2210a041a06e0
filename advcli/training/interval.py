"""The cross-entropy at interval bounds on each rival's lead (Gowal et al., 2018). No attack's loss can exceed it.

Intervals are carried forwards as centre ± half-width, and the gradient is carried back through the same steps. Unlike
the intervals of `certify`, these prove nothing, and so make no allowance for rounding.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats
from advcli.models.network import Layer, Network
from advcli.threat.norms.l1 import L1
from advcli.threat.norms.linf import Linf
from advcli.training.batch import AttackedBatch, backpropagate
from advcli.training.objective import cross_entropy

L1_WIDTH, L2_WIDTH = 1e-2, 1e-5
"""The norms round off their bounds' kinks over these widths. Under L1 that errs upwards, and lets the gradient reach
more than the one largest weight. Under L2 it errs downwards, so the width is far below any weight that matters."""


class Interval(NamedTuple):
    """Also a gradient, in the centre and in the half-width."""

    centre: Floats
    half_width: Floats


Pullback = Callable[[Interval], Interval]
"""Turns the gradient in a step's result into that in its argument, and adds to the gradient in its weights."""


def loss(batch: AttackedBatch, into: Network) -> float:
    """As in the paper, the weight of the clean loss falls from 1 to α while the threat grows."""
    share = (1 - batch.adversary.alpha) * batch.ramp**2
    return backpropagate(batch.network, batch.clean.weighted(1 - share), into) + add_loss(batch, share, into)


def add_loss(batch: AttackedBatch, share: float, into: Network) -> float:
    """`share` of the loss at the bounds, after the recipe's damping. Its gradient is added to `into`."""
    layers, clean, threat = batch.network.layers, batch.clean, batch.adversary.threat
    first_step = _first_layer_in_box if isinstance(threat.norm, Linf) and not threat.categories else _first_layer
    bounds, first_pullback = first_step(batch, into.layers[0])
    pullbacks = []
    for depth, layer in enumerate(layers[:-1]):
        if depth:
            bounds, pullback = _affine(bounds, layer, into.layers[depth])
            pullbacks.append(pullback)
        bounds, pullback = _activation(bounds, layer)
        pullbacks.append(pullback)
    scores, last_pullback = _worst_scores(bounds, batch, into.layers[-1])
    losses, at_scores = cross_entropy(scores.T.copy(), clean.labels)

    total, damping = float(losses @ clean.weights), batch.recipe.interval_damping
    damping /= float(clean.weights.sum())  # It acts on the mean loss, and a shard has only a part of the weight.
    gradient = last_pullback((at_scores * (clean.weights * (share / (1 + damping * total)))).T)
    for pullback in reversed(pullbacks):
        gradient = pullback(gradient)
    first_pullback(gradient)
    return share * (math.log1p(damping * total) / damping if damping else total)


def _first_layer_in_box(batch: AttackedBatch, into: Layer) -> tuple[Interval, Callable[[Interval], None]]:
    (low, high), layer = batch.region.box, batch.network.layers[0]
    shape = len(low), batch.region.features
    inputs = Interval(batch.clean.x.copy(), np.zeros_like(batch.clean.x))
    batch.moves.add(np.broadcast_to((high + low) / 2, shape), to=inputs.centre)
    batch.moves.add(np.broadcast_to((high - low) / 2, shape), to=inputs.half_width)
    bounds = Interval(layer.affine(inputs.centre), inputs.half_width @ np.abs(layer.weight))
    return bounds, lambda gradient: _add_gradient(inputs, gradient, layer, into)


def _first_layer(batch: AttackedBatch, into: Layer) -> tuple[Interval, Callable[[Interval], None]]:
    """The box round any other region would be far too wide, so each unit gets the most that it can rise and fall."""
    units = batch.perturbed.network.layers[0].weight.T
    gains, in_units = _largest_gains(np.vstack([units, -units]), batch)
    rise, fall = np.split(gains.astype(units.dtype) / 2, 2, axis=1)

    def pullback(gradient: Interval) -> None:
        at_gains = np.hstack([gradient.half_width + gradient.centre, gradient.half_width - gradient.centre])
        rising, falling = np.split(in_units(at_gains / 2), 2)
        batch.moves.add(rising - falling, to=into.weight.T)
        into.weight[:] += batch.clean.x.T @ gradient.centre
        into.bias[:] += np.einsum("ij->j", gradient.centre)

    return Interval(batch.clean.z + rise - fall, rise + fall), pullback


def _largest_gains(functions: Floats, batch: AttackedBatch) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The largest value of each linear function over each row's region, and the pullback to the functions."""
    region, rows = batch.region, len(batch.clean.x)
    if not batch.adversary.threat.discrete:
        width = L1_WIDTH if isinstance(region.norm, L1) else L2_WIDTH
        return region.norm.smooth_upper_bound(functions, width, float(region.radius.max()), region.box)
    each_row_for_each_function = region.take(np.tile(np.arange(rows), len(functions)))
    points = each_row_for_each_function.maximise(np.repeat(functions, rows, axis=0)).reshape(len(functions), rows, -1)
    return np.einsum("frd,fd->rf", points, functions), lambda weights: np.einsum("rf,frd->fd", weights, points)


def _affine(below: Interval, layer: Layer, into: Layer) -> tuple[Interval, Pullback]:
    sizes = np.abs(layer.weight)

    def pullback(gradient: Interval) -> Interval:
        _add_gradient(below, gradient, layer, into)
        return Interval(gradient.centre @ layer.weight.T, gradient.half_width @ sizes.T)

    return Interval(layer.affine(below.centre), below.half_width @ sizes), pullback


def _add_gradient(below: Interval, gradient: Interval, layer: Layer, into: Layer) -> None:
    in_sizes = below.half_width.T @ gradient.half_width
    in_sizes *= np.sign(layer.weight)
    in_sizes += below.centre.T @ gradient.centre
    into.weight[:] += in_sizes
    into.bias[:] += np.einsum("ij->j", gradient.centre)


def _activation(before: Interval, layer: Layer) -> tuple[Interval, Pullback]:
    """An activation is least and greatest at an end of the interval, or else where its slope is 0."""
    activation = layer.rule
    assert activation is not None
    least_at, most_at = activation.extreme_points(before.centre - before.half_width, before.centre + before.half_width)
    least, most = activation.forward(least_at), activation.forward(most_at)

    def pullback(gradient: Interval) -> Interval:
        at_least = activation.backward(least_at, (gradient.centre - gradient.half_width) / 2)
        at_most = activation.backward(most_at, (gradient.centre + gradient.half_width) / 2)
        outwards = at_least * np.sign(least_at - before.centre) + at_most * np.sign(most_at - before.centre)
        return Interval(at_least + at_most, outwards)

    return Interval((most + least) / 2, (most - least) / 2), pullback


def _worst_scores(below: Interval, batch: AttackedBatch, into: Layer) -> tuple[Floats, Callable[[Floats], Interval]]:
    """The scores at the centre, with each rival's raised by the most that its lead over the label can grow.

    A lead is bounded as one linear function, which is tighter than a bound on each of its two scores.
    """
    layer, rivals = batch.network.layers[-1], batch.adversary.threat.rivals
    present, positions = np.unique(batch.clean.labels, return_inverse=True)
    rows = np.arange(len(positions))
    leads = layer.weight[:, None, :] - layer.weight[:, present, None]  # [hidden, label, rival]
    if rivals is not None:
        leads *= rivals[present]
    sizes = np.abs(leads).reshape(len(leads), -1)
    gains = (below.half_width @ sizes).reshape(len(rows), len(present), -1)

    def pullback(at_scores: Floats) -> Interval:
        at_gains = np.zeros_like(gains)
        at_gains[rows, positions] = at_scores
        flat = at_gains.reshape(len(rows), -1)
        in_leads = (below.half_width.T @ flat).reshape(leads.shape) * np.sign(leads)
        into.weight[:] += below.centre.T @ at_scores + np.einsum("hlr->hr", in_leads)
        into.weight[:, present] -= np.einsum("hlr->hl", in_leads)
        into.bias[:] += np.einsum("ij->j", at_scores)
        return Interval(at_scores @ layer.weight.T, flat @ sizes.T)

    return layer.affine(below.centre) + gains[rows, positions], pullback
