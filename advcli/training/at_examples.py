"""The cross-entropy at adversarial examples, made afresh against the current weights."""

from collections.abc import Callable

import numpy as np

from advcli.arrays import Floats
from advcli.attacks.ascent import TOTAL_STEP, Step, ascend
from advcli.attacks.greedy import add_best_change
from advcli.attacks.objectives import Objective
from advcli.models.network import Network
from advcli.training import interval
from advcli.training.batch import AttackedBatch, backpropagate, stacked

TRIED_CHANGES = 32
"""Under L0, for each batch. A change that fools the network comes up often enough to be trained away."""


def fgsm(batch: AttackedBatch) -> Floats:
    """Goodfellow et al. (2015)."""
    direction = _objective(batch).gradient(batch.perturbed.network, batch.perturbed.trace(None))
    return batch.region.along(batch.adversary.threat.steepest_allowed(direction))


def pgd(batch: AttackedBatch) -> Floats:
    """Madry et al. (2018)."""
    return ascend_evenly(batch, _objective(batch), batch.region.sample(batch.rng))


def ascend_evenly(batch: AttackedBatch, objective: Objective, start: Floats) -> Floats:
    """The recipe's steps, all of one size."""
    steps = [Step(share=TOTAL_STEP / batch.recipe.steps)] * batch.recipe.steps
    return ascend(batch.perturbed, objective, batch.region, start, steps)


def shrinking_steps(batch: AttackedBatch) -> Floats:
    """From the clean row, a whole ε and then smaller corrections. While ε is still growing, one of those suffices."""
    discrete = batch.adversary.threat.discrete
    if discrete and batch.network.linear:  # One step is exact for two classes.
        return fgsm(batch)
    count = batch.recipe.steps if batch.ramp == 1 else min(batch.recipe.steps, 2)
    last = 0.6 if discrete else 0.3  # A step of less than half the way changes no category.
    steps = [Step(share=last**power) for power in np.linspace(0, 1, count).tolist()]
    u = ascend(batch.perturbed, _objective(batch), batch.region, None, steps)
    return u if batch.region.norm.convex else _or_greedy(batch, u)


def _or_greedy(batch: AttackedBatch, u: Floats) -> Floats:
    """Each row's stronger of u and of changes chosen by their scores. Against u alone, a network hides its slopes."""
    perturbed = batch.perturbed
    objective = _objective(batch)
    threat = batch.adversary.threat
    greedy = batch.region.origin()
    for _ in range(min(int(batch.adversary.epsilon), batch.recipe.steps)):
        greedy = add_best_change(perturbed, objective, threat, batch.region, greedy, batch.rng, TRIED_CHANGES)
    stronger = objective.lead(perturbed.trace(greedy).scores) > objective.lead(perturbed.trace(u).scores)
    return np.where(stronger[:, None], greedy, u)


def _objective(batch: AttackedBatch) -> Objective:
    labels = batch.clean.labels
    rivals = batch.adversary.threat.rivals
    return Objective(away_from=labels, among=None if rivals is None else rivals[labels])


def loss(attack: Callable[[AttackedBatch], Floats], batch: AttackedBatch, into: Network) -> float:
    """α of the loss at the clean rows. The rest is shared between the loss at the examples and that at the bounds.

    De Palma et al. (2024) mix the two in the same way. The bounds' share grows more slowly than the threat, since at
    first they are so loose that a deep network would do best by giving every row the same scores.
    """
    alpha = batch.adversary.alpha
    share = batch.recipe.interval_share * batch.ramp**2
    rows = batch.moved(attack(batch)).weighted((1 - alpha) * (1 - share))
    if alpha:
        rows = stacked(batch.clean.weighted(alpha), rows)
    total = backpropagate(batch.network, rows, into)
    if share:
        total += interval.add_loss(batch, (1 - alpha) * share, into)
    return total
