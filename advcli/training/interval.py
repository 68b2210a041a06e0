"""The cross-entropy at interval bounds on each rival's lead (Gowal et al., 2018). No attack's loss can exceed it.

Intervals are carried forwards as centre ± half-width, and the gradient is carried back through the same steps. Unlike
the intervals of `certify`, these prove nothing, and so make no allowance for rounding.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.models.activations import ACTIVATIONS
from advcli.models.network import Layer, Network
from advcli.threat.norms import NORMS
from advcli.training.batch import AttackedBatch, backpropagate
from advcli.training.objective import cross_entropy

KINK_WIDTH = 1e-5
"""The norms round off their bounds' kinks over this width, which is far below any weight that matters."""


class Interval(NamedTuple):
    """Also a gradient, in the centre and in the half-width."""

    centre: Floats
    half_width: Floats


Pullback = Callable[[Interval], Interval]
"""Turns the gradient in a step's result into that in its argument, and adds to the gradient in its weights."""


def loss(batch: AttackedBatch, into: Network) -> float:
    alpha = batch.adversary.alpha
    return backpropagate(batch.network, batch.clean.weighted(alpha), into) + add_loss(batch, 1 - alpha, into)


def add_loss(batch: AttackedBatch, share: float, into: Network) -> float:
    """`share` of the loss at the bounds. Its gradient is added to `into`."""
    layers, labels, weights = batch.network.layers, batch.clean.labels, share * batch.clean.weights
    first_step = _first_layer_in_box if batch.region.norm is NORMS["linf"] else _first_layer_in_ball
    bounds, first_pullback = first_step(batch, into.layers[0])
    pullbacks = []
    for depth, layer in enumerate(layers[:-1]):
        if depth:
            bounds, pullback = _affine(bounds, layer, into.layers[depth])
            pullbacks.append(pullback)
        bounds, pullback = _activation(bounds, layer)
        pullbacks.append(pullback)
    scores, last_pullback = _worst_scores(bounds, labels, layers[-1], into.layers[-1])
    losses, at_scores = cross_entropy(scores.T.copy(), labels)

    gradient = last_pullback((at_scores * weights).T)
    for pullback in reversed(pullbacks):
        gradient = pullback(gradient)
    first_pullback(gradient)
    return float(losses @ weights)


def _first_layer_in_box(batch: AttackedBatch, into: Layer) -> tuple[Interval, Callable[[Interval], object]]:
    low, high = batch.region.box
    inputs = Interval(batch.clean.x.copy(), np.zeros_like(batch.clean.x))
    inputs.centre[:, batch.movable] += (high + low) * (batch.unit / 2)
    inputs.half_width[:, batch.movable] = (high - low) * (batch.unit / 2)
    layer = batch.network.layers[0]
    bounds = Interval(layer.affine(inputs.centre), inputs.half_width @ np.abs(layer.weight))
    return bounds, lambda gradient: _add_gradient(inputs, gradient, layer, into)


def _first_layer_in_ball(batch: AttackedBatch, into: Layer) -> tuple[Interval, Callable[[Interval], object]]:
    """The box round a ball would be far too wide, so the norm bounds how far each unit can rise and fall."""
    region, units = batch.region, batch.perturbed.network.layers[0].weight.T
    gains, in_units = region.norm.smooth_upper_bound(np.vstack([units, -units]), KINK_WIDTH, batch.epsilon, region.box)
    rise, fall = np.split(gains.astype(units.dtype) / 2, 2, axis=1)

    def pullback(gradient: Interval) -> None:
        at_gains = np.hstack([gradient.half_width + gradient.centre, gradient.half_width - gradient.centre])
        rising, falling = np.split(in_units(at_gains / 2), 2)
        into.weight[batch.movable] += ((rising - falling) * batch.unit).T
        into.weight[:] += batch.clean.x.T @ gradient.centre
        into.bias[:] += np.einsum("ij->j", gradient.centre)

    return Interval(batch.clean.z + rise - fall, rise + fall), pullback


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
    assert layer.activation
    activation = ACTIVATIONS[layer.activation]
    low, high = before.centre - before.half_width, before.centre + before.half_width
    least, most = activation.interval(low, high)

    def pullback(gradient: Interval) -> Interval:
        at_low = activation.backward(low, gradient.centre - gradient.half_width)
        at_high = activation.backward(high, gradient.centre + gradient.half_width)
        return Interval((at_high + at_low) / 2, (at_high - at_low) / 2)

    return Interval((most + least) / 2, (most - least) / 2), pullback


def _worst_scores(below: Interval, labels: Ints, layer: Layer, into: Layer) -> tuple[Floats, Callable[[Floats], Interval]]:
    """The scores at the centre, with each rival's raised by the most that its lead over the label can grow.

    A lead is bounded as one linear function, which is tighter than a bound on each of its two scores.
    """
    present, positions = np.unique(labels, return_inverse=True)
    rows, hidden = np.arange(len(labels)), len(layer.weight)
    leads = layer.weight[:, None, :] - layer.weight[:, present, None]  # [hidden, label, rival]
    sizes = np.abs(leads).reshape(hidden, -1)
    gains = (below.half_width @ sizes).reshape(len(rows), len(present), -1)

    def pullback(at_scores: Floats) -> Interval:
        at_gains = np.zeros_like(gains)
        at_gains[rows, positions] = at_scores
        at_gains = at_gains.reshape(len(rows), -1)
        in_leads = (below.half_width.T @ at_gains).reshape(leads.shape) * np.sign(leads)
        into.weight[:] += below.centre.T @ at_scores + np.einsum("hlr->hr", in_leads)
        into.weight[:, present] -= np.einsum("hlr->hl", in_leads)
        into.bias[:] += np.einsum("ij->j", at_scores)
        return Interval(at_scores @ layer.weight.T, at_gains @ sizes.T)

    return layer.affine(below.centre) + gains[rows, positions], pullback
