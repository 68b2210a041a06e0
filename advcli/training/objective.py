"""What both optimisers share: standardised rows, the adversary, and the cross-entropy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from advcli.arrays import LEAST_EXPONENT, Flags, Floats, Ints
from advcli.models.network import Network, chain, rescaled
from advcli.threat.threat import Threat

RunJobs = Callable[[list[Callable[[], None]]], None]
"""Runs independent jobs, perhaps at once."""


Settings = dict[str, str | float]
"""The values that training ran with, for run.json."""


@dataclass(frozen=True)
class Trained:
    network: Network
    settings: Settings


def in_turn(jobs: Iterable[Callable[[], None]]) -> None:
    for job in jobs:
        job()


@dataclass(frozen=True)
class TrainingRows:
    """Rows in their own units. The model sees (x − centre) / spread."""

    x: Floats
    labels: Ints
    classes: int
    centre: Floats
    spread: Floats

    def standardised(self, x: Floats, dtype: type[np.floating]) -> Floats:
        if not self.centre.any() and (self.spread == 1).all():
            return x.astype(dtype, copy=False)
        return ((x - self.centre) / self.spread).astype(dtype, copy=False)

    def constant_columns(self) -> Flags:
        """Those that standardising leaves at 0 in every row. Pixels, which it leaves alone, are not among them."""
        if not self.centre.any():
            return np.zeros(len(self.centre), bool)
        return np.asarray(self.x.min(axis=0) == self.x.max(axis=0))

    def folded(self, network: Network) -> Network:
        """A network on standardised rows, as one on the rows themselves."""
        first, *rest = network.astype(np.float64).layers
        return chain([rescaled(first, 1 / self.spread, -self.centre / self.spread), *rest])


@dataclass(frozen=True)
class Adversary:
    """The adversarial part of the objective, for α below 1."""

    alpha: float
    threat: Threat
    epsilon: float
    loss: str = "auto"  # A name in LOSSES.
    steps: int | None = None

    def unit(self, rows: TrainingRows) -> Floats:
        """The threat's units, as the model sees them."""
        return self.threat.rules.unit / rows.spread[self.threat.movable]


def cross_entropy(scores: Floats, labels: Ints | int) -> tuple[float, Floats]:
    """The summed loss, and its gradient at the scores. They are [classes, rows], since numpy is slow on short rows."""
    own = labels if isinstance(labels, int) else (labels, np.arange(len(labels)))
    shifted = scores - scores.max(axis=0)
    gradient = np.exp(np.clip(shifted, LEAST_EXPONENT, 0))
    sums = gradient.sum(axis=0)
    gradient /= sums
    gradient[own] -= 1
    return float((np.log(sums) - shifted[own]).sum(dtype=np.float64)), gradient
