"""Mini-batch training with Adam (Kingma and Ba, 2015), against an attack made afresh at every step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.ascent import ascend
from advcli.attacks.goals import Goal
from advcli.attacks.named import REACH
from advcli.attacks.scene import View, in_units, slices
from advcli.errors import InputError
from advcli.models.network import Activation, Layer, Network, backstep
from advcli.training.objective import Adversary, Rows, Together, cross_entropy, in_turn

SHARD_PRODUCTS = 8_000_000
"""A batch with more rows × weights than this is cut in two. The cut never depends on the cores, so results repeat."""


@dataclass(frozen=True)
class Recipe:
    """None leaves a setting to `filled`."""

    hidden: tuple[int, ...]
    activation: Activation
    attack: Literal["auto", "pgd", "fgsm"] = "auto"
    steps: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None

    def batch(self, rows: int) -> int:
        return min(rows, self.batch_size or int(np.clip(rows // 20, 64, 256)))

    def updates(self, rows: int) -> int:
        """By default, enough for a small set to converge, and up to 12 passes over a large one."""
        per_epoch = -(-rows // self.batch(rows))
        return per_epoch * (self.epochs or max(-(-800 // per_epoch), min(12, -(-8000 // per_epoch))))

    def shares(self) -> list[float]:
        """The attack's steps, as shares of ε."""
        if self.attack == "fgsm":
            return [1.0]
        if self.attack == "pgd":
            return [REACH / (self.steps or 10)] * (self.steps or 10)
        return list(np.geomspace(1, 0.3, self.steps)) if self.steps else [1.0, 0.6, 0.3]


def unpack(flat: Floats, widths: list[int], activation: Activation) -> Network:
    """A network whose weights and biases are views of one array, so that Adam runs in a few passes."""
    layers = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        block, flat = flat[: (inputs + 1) * outputs].reshape(-1, outputs), flat[(inputs + 1) * outputs :]
        layers.append(Layer(block[:-1], block[-1], activation if depth < len(widths) else None))
    return Network(tuple(layers))


def backpropagate(network: Network, x: Floats, labels: Ints, weights: Floats, into: Network) -> None:
    """Write the gradient of the weighted cross-entropy into a network of the same shape."""
    trace = network.trace(x @ network.layers[0].weight + network.layers[0].bias)
    deltas = network.backward(trace, cross_entropy(trace.scores, labels)[1] * weights, backstep)
    for layer, inputs, delta in zip(into.layers[::-1], [x, *trace.after[:-1]][::-1], deltas, strict=True):
        np.matmul(inputs.T, delta, out=layer.weight)
        np.einsum("ij->j", delta, out=layer.bias)


def mixed_batch(
    network: Network, rows: Rows, chosen: Ints, adversary: Adversary | None, recipe: Recipe, rng: np.random.Generator
) -> tuple[Floats, Ints, Floats]:
    """Clean and adversarial rows, their labels, and their weights α and 1 − α."""
    raw, labels = rows.x[chosen], rows.labels[chosen]
    x, ones = rows.standardised(raw, np.float32), np.ones((len(chosen), 1), np.float32)
    if adversary is None:
        return x, labels, ones
    threat, unit, first = adversary.threat, adversary.unit(rows).astype(np.float32), network.layers[0]
    view = View(in_units(network, threat.movable, unit), x @ first.weight + first.bias)
    region = threat.region(threat.room(raw, np.float32), np.full(len(x), adversary.epsilon))
    if recipe.attack == "fgsm":
        u = region.along(threat.aim(view.gradient(view.trace(None), Goal(fall=labels))))
    else:
        start = region.sample(rng) if recipe.attack == "pgd" else None
        u = ascend(view, Goal(fall=labels), region, start, [float(s) * region.radius for s in recipe.shares()])
    moved = x.copy()
    moved[:, threat.movable if len(unit) < x.shape[1] else slice(None)] += u * unit
    if adversary.alpha == 0:
        return moved, labels, ones
    weights = np.concatenate([adversary.alpha * ones, (1 - adversary.alpha) * ones])
    return np.concatenate([x, moved]), np.tile(labels, 2), weights


def adam(values: Floats, gradients: Floats, moments: Floats, decay: Floats, rate: float, step: int) -> None:
    """One update in place. The moments are kept as plain decayed sums, with their constants folded into the rate."""
    (gradient, *others), (first, second) = gradients, moments
    for other in others:
        gradient += other
    if step % 16 == 0:
        gradient += 16 * decay * values  # The penalty changes slowly, so it is paid in arrears.
        first *= np.abs(first) > 1e-25  # Behind dead units the moments would decay into slow denormal numbers.
        np.clip(second, 1e-20, np.inf, out=second)
    first *= 0.9
    first += gradient
    second *= 0.999
    second += np.square(gradient, out=gradient)
    np.divide(first, np.sqrt(second, out=gradient), out=gradient)
    gradient *= rate * 0.1 / (1 - 0.9**step) * ((1 - 0.999**step) / 0.001) ** 0.5
    values -= gradient


def batches(count: int, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    while True:
        order = rng.permutation(count)
        yield from (order[part] for part in slices(count, size))


def train(
    rows: Rows,
    recipe: Recipe,
    adversary: Adversary | None,
    seed: int,
    together: Together = in_turn,
    progress: Callable[[float], None] = lambda share: None,
) -> Network:
    count, widths = len(rows.x), [rows.x.shape[1], *recipe.hidden, rows.classes]
    size, updates = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths)), recipe.updates(count)
    shards = 2 if recipe.batch(count) * size > SHARD_PRODUCTS else 1
    rng, *streams = np.random.default_rng(seed).spawn(1 + shards)
    values, decay, gradients, moments = np.split(np.zeros((4 + shards, size), np.float32), [1, 2, 2 + shards])
    moments[1] = 1e-20
    network, *slopes = (unpack(flat, widths, recipe.activation) for flat in (values[0], *gradients))
    for layer, penalty in zip(network.layers, unpack(decay[0], widths, recipe.activation).layers, strict=True):
        gain = 4 if layer.activation == "sigmoid" else 1
        layer.weight[:] = gain * rng.uniform(-1, 1, layer.weight.shape) * (6 / sum(layer.weight.shape)) ** 0.5  # Glorot
        penalty.weight[:] = 0.01 / count if recipe.weight_decay is None else recipe.weight_decay
    peak = recipe.learning_rate or float(np.clip(0.5 / max(widths[:-1]), 0.002, 0.01))

    def differentiate(shard: int, chosen: Ints, total: int) -> None:
        x, labels, weights = mixed_batch(network, rows, chosen, adversary, recipe, streams[shard])
        backpropagate(network, x, labels, weights / total, slopes[shard])

    for step, batch in zip(range(1, updates + 1), batches(count, recipe.batch(count), rng), strict=False):
        together([partial(differentiate, shard, batch[shard::shards], len(batch)) for shard in range(shards)])
        rate = peak * min(step / (0.05 * updates), 1, (updates + 1 - step) / (0.6 * updates))
        parts = slices(size, -(-size // shards))
        together([partial(adam, values[0, p], gradients[:, p], moments[:, p], decay[0, p], rate, step) for p in parts])
        progress(1 / updates)
    _check_converged(network, rows, rng)
    return rows.folded(network)


def _check_converged(network: Network, rows: Rows, rng: np.random.Generator) -> None:
    chosen = rng.permutation(len(rows.x))[:1000]
    scores = network.scores(rows.standardised(rows.x[chosen], np.float32))
    loss, guess = cross_entropy(scores, rows.labels[chosen])[0] / len(chosen), np.log(rows.classes)
    if not loss < 3 * guess:
        raise InputError(
            f"training diverged: the loss ended at {loss:.3g}, where guessing gives {guess:.3g}",
            tip="lower `train.learning_rate`, or leave it out",
        )
