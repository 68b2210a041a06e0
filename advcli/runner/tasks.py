"""Attacks and proofs on one block of test rows. These are what a worker runs."""

import io
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks import ATTACKS
from advcli.attacks.settings import Attack
from advcli.certify import STAGES
from advcli.models.network import Network
from advcli.robustness.problem import RobustnessProblem, search_dtype
from advcli.robustness.referee import Referee
from advcli.runner.stage import Hooks
from advcli.threat.threat import Threat

NONE = np.zeros(0, np.int64)
SHOWN_ROWS = 100
"""Without --save-examples, only this many first rows keep their examples, for the report."""


class Outcome(NamedTuple):
    """What a task found."""

    broken_at: Floats = np.zeros(0)
    certified_to: Floats = np.zeros(0)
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
    grid: Floats

    def problem(self, network: Network, test: tuple[Floats, Ints], hooks: Hooks) -> RobustnessProblem:
        x, labels = test[0][self.rows], test[1][self.rows]
        return RobustnessProblem(network, self.threat, x, labels, self.grid, search_dtype(self.grid), hooks.progress)


def run_attack(
    network: Network, test: tuple[Floats, Ints], block: Block, attack: Attack, seed: int, save: bool, hooks: Hooks
) -> Outcome:
    problem = block.problem(network.without_saturating_end(), test, hooks)
    result = ATTACKS[attack.kind].run(attack, problem, np.random.default_rng([seed, block.rows[0]]))
    return _breaks(result.referee, np.isfinite(result.referee.broken_at), block, save)._replace(
        certified_to=np.zeros(0) if result.certified_to is None else result.certified_to,
        correct=result.correct,
        hits=NONE if result.hits is None else np.r_[result.hits, result.aimed],
    )


def run_proof(
    network: Network,
    test: tuple[Floats, Ints],
    block: Block,
    stage: str,
    certified_to: Floats,
    broken_at: Floats,
    hooks: Hooks,
) -> Outcome:
    proof, problem = STAGES[stage], block.problem(network.without_last_activation(), test, hooks)
    referee = Referee(problem.in_float64() if proof.float64 else problem)
    referee.broken_at = broken_at.copy()
    certified_to = proof.run(referee, certified_to)
    return _breaks(referee, referee.broken_at < broken_at, block, save=True)._replace(certified_to=certified_to)


def _breaks(referee: Referee, new: Flags, block: Block, save: bool) -> Outcome:
    kept = np.flatnonzero(new & (save | (block.rows < SHOWN_ROWS)))
    return Outcome(referee.broken_at, kept=kept, examples=referee.examples(kept))
