"""The cross-entropy at adversarial examples, made afresh against the current weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats
from advcli.attacks.ascent import TOTAL_STEP, Step, ascend
from advcli.attacks.objectives import Objective
from advcli.models.network import Network
from advcli.robustness.perturbed import PerturbedNetwork, reading_moves
from advcli.threat.region import Region
from advcli.training.batch import Batch, backpropagate
from advcli.training.objective import Adversary


@dataclass(frozen=True)
class AttackedBatch:
    """All that an adversarial loss needs. `unit` is the threat's, in the standardised columns."""

    network: Network
    clean: Batch
    adversary: Adversary
    region: Region
    unit: Floats
    warming_up: bool
    rng: np.random.Generator

    @property
    def perturbed(self) -> PerturbedNetwork:
        return PerturbedNetwork(reading_moves(self.network, self.adversary.threat.movable, self.unit), self.clean.z)

    @property
    def objective(self) -> Objective:
        return Objective(away_from=self.clean.labels)


def fgsm(batch: AttackedBatch) -> Floats:
    """Goodfellow et al. (2015)."""
    perturbed = batch.perturbed
    direction = batch.objective.gradient(perturbed.network, perturbed.trace(None))
    return batch.region.along(batch.adversary.threat.steepest_allowed(direction))


def pgd(batch: AttackedBatch) -> Floats:
    """Madry et al. (2018)."""
    count = batch.adversary.steps or 10
    steps = [Step(share=TOTAL_STEP / count)] * count
    return ascend(batch.perturbed, batch.objective, batch.region, batch.region.sample(batch.rng), steps)


def shrinking_steps(batch: AttackedBatch) -> Floats:
    """From the clean row, a whole ε and then smaller corrections. While ε is still small, one correction suffices."""
    count = batch.adversary.steps or (2 if batch.warming_up else 3)
    steps = [Step(share=float(share)) for share in np.geomspace(1, 0.3, count)]
    return ascend(batch.perturbed, batch.objective, batch.region, None, steps)


def gradient(attack: Callable[[AttackedBatch], Floats], batch: AttackedBatch, into: Network) -> None:
    backpropagate(batch.network, mixed_batch(batch, attack(batch)), into)


def mixed_batch(batch: AttackedBatch, u: Floats) -> Batch:
    """The clean rows and the moved ones, with the weights α and 1 − α."""
    clean, alpha, movable = batch.clean, batch.adversary.alpha, batch.adversary.threat.movable
    moved = clean.x.copy()
    moved[:, movable if len(movable) < moved.shape[1] else slice(None)] += u * batch.unit
    attacked = Batch(moved, batch.network.layers[0].affine(moved), clean.labels, (1 - alpha) * clean.weights)
    if alpha == 0:
        return attacked
    weights = np.concatenate([alpha * clean.weights, attacked.weights])
    return Batch(
        np.concatenate([clean.x, moved]), np.concatenate([clean.z, attacked.z]), np.tile(clean.labels, 2), weights
    )
