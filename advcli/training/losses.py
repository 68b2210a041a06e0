"""The adversarial losses, by their names in `train.attack`. `recipe.py` chooses each one's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from advcli.models.network import Network
from advcli.training import at_examples, interval, trades
from advcli.training.batch import AttackedBatch


@dataclass(frozen=True)
class AdversarialLoss:
    run: Callable[[AttackedBatch, Network], float]  # The α-mixed loss. It writes its gradient into the given network.
    convex: bool = False  # For logistic regression it is the loss at the worst case, which is a convex problem.


LOSSES = {
    "auto": AdversarialLoss(partial(at_examples.loss, at_examples.shrinking_steps), convex=True),
    "pgd": AdversarialLoss(partial(at_examples.loss, at_examples.pgd)),
    "fgsm": AdversarialLoss(partial(at_examples.loss, at_examples.fgsm)),
    "trades": AdversarialLoss(trades.loss),
    "interval": AdversarialLoss(interval.loss, convex=True),
}
