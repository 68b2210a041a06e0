"""The adversarial losses, by their names in `train.attack`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from advcli.models.network import Network
from advcli.training import at_examples
from advcli.training.at_examples import AttackedBatch


@dataclass(frozen=True)
class AdversarialLoss:
    gradient: Callable[[AttackedBatch, Network], None]  # Writes that of the α-mixed loss into the given network.
    warm_up: float = 0.0  # The share of training over which ε grows from 0.
    convex: bool = False  # Logistic regression takes the convex problem instead.


LOSSES = {
    # Met at once, a large ε drives a network to predict one class, or to hide its gradients.
    "auto": AdversarialLoss(partial(at_examples.gradient, at_examples.shrinking_steps), warm_up=0.25, convex=True),
    "pgd": AdversarialLoss(partial(at_examples.gradient, at_examples.pgd)),
    "fgsm": AdversarialLoss(partial(at_examples.gradient, at_examples.fgsm)),
}
