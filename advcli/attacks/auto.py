"""`auto` for networks with hidden layers: a tournament among each row's wrong classes, searched along ε.

Every pair of a row and a wrong class climbs that class's margin, which no scaling of the scores can blunt. After each
round only the pairs that came closest go on, so most of the work is spent where it can change the answer.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.ascent import CLEAR, Move, climb
from advcli.attacks.goals import Goal, pick, rivals
from advcli.attacks.named import Trail
from advcli.attacks.referee import Referee
from advcli.attacks.scene import block_rows, slices, steady
from advcli.attacks.search import descend
from advcli.models.network import Activation
from advcli.threat.box import ratio, total
from advcli.threat.region import Region


class Round(NamedTuple):
    """A row's `best` pairs take part if their gap is `within` this share of the clean gap, its `always` best anyway."""

    best: int
    within: float
    always: int
    moves: list[Move]
    restarts: int = 0


def blurred(width: float, activation: Activation, z: Floats, delta: Floats) -> Floats:
    """A chain rule that looks beyond the present point, past dead ReLUs and along the flats of saturated units."""
    scale = width * total(np.abs(z)) / z.shape[1] + 1e-30
    if activation == "relu":
        return delta * (1 + z / (np.abs(z) + scale))
    return delta / (1 + np.square(z / (0.5 + scale)))


def towards(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    """A Frank-Wolfe step: part of the way to the point of the region that the gradient likes best."""
    step = region.maximise(g)
    step -= u
    step *= np.minimum(ratio(size, region.radius), 1)
    step += u
    return region.box.clip(step)


def projected(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    step = region.norm.stride(g, size, u, region.box)
    step += u
    return region.project(step)


def moves(count: int, first: float, last: float, blur: float = 0.0, blur_end: float = 0.0, advance=projected) -> list[Move]:
    widths = np.geomspace(blur, blur_end or blur, count) if blur else np.zeros(count)
    return [
        Move(float(share), 0.0, advance, partial(blurred, float(width)) if width else steady)
        for share, width in zip(np.geomspace(first, last, count), widths, strict=True)
    ]


CHEAP = moves(2, 1, 0.5)
ROUNDS = []


def attack(referee: Referee, rows: Ints, rng: np.random.Generator) -> None:
    cheap = Trail(referee, Goal(fall=referee.scene.labels))

    def strong(rows: Ints, at: Ints) -> Flags:
        won = tournament(referee, rows, at, rng)
        cheap.latest[rows[won]] = referee.points[rows[won]] / referee.scene.epsilons[at[won], None]
        return won

    descend(referee, rows, cheap.probe(CHEAP), strong)


def tournament(referee: Referee, rows: Ints, at: Ints, rng: np.random.Generator) -> Flags:
    scene = referee.scene
    classes = np.argsort(-rivals(scene.clean[rows], scene.labels[rows]), axis=1)[:, :-1][:, : ROUNDS[0].best]
    gaps = np.ones(classes.shape, np.float32)
    points = np.zeros((*classes.shape, referee.points.shape[1]), np.float32)
    for stage in ROUNDS:
        rank = gaps.argsort(axis=1, kind="stable").argsort(axis=1)
        chosen = ((rank < stage.best) & (gaps <= stage.within)) | (rank < stage.always)
        pairs = np.argwhere(chosen & (referee.first[rows] > at)[:, None]).repeat(max(stage.restarts, 1), axis=0)
        for part in slices(len(pairs), block_rows(scene.network)):
            row, slot = pairs[part].T
            region = scene.region(rows[row], at[row])
            start = region.sample(rng) if stage.restarts else points[row, slot]
            found, gap = _climb_margin(referee, rows[row], classes[row, slot], region, start, stage.moves)
            referee.submit(rows[row], at[row], region, found, gap <= CLEAR)
            order = np.argsort(-gap)  # Of a pair's restarts, the best is written last.
            order = order[gap[order] <= gaps[row[order], slot[order]]] if stage.restarts else order
            points[row[order], slot[order]], gaps[row[order], slot[order]] = found[order], gap[order]
    return referee.first[rows] <= at


def _climb_margin(
    referee: Referee, rows: Ints, rival: Ints, region: Region, start: Floats, steps: list[Move]
) -> tuple[Floats, Floats]:
    scene, labels = referee.scene, referee.scene.labels[rows]
    scale = ratio(1.0, scene.clean[rows, labels] - scene.clean[rows, rival])

    def gap(live: Ints, scores: Floats) -> Floats:
        return (pick(scores, labels[live]) - pick(scores, rival[live])) * scale[live]

    return climb(scene.view.take(rows), Goal(labels, rival), region, start, steps, gap)
