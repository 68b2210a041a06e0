"""The settings of a run of Adam, and how those that a spec leaves out are chosen from the data and the threat."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from advcli.models.activations import ACTIVATIONS
from advcli.threat.norms.linf import Linf
from advcli.threat.threat import Threat
from advcli.training.objective import Adversary, TrainingRows

ChosenSettings = dict[str, str | float]
"""The values that training ran with, for run.json."""


@dataclass(frozen=True)
class Recipe:
    widths: tuple[int, ...]  # Of the input, each hidden layer and the output.
    activation: str
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    second_decay: float = 0.999  # Adam's β₂.
    centred: bool = False  # Whether pixels and categories are centred, as numbers always are.
    signed_squares: bool = False  # Whether Adam works on v, where a hidden layer's weights are v |v|.
    sampling_threshold: float = 0.0  # Of `backpropagate_sample`, in ordinary training. At 0 every row is kept.
    steps: int = 0  # Of the attack.
    ramp: float = 0.0  # The share of the updates over which the threat grows from nothing.
    interval_share: float = 0.0  # The interval loss's part of the adversarial loss.
    interval_damping: float = 0.0  # An interval loss L counts as log(1 + damping × L) / damping.

    @property
    def parameter_count(self) -> int:
        """The number of weights and biases."""
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    @property
    def hidden_layers(self) -> int:
        return len(self.widths) - 2

    @property
    def large_batches(self) -> bool:
        """Whether a batch's matrix products take far longer than Python's calls round them."""
        return self.batch_size * self.parameter_count > 8_000_000

    def settings(self) -> ChosenSettings:
        """All that is in use, without the network's shape."""
        return {name: value for name, value in vars(self).items() if value and name not in ("widths", "activation")}


def choose_recipe(
    rows: TrainingRows, hidden: tuple[int, ...], activation: str, adversary: Adversary | None, given: dict[str, Any]
) -> Recipe:
    """`given` has the settings that the spec fixes."""
    count, features = rows.x.shape
    widths = (features, *hidden, rows.classes)
    # Smaller batches spend their time in Python's calls. Larger ones are no quicker for each row.
    batch_size = min(count, given.get("batch_size") or int(np.clip(count // 20, 64, 256)))
    per_epoch = math.ceil(count / batch_size)
    # 12 epochs. Small sets get more, to make 800 updates; large sets get fewer, to stay near 8,000.
    epochs = int(np.clip(12, math.ceil(800 / per_epoch), math.ceil(8000 / per_epoch)))
    # Each update moves every weight by about the rate, so wide and deep networks need a smaller one.
    learning_rate = min(0.12 / max(widths) ** 0.5, 0.01) * _for_depth(widths)
    weight_decay = 0.01 / count  # A faint prior, that of logistic regression at C = 100.
    recipe = Recipe(widths, activation, epochs, batch_size, learning_rate, weight_decay)
    if adversary is not None:
        recipe = _against(adversary, recipe)
    elif recipe.large_batches:
        recipe = replace(recipe, sampling_threshold=0.5)  # It adds at most a sixteenth to the gradient's noise.
    fixed: dict[str, Any] = given | {"batch_size": batch_size}
    if recipe.steps <= 1:  # In a list of defences, `steps` is for the others.
        fixed.pop("steps", None)
    return replace(recipe, **fixed)


def _for_depth(widths: tuple[int, ...]) -> float:
    """The learning rate's factor. Every layer's step moves the scores, so beyond three layers they share it."""
    return min(1, 3 / (len(widths) - 1))


def _against(adversary: Adversary, plain: Recipe) -> Recipe:
    if adversary.loss == "fgsm":  # As in the textbook.
        return replace(plain, steps=1)
    # Met at once, a large ε drives a network to predict one class, or to hide its gradients. The loss grows with the
    # ramp, so Adam must forget the earlier gradients' size sooner than usual. Centring lets it move a weight to 0
    # without upsetting the bias, and adds 14 points of proved accuracy on MNIST at 0.3.
    recipe = replace(plain, ramp=0.25, second_decay=0.95, centred=True, learning_rate=_longer_steps(plain))
    if adversary.loss in ("pgd", "trades"):
        return replace(recipe, steps=10)
    if isinstance(adversary.threat.norm, Linf) and recipe.hidden_layers and recipe.widths[0] >= 32:
        # Intervals over a box grow with Σ |w|, and Adam's noise keeps weights from 0. On v |v| it fades near 0.
        # With few inputs the noise adds up to little, and the large weights' longer steps only overfit.
        recipe = replace(recipe, signed_squares=True, learning_rate=0.025 * _for_depth(recipe.widths))
    if adversary.loss == "interval" and recipe.hidden_layers:
        return replace(recipe, interval_share=1.0)
    recipe = replace(recipe, steps=3)  # A short attack, since the intervals make up for what it misses.
    if adversary.threat.discrete or not recipe.hidden_layers:  # Their proofs do not rest on intervals.
        return recipe
    return _with_intervals(adversary.threat, recipe)


def _longer_steps(plain: Recipe) -> float:
    """An adversarial loss needs a higher rate. With it, stacked units that saturate learn to mask gradients."""
    if not ACTIVATIONS[plain.activation].saturates:
        return 2 * plain.learning_rate
    return 1.5 * plain.learning_rate if plain.hidden_layers == 1 else plain.learning_rate


def _with_intervals(threat: Threat, recipe: Recipe) -> Recipe:
    """The looser the intervals are, the smaller their share, and the more that a hopeless loss is damped."""
    in_a_box = isinstance(threat.norm, Linf)
    if len(threat.movable) < 16:  # They are nearly tight, and a larger share costs nothing.
        share = 0.15
    elif in_a_box:  # Branch and bound finishes a small network's proofs. A large one must be provable by bounds alone.
        share = 0.15 if recipe.parameter_count > 50_000 else 0.1
    else:  # Round a ball they are loose, and looser with each layer.
        share = 0.07 if recipe.hidden_layers == 1 else 0.05
    return replace(recipe, interval_share=share, interval_damping=0.03 if in_a_box else 0.2)
