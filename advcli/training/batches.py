"""What Adam trains on: its settings, and batches of clean and attacked rows."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.ascent import ascend
from advcli.attacks.goals import Goal
from advcli.attacks.named import REACH
from advcli.attacks.scene import View, in_units
from advcli.models.network import Activation, Network
from advcli.training.objective import Adversary, Rows

WARM_UP = 0.25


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
        return list(np.geomspace(1, 0.3, self.steps or 3))


class Batch(NamedTuple):
    x: Floats
    z: Floats  # The first layer's pre-activations, which the attack has mostly paid for.
    labels: Ints
    weights: Floats


def mixed_batch(
    network: Network, rows: Rows, chosen: Ints, adversary: Adversary | None, recipe: Recipe, rng: np.random.Generator
) -> Batch:
    """Clean and adversarial rows, with weights α and 1 − α."""
    raw, labels, first = rows.x[chosen], rows.labels[chosen], network.layers[0]
    x, ones = rows.standardised(raw, np.float32), np.ones((len(chosen), 1), np.float32)
    clean = Batch(x, x @ first.weight + first.bias, labels, ones)
    if adversary is None:
        return clean
    threat, unit = adversary.threat, adversary.unit(rows).astype(np.float32)
    view = View(in_units(network, threat.movable, unit), clean.z)
    region = threat.region(threat.room(raw, np.float32), np.full(len(x), adversary.epsilon))
    if recipe.attack == "fgsm":
        u = region.along(threat.aim(view.gradient(view.trace(None), Goal(fall=labels))))
    else:
        start = region.sample(rng) if recipe.attack == "pgd" else None
        u = ascend(view, Goal(fall=labels), region, start, [float(s) * region.radius for s in recipe.shares()])
    moved = x.copy()
    moved[:, threat.movable if len(unit) < x.shape[1] else slice(None)] += u * unit
    attacked = Batch(moved, moved @ first.weight + first.bias, labels, (1 - adversary.alpha) * ones)
    if adversary.alpha == 0:
        return attacked
    weights = np.concatenate([adversary.alpha * ones, attacked.weights])
    return Batch(np.concatenate([x, moved]), np.concatenate([clean.z, attacked.z]), np.tile(labels, 2), weights)


def warming_up(adversary: Adversary | None, recipe: Recipe, done: float) -> tuple[Adversary | None, Recipe]:
    """Under `auto`, ε grows from 0 at first, and two steps suffice meanwhile.

    Met at once, a large ε drives a network to predict one class, or to hide its gradients.
    """
    if adversary is None or recipe.attack != "auto" or done >= WARM_UP:
        return adversary, recipe
    return replace(adversary, epsilon=adversary.epsilon * done / WARM_UP), replace(recipe, steps=recipe.steps or 2)
