"""Attacks and proofs on one block of test rows. These are what a worker runs."""

import io
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks import auto, named
from advcli.attacks.named import Attack
from advcli.attacks.referee import Referee
from advcli.attacks.scene import Scene
from advcli.certify import crown, linear
from advcli.models.network import Network
from advcli.runner.stage import Hooks
from advcli.threat.region import Threat

NONE = np.zeros(0, np.int64)
SHOWN_ROWS = 100
"""Without --save-examples, only this many first rows keep their examples, for the report."""


class Outcome(NamedTuple):
    """What a task found. `broken` and `proved` are positions in the ε grid, for each of the task's rows."""

    broken: Ints = NONE
    proved: Ints = NONE
    correct: Ints = NONE  # At each ε.
    hits: Ints = NONE  # At each ε, and then the number of rows that had a target.
    kept: Ints = NONE  # Which of the task's rows have an example.
    examples: Floats = np.zeros((0, 0))

    def dump(self) -> bytes:
        buffer = io.BytesIO()
        for array in self:
            np.save(buffer, array)
        return buffer.getvalue()

    @staticmethod
    def load(data: bytes) -> "Outcome":
        buffer = io.BytesIO(data)
        return Outcome(*(np.load(buffer) for _ in Outcome._fields))


@dataclass(frozen=True)
class Block:
    """Which test rows, and under what."""

    rows: Ints
    threat: Threat
    epsilons: Floats

    def scene(self, network: Network, test: tuple[Floats, Ints], hooks: Hooks) -> Scene:
        x, labels = test[0][self.rows], test[1][self.rows]
        dtype = np.float64 if (self.epsilons[1:] < 1e-9).any() else np.float32  # L2 squares them.
        return Scene(network, self.threat, x, labels, self.epsilons, dtype, hooks.progress)


def strike(
    network: Network, test: tuple[Floats, Ints], block: Block, attack: Attack, seed: int, save: bool, hooks: Hooks
) -> Outcome:
    rng, count = np.random.default_rng([seed, block.rows[0]]), len(block.epsilons)
    if attack.kind != "auto":
        # A last tanh or sigmoid keeps the order, but would round to ties that `auto` and the proofs do not see.
        judged = network if network.layers[-1].activation == "relu" else network.decisive()
        tally = named.run(attack, block.scene(judged, test, hooks), rng)
        hits = NONE if tally.hits is None else np.r_[tally.hits, tally.aimed]
        return _outcome(tally.referee, block, save)._replace(correct=tally.correct, hits=hits)
    scene = block.scene(network.decisive(), test, hooks)
    if scene.network.linear:
        referee, proved = linear.solve(scene)
    else:
        referee, proved = Referee(scene), NONE
    undecided = np.flatnonzero(referee.first > (proved + 1 if len(proved) else 1))
    if len(undecided):
        auto.attack(referee, undecided, auto.rounds_for(network, len(test[1]), len(block.threat.movable)), rng)
    return _outcome(referee, block, save)._replace(proved=proved, correct=named.standing(referee.first, count))


def bound(network: Network, test: tuple[Floats, Ints], block: Block, broken: Ints, hooks: Hooks) -> Outcome:
    return Outcome(proved=crown.certify(block.scene(network.decisive(), test, hooks), broken))


def decide(
    network: Network, test: tuple[Floats, Ints], block: Block, proved: int, broken: int, hooks: Hooks
) -> Outcome:
    """For a block of one row."""
    from advcli.certify import exact  # scipy.optimize takes half a second to import.

    scene = replace(block.scene(network.decisive(), test, hooks), dtype=np.float64)
    referee, proved = exact.decide(scene, proved, broken)
    return _outcome(referee, block, save=True)._replace(proved=np.array([proved]))


def _outcome(referee: Referee, block: Block, save: bool) -> Outcome:
    first = referee.first
    kept = np.flatnonzero(first < len(block.epsilons))
    kept = kept if save else kept[block.rows[kept] < SHOWN_ROWS]
    examples = referee.examples(kept)
    return Outcome(first.astype(np.int32), kept=kept, examples=examples)
