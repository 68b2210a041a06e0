"""Running an attack afresh at every ε, and counting what it leaves."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, slices
from advcli.attacks.settings import AttackResult, Mover
from advcli.robustness.problem import block_rows
from advcli.robustness.referee import Candidates, Referee
from advcli.robustness.scores import predict


class Judged(NamedTuple):
    """Some rows, a radius and a candidate for each, and the class that the referee found to be predicted there."""

    rows: Ints
    radii: Floats
    candidates: Candidates
    predictions: Ints


def judge_every_point(referee: Referee, rows: Ints, attack: Mover) -> Iterator[Judged]:
    """In ascending ε. Where the rows are few, several ε share a block."""
    problem, epsilons = referee.problem, referee.problem.grid[1:]
    for part in slices(len(rows) * len(epsilons), block_rows(problem.network)):
        which_epsilon, which_row = np.divmod(np.arange(part.start, part.stop), len(rows))
        chosen, radii = rows[which_row], epsilons[which_epsilon]
        region = problem.region(chosen, radii)
        u = attack(chosen, region)
        yield Judged(chosen, radii, u.__getitem__, referee.judge(chosen, radii, region, u))


def tally(referee: Referee, rows: Ints, targets: Ints | None, batches: Iterable[Judged]) -> AttackResult:
    """Each ε counts on its own, so the curve of such an attack may rise."""
    grid = referee.problem.grid

    def at_each_epsilon(radii: Floats) -> Ints:
        return np.bincount(np.searchsorted(grid, radii), minlength=len(grid))

    right_when_clean = referee.broken_at > 0
    correct, hits = np.full(len(grid), right_when_clean.sum()), np.zeros(len(grid), np.int64)
    for batch in batches:
        correct -= at_each_epsilon(batch.radii[referee.record(*batch) & right_when_clean[batch.rows]])
        if targets is not None:
            hits += at_each_epsilon(batch.radii[batch.predictions == targets[batch.rows]])
    if targets is None:
        return AttackResult(referee, correct)
    hits[0] = (predict(referee.problem.clean_scores[rows])[0] == targets[rows]).sum()
    return AttackResult(referee, correct, hits, aimed=len(rows))
