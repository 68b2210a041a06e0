"""`auto` for networks with hidden layers: a tournament among each row's wrong classes, searched along ε.

Every pair of a row and a wrong class climbs that class's margin, which no scaling of the scores can blunt. After each
round only the pairs that came closest go on, so most of the work is spent where it can change the answer.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.ascent import CLEAR, Advance, Climb, Move, climb
from advcli.attacks.goals import Goal, pick, rivals
from advcli.attacks.named import Trail
from advcli.attacks.referee import Referee
from advcli.attacks.scene import block_rows, slices, steady
from advcli.attacks.search import descend
from advcli.models.network import Activation, Backstep, Network
from advcli.threat.box import ratio, total
from advcli.threat.region import Region

RIVALS = 9
Span = tuple[float, float]


class Round(NamedTuple):
    """A row's `best` pairs take part if their gap is `within` this share of the clean gap, its `always` best anyway."""

    best: int
    within: float
    always: int
    moves: list[Move]
    restarts: int = 0  # Random starts. With none, each pair carries on from its best point.


def blurred(width: float, activation: Activation, z: Floats, delta: Floats) -> Floats:
    """A chain rule that looks beyond the present point, past dead ReLUs and along the flats of saturated units."""
    scale: Floats = width * total(np.abs(z)) / z.shape[1] + 1e-30
    if activation == "relu":
        return delta * (1 + z / (np.abs(z) + scale))
    return steady(activation, z / (1 + scale), delta)


def towards(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    """A Frank-Wolfe step: part of the way to the point of the region that the gradient likes best."""
    step = region.maximise(g)
    step -= u
    step *= np.minimum(ratio(size, region.radius), 1)
    step += u
    return region.box.clip(step)


def projected(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    """A steepest step, then the true projection onto ball ∩ box."""
    return region.project(region.stride(u, g, size))


def scattered(region: Region, rng: np.random.Generator) -> Floats:
    """Random starts, mostly on the surface, from where climbs end in the most different places."""
    depth = np.minimum(4 * rng.random(region.radius.shape, np.float32), 1)
    return region.box.clip(region.norm.surface(rng, (len(depth), region.features)) * depth * region.radius)


def moves(advance: Advance, count: int, sizes: Span, blur: Span | None = None) -> list[Move]:
    """Steps whose size (a share of ε) and blur both shrink geometrically."""
    rules: list[Backstep] = (
        [partial(blurred, float(width)) for width in np.geomspace(*blur, count)] if blur else [steady] * count
    )
    return [
        Move(float(size), 0.0, advance, rule) for size, rule in zip(np.geomspace(*sizes, count), rules, strict=True)
    ]


CHEAP = moves(towards, 2, (1, 0.5), (0.3, 0.1))
LEAN = (
    Round(RIVALS, 1.0, RIVALS, moves(towards, 3, (1, 0.4), (0.5, 0.2))),
    Round(3, 0.4, 1, moves(towards, 14, (1, 0.1), (0.7, 0.02))),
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
