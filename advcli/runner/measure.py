"""The attack and proof stages: two numbers for each test row of each cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from advcli import attacks
from advcli.arrays import Floats, Ints, slices
from advcli.attacks.settings import Attack
from advcli.certify import PROOFS, STAGES
from advcli.errors import Fault
from advcli.models.encoding import Model
from advcli.results import Cell, describe
from advcli.robustness.problem import block_rows
from advcli.robustness.search import undecided
from advcli.runner.inputs import EncodedInputs
from advcli.runner.plan import STRONGEST_ATTACK, Plan
from advcli.runner.task_functions import Block, BlockResult, run_attack, run_proof
from advcli.runner.tasks import Task, TaskRunner
from advcli.spec.schema import CertifySpec
from advcli.threat.threat import Threat

EXACT_LINEAR = Attack(STRONGEST_ATTACK, steps=1)

SEARCH_TASKS = 4
"""More tasks would use more cores, but each has its own budget, which then does less for the hardest rows."""

SENT_VALUES = 10_000_000
"""Test sets up to this size take far less time to send to a process than a search takes."""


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


def certify(measurements: Sequence[Measurement], runner: TaskRunner, method: CertifySpec) -> None:
    networks = [each for each in measurements if not each.linear]
    for stage in PROOFS[method.kind]:
        tasks = {
            (each, position): task
            for each in networks
            for position, task in enumerate(_proof_tasks(each, stage, method.effort))
        }
        for (each, _), found in runner.run(STAGES[stage].title, tasks).items():
            each.add(found)


def _proof_tasks(measurement: Measurement, stage: str, effort: float) -> Iterator[Task[BlockResult]]:
    proof, certified_to, broken_at = STAGES[stage], measurement.certified_to, measurement.broken_at
    rows = undecided(measurement.grid, certified_to, broken_at)
    if not len(rows):
        return
    work_per_row = effort * float(np.clip(proof.work_per_row * len(rows), *proof.work_limits)) / len(rows)
    most = proof.rows_per_task
    if work_per_row:
        # Hard rows tend to lie together, so they are dealt out. A search is mostly Python, so it wants a process.
        rows = np.random.default_rng(0).permutation(rows)
        most = min(most or block_rows(measurement.model.network), max(8, -(-len(rows) // SEARCH_TASKS)))
    for block in measurement.blocks(rows, most):
        cost, small = block.task_size(1)
        arguments = block, stage, certified_to[block.rows], broken_at[block.rows], work_per_row * len(block.rows)
        yield Task(run_proof, arguments, cost, small or (work_per_row > 0 and block.x.size <= SENT_VALUES))
