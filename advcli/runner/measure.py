"""The attack and proof stages: two numbers for each test row of each cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from advcli import attacks
from advcli.arrays import Flags, Floats, Ints, slices
from advcli.attacks.settings import Attack
from advcli.certify import PROOFS, STAGES
from advcli.errors import Fault
from advcli.models.encoding import Model
from advcli.models.network import Network
from advcli.results import Cell, describe
from advcli.robustness.problem import RobustnessProblem, block_rows, search_dtype
from advcli.robustness.referee import Referee
from advcli.robustness.search import undecided
from advcli.runner.inputs import EncodedInputs
from advcli.runner.plan import STRONGEST_ATTACK, Plan
from advcli.runner.tasks import Task, TaskContext, TaskRunner
from advcli.threat.threat import Threat

EXACT_LINEAR = Attack(STRONGEST_ATTACK, steps=1)
SHOWN_ROWS = 100
"""Without --save-examples, only this many first rows keep their examples, for the report."""


@dataclass(frozen=True)
class Block:
    """Some `rows` of the test set, whose whole arrays are shared by all tasks and never copied for one."""

    network: Network
    threat: Threat
    grid: Floats
    x: Floats
    labels: Ints
    rows: Ints

    def problem(self, network: Network, context: TaskContext) -> RobustnessProblem:
        x, labels = self.x[self.rows], self.labels[self.rows]
        return RobustnessProblem(network, self.threat, x, labels, self.grid, search_dtype(self.grid), context.progress)

    def task_size(self, passes: float) -> tuple[float, bool]:
        """The `cost` of a task that makes this many passes through the network, and whether it is `small`."""
        small = len(self.x) * max(self.network.inputs, 64) <= 100_000 and self.network.size <= 100_000
        return passes * len(self.rows) * self.network.size, small


@dataclass(frozen=True)
class BlockResult:
    rows: Ints
    broken_at: Floats
    certified_to: Floats | None
    with_example: Ints  # Positions in `rows`.
    examples: Floats
    correct: Ints | None = None  # An attack's own count at each ε.
    hits: Ints | None = None  # At each ε, the rows that are predicted as their target.
    aimed: int = 0  # The rows that had a target.


@dataclass(eq=False)
class Measurement:
    """What is known of a cell so far."""

    cell: Cell
    model: Model
    inputs: EncodedInputs
    grid: Floats
    reports_certified: bool
    broken_at: Floats
    certified_to: Floats
    examples: dict[int, Floats] = field(default_factory=dict)
    correct: dict[str, Ints] = field(default_factory=dict)  # These three are by the attack's name.
    hits: dict[str, Ints] = field(default_factory=dict)
    aimed: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def start(plan: Plan, cell: Cell, model: Model, inputs: EncodedInputs) -> "Measurement":
        never = np.full(len(inputs.test.y), np.inf)
        grids: dict[str, Floats] = {norm: np.array(grid) for norm, grid in plan.spec.epsilon.items()}
        return Measurement(cell, model, inputs, grids[cell.norm], plan.certifies, never, -never)

    @property
    def linear(self) -> bool:
        return len(self.model.network.layers) == 1

    @property
    def threat(self) -> Threat:
        return self.inputs.threats[self.cell.norm]

    def blocks(self, rows: Ints | None = None, most: int | None = None) -> Iterator[Block]:
        """Fixed by the sizes alone, so that results do not depend on the cores."""
        network, test = self.model.network, self.inputs.test
        if rows is None:
            rows = np.arange(len(test.y))
        if most is None:
            count = -(-len(rows) // block_rows(network))
            if len(rows) * network.size > 10_000_000:  # An even number of long tasks keeps two cores busy.
                count += count % 2
            most = -(-len(rows) // count)
        return (Block(network, self.threat, self.grid, test.x, test.y, rows[part]) for part in slices(len(rows), most))

    def add(self, found: BlockResult, attack_name: str | None = None) -> None:
        rows = found.rows
        sooner = found.broken_at < self.broken_at[rows]
        self.broken_at[rows[sooner]] = found.broken_at[sooner]
        better = sooner[found.with_example]
        self.examples.update(zip(rows[found.with_example[better]].tolist(), found.examples[better], strict=True))
        if found.certified_to is not None:
            self.certified_to[rows] = np.maximum(self.certified_to[rows], found.certified_to)
        if len(clashes := rows[self.certified_to[rows] >= self.broken_at[rows]]):
            raise Fault(f"test row {clashes[0]} is both broken and certified for {describe(self.cell)}")
        if attack_name and found.correct is not None:
            self.correct[attack_name] = self.correct.get(attack_name, 0) + found.correct
        if attack_name and found.hits is not None:
            self.hits[attack_name] = self.hits.get(attack_name, 0) + found.hits
            self.aimed[attack_name] = self.aimed.get(attack_name, 0) + found.aimed


def attack(measurements: Sequence[Measurement], runner: TaskRunner, save_examples: bool) -> None:
    tasks = {}
    for each in measurements:
        named: dict[str | None, Attack] = dict(each.inputs.attacks.items())
        if each.linear and EXACT_LINEAR not in named.values():
            named[None] = EXACT_LINEAR  # It counts in `worst` and `certified`, and has no curve of its own.
        for name, settings in named.items():
            for position, task in enumerate(_attack_tasks(each, settings, save_examples)):
                tasks[each, name, position] = task
    for (each, name, _), found in runner.run("attacking", tasks).items():
        each.add(found, name)


def _attack_tasks(measurement: Measurement, attack: Attack, save_examples: bool) -> Iterator[Task[BlockResult]]:
    exact = measurement.linear and attack == EXACT_LINEAR
    seed = measurement.cell.seed if attacks.uses_seed(attack) else 0
    passes = 5 if exact else attacks.cost(attack, len(measurement.grid))
    for block in _blocks_by_label(measurement) if exact else measurement.blocks():
        yield Task(run_attack, (block, attack, seed, save_examples), *block.task_size(passes))


def _blocks_by_label(measurement: Measurement) -> Iterator[Block]:
    """The exact linear attack takes one label at a time."""
    labels = measurement.inputs.test.y
    most = 3 * block_rows(measurement.model.network)
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) > most else [order]
    return (block for rows in groups for block in measurement.blocks(rows, most))


def run_attack(block: Block, attack: Attack, seed: int, save_examples: bool, context: TaskContext) -> BlockResult:
    problem = block.problem(block.network.without_saturating_end(), context)
    found = attacks.ATTACKS[attack.kind].run(attack, problem, np.random.default_rng([seed, block.rows[0]]))
    broken_at = found.referee.broken_at
    wanted: Flags = save_examples | (block.rows < SHOWN_ROWS)
    kept = np.flatnonzero(np.isfinite(broken_at) & wanted)
    examples = found.referee.examples(kept)
    return BlockResult(
        block.rows, broken_at, found.certified_to, kept, examples, found.correct, found.hits, found.aimed
    )


def certify(measurements: Sequence[Measurement], runner: TaskRunner, method: str) -> None:
    networks = [each for each in measurements if not each.linear]
    for stage in PROOFS[method]:
        tasks = {(each, position): task for each in networks for position, task in enumerate(_proof_tasks(each, stage))}
        for (each, _), found in runner.run(STAGES[stage].title, tasks).items():
            each.add(found)


def _proof_tasks(measurement: Measurement, stage: str) -> Iterator[Task[BlockResult]]:
    certified_to, broken_at = measurement.certified_to, measurement.broken_at
    most = STAGES[stage].rows_per_task
    rows = undecided(measurement.grid, certified_to, broken_at) if most else None
    for block in measurement.blocks(rows, most):
        yield Task(run_proof, (block, stage, certified_to[block.rows], broken_at[block.rows]), *block.task_size(1))


def run_proof(block: Block, stage: str, certified_to: Floats, broken_at: Floats, context: TaskContext) -> BlockResult:
    proof = STAGES[stage]
    problem = block.problem(block.network.without_last_activation(), context)
    referee = Referee(problem.in_float64() if proof.float64 else problem)
    referee.broken_at = broken_at.copy()
    certified_to = proof.run(referee, certified_to)
    newly_broken = np.flatnonzero(referee.broken_at < broken_at)
    return BlockResult(block.rows, referee.broken_at, certified_to, newly_broken, referee.examples(newly_broken))
