"""A minimum-norm attack, for regions that are convex and continuous.

Each pair of a row and a rival climbs that rival's margin at the row's smallest breaking ε so far. Whenever it passes
the boundary, a Newton step along its move pulls it back, and ε falls with it. So one ascent finds a distance, where a
search along ε needs many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from advcli.arrays import Floats, Ints, row_dot, safe_divide, slices
from advcli.attacks.ascent import Step, frank_wolfe_update
from advcli.attacks.objectives import Objective
from advcli.attacks.schedule import BISECTION_STEPS, RIVALS, shrinking
from advcli.attacks.smallest_break import WarmStart
from advcli.robustness.problem import RobustnessProblem, block_rows
from advcli.robustness.referee import Referee
from advcli.robustness.scores import lead_weights, likeliest_rivals
from advcli.robustness.search import bisect_radius, geometric_grid, significant

COARSE_RATIO, COARSE_RANGE = 1.5, 500
"""The first example is looked for on a grid of this ratio, over this range. Newton's steps do the rest."""

LEAST_SLOPE = 0.1
"""Where a margin is flat, the boundary is taken to lie at most ten times as far out."""

HALVINGS = 12
CLEARANCE = 1.001
"""A move is pulled back to this multiple of the boundary, which it still clears once ε is rounded to four digits."""


@dataclass(frozen=True)
class DescentRound:
    """A row's closest rival takes part, and its `best` if `within` this multiple of its distance or are untried."""

    steps: list[Step]
    best: int
    within: float
    restart: bool = False  # From a random point. Otherwise each pair carries on from its best one.


FIRST_ROUNDS = (
    DescentRound(shrinking(frank_wolfe_update, 2, 1, 0.5, blur=0.15), best=RIVALS, within=1),
    DescentRound(shrinking(frank_wolfe_update, 3, 0.7, 0.3, blur=0.15), best=4, within=1.4),
    DescentRound(shrinking(frank_wolfe_update, 10, 1, 0.1, blur=0.5), best=3, within=1.2),
)
LAST_ROUNDS = (
    DescentRound(shrinking(frank_wolfe_update, 8, 1, 0.15), best=1, within=1, restart=True),
    DescentRound(shrinking(frank_wolfe_update, 12, 0.4, 0.05, blur=0.1), best=2, within=1.04),
)
"""On an ordinary network these gain little. Where they gain much, a stronger attack may gain more."""


def applies(problem: RobustnessProblem) -> bool:
    return not (problem.threat.discrete or problem.threat.curves) and problem.room.lattice is None


def search(referee: Referee, largest: float, rng: np.random.Generator) -> Floats:
    """Give the referee each row's closest example within `largest`. Returns the distances before the last rounds."""
    problem, rows = referee.problem, np.flatnonzero(referee.broken_at > 0)
    cheap = partial(WarmStart(referee, Objective(away_from=problem.labels)).resume, BISECTION_STEPS)
    coarse = np.r_[0, geometric_grid(largest / COARSE_RANGE, largest, COARSE_RATIO)]
    bisect_radius(cheap, rows, coarse, np.zeros(len(rows)), referee.broken_at[rows])

    pairs = _Pairs(referee, largest)
    for round_ in FIRST_ROUNDS:
        pairs.play(round_, rng)
    early = pairs.closest.copy()
    for round_ in LAST_ROUNDS:
        pairs.play(round_, rng)
    pull_back(referee, np.flatnonzero((referee.broken_at > 0) & (referee.broken_at < np.inf)))
    return early


def pull_back(referee: Referee, rows: Ints) -> None:
    """Shorten examples until they only just cross the boundary. Along a ray, the first layer's product is known."""
    perturbed, moves = referee.problem.perturbed.take(rows), referee.moves[rows]
    ray = moves @ perturbed.network.layers[0].weight
    share = np.ones((len(rows), 1), moves.dtype)
    for step in (0.5 ** np.arange(1, HALVINGS + 1)).tolist():
        scores = perturbed.network.trace(perturbed.offset + (share - step) * ray).scores
        share[referee.shortfall(rows, scores) < 0] -= step
    before = referee.broken_at[rows]
    radii = np.minimum(significant(CLEARANCE * share[:, 0] * before, 4), before)
    referee.replace_examples(rows, radii, moves * (radii / before).astype(moves.dtype)[:, None])
    if len(far_shorter := rows[referee.broken_at[rows] < before / 2]):  # The halvings were coarse for these.
        pull_back(referee, far_shorter)


class _Pairs:
    """For each row and each of its likeliest rivals, the best move so far, and how far off that boundary seems."""

    def __init__(self, referee: Referee, largest: float) -> None:
        problem = referee.problem
        self.referee = referee
        self.rivals = likeliest_rivals(problem.clean_scores, problem.labels)[:, :RIVALS]
        self.distances = np.full(self.rivals.shape, np.inf)
        self.directions = np.zeros((*self.rivals.shape, problem.threat.features), problem.dtype)  # As shares of ε.
        self.closest = np.minimum(referee.broken_at, largest)  # Each row's, among the boundaries that were crossed.

    def play(self, round_: DescentRound, rng: np.random.Generator) -> None:
        problem = self.referee.problem
        rank = self.distances.argsort(axis=1, kind="stable").argsort(axis=1)
        seems_close = np.isinf(self.distances) | (self.distances <= round_.within * self.closest[:, None])
        chosen = (rank == 0) | ((rank < round_.best) & seems_close)
        chosen &= self.closest[:, None] > 0
        pairs = np.argwhere(chosen.T)  # The likeliest rivals go first, and the others start from their ε.
        for part in slices(len(pairs), block_rows(problem.network) // 4):
            slot, rows = pairs[part].T
            radii, directions = self.closest[rows], self.directions[rows, slot]
            if round_.restart:
                directions = problem.threat.norm.surface(rng, directions.shape).astype(problem.dtype)
            found = _descend(problem, rows, self.rivals[rows, slot], radii, directions, round_.steps)
            self._keep(rows, slot, *found)

    def _keep(self, rows: Ints, slot: Ints, distances: Floats, radii: Floats, moves: Floats) -> None:
        better = distances < self.distances[rows, slot]
        self.distances[rows[better], slot[better]] = distances[better]
        self.directions[rows[better], slot[better]] = moves[better] / radii[better, None].astype(moves.dtype)

        closer = np.flatnonzero((distances < radii) & (CLEARANCE * distances < self.closest[rows]))
        closer = closer[np.argsort(distances[closer])]
        closer = closer[np.unique(rows[closer], return_index=True)[1]]
        self.referee.replace_examples(rows[closer], radii[closer], moves[closer])
        self.closest[rows[closer]] = CLEARANCE * distances[closer]


def _descend(
    problem: RobustnessProblem, rows: Ints, rivals: Ints, radii: Floats, directions: Floats, steps: Sequence[Step]
) -> tuple[Floats, Floats, Floats]:
    """For each pair, the least distance that an iterate suggests, and that iterate's ε and move."""
    perturbed, room, labels = problem.perturbed.take(rows), problem.room.take(rows), problem.labels[rows]
    network, objective = perturbed.network, Objective(away_from=labels, towards=rivals)
    lead = lead_weights(problem.clean_scores[rows], labels, rivals).astype(problem.dtype)
    lead *= safe_divide(1.0, -row_dot(lead, problem.clean_scores[rows]))  # From −1 when clean, to 0 on the boundary.

    problem.progress(0)
    region = problem.threat.region(room, radii)
    u = region.box.clip(directions * region.radius)
    trace = perturbed.trace(u if u.any() else None)
    least, best_radii, best_moves = np.full(len(rows), np.inf), radii.copy(), np.zeros_like(u)
    for step in steps:
        u = step.apply(problem.threat.region(room, radii), u, objective.gradient(network, trace, step.chain_rule))
        trace = perturbed.trace(u)

        # The steeper of the tangent and the chord from the clean row does not overshoot, whichever way the lead bends.
        ahead = row_dot(lead, trace.scores)
        *_, gradient = network.backward(trace, lead)
        tangent = row_dot(gradient, trace.before[0] - perturbed.offset)
        steeper = np.fmax(tangent, 1 + ahead)
        share = 1 - ahead / np.fmax(steeper, LEAST_SLOPE)

        distances = radii * share[:, 0]
        better = (distances < least) & (distances > 0)
        least[better], best_radii[better], best_moves[better] = distances[better], radii[better], u[better]
        just_beyond = np.minimum(CLEARANCE * share, 1)
        share = np.where(share > 0, just_beyond, 1)
        radii = radii * share[:, 0]
        u *= share
    return least, best_radii, best_moves
