"""`auto`: the optimal attack on a linear model, and otherwise successive halving among each row's rivals.

Every pair of a row and a rival climbs that rival's margin, which no scaling of the scores can blunt. Each round halves
the gap within which a pair goes on, so most of the work is spent where it can change the answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from advcli.arrays import Flags, Floats, Ints, safe_divide, slices
from advcli.attacks.ascent import (
    NEAR_BOUNDARY,
    Step,
    Update,
    ascend_until_success,
    frank_wolfe_update,
    projected_update,
)
from advcli.attacks.objectives import Objective, blurred_chain_rule
from advcli.attacks.settings import Attack, AttackResult
from advcli.attacks.smallest_break import WarmStart, find_smallest_break
from advcli.robustness import linear
from advcli.robustness.problem import RobustnessProblem, block_rows
from advcli.robustness.referee import Referee
from advcli.robustness.scores import score_of, without
from advcli.robustness.search import count_unbroken, next_below, undecided
from advcli.threat.region import Region

RIVALS = 9


def shrinking(
    update: Update, count: int, size: tuple[float, float], blur: tuple[float, float] | None = None
) -> list[Step]:
    """Steps whose size (a share of ε) and blur both shrink geometrically, from the first value to the second."""
    steps = [Step(float(share), update=update) for share in np.geomspace(*size, count)]
    if blur is None:
        return steps
    rules = [partial(blurred_chain_rule, float(width)) for width in np.geomspace(*blur, count)]
    return [step._replace(chain_rule=rule) for step, rule in zip(steps, rules, strict=True)]


@dataclass(frozen=True)
class Round:
    best: int
    within: float
    always: int
    steps: Sequence[Step]
    restarts: int = 0


moves, towards, projected = shrinking, frank_wolfe_update, projected_update
CHEAP = moves(towards, 2, (1, 0.5), (0.3, 0.1))
LEAN = (
    Round(RIVALS, 1.0, RIVALS, moves(towards, 1, (1, 1), (0.5, 0.5))),
    Round(RIVALS, 0.75, 4, moves(towards, 2, (0.6, 0.4), (0.3, 0.2))),
    Round(3, 0.4, 1, moves(towards, 14, (1, 0.1), (0.7, 0.02))),
    Round(3, 0.25, 0, moves(towards, 10, (1, 0.1)), restarts=1),
    Round(2, 0.1, 0, moves(towards, 25, (1, 0.05), (0.3, 0.005))),
    Round(3, 0.07, 0, moves(projected, 12, (1, 0.1)), restarts=4),
    Round(2, 0.025, 0, moves(towards, 25, (0.5, 0.03), (0.05, 0.003))),
    Round(1, 0.01, 0, moves(projected, 40, (0.2, 0.01), (0.02, 0.001))),
)
THOROUGH = (
    Round(RIVALS, 1.0, RIVALS, moves(towards, 8, (1, 0.25), (1, 0.1))),
    Round(RIVALS, 0.7, 3, moves(projected, 14, (2, 0.1)), restarts=1),
    Round(4, 0.4, 1, moves(towards, 16, (1, 0.1), (0.5, 0.02))),
    Round(3, 0.35, 1, moves(towards, 14, (1, 0.1)), restarts=3),
    Round(3, 0.15, 0, moves(projected, 16, (1.5, 0.08)), restarts=8),
    Round(3, 0.08, 0, moves(towards, 30, (1, 0.03), (0.1, 0.005))),
    Round(3, 0.04, 0, moves(towards, 14, (1, 0.1)), restarts=12),
    Round(1, 0.015, 0, moves(projected, 12, (1.5, 0.1)), restarts=24),
    Round(2, 0.02, 0, moves(projected, 40, (0.2, 0.005))),
)
SCATTER = Round(2, 1.0, 2, moves(projected, 3, (0.5, 0.1)), restarts=32)
"""In few dimensions, many short climbs find pockets to which no gradient points."""


def run(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    network = problem.network.without_last_activation()
    problem = replace(problem, network=network)
    if network.linear:
        referee, certified_to = linear.solve(problem)
        return AttackResult(referee, count_unbroken(problem.grid, referee.broken_at), certified_to=certified_to)
    referee = Referee(problem)
    rounds: Sequence[Round] = LEAN if len(problem.x) * network.size > 30_000_000 and not network.saturates else THOROUGH
    if len(problem.threat.movable) <= 12:
        rounds = (*THOROUGH[:2], SCATTER, *THOROUGH[2:])
    _search(referee, rounds, rng)
    if rounds is LEAN and _gradients_look_masked(referee, rng):
        _search(referee, THOROUGH, rng)
    return AttackResult(referee, count_unbroken(problem.grid, referee.broken_at))


def _search(referee: Referee, rounds: Sequence[Round], rng: np.random.Generator) -> None:
    warm_start = WarmStart(referee, Objective(away_from=referee.problem.labels))

    def strong(rows: Ints, radii: Floats) -> Flags:
        broken = _successive_halving(referee, rows, radii, rounds, rng)
        warm_start.latest[rows[broken]] = referee.moves[rows[broken]] / radii[broken, None]
        return broken

    find_smallest_break(referee, np.arange(len(referee.broken_at)), partial(warm_start.resume, CHEAP), strong)


def _gradients_look_masked(referee: Referee, rng: np.random.Generator) -> bool:
    """Whether random starts often do far better than an ascent from the clean row."""
    problem = referee.problem
    rows = undecided(problem.grid, 0, referee.broken_at)[:96]
    if not len(rows):
        return False
    radii = next_below(problem.grid, referee.broken_at[rows])
    region = problem.region(rows, radii)
    rival = without(problem.clean_scores[rows], problem.labels[rows]).argmax(axis=1)
    attack = partial(_margin_attack, referee, rows, radii, rival, region)
    _, direct = attack(region.origin(), LEAN[2].steps)
    lucky = np.fmin(*(attack(_random_starts(region, rng), THOROUGH[1].steps)[1] for _ in range(2)))
    return bool(np.mean(direct - lucky > 0.1) > 0.02)


def _successive_halving(
    referee: Referee, rows: Ints, radii: Floats, rounds: Sequence[Round], rng: np.random.Generator
) -> Flags:
    problem, rivals = referee.problem, _shortlist(referee, rows, radii)
    gaps, points = np.ones(rivals.shape), np.zeros((*rivals.shape, referee.moves.shape[1]), problem.dtype)
    for round_ in rounds:
        rank = gaps.argsort(axis=1, kind="stable").argsort(axis=1)
        chosen = ((rank < round_.best) & (gaps <= round_.within)) | (rank < round_.always)
        chosen &= (referee.broken_at[rows] > radii)[:, None]
        pairs = np.argwhere(chosen).repeat(max(round_.restarts, 1), axis=0)
        for part in slices(len(pairs), block_rows(problem.network)):
            row, slot = pairs[part].T
            region = problem.region(rows[row], radii[row])
            start = _random_starts(region, rng) if round_.restarts else points[row, slot]
            found, gap = _margin_attack(referee, rows[row], radii[row], rivals[row, slot], region, start, round_.steps)
            np.fmin.at(gaps, (row, slot), gap)
            better = gap == gaps[row, slot]
            points[row[better], slot[better]] = found[better]
    return referee.broken_at[rows] <= radii


def _shortlist(referee: Referee, rows: Ints, radii: Floats) -> Ints:
    """Each row's rivals. Where there are many, those of the likeliest hundred that a single step brings closest."""
    problem = referee.problem
    rivals = np.argsort(-without(problem.clean_scores[rows], problem.labels[rows]), axis=1)[:, :-1]
    if rivals.shape[1] <= RIVALS:
        return rivals
    region = problem.region(rows, radii)
    gaps = [
        _margin_attack(referee, rows, radii, each, region, region.origin(), CHEAP[:1])[1] for each in rivals.T[:100]
    ]
    return np.take_along_axis(rivals, np.argsort(gaps, axis=0, kind="stable")[:RIVALS].T, axis=1)


def _margin_attack(
    referee: Referee, rows: Ints, radii: Floats, rival: Ints, region: Region, u: Floats, steps: Sequence[Step]
) -> tuple[Floats, Floats]:
    """Climb one rival's lead over the label, and submit what comes close. Gives the points and their gaps."""
    problem, labels = referee.problem, referee.problem.labels[rows]
    scale = safe_divide(1.0, problem.clean_scores[rows, labels] - problem.clean_scores[rows, rival])

    def gap(live: Ints, scores: Floats) -> Floats:
        return (score_of(scores, labels[live]) - score_of(scores, rival[live])) * scale[live]

    objective = Objective(away_from=labels, towards=rival)
    points, gaps = ascend_until_success(problem.perturbed.take(rows), objective, region, u, steps, gap)
    referee.submit(rows, radii, region, points, gaps <= NEAR_BOUNDARY)
    return points, gaps


def _random_starts(region: Region, rng: np.random.Generator) -> Floats:
    """Three in four lie on the surface, from where ascents end in the most different places."""
    depth = np.minimum(4 * rng.random(region.radius.shape, np.float32), 1)
    return region.box.clip(region.norm.surface(rng, (len(depth), region.features)) * depth * region.radius)
