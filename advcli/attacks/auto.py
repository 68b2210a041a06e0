"""`auto`: the optimal attack on a linear model, and otherwise successive halving among each row's rivals.

Every pair of a row and a rival climbs that rival's margin, which no scaling of the scores can blunt. Each round narrows
the gap within which a pair goes on, so most of the work is spent where it can change the answer.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from advcli.arrays import Flags, Floats, Ints, safe_divide, slices
from advcli.attacks.ascent import NEAR_BOUNDARY, Step, ascend_until_success, frank_wolfe_update, projected_update
from advcli.attacks.greedy import greedy_search
from advcli.attacks.objectives import Objective
from advcli.attacks.random_search import FEW_FEATURES, random_search
from advcli.attacks.schedule import BISECTION_STEPS, FOR_MASKED_GRADIENTS, RIVALS, USUAL, Round, shrinking
from advcli.attacks.settings import Attack, AttackResult
from advcli.attacks.smallest_break import WarmStart, find_smallest_break
from advcli.robustness import linear
from advcli.robustness.intervals import possible_rivals
from advcli.robustness.problem import RobustnessProblem, block_rows
from advcli.robustness.referee import Referee
from advcli.robustness.scores import likeliest_rivals, score_of, without
from advcli.robustness.search import count_unbroken, next_below, undecided
from advcli.threat.category_region import CategoryRegion
from advcli.threat.region import Region

PROBED_SHARE = 0.2  # Of the rows that a block can hold.
LUCKY_GAP, LUCKY_SHARE = 0.07, 0.035
"""Gradients look masked if, on more than this share of the rows probed, a random start ends this much closer."""

PROBE_FROM_CLEAN = shrinking(frank_wolfe_update, count=5, first=1, last=0.4, blur=0.5)
PROBE_FROM_RANDOM = shrinking(projected_update, count=10, first=2, last=0.2, blur=0.05)

MOST_SHORTLISTED = 100

SAMPLED_ROWS, WORTHWHILE_RIVALS = 24, 0.85
"""Intervals cost about as much as they save if, on a sample of rows, they leave this share of the rivals."""


def run(attack: Attack, problem: RobustnessProblem, rng: np.random.Generator) -> AttackResult:
    problem = replace(problem, network=problem.network.without_last_activation())
    if problem.network.linear:
        referee, certified_to = linear.solve(problem)
        return AttackResult(referee, count_unbroken(problem.grid, referee.broken_at), certified_to=certified_to)
    referee = Referee(problem)
    improve(referee, rng)
    return AttackResult(referee, count_unbroken(problem.grid, referee.broken_at))


def improve(referee: Referee, rng: np.random.Generator) -> None:
    """Look below each row's smallest break so far, on a network that has hidden layers and no last activation."""
    problem = referee.problem
    _search(referee, USUAL, rng)
    if problem.threat.features <= FEW_FEATURES:
        random_search(referee, rng)
    if not problem.threat.norm.convex:
        greedy_search(referee, rng)
    if problem.network.saturates or _gradients_look_masked(referee, rng):
        _search(referee, FOR_MASKED_GRADIENTS, rng)


def _search(referee: Referee, rounds: Sequence[Round], rng: np.random.Generator) -> None:
    warm_start = WarmStart(referee, Objective(away_from=referee.problem.labels))

    def strong(rows: Ints, radii: Floats) -> Flags:
        broken = _successive_halving(referee, rows, radii, rounds, rng)
        warm_start.latest[rows[broken]] = referee.moves[rows[broken]] / radii[broken, None]
        return broken

    find_smallest_break(referee, np.arange(len(referee.broken_at)), partial(warm_start.resume, BISECTION_STEPS), strong)


def _gradients_look_masked(referee: Referee, rng: np.random.Generator) -> bool:
    """Whether random starts often do far better than an ascent from the clean row."""
    problem = referee.problem
    rows = undecided(problem.grid, 0, referee.broken_at)[: int(PROBED_SHARE * block_rows(problem.network))]
    if not len(rows):
        return False
    radii = next_below(problem.grid, referee.broken_at[rows])
    region = problem.region(rows, radii)
    rival = without(problem.clean_scores[rows], problem.labels[rows]).argmax(axis=1)
    attack = partial(_margin_attack, referee, rows, radii, rival, region)
    _, direct = attack(region.origin(), PROBE_FROM_CLEAN)
    lucky = np.fmin(*(attack(_random_starts(region, rng), PROBE_FROM_RANDOM)[1] for _ in range(2)))
    return bool(np.mean(direct - lucky > LUCKY_GAP) > LUCKY_SHARE)


def _successive_halving(
    referee: Referee, rows: Ints, radii: Floats, rounds: Sequence[Round], rng: np.random.Generator
) -> Flags:
    problem, rivals = referee.problem, _shortlist(referee, rows, radii)
    gaps, points = np.ones(rivals.shape), np.zeros((*rivals.shape, referee.moves.shape[1]), problem.dtype)
    gaps[~np.take_along_axis(_possible_rivals(problem, rows, radii), rivals, axis=1)] = np.inf
    for round_ in rounds:
        rank = gaps.argsort(axis=1, kind="stable").argsort(axis=1)
        chosen = ((rank < round_.best) & (gaps <= round_.within)) | (rank < round_.always)
        chosen &= (referee.broken_at[rows] > radii)[:, None] & (gaps < np.inf)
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


def _possible_rivals(problem: RobustnessProblem, rows: Ints, radii: Floats) -> Flags:
    """Prove first. Intervals settle most rivals on a network that was trained for them, and next to none elsewhere."""
    if problem.network.provable:
        sample = possible_rivals(problem, rows[:SAMPLED_ROWS], radii[:SAMPLED_ROWS])
        if sample.sum(axis=1).mean() < WORTHWHILE_RIVALS * (problem.network.outputs - 1):
            return possible_rivals(problem, rows, radii)
    return np.ones((len(rows), problem.network.outputs), bool)


def _shortlist(referee: Referee, rows: Ints, radii: Floats) -> Ints:
    """Each row's rivals. Where there are many, those of the likeliest that a single step brings closest."""
    problem = referee.problem
    rivals = likeliest_rivals(problem.clean_scores[rows], problem.labels[rows])
    if rivals.shape[1] <= RIVALS:
        return rivals
    region = problem.region(rows, radii)
    gaps = [
        _margin_attack(referee, rows, radii, each, region, region.origin(), BISECTION_STEPS[:1])[1]
        for each in rivals.T[:MOST_SHORTLISTED]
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
    if isinstance(region, CategoryRegion):
        return region.sample(rng)
    depth = np.minimum(4 * rng.random(region.radius.shape, np.float32), 1)
    return region.box.clip(region.norm.surface(rng, (len(depth), region.features)) * depth * region.radius)
