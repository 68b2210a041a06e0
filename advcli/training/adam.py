"""Mini-batch training with Adam (Kingma and Ba, 2015)."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from advcli.arrays import Floats, Ints, slices
from advcli.models.network import Network
from advcli.training.batch import AttackedBatch, Batch, backpropagate, backpropagate_sample
from advcli.training.losses import LOSSES
from advcli.training.moves import MoveMap
from advcli.training.objective import Adversary, RunJobs, TrainingRows, in_turn
from advcli.training.parameters import Parameters, as_network
from advcli.training.recipe import Recipe


def train(
    rows: TrainingRows,
    recipe: Recipe,
    adversary: Adversary | None,
    seed: int,
    run_jobs: RunJobs = in_turn,
    progress: Callable[[float], None] = lambda share: None,
) -> Network:
    """A large batch is cut into two shards, for two cores. The cut never depends on the cores, so results repeat."""
    if recipe.centred:
        rows = rows.centred()
    shards = 2 if recipe.large_batches else 1
    rng, *shard_rngs = np.random.default_rng(seed).spawn(1 + shards)
    parameters = Parameters.initial(recipe, rows.constant_columns(), rng)
    network = as_network(parameters.values, recipe)
    gradients = np.zeros((shards, recipe.parameter_count), np.float32)
    shard_gradients = [as_network(flat, recipe) for flat in gradients]
    moves = MoveMap.of(adversary.threat, rows, np.float32) if adversary else None

    def differentiate(shard: int, whole_batch: Ints, done: float) -> None:
        chosen = whole_batch[shard::shards]
        rng = shard_rngs[shard]
        into = shard_gradients[shard]
        x = rows.standardised(chosen, np.float32)
        labels = rows.labels[chosen]
        weights = (rows.class_weights[labels] / len(whole_batch)).astype(np.float32)
        clean = Batch(x, network.layers[0].affine(x), labels, weights)
        if adversary and moves:
            ramp = done / recipe.ramp if done < recipe.ramp else 1
            region = adversary.region(rows, chosen, _ramped_epsilons(adversary, ramp, len(x), rng), np.float32)
            LOSSES[adversary.loss].run(AttackedBatch(network, clean, adversary, recipe, region, moves, ramp, rng), into)
        elif recipe.sampling_threshold:
            backpropagate_sample(network, clean, into, recipe.sampling_threshold, rng)
        else:
            backpropagate(network, clean, into)

    updates = recipe.epochs * math.ceil(len(rows.x) / recipe.batch_size)
    parts = list(slices(recipe.parameter_count, math.ceil(recipe.parameter_count / shards)))
    for step, chosen in enumerate(_batches(len(rows.x), recipe, rng), start=1):
        run_jobs([partial(differentiate, shard, chosen, step / updates) for shard in range(shards)])
        rate = recipe.learning_rate * _schedule(step, updates)
        run_jobs([partial(parameters.update, part, gradients, rate, step) for part in parts])
        progress(1 / updates)
    return rows.folded(network)


def _schedule(step: int, updates: int) -> float:
    """The share of the learning rate. It rises over the first 5% of the updates, and falls to 0 over the last 60%."""
    return min(step / (0.05 * updates), 1, (updates + 1 - step) / (0.6 * updates))


def _batches(count: int, recipe: Recipe, rng: np.random.Generator) -> Iterator[Ints]:
    for _ in range(recipe.epochs):
        order = rng.permutation(count)
        yield from (order[part] for part in slices(count, recipe.batch_size))


def _ramped_epsilons(adversary: Adversary, ramp: float, count: int, rng: np.random.Generator) -> Floats:
    """Half a change of category is no change, so under a discrete threat it is the share of attackers that grows."""
    if adversary.threat.discrete:
        return np.where(rng.random(count) < ramp, float(adversary.epsilon), 0.0)
    return np.full(count, float(adversary.epsilon * ramp))
