"""The one judge of candidate points. It trusts no attack."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.goals import highest, margin, pick, rivals
from advcli.attacks.scene import Scene
from advcli.models.network import Trace
from advcli.threat.box import gather
from advcli.threat.region import Region

TIE = -1
"""The verdict where no class scores strictly highest. It counts against the model."""

Points = Callable[[Ints], Floats]
"""Gives the candidates at some positions of a batch."""


def winners(scores: Floats) -> tuple[Ints, Floats]:
    """The top class of each row, or TIE, and its lead."""
    best = scores.argmax(axis=1)
    lead = pick(scores, best) - highest(rivals(scores, best))
    return np.where(lead > 0, best, TIE), lead


def example(scene: Scene, rows: Ints, at: Ints, u: Floats) -> Floats:
    """The model's input for each candidate, brought into the region in float64.

    A point meant for the surface may lie just inside it, so it is first pushed out by its own rounding.
    """
    x = scene.x[rows]
    region = scene.threat.region(scene.threat.room(x, np.float64), scene.epsilons[at])
    pushed = u.astype(np.float64) * (1 + 4 * float(np.finfo(u.dtype).eps))
    pushed[~np.isfinite(pushed)] = 0
    return scene.threat.moved(x, region.snap(region.confine(pushed)))


@dataclass
class Referee:
    """Judges candidates, and keeps for each row the first position in the ε grid with a confirmed success.

    Success is a misclassification or, given `targets`, a prediction of the target. `first` is 0 where the clean row
    already counts, and the grid's length where nothing has. `points` holds the successful u.
    """

    scene: Scene
    targets: Ints | None = None
    first: Ints = field(init=False)
    points: Floats = field(init=False)
    _finer: dict[int, tuple[int, Floats]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        everyone = np.arange(len(self.scene.labels))
        self.first = np.where(self.succeeds(everyone, winners(self.scene.clean)[0]), 0, len(self.scene.epsilons))
        self.points = np.zeros((len(everyone), len(self.scene.threat.movable)), self.scene.dtype)
        # An error in a layer's sums reaches the lead multiplied by at most `gain`, as no activation is steeper than 1.
        # A sum of n terms errs as √n (Higham and Mary, 2019); `gain` lets no errors cancel, and so is far too large.
        self._hidden: list[Floats] = []
        gain = np.ones(self.scene.network.outputs)
        for layer in self.scene.network.layers[:0:-1]:
            sizes, constant = np.abs(layer.weight), np.abs(layer.bias) @ gain + gain.sum()
            gain = sizes @ gain if self._hidden else 2 * sizes.max(axis=1)  # A lead involves only two scores.
            self._hidden.insert(0, self.scene.rounding(len(sizes) ** 0.5, 4) * np.r_[gain, constant + gain.sum()])
        own, attacker = self.scene.sizes
        share = self.scene.rounding(self.scene.network.inputs**0.5, 4)
        self._first = np.r_[(share + self.slack) * attacker @ gain, share * own @ gain]

    @property
    def slack(self) -> float:
        """How far outside the ball, as a share of ε, a point may lie and still be judged in its own precision."""
        return self.scene.rounding(0, 16)

    def succeeds(self, rows: Ints, verdicts: Ints) -> Flags:
        result: Flags = verdicts != self.scene.labels[rows] if self.targets is None else verdicts == self.targets[rows]
        return result

    def shortfall(self, rows: Ints, scores: Floats) -> Floats:
        """How far these scores are from a success."""
        return margin(scores, self.scene.labels[rows]) if self.targets is None else -margin(scores, self.targets[rows])

    def verdicts(self, rows: Ints, at: Ints, region: Region, u: Floats) -> Ints:
        """The predicted class at each candidate."""
        # A whole point that lies just outside the ball has no neighbour inside it, so only float64 can judge those.
        inside = region.contains(u, self.slack) & (region.step is None)
        return self.settle(rows, at, u.__getitem__, self.scene.view.take(rows).trace(u), inside)

    def settle(self, rows: Ints, at: Ints, points: Points, trace: Trace, inside: Flags) -> Ints:
        """Let the search's own scores stand where the point is inside and the lead is far beyond rounding.

        All else is rebuilt and scored in float64.
        """
        verdicts, lead = winners(trace.scores)
        close = np.flatnonzero(~(inside & (lead > self._doubt(rows, at, trace)) & np.isfinite(lead)))
        if len(close):
            x = example(self.scene, rows[close], at[close], points(close))
            verdicts[close] = winners(self.scene.network.scores(x))[0]
        return verdicts

    def record(self, rows: Ints, at: Ints, points: Points, verdicts: Ints) -> Flags:
        """Keep the successes. A row may come more than once, if in ascending ε."""
        won = self.succeeds(rows, verdicts)
        better = np.flatnonzero(won & (at < self.first[rows]))
        better = better[np.unique(rows[better], return_index=True)[1]]
        self.first[rows[better]], self.points[rows[better]] = at[better], points(better)
        return won

    def submit(self, rows: Ints, at: Ints, region: Region, u: Floats, hopeful: Flags) -> Flags:
        """Judge the `hopeful` candidates, and say which succeeded."""
        won, chosen = np.zeros(len(rows), bool), np.flatnonzero(hopeful)
        if len(chosen):
            rows, at, u = rows[chosen], at[chosen], gather(u, chosen)
            won[chosen] = self.record(rows, at, u.__getitem__, self.verdicts(rows, at, region.take(chosen), u))
        return won

    def adopt(self, finer: "Referee", rows: Ints) -> None:
        """Take over what a search of some `rows` in float64 did better."""
        better = np.flatnonzero(finer.first < self.first[rows])
        self.first[rows[better]] = finer.first[better]
        for row, x in zip(rows[better].tolist(), finer.examples(better), strict=True):
            self._finer[row] = int(self.first[row]), x

    def examples(self, rows: Ints) -> Floats:
        """The model's input at each row's first success."""
        found = example(self.scene, rows, self.first[rows], self.points[rows])
        for place in np.flatnonzero(np.isin(rows, list(self._finer))):
            at, x = self._finer[rows[place]]
            if at == self.first[rows[place]]:
                found[place] = x
        return found

    def _doubt(self, rows: Ints, at: Ints, trace: Trace) -> Floats:
        doubt = self._first[0] * self.scene.epsilons[at] + self._first[1 + rows]
        for values, weights in zip(trace.after, self._hidden, strict=False):
            doubt += np.abs(values) @ weights[:-1].astype(values.dtype) + weights[-1]
        return np.asarray(doubt)
