"""Mini-batch training with Adam (Kingma and Ba, 2015)."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from advcli.arrays import Floats, Ints, slices
from advcli.models.network import Network
from advcli.training.batch import AttackedBatch, Batch, backpropagate
from advcli.training.losses import LOSSES
from advcli.training.moves import MoveMap
from advcli.training.objective import Adversary, RunJobs, TrainingRows, in_turn
from advcli.training.parameters import Parameters, as_network
from advcli.training.recipe import Recipe

SHARD_PRODUCTS = 8_000_000
"""A batch with more rows × weights than this is cut in two. The cut never depends on the cores, so results repeat."""


def train(
    rows: TrainingRows,
    recipe: Recipe,
    adversary: Adversary | None,
    seed: int,
    run_jobs: RunJobs = in_turn,
    progress: Callable[[float], None] = lambda share: None,
) -> Network:
    rows = rows.centred() if recipe.centred else rows
    shards = 2 if recipe.batch_size * recipe.size > SHARD_PRODUCTS else 1
    rng, *shard_rngs = np.random.default_rng(seed).spawn(1 + shards)
    parameters = Parameters.initial(recipe, rows.constant_columns(), rng)
    gradients = np.zeros((shards, recipe.size), np.float32)
    network, *shard_gradients = (as_network(flat, recipe) for flat in (parameters.values, *gradients))
    moves = MoveMap.of(adversary.threat, rows, np.float32) if adversary else None

    def differentiate(shard: int, whole_batch: Ints, done: float) -> None:
        chosen, rng = whole_batch[shard::shards], shard_rngs[shard]
        x, labels = rows.standardised(rows.x[chosen], np.float32), rows.labels[chosen]
        weights = (rows.class_weights[labels] / len(whole_batch)).astype(np.float32)
        clean = Batch(x, network.layers[0].affine(x), labels, weights)
        if adversary is None or moves is None:
            backpropagate(network, clean, shard_gradients[shard])
            return
        ramp = done / recipe.ramp if done < recipe.ramp else 1
        region = adversary.region(rows, chosen, _ramped_epsilons(adversary, ramp, len(x), rng), np.float32)
        batch = AttackedBatch(network, clean, adversary, recipe, region, moves, ramp, rng)
        LOSSES[adversary.loss].run(batch, shard_gradients[shard])

    updates = recipe.epochs * -(-len(rows.x) // recipe.batch_size)
    parts = list(slices(recipe.size, -(-recipe.size // shards)))
    for step, chosen in enumerate(_batches(len(rows.x), recipe, rng), start=1):
        run_jobs([partial(differentiate, shard, chosen, step / updates) for shard in range(shards)])
        # The rate rises over the first 5% of the updates, and falls to 0 over the last 60%.
        rate = recipe.learning_rate * min(step / (0.05 * updates), 1, (updates + 1 - step) / (0.6 * updates))
        run_jobs([partial(parameters.update, part, gradients, rate, step) for part in parts])
        progress(1 / updates)
    return rows.folded(network)


def _batches(count: int, recipe: Recipe, rng: np.random.Generator) -> Iterator[Ints]:
    for _ in range(recipe.epochs):
        order = rng.permutation(count)
        yield from (order[part] for part in slices(count, recipe.batch_size))


def _ramped_epsilons(adversary: Adversary, ramp: float, count: int, rng: np.random.Generator) -> Floats:
    """Half a change of category is no change, so under a discrete threat it is the share of attackers that grows."""
    return adversary.epsilon * (rng.random(count) < ramp if adversary.threat.discrete else np.full(count, ramp))
