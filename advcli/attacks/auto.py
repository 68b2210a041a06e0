"""`auto` for networks with hidden layers: a tournament among each row's wrong classes, searched along ε.

Every pair of a row and a wrong class climbs that class's margin, which no scaling of the scores can blunt. After each
round only the pairs that came closest go on, so most of the work is spent where it can change the answer.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.ascent import CLEAR, Climb, Move, climb
from advcli.attacks.goals import Goal, pick, rivals
from advcli.attacks.named import Trail
from advcli.attacks.referee import Referee
from advcli.attacks.scene import block_rows, slices
from advcli.attacks.search import descend
from advcli.attacks.steps import moves, projected, scattered, towards
from advcli.models.network import Network
from advcli.threat.box import ratio
from advcli.threat.region import Region

RIVALS = 9


class Round(NamedTuple):
    """A row's `best` pairs take part if their gap is `within` this share of the clean gap, its `always` best anyway."""

    best: int
    within: float
    always: int
    moves: list[Move]
    restarts: int = 0  # Random starts. With none, each pair carries on from its best point.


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


def rounds_for(network: Network, rows: int, features: int) -> tuple[Round, ...]:
    """Small and saturating networks have more local optima, and on a small job the extra rounds cost little."""
    if rows * network.size > 30_000_000 and not network.saturates:
        return LEAN
    return (*THOROUGH[:2], SCATTER, *THOROUGH[2:]) if features <= 12 else THOROUGH


def attack(referee: Referee, rows: Ints, rounds: tuple[Round, ...], rng: np.random.Generator) -> None:
    trail = Trail(referee, Goal(fall=referee.scene.labels))

    def strong(rows: Ints, at: Ints) -> Flags:
        won = tournament(referee, rows, at, rounds, rng)
        trail.latest[rows[won]] = referee.points[rows[won]] / referee.scene.epsilons[at[won], None]
        return won

    descend(referee, rows, trail.probe(CHEAP), strong)
    if rounds is LEAN and rugged(referee, rows[referee.first[rows] > 1][:96], rng):
        attack(referee, rows, THOROUGH, rng)


def rugged(referee: Referee, rows: Ints, rng: np.random.Generator) -> bool:
    """Whether random starts often do far better than a climb from the clean row: the mark of masked gradients."""
    if not len(rows):
        return False
    scene, at = referee.scene, referee.first[rows] - 1
    region, rival = scene.region(rows, at), rivals(scene.clean[rows], scene.labels[rows]).argmax(axis=1)
    contest = partial(duel, referee, rows, at, rival, region)
    direct = contest(region.origin(), LEAN[2].moves).gaps
    lucky = np.fmin(*(contest(scattered(region, rng), THOROUGH[1].moves).gaps for _ in range(2)))
    return bool(np.mean(direct - lucky > 0.1) > 0.02)


def tournament(referee: Referee, rows: Ints, at: Ints, rounds: tuple[Round, ...], rng: np.random.Generator) -> Flags:
    scene, classes = referee.scene, shortlist(referee, rows, at)
    gaps, points = np.ones(classes.shape), np.zeros((*classes.shape, referee.points.shape[1]), scene.dtype)
    for best, within, always, steps, restarts in rounds:
        rank = gaps.argsort(axis=1, kind="stable").argsort(axis=1)
        chosen = ((rank < best) & (gaps <= within)) | (rank < always)
        pairs = np.argwhere(chosen & (referee.first[rows] > at)[:, None]).repeat(max(restarts, 1), axis=0)
        for part in slices(len(pairs), block_rows(scene.network)):
            row, slot = pairs[part].T
            region = scene.region(rows[row], at[row])
            start = scattered(region, rng) if restarts else points[row, slot]
            found, gap = duel(referee, rows[row], at[row], classes[row, slot], region, start, steps)
            np.fmin.at(gaps, (row, slot), gap)
            better = gap == gaps[row, slot]
            points[row[better], slot[better]] = found[better]
    return referee.first[rows] <= at


def shortlist(referee: Referee, rows: Ints, at: Ints) -> Ints:
    """Each row's wrong classes. Where there are many, those that a single step brings closest."""
    scene = referee.scene
    classes = np.argsort(-rivals(scene.clean[rows], scene.labels[rows]), axis=1)[:, :-1]
    if classes.shape[1] <= RIVALS:
        return classes
    region = scene.region(rows, at)
    gaps = [duel(referee, rows, at, each, region, region.origin(), CHEAP[:1]).gaps for each in classes.T[:100]]
    return np.take_along_axis(classes, np.argsort(gaps, axis=0, kind="stable")[:RIVALS].T, axis=1)


def duel(referee: Referee, rows: Ints, at: Ints, rival: Ints, region: Region, u: Floats, steps: list[Move]) -> Climb:
    """Climb one rival's lead over the label, and report what comes close."""
    scene, labels = referee.scene, referee.scene.labels[rows]
    scale = ratio(1.0, scene.clean[rows, labels] - scene.clean[rows, rival])

    def gap(live: Ints, scores: Floats) -> Floats:
        return (pick(scores, labels[live]) - pick(scores, rival[live])) * scale[live]

    found = climb(scene.view.take(rows), Goal(labels, rival), region, u, steps, gap)
    referee.submit(rows, at, region, found.points, found.gaps <= CLEAR)
    return found
