"""What the tasks of attacks and proofs run.

Each helper process imports this module, so it leaves out the slow imports of `spec` and `data`.
"""

from dataclasses import dataclass, replace

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks import ATTACKS, distances
from advcli.attacks.settings import Attack
from advcli.attacks.trimming import trim
from advcli.certify import STAGES
from advcli.models.network import Network
from advcli.robustness.problem import RobustnessProblem, search_dtype
from advcli.robustness.referee import Referee
from advcli.runner.tasks import TaskContext
from advcli.threat.threat import Threat

SHOWN_ROWS = 100
"""Without --save-examples, only this many first rows keep their examples, for the report."""

NARROW = 128
"""On a table of up to this many inputs, a block's numpy calls are so short that two threads mostly wait for the GIL."""

SENT_VALUES = 10_000_000
"""The largest test set of which each helper process may hold a copy."""


@dataclass(frozen=True)
class Block:
    """Some `rows` of the test set, whose whole arrays are shared by all tasks and never copied for one."""

    network: Network
    threat: Threat
    grid: Floats
    x: Floats
    labels: Ints
    rows: Ints
    held: Ints | None = None
    outputs: Ints | None = None  # If not all classes are rivals: the rows' one label, and then its rivals.

    @property
    def among_rivals(self) -> Network:
        """The network, less the scores of classes that do not count."""
        if self.outputs is None:
            return self.network
        *body, last = self.network.layers
        return Network((*body, replace(last, weight=last.weight[:, self.outputs], bias=last.bias[self.outputs])))

    def problem(self, network: Network, context: TaskContext) -> RobustnessProblem:
        x, held = self.x[self.rows], None if self.held is None else self.held[self.rows]
        labels = self.labels[self.rows] if self.outputs is None else np.zeros_like(self.rows)
        dtype = search_dtype(self.grid)
        return RobustnessProblem(network, self.threat, x, labels, self.grid, dtype, context.progress, held)

    def attack_problem(self, context: TaskContext) -> RobustnessProblem:
        return self.problem(self.among_rivals.without_saturating_end(), context)

    def aimed(self, attack: Attack) -> Attack:
        """With its target as a position among the `outputs`."""
        if self.outputs is not None and isinstance(attack.target, int):
            return replace(attack, target=self.outputs.tolist().index(attack.target))
        return attack

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.rows[0]])

    def task_size(self, passes: float) -> tuple[float, bool]:
        """The `cost` of a task that makes this many passes through the network, and whether it is `small`."""
        network = self.network
        few_values = len(self.x) * max(network.inputs, 64) <= 100_000
        # On a linear model, the work is mostly done before a process could start.
        narrow_table = network.inputs <= NARROW and self.x.size <= SENT_VALUES and not network.linear
        return passes * len(self.rows) * network.size, network.size <= 100_000 and (few_values or narrow_table)


@dataclass(frozen=True)
class BlockResult:
    rows: Ints
    broken_at: Floats
    certified_to: Floats | None
    with_example: Ints  # Positions in `rows`.
    examples: Floats  # Their cells, as `Threat.cells` gives them.
    correct: Ints | None = None  # An attack's own count at each ε.
    hits: Ints | None = None  # At each ε, the rows that are predicted as their target.
    aimed: int = 0  # The rows that had a target.


def found_by(
    referee: Referee, block: Block, before: Floats | float, save_examples: bool, trimmed: bool = True
) -> BlockResult:
    """The referee's breaks, with examples of those that are new since `before`."""
    new = referee.broken_at < before
    if trimmed:
        trim(referee, np.flatnonzero(new & (referee.broken_at > 0)))
    kept = np.flatnonzero(new & (save_examples | (block.rows < SHOWN_ROWS)))
    return BlockResult(block.rows, referee.broken_at, None, kept, referee.examples(kept))


def run_attack(block: Block, attack: Attack, seed: int, save_examples: bool, context: TaskContext) -> BlockResult:
    found = ATTACKS[attack.kind].run(block.aimed(attack), block.attack_problem(context), block.rng(seed))
    # A trimmed example could fall short of its target.
    breaks = found_by(found.referee, block, np.inf, save_examples, trimmed=attack.target is None)
    return replace(breaks, certified_to=found.certified_to, correct=found.correct, hits=found.hits, aimed=found.aimed)


def run_distance(
    block: Block,
    attack: Attack,
    seed: int,
    save_examples: bool,
    near: float,
    sweep: Floats,
    broken_at: Floats,
    context: TaskContext,
) -> BlockResult:
    """The block has the fine grid, and `broken_at` is what the attack found on the `sweep`."""
    problem, certified_to = block.attack_problem(context), None
    if ATTACKS[attack.kind].at_every_epsilon:
        referee = distances.bisect_attack(block.aimed(attack), problem, block.rng(seed), sweep, broken_at)
    elif attack.kind == "auto" and len(problem.network.layers) == 1:
        network = problem.network.without_last_activation()
        referee, certified_to = distances.solve_linear(replace(problem, network=network))
    else:
        referee = distances.search_attack(block.aimed(attack), problem, block.rng(seed), near, broken_at)
    return replace(found_by(referee, block, broken_at, save_examples, attack.target is None), certified_to=certified_to)


def run_proof(
    block: Block, stage: str, certified_to: Floats, broken_at: Floats, work: float, context: TaskContext
) -> BlockResult:
    proof = STAGES[stage]
    problem = block.problem(block.among_rivals.without_last_activation(), context)
    referee = Referee(problem.in_float64() if proof.float64 else problem)
    referee.broken_at = broken_at.copy()
    certified_to = proof.run(referee, certified_to, work)
    return replace(found_by(referee, block, broken_at, save_examples=True), certified_to=certified_to)
