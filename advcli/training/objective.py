"""What both optimisers share: standardised rows, the adversary, and the cross-entropy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from advcli.arrays import Flags, Floats, Ints, clipped_exp
from advcli.models.network import Network, chain, rescaled
from advcli.threat.region import Region
from advcli.threat.threat import Threat

RunJobs = Callable[[list[Callable[[], None]]], None]
"""Runs independent jobs, perhaps at once."""


def in_turn(jobs: Iterable[Callable[[], None]]) -> None:
    for job in jobs:
        job()


@dataclass(frozen=True)
class TrainingRows:
    """Rows in their own units. The model sees (x − centre) / spread, and all three have one dtype."""

    x: Floats
    labels: Ints
    class_weights: Floats  # What a row of each class counts for in the loss.
    centre: Floats
    spread: Floats

    @property
    def classes(self) -> int:
        return len(self.class_weights)

    def standardised(self, chosen: Ints, dtype: type[np.floating]) -> Floats:
        x = self.x[chosen]
        if self.centre.any():
            x -= self.centre
        if (self.spread != 1).any():
            x /= self.spread
        return x.astype(dtype, copy=False)

    def centred(self) -> TrainingRows:
        """With pixels and categories centred too, as numbers always are. Only the first bias means something else."""
        means = self.x.mean(axis=0, dtype=np.float64).astype(np.float32)  # Which keeps float32 rows in float32.
        return replace(self, centre=np.where(self.centre == 0, means, self.centre))

    def constant_columns(self) -> Flags:
        """Those that standardising leaves at 0 in every row. Pixels that are not centred are not among them."""
        if not self.centre.any():
            return np.zeros(len(self.centre), bool)
        return np.asarray(self.x.min(axis=0) == self.x.max(axis=0))

    def folded(self, network: Network) -> Network:
        """A network on standardised rows, as one on the rows themselves."""
        first, *rest = network.astype(np.float64).layers
        spread = self.spread.astype(np.float64)
        return chain([rescaled(first, 1 / spread, -self.centre / spread), *rest])


@dataclass(frozen=True)
class Adversary:
    """The adversarial part of the objective, for α below 1."""

    alpha: float
    threat: Threat
    epsilon: float
    loss: str = "auto"  # A name in LOSSES.
    held: Ints | None = None  # Each training row's category, in each column of categories that can change.

    def rivals(self, classes: int) -> Flags:
        """For each label, the classes that its rows try to be taken for."""
        return ~np.eye(classes, dtype=bool) if self.threat.rivals is None else self.threat.rivals

    def region(self, rows: TrainingRows, chosen: Ints, epsilons: Floats, dtype: type[np.floating]) -> Region:
        """Where the chosen rows can move. Those whose class does not attack stay as they are."""
        if self.threat.rivals is not None:
            epsilons = epsilons * self.threat.rivals[rows.labels[chosen]].any(axis=1)
        held = None if self.held is None else self.held[chosen]
        return self.threat.region(self.threat.room(rows.x[chosen], dtype, held), epsilons)


def cross_entropy(scores: Floats, labels: Ints | int) -> tuple[Floats, Floats]:
    """Each row's loss, and its gradient at the scores. They are [classes, rows], since numpy is slow on short rows."""
    own = labels if isinstance(labels, int) else (labels, np.arange(len(labels)))
    shifted = scores - scores.max(axis=0)
    gradient = clipped_exp(shifted)
    sums = gradient.sum(axis=0)
    gradient /= sums
    gradient[own] -= 1
    return np.log(sums) - shifted[own], gradient
