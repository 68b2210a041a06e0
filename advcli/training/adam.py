"""Mini-batch training with Adam (Kingma and Ba, 2015)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from advcli.arrays import Floats, Ints, slices
from advcli.errors import InputError
from advcli.models.network import Layer, Network
from advcli.training.at_examples import AttackedBatch
from advcli.training.batch import Batch, backpropagate
from advcli.training.losses import LOSSES
from advcli.training.objective import Adversary, RunJobs, TrainingRows, cross_entropy, in_turn

SHARD_PRODUCTS = 8_000_000
"""A batch with more rows × weights than this is cut in two. The cut never depends on the cores, so results repeat."""

FIRST_DECAY, SECOND_DECAY = 0.9, 0.999
LEAST_SECOND_MOMENT = 1e-20


@dataclass(frozen=True)
class Recipe:
    """The network's shape, and Adam's settings. None leaves a setting to be chosen from the data."""

    hidden: tuple[int, ...] = ()
    activation: str = "relu"
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None

    def batch_rows(self, rows: int) -> int:
        return min(rows, self.batch_size or int(np.clip(rows // 20, 64, 256)))

    def updates(self, rows: int) -> int:
        """12 epochs. Small sets get more, to make 800 updates; large sets get fewer, to stay near 8,000."""
        per_epoch = -(-rows // self.batch_rows(rows))
        return per_epoch * (self.epochs or max(-(-800 // per_epoch), min(12, -(-8000 // per_epoch))))

    def peak_rate(self, widths: list[int]) -> float:
        """Each update moves every weight by about the rate, so wide and deep networks need a smaller one."""
        return self.learning_rate or min(0.12 / max(widths) ** 0.5, 0.01) * min(1, 3 / (len(widths) - 1))


def train(
    rows: TrainingRows,
    recipe: Recipe,
    adversary: Adversary | None,
    seed: int,
    run_jobs: RunJobs = in_turn,
    progress: Callable[[float], None] = lambda share: None,
) -> Network:
    count, widths = len(rows.x), [rows.x.shape[1], *recipe.hidden, rows.classes]
    size = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
    shards = 2 if recipe.batch_rows(count) * size > SHARD_PRODUCTS else 1
    rng, *shard_rngs = np.random.default_rng(seed).spawn(1 + shards)

    # Every network here is a view of one flat array, so that Adam takes a few long passes.
    values, decay = np.zeros((2, size), np.float32)
    gradients = np.zeros((shards, size), np.float32)
    moments = np.zeros((2, size), np.float32)
    moments[1] = LEAST_SECOND_MOMENT
    network, penalties, *shard_gradients = (
        _view(flat, widths, recipe.activation) for flat in (values, decay, *gradients)
    )
    _initialise(network, rows, rng)
    for layer in penalties.layers:
        layer.weight[:] = 0.01 / count if recipe.weight_decay is None else recipe.weight_decay

    def differentiate(shard: int, chosen: Ints, done: float) -> None:
        raw = rows.x[chosen[shard::shards]]
        x = rows.standardised(raw, np.float32)
        weights = np.full((len(x), 1), 1 / len(chosen), np.float32)
        clean = Batch(x, network.layers[0].affine(x), rows.labels[chosen[shard::shards]], weights)
        if adversary is None:
            backpropagate(network, clean, shard_gradients[shard])
            return
        loss, threat = LOSSES[adversary.loss], adversary.threat
        warming_up = done < loss.warm_up
        epsilon = adversary.epsilon * done / loss.warm_up if warming_up else adversary.epsilon
        region = threat.region(threat.room(raw, np.float32), np.full(len(x), epsilon))
        unit = adversary.unit(rows).astype(np.float32)
        batch = AttackedBatch(network, clean, adversary, region, unit, warming_up, shard_rngs[shard])
        loss.gradient(batch, shard_gradients[shard])

    updates, parts = recipe.updates(count), list(slices(size, -(-size // shards)))
    for step, chosen in zip(range(1, updates + 1), _batches(count, recipe.batch_rows(count), rng), strict=False):
        run_jobs([partial(differentiate, shard, chosen, step / updates) for shard in range(shards)])
        # The rate rises over the first 5% of the updates, and falls to 0 over the last 60%.
        rate = recipe.peak_rate(widths) * min(step / (0.05 * updates), 1, (updates + 1 - step) / (0.6 * updates))
        run_jobs([partial(_update, values[p], gradients[:, p], moments[:, p], decay[p], rate, step) for p in parts])
        progress(1 / updates)
    _check_converged(network, rows, rng)
    return rows.folded(network)


def _view(flat: Floats, widths: list[int], activation: str) -> Network:
    layers = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        block, flat = np.split(flat, [(inputs + 1) * outputs])
        block = block.reshape(-1, outputs)
        layers.append(Layer(block[:-1], block[-1], activation if depth < len(widths) else None))
    return Network(tuple(layers))


def _initialise(network: Network, rows: TrainingRows, rng: np.random.Generator) -> None:
    """Glorot and Bengio (2010). A constant column would keep its random weights, for the attacker to use."""
    for layer in network.layers:
        gain = layer.rule.initial_gain if layer.rule else 1
        layer.weight[:] = gain * rng.uniform(-1, 1, layer.weight.shape) * (6 / sum(layer.weight.shape)) ** 0.5
    network.layers[0].weight[rows.constant_columns()] = 0


def _batches(count: int, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    while True:
        order = rng.permutation(count)
        yield from (order[part] for part in slices(count, size))


def _update(values: Floats, gradients: Floats, moments: Floats, decay: Floats, rate: float, step: int) -> None:
    """One update in place. The moments are kept as plain decayed sums, with their constants folded into the rate."""
    gradient, *other_shards = gradients
    for other in other_shards:
        gradient += other
    gradient += decay * values
    first, second = moments
    if step % 16 == 0:  # Behind dead units the weights and moments would decay into slow denormal numbers.
        values *= np.abs(values) > 1e-12
        first *= np.abs(first) > 1e-25
        np.clip(second, LEAST_SECOND_MOMENT, np.inf, out=second)
    first *= FIRST_DECAY
    first += gradient
    second *= SECOND_DECAY
    second += np.square(gradient, out=gradient)
    np.divide(first, np.sqrt(second, out=gradient), out=gradient)
    first_weight = (1 - FIRST_DECAY) / (1 - FIRST_DECAY**step)
    second_weight = (1 - SECOND_DECAY) / (1 - SECOND_DECAY**step)
    gradient *= rate * first_weight / second_weight**0.5
    values -= gradient


def _check_converged(network: Network, rows: TrainingRows, rng: np.random.Generator) -> None:
    sample = rng.permutation(len(rows.x))[:1000]
    scores = network.scores(rows.standardised(rows.x[sample], np.float32))
    loss = cross_entropy(scores.T, rows.labels[sample])[0] / len(sample)
    guessing = np.log(rows.classes)
    if not loss < 3 * guessing:
        raise InputError(
            f"training diverged: the loss ended at {loss:.3g}, where guessing gives {guessing:.3g}",
            tip="lower `train.learning_rate`, or leave it out",
        )
