"""The attacks of the literature: noise, fgsm, bim and pgd."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.ascent import CLEAR, Move, ascend, climb
from advcli.attacks.goals import Goal, rivals
from advcli.attacks.referee import Referee, winners
from advcli.attacks.scene import Scene
from advcli.attacks.search import Probe, descend
from advcli.attacks.sweeps import Judged, every_point, one_step
from advcli.threat.box import ratio
from advcli.threat.region import Region

REACH = 2.5
"""By default the steps add up to this many ε: enough to cross the ball (Madry et al., 2018)."""


@dataclass(frozen=True)
class Attack:
    kind: Literal["noise", "fgsm", "bim", "pgd", "auto"]
    steps: int = 40
    step_size: float | None = None
    restarts: int = 1
    target: int | Literal["least_likely", "random"] | None = None

    @property
    def move(self) -> Move:
        return Move(REACH / self.steps) if self.step_size is None else Move(0.0, self.step_size)


@dataclass(frozen=True)
class Tally:
    """What one attack did to a block: rows still correct and targets hit at each ε, and the referee's record."""

    referee: Referee
    correct: Ints
    hits: Ints | None = None
    aimed: int = 0


def standing(first: Ints, count: int) -> Ints:
    """At each of `count` positions, how many rows have their `first` beyond it."""
    return len(first) - np.cumsum(np.bincount(first, minlength=count))[:count]


def run(attack: Attack, scene: Scene, rng: np.random.Generator) -> Tally:
    referee, targets = Referee(scene), choose_targets(attack, scene, rng)
    goal = Goal(fall=scene.labels) if targets is None else Goal(rise=targets)
    rows = np.flatnonzero(referee.first > 0 if targets is None else targets != scene.labels)
    if attack.kind != "pgd":
        return _count(referee, rows, targets, _at_every_epsilon(attack, referee, goal, rows, rng))
    count = len(scene.epsilons)
    pgd(attack, referee, goal, rows, rng)
    if targets is None:
        return Tally(referee, standing(referee.first, count))
    hits = Referee(scene, targets)
    pgd(attack, hits, goal, rows, rng)
    sooner = rows[hits.first[rows] < referee.first[rows]]  # A hit is also a break.
    referee.first[sooner], referee.points[sooner] = hits.first[sooner], hits.points[sooner]
    return Tally(referee, standing(referee.first, count), len(rows) - standing(hits.first[rows], count), len(rows))


def choose_targets(attack: Attack, scene: Scene, rng: np.random.Generator) -> Ints | None:
    labels, classes = scene.labels, scene.network.outputs
    match attack.target:
        case "least_likely":
            return np.asarray(rivals(-scene.clean, labels).argmax(axis=1))
        case "random":
            return (labels + rng.integers(1, classes, len(labels))) % classes
        case int(target):
            return np.full_like(labels, target)
    return None


def _at_every_epsilon(
    attack: Attack, referee: Referee, goal: Goal, rows: Ints, rng: np.random.Generator
) -> Iterator[Judged]:
    threat, view, move = referee.scene.threat, referee.scene.view, attack.move

    def bim(rows: Ints, region: Region) -> Floats:
        sizes = [move.share * region.radius + move.fixed] * attack.steps
        return ascend(view.take(rows), goal.take(rows), region, None, sizes)

    if attack.kind == "bim":
        return every_point(referee, rows, bim)
    if attack.kind == "fgsm":
        return one_step(referee, rows, threat.aim(view.gradient(view.trace(None), goal)))
    return one_step(referee, rows, threat.norm.surface(rng, referee.points.shape).astype(referee.points.dtype))


def _count(referee: Referee, rows: Ints, targets: Ints | None, batches: Iterator[Judged]) -> Tally:
    count, right = len(referee.scene.epsilons), referee.first > 0
    correct, hits = np.full(count, right.sum()), np.zeros(count, np.int64)
    for batch in batches if count > 1 else ():
        correct -= np.bincount(batch.at[referee.record(*batch) & right[batch.rows]], minlength=count)
        if targets is not None:
            hits += np.bincount(batch.at[batch.verdicts == targets[batch.rows]], minlength=count)
    if targets is None:
        return Tally(referee, correct)
    hits[0] = (winners(referee.scene.clean[rows])[0] == targets[rows]).sum()
    return Tally(referee, correct, hits, len(rows))


def pgd(attack: Attack, referee: Referee, goal: Goal, rows: Ints, rng: np.random.Generator) -> None:
    """Madry et al. (2018), as a search along ε."""
    scene, trail = referee.scene, Trail(referee, goal)
    # On a saturated network a climb may crawl for long, and then race.
    patience = None if scene.network.saturates else max(20, attack.steps // 2)

    cheap = trail.probe([Move(1.0), Move(0.5)][: attack.steps])

    def strong(rows: Ints, at: Ints) -> Flags:
        won = cheap(rows, at)  # The bisection's first try began at the clean row. This one has a trail to follow.
        for _ in range(attack.restarts):
            left = np.flatnonzero(~won)
            region = scene.region(rows[left], at[left])
            won[left] = trail.attempt(
                rows[left], at[left], region, region.sample(rng), [attack.move] * attack.steps, patience
            )
        return won

    descend(referee, rows, cheap, strong)


class Trail:
    """Each row's latest point, as a share of its ε, so that an attack at another ε can carry on from there."""

    def __init__(self, referee: Referee, goal: Goal) -> None:
        self.referee, self.goal, self.scene = referee, goal, referee.scene
        self.latest = np.zeros_like(referee.points)
        self.scale = ratio(1.0, np.abs(referee.shortfall(np.arange(len(self.latest)), self.scene.clean)) + 1e-30)

    def attempt(
        self, rows: Ints, at: Ints, region: Region, u: Floats, moves: list[Move], patience: int | None = None
    ) -> Flags:
        def gap(live: Ints, scores: Floats) -> Floats:
            return self.referee.shortfall(rows[live], scores) * self.scale[rows[live]]

        points, gaps = climb(self.scene.view.take(rows), self.goal.take(rows), region, u, moves, gap, patience)
        self.latest[rows] = points * ratio(1.0, region.radius)
        return self.referee.submit(rows, at, region, points, gaps <= CLEAR)

    def probe(self, moves: list[Move]) -> Probe:
        def carry_on(rows: Ints, at: Ints) -> Flags:
            region = self.scene.region(rows, at)
            return self.attempt(rows, at, region, region.box.clip(self.latest[rows] * region.radius), moves)

        return carry_on
