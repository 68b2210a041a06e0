"""Mini-batch training with Adam (Kingma and Ba, 2015), against an attack made afresh at every step."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.scene import slices
from advcli.errors import InputError
from advcli.models.network import Activation, Layer, Network, backstep
from advcli.training.batches import Batch, Recipe, mixed_batch, warming_up
from advcli.training.objective import Adversary, Rows, Together, cross_entropy, in_turn

SHARD_PRODUCTS = 8_000_000
"""A batch with more rows × weights than this is cut in two. The cut never depends on the cores, so results repeat."""


def unpack(flat: Floats, widths: list[int], activation: Activation) -> Network:
    """A network whose weights and biases are views of one array, so that Adam runs in a few passes."""
    layers = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        block, flat = flat[: (inputs + 1) * outputs].reshape(-1, outputs), flat[(inputs + 1) * outputs :]
        layers.append(Layer(block[:-1], block[-1], activation if depth < len(widths) else None))
    return Network(tuple(layers))


def backpropagate(network: Network, batch: Batch, into: Network) -> None:
    """Write the gradient of the weighted cross-entropy into a network of the same shape."""
    trace = network.trace(batch.z)
    slope = cross_entropy(trace.scores.T.copy(), batch.labels)[1].T * batch.weights
    deltas = network.backward(trace, slope, backstep)
    for layer, inputs, delta in zip(into.layers[::-1], [batch.x, *trace.after[:-1]][::-1], deltas, strict=True):
        np.matmul(inputs.T, delta, out=layer.weight)
        np.einsum("ij->j", delta, out=layer.bias)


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
    peak = recipe.learning_rate or min(0.12 / max(widths) ** 0.5, 0.01) * min(1, 3 / len(network.layers))

    def differentiate(shard: int, chosen: Ints, total: int, opponent: tuple[Adversary | None, Recipe]) -> None:
        batch = mixed_batch(network, rows, chosen, *opponent, streams[shard])
        backpropagate(network, batch._replace(weights=batch.weights / total), slopes[shard])

    for step, batch in zip(range(1, updates + 1), batches(count, recipe.batch(count), rng), strict=False):
        opponent = warming_up(adversary, recipe, step / updates)
        together([partial(differentiate, shard, batch[shard::shards], len(batch), opponent) for shard in range(shards)])
        rate = peak * min(step / (0.05 * updates), 1, (updates + 1 - step) / (0.6 * updates))
        parts = slices(size, -(-size // shards))
        together([partial(adam, values[0, p], gradients[:, p], moments[:, p], decay[0, p], rate, step) for p in parts])
        progress(1 / updates)
    _check_converged(network, rows, rng)
    return rows.folded(network)


def _check_converged(network: Network, rows: Rows, rng: np.random.Generator) -> None:
    chosen = rng.permutation(len(rows.x))[:1000]
    scores = network.scores(rows.standardised(rows.x[chosen], np.float32))
    loss, guess = cross_entropy(scores.T, rows.labels[chosen])[0] / len(chosen), np.log(rows.classes)
    if not loss < 3 * guess:
        raise InputError(
            f"training diverged: the loss ended at {loss:.3g}, where guessing gives {guess:.3g}",
            tip="lower `train.learning_rate`, or leave it out",
        )
