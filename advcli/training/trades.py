"""TRADES (Zhang et al., 2019): α CE(p) + (1 − α) KL(p ‖ q), for the probabilities p at a row and q at its example.

The paper's β is (1 − α) / α. The example is the one that moves q furthest from p, whatever the label is.
"""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats, row_sum
from advcli.attacks.objectives import Objective
from advcli.models.network import Network
from advcli.robustness.scores import highest, softmax
from advcli.training.at_examples import ascend_evenly
from advcli.training.batch import AttackedBatch, stacked, write_gradient
from advcli.training.objective import cross_entropy


@dataclass(frozen=True, kw_only=True)
class Divergence(Objective):
    """Raise KL(p ‖ q)."""

    p: Floats

    def _at_scores(self, scores: Floats) -> Floats:
        gradient = softmax(scores) - self.p
        # On a confident row the likeliest class's entry has rounded away, but the entries must add up to 0.
        gradient[np.arange(len(scores)), self.p.argmax(axis=1)] -= row_sum(gradient)[:, 0]
        return gradient


def examples(batch: AttackedBatch) -> Floats:
    """At the clean row the divergence has no gradient, so the steps start a little way off."""
    start = batch.region.sample(batch.rng)
    if not batch.adversary.threat.discrete:  # A change of category cannot be small.
        start *= 0.01
    objective = Divergence(p=softmax(batch.perturbed.trace(None).scores))
    return ascend_evenly(batch, objective, start)


def loss(batch: AttackedBatch, into: Network) -> float:
    return loss_at(examples(batch), batch, into)


def loss_at(u: Floats, batch: AttackedBatch, into: Network) -> float:
    """The gradient flows through both p and q."""
    alpha = batch.adversary.alpha
    clean = batch.clean
    both = stacked(clean, batch.moved(u))
    trace = batch.network.trace(both.z)
    probabilities = softmax(trace.scores)
    # Small probabilities have lost their logarithms, but each row's largest has not.
    log_sums = highest(trace.scores) - np.log(highest(probabilities))
    p, q = np.split(probabilities, 2)
    log_probabilities = trace.scores - log_sums[:, None]
    log_p, log_q = np.split(log_probabilities, 2)
    divergence = row_sum(p * (log_p - log_q))
    losses, at_label = cross_entropy(log_p.T.copy(), clean.labels)

    at_clean = alpha * at_label.T + (1 - alpha) * p * (log_p - log_q - divergence)
    at_scores = np.concatenate([at_clean, (1 - alpha) * (q - p)]) * both.weights[:, None]
    write_gradient(batch.network, both.x, trace, at_scores, into)
    return float((alpha * losses + (1 - alpha) * divergence[:, 0]) @ clean.weights)
