"""The settings of a run of Adam, and how those that a spec leaves out are chosen from the data and the threat."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from advcli.models.activations import ACTIVATIONS
from advcli.threat.norms.linf import Linf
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
    steps: int = 0  # Of the attack.
    ramp: float = 0.0  # The share of the updates over which the threat grows from nothing.
    interval_share: float = 0.0  # The interval loss's part of the adversarial loss.
    interval_damping: float = 0.0  # An interval loss L counts as log(1 + damping × L) / damping.

    @property
    def size(self) -> int:
        """The number of weights and biases."""
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    def settings(self) -> ChosenSettings:
        """All that is in use, without the network's shape."""
        return {name: value for name, value in vars(self).items() if value and name not in ("widths", "activation")}


def choose_recipe(
    rows: TrainingRows, hidden: tuple[int, ...], activation: str, adversary: Adversary | None, given: dict[str, Any]
) -> Recipe:
    """`given` has the settings that the spec fixes."""
    count, widths = len(rows.x), (rows.x.shape[1], *hidden, rows.classes)
    batch_size = min(count, given.get("batch_size") or int(np.clip(count // 20, 64, 256)))
    per_epoch = -(-count // batch_size)
    # 12 epochs. Small sets get more, to make 800 updates; large sets get fewer, to stay near 8,000.
    epochs = max(-(-800 // per_epoch), min(12, -(-8000 // per_epoch)))
    # Each update moves every weight by about the rate, so wide and deep networks need a smaller one.
    learning_rate = min(0.12 / max(widths) ** 0.5, 0.01) * _for_depth(widths)
    recipe = Recipe(widths, activation, epochs, batch_size, learning_rate, weight_decay=0.01 / count)
    if adversary is not None:
        recipe = _against(adversary, recipe)
    fixed: dict[str, Any] = given | {"batch_size": batch_size}
    if recipe.steps <= 1:  # In a list of defences, `steps` is for the others.
        fixed.pop("steps", None)
    return replace(recipe, **fixed)


def _for_depth(widths: tuple[int, ...]) -> float:
    return min(1, 3 / (len(widths) - 1))


def _against(adversary: Adversary, plain: Recipe) -> Recipe:
    if adversary.loss == "fgsm":  # As in the textbook.
        return replace(plain, steps=1)
    # Met at once, a large ε drives a network to predict one class, or to hide its gradients. The loss grows with the
    # ramp, so Adam must forget the earlier gradients' size sooner than usual. Centring lets it move a weight to 0
    # without upsetting the bias, and adds 14 points of proved accuracy on MNIST at 0.3.
    recipe = replace(plain, ramp=0.25, second_decay=0.95, centred=True)
    hidden_layers = len(recipe.widths) - 2
    # The adversarial loss needs longer steps. With them, stacked units that can saturate learn to mask gradients.
    longer = 2 if not ACTIVATIONS[plain.activation].saturates else 1.5 if hidden_layers == 1 else 1
    recipe = replace(recipe, learning_rate=longer * plain.learning_rate)
    if adversary.loss in ("pgd", "trades"):
        return replace(recipe, steps=10)
    in_a_box = isinstance(adversary.threat.norm, Linf)
    if in_a_box and hidden_layers and recipe.widths[0] >= 32:
        # Intervals over a box grow with Σ |w|, and Adam's noise keeps weights from 0. On v |v| it fades near 0.
        # With few inputs the noise adds up to little, and the large weights' longer steps only overfit.
        recipe = replace(recipe, signed_squares=True, learning_rate=0.025 * _for_depth(recipe.widths))
    if adversary.loss == "interval" and hidden_layers:
        return replace(recipe, interval_share=1.0)
    recipe = replace(recipe, steps=3)
    if adversary.threat.discrete or not hidden_layers:  # Their proofs do not rest on intervals.
        return recipe
    # With few features, intervals are nearly tight, and a larger share costs nothing.
    few_features = len(adversary.threat.movable) < 16
    if in_a_box:
        # Branch and bound finishes a small network's proofs. A large one must be provable by bounds alone.
        share = 0.15 if few_features or recipe.size > 50_000 else 0.1
        return replace(recipe, interval_share=share, interval_damping=0.03)
    # Round a ball, intervals are loose, and looser with each layer. The damping leaves little of a hopeless one.
    share = 0.15 if few_features else 0.07 if hidden_layers == 1 else 0.05
    return replace(recipe, interval_share=share, interval_damping=0.2)
