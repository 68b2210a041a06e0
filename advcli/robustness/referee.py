"""The one judge of candidate points. It trusts no attack."""

from collections.abc import Callable

import numpy as np

from advcli.arrays import Flags, Floats, Ints, take_rows
from advcli.models.network import Trace
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.rounding import MarginError, roundoff
from advcli.robustness.scores import margin, predict
from advcli.threat.region import Region

Candidates = Callable[[Ints], Floats]
"""Gives the moves at some positions of a batch, so that those which are not needed are never built."""


class Referee:
    """Judges candidates, and keeps for each row the smallest radius with a confirmed success, and its move.

    Success is a misclassification or, given `targets`, a prediction of the target.
    """

    def __init__(self, problem: RobustnessProblem, targets: Ints | None = None) -> None:
        self.problem = problem
        self.targets = targets
        rows = np.arange(len(problem.labels))
        self.broken_at: Floats = np.where(self.succeeds(rows, predict(problem.clean_scores)[0]), 0, np.inf)
        self.moves: Floats = np.zeros((len(rows), problem.threat.features), problem.dtype)
        # How far outside the ball, as a share of ε, a point may lie and still be judged in its own precision.
        self.tolerance = 16 * roundoff(problem.dtype)
        self.error = MarginError(problem.network, problem.first_layer_sums, problem.dtype, self.tolerance)
        self._adopted: dict[int, tuple[float, Floats]] = {}

    def succeeds(self, rows: Ints, predictions: Ints) -> Flags:
        if self.targets is None:
            return np.asarray(predictions != self.problem.labels[rows])
        return np.asarray(predictions == self.targets[rows])

    def shortfall(self, rows: Ints, scores: Floats) -> Floats:
        """How far these scores are from a success."""
        if self.targets is None:
            return margin(scores, self.problem.labels[rows])
        return -margin(scores, self.targets[rows])

    def submit(self, rows: Ints, radii: Floats, region: Region, u: Floats, promising: Flags) -> Flags:
        """Judge the `promising` candidates, and say which succeeded."""
        succeeded, chosen = np.zeros(len(rows), bool), np.flatnonzero(promising)
        if len(chosen):
            rows, radii, u = rows[chosen], radii[chosen], take_rows(u, chosen)
            predictions = self.judge(rows, radii, region.take(chosen), u)
            succeeded[chosen] = self.record(rows, radii, u.__getitem__, predictions)
        return succeeded

    def judge(self, rows: Ints, radii: Floats, region: Region, u: Floats) -> Ints:
        """The predicted class at each candidate."""
        # A lattice point that lies just outside the ball has no neighbour inside it, so only float64 can judge those.
        # So it is with a bin, which may begin just beyond ε.
        if region.lattice is not None or self.problem.threat.binned:
            return self.rescore(rows, radii, u)
        inside = region.contains(u, self.tolerance)
        predictions, clear = self.read_trace(rows, radii, self.problem.perturbed.take(rows).trace(u))
        doubtful = np.flatnonzero(~(inside & clear))
        predictions[doubtful] = self.rescore(rows[doubtful], radii[doubtful], u[doubtful])
        return predictions

    def read_trace(self, rows: Ints, radii: Floats, trace: Trace) -> tuple[Ints, Flags]:
        """The predictions of a search's own forward pass, and whether each one's margin is far beyond rounding."""
        predictions, margins = predict(trace.scores)
        return predictions, (margins > self.error.at(rows, radii, trace)) & np.isfinite(margins)

    def rescore(self, rows: Ints, radii: Floats, u: Floats) -> Ints:
        """The predicted class at each candidate, once it is rebuilt within its region in float64."""
        if not len(rows):
            return np.zeros(0, np.intp)
        inputs = self.problem.threat.inputs(self.problem.x[rows], self._cells(rows, radii, u))
        return predict(self.problem.network.scores(inputs))[0]

    def record(self, rows: Ints, radii: Floats, candidates: Candidates, predictions: Ints) -> Flags:
        """Keep the successes among judged candidates. A row may come more than once, if in ascending ε."""
        succeeded = self.succeeds(rows, predictions)
        better = np.flatnonzero(succeeded & (radii < self.broken_at[rows]))
        better = better[np.unique(rows[better], return_index=True)[1]]
        self.broken_at[rows[better]] = radii[better]
        self.moves[rows[better]] = candidates(better)
        return succeeded

    def replace_examples(self, rows: Ints, radii: Floats, u: Floats) -> None:
        """Judge other moves for broken rows, at radii no larger than their own, and keep those that succeed."""
        kept = np.flatnonzero(self.succeeds(rows, self.judge(rows, radii, self.problem.region(rows, radii), u)))
        self.broken_at[rows[kept]], self.moves[rows[kept]] = radii[kept], u[kept]
        for row in self._adopted.keys() & rows[kept].tolist():
            del self._adopted[row]

    def adopt(self, other: Referee, rows: Ints) -> None:
        """Take over what the referee of some `rows` has done better. Its examples keep their own precision."""
        better = np.flatnonzero(other.broken_at < self.broken_at[rows])
        self.broken_at[rows[better]] = other.broken_at[better]
        for row, cells in zip(rows[better].tolist(), other.examples(better), strict=True):
            self._adopted[row] = self.broken_at[row], cells

    def examples(self, rows: Ints) -> Floats:
        """Each row's cells (see `Threat.cells`) at its `broken_at`."""
        examples = self._cells(rows, self.broken_at[rows], self.moves[rows])
        for position in np.flatnonzero(np.isin(rows, list(self._adopted))):
            radius, cells = self._adopted[rows[position]]
            if radius == self.broken_at[rows[position]]:
                examples[position] = cells
        return examples

    def _cells(self, rows: Ints, radii: Floats, u: Floats) -> Floats:
        """The cells at a candidate for each row, brought into the region in float64.

        A point meant for the surface may lie just inside it, so it is first pushed out by its own rounding.
        """
        own, region = self.problem.take(rows), self.problem.float64_region(rows, radii)
        pushed = u.astype(np.float64) * (1 + 8 * roundoff(u.dtype))
        pushed[~np.isfinite(pushed)] = 0
        return own.threat.cells(own.x, region.round(region.textbook_project(pushed)), own.held, radii)
