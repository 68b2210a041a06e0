"""The cross-entropy at interval bounds on each rival's lead (Gowal et al., 2018). No attack's loss can exceed it.

Intervals are carried forwards as centre ± half-width, and the gradient is carried back through the same steps. Unlike
the intervals of `certify`, these prove nothing, and so make no allowance for rounding.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, slices
from advcli.models.network import Layer, Network
from advcli.threat.norms.linf import Linf
from advcli.training.batch import AttackedBatch, backpropagate
from advcli.training.gains import largest_gains
from advcli.training.objective import cross_entropy

LABELS_AT_ONCE = 10
"""One product bounds the leads over this many labels, though each row needs only its own. Fewer take more calls."""


class Interval(NamedTuple):
    """Also a gradient, in the centre and in the half-width."""

    centre: Floats
    half_width: Floats


IntervalPullback = Callable[[Interval], Interval]
"""Turns the gradient in a step's result into that in its argument, and adds to the gradient in its weights."""


def loss(batch: AttackedBatch, into: Network) -> float:
    """As in the paper, the weight of the clean loss falls from 1 to α while the threat grows."""
    share = (1 - batch.adversary.alpha) * batch.ramp**2
    clean_loss = backpropagate(batch.network, batch.clean.weighted(1 - share), into)
    return clean_loss + add_loss(batch, share, into)


def add_loss(batch: AttackedBatch, share: float, into: Network) -> float:
    """`share` of the loss at the bounds, after the recipe's damping. Its gradient is added to `into`."""
    layers = batch.network.layers
    threat = batch.adversary.threat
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
    losses, at_scores = cross_entropy(scores.T.copy(), batch.clean.labels)

    weights = batch.clean.weights
    total = float(losses @ weights)
    # The damping acts on the mean loss, and a shard has only a part of the batch's weight.
    damping = batch.recipe.interval_damping / float(weights.sum())
    damped = math.log1p(damping * total) / damping if damping else total
    at_total = share / (1 + damping * total)

    gradient = last_pullback((at_scores * (weights * at_total)).T)
    for pullback in reversed(pullbacks):
        gradient = pullback(gradient)
    first_pullback(gradient)
    return share * damped


def _first_layer_in_box(batch: AttackedBatch, into: Layer) -> tuple[Interval, Callable[[Interval], None]]:
    layer = batch.network.layers[0]
    low, high = batch.region.box
    shape = len(low), batch.region.features
    inputs = Interval(batch.clean.x.copy(), np.zeros_like(batch.clean.x))
    batch.moves.add(np.broadcast_to((high + low) / 2, shape), to=inputs.centre)
    batch.moves.add(np.broadcast_to((high - low) / 2, shape), to=inputs.half_width)
    bounds = Interval(layer.affine(inputs.centre), inputs.half_width @ np.abs(layer.weight))
    return bounds, lambda gradient: _add_gradient(inputs, gradient, layer, into)


def _first_layer(batch: AttackedBatch, into: Layer) -> tuple[Interval, Callable[[Interval], None]]:
    """The box round any other region would be far too wide, so each unit gets the most that it can rise and fall."""
    units = batch.perturbed.network.layers[0].weight.T
    functions = np.vstack([units, -units])
    gains, to_functions = largest_gains(functions, batch.adversary.threat, batch.region, batch.adversary.epsilon)
    half_rise, half_fall = np.split(gains.astype(units.dtype) / 2, 2, axis=1)

    def pullback(gradient: Interval) -> None:
        at_gains = np.hstack([gradient.half_width + gradient.centre, gradient.half_width - gradient.centre])
        rising, falling = np.split(to_functions(at_gains / 2), 2)
        batch.moves.add(rising - falling, to=into.weight.T)
        into.weight[:] += batch.clean.x.T @ gradient.centre
        into.bias[:] += np.einsum("ij->j", gradient.centre)

    return Interval(batch.clean.z + half_rise - half_fall, half_rise + half_fall), pullback


def _affine(below: Interval, layer: Layer, into: Layer) -> tuple[Interval, IntervalPullback]:
    sizes = np.abs(layer.weight)

    def pullback(gradient: Interval) -> Interval:
        _add_gradient(below, gradient, layer, into)
        return Interval(gradient.centre @ layer.weight.T, gradient.half_width @ sizes.T)

    return Interval(layer.affine(below.centre), below.half_width @ sizes), pullback


def _add_gradient(below: Interval, gradient: Interval, layer: Layer, into: Layer) -> None:
    at_weight = below.half_width.T @ gradient.half_width
    at_weight *= np.sign(layer.weight)
    at_weight += below.centre.T @ gradient.centre
    into.weight[:] += at_weight
    into.bias[:] += np.einsum("ij->j", gradient.centre)


def _activation(before: Interval, layer: Layer) -> tuple[Interval, IntervalPullback]:
    """An activation is least and greatest at an end of the interval, or else where its slope is 0."""
    activation = layer.rule
    assert activation is not None
    least_at, most_at = activation.extreme_points(before.centre - before.half_width, before.centre + before.half_width)
    least = activation.forward(least_at)
    most = activation.forward(most_at)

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
    layer = batch.network.layers[-1]
    labels = batch.clean.labels
    present = np.unique(labels)
    scores = layer.affine(below.centre)
    groups = []
    for part in slices(len(present), LABELS_AT_ONCE):
        own = present[part]
        rows = np.flatnonzero((own[0] <= labels) & (labels <= own[-1]))
        leads = layer.weight[:, None, :] - layer.weight[:, own, None]  # [hidden unit, label, rival]
        if (rivals := batch.adversary.threat.rivals) is not None:
            leads *= rivals[own]
        gains, to_leads = _lead_gains(below.half_width[rows], leads, np.searchsorted(own, labels[rows]))
        scores[rows] += gains
        groups.append((own, rows, to_leads))

    def pullback(at_scores: Floats) -> Interval:
        at_half_width = np.empty_like(below.half_width)
        at_rivals = below.centre.T @ at_scores
        at_labels = np.zeros_like(at_rivals)
        for own, rows, to_leads in groups:
            at_half_width[rows], at_leads = to_leads(at_scores[rows])
            at_rivals += np.einsum("hlr->hr", at_leads)
            at_labels[:, own] = np.einsum("hlr->hl", at_leads)
        into.weight[:] += at_rivals
        into.weight[:] -= at_labels
        into.bias[:] += np.einsum("ij->j", at_scores)
        return Interval(at_scores @ layer.weight.T, at_half_width)

    return scores, pullback


def _lead_gains(
    half_width: Floats, leads: Floats, positions: Ints
) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]:
    """How far each row's leads can grow, where `positions` has its label's. The pullback is to both other arguments."""
    rows = np.arange(len(positions))
    sizes = np.abs(leads).reshape(len(leads), -1)
    gains = (half_width @ sizes).reshape(len(rows), *leads.shape[1:])

    def pullback(at_own_gains: Floats) -> tuple[Floats, Floats]:
        at_gains = np.zeros_like(gains)
        at_gains[rows, positions] = at_own_gains
        flat = at_gains.reshape(len(rows), -1)
        return flat @ sizes.T, (half_width.T @ flat).reshape(leads.shape) * np.sign(leads)

    return gains[rows, positions], pullback
