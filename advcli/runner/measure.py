"""What is known of each cell, two radii for each test row, and the attack stage that starts it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from advcli import attacks
from advcli.arrays import Floats, Ints, slices
from advcli.attacks.settings import Attack
from advcli.data.dataset import Dataset
from advcli.errors import Fault
from advcli.models.encoding import Model
from advcli.models.lookup import Lookup
from advcli.models.matching import match_classes
from advcli.results import Cell, describe
from advcli.robustness.problem import block_rows
from advcli.robustness.scores import without
from advcli.runner.inputs import EncodedInputs
from advcli.runner.plan import STRONGEST_ATTACK, Plan
from advcli.runner.rivals import by_rivals, clean_verdicts
from advcli.runner.task_functions import Block, BlockResult, run_attack
from advcli.runner.tasks import Task, TaskRunner
from advcli.threat.threat import Threat

STRONGEST = Attack(STRONGEST_ATTACK, steps=1)


@dataclass(eq=False)
class Measurement:
    """What is known of a cell so far."""

    cell: Cell
    model: Model
    inputs: EncodedInputs
    grid: Floats
    reports_certified: bool
    explained: bool  # The report says what the attackers win, for which every example is kept.
    attacked: Ints  # The other rows keep their clean verdict.
    broken_at: Floats
    certified_to: Floats
    examples: dict[int, Floats] = field(default_factory=dict)  # Their cells, as `Threat.cells` gives them.
    correct: dict[str, Ints] = field(default_factory=dict)  # These three are by the attack's name.
    hits: dict[str, Ints] = field(default_factory=dict)
    aimed: dict[str, int] = field(default_factory=dict)
    broken_by: dict[str | None, Floats] = field(default_factory=dict)  # Each named attack's own `broken_at`.

    @staticmethod
    def start(plan: Plan, cell: Cell, model: Model, inputs: EncodedInputs) -> Measurement:
        grids: dict[str, Floats] = {norm: np.array(grid) for norm, grid in plan.spec.epsilon.items()}
        certifies = plan.certifies and model.network.provable
        grid, threat = grids[cell.norm], inputs.threats[cell.norm]
        explained = threat.discrete or plan.spec.threat.is_specific
        attacked, broken_at, certified_to = clean_verdicts(model.network, threat.rivals, inputs.test, grid[-1])
        return Measurement(cell, model, inputs, grid, certifies, explained, attacked, broken_at, certified_to)

    @property
    def linear(self) -> bool:
        return len(self.model.network.layers) == 1

    @property
    def threat(self) -> Threat:
        return self.inputs.threats[self.cell.norm]

    @property
    def lookups(self) -> tuple[Lookup, ...]:
        return self.inputs.lookups[self.cell.norm]

    @property
    def held(self) -> Ints | None:
        return self.inputs.held[self.cell.norm]

    @property
    def attacks(self) -> dict[str | None, Attack]:
        """A linear model always gets the exact attack. With no name, it has no curve of its own."""
        named: dict[str | None, Attack] = dict(self.inputs.attacks.items())
        return named | {None: STRONGEST} if self.linear and STRONGEST not in named.values() else named

    def seed_of(self, attack: Attack) -> int:
        return self.cell.seed if attacks.uses_seed(attack) else 0

    def attack_blocks(self, attack: Attack) -> Iterator[Block]:
        return _blocks_by_label(self) if self.linear and attack == STRONGEST else self.blocks()

    def blocks(self, rows: Ints | None = None, most: int | None = None) -> Iterator[Block]:
        """Fixed by the sizes alone, so that results do not depend on the cores."""
        network, test = self.model.network, self.inputs.test
        for own, outputs in by_rivals(self.threat.rivals, test.y, self.attacked if rows is None else rows):
            count = -(-len(own) // block_rows(network))
            if len(own) * network.size > 10_000_000:  # An even number of long tasks keeps two cores busy.
                count += count % 2
            for part in slices(len(own), most or -(-len(own) // count)):
                yield Block(network, self.threat, self.grid, test.x, test.y, own[part], self.held, outputs)

    def cells(self, rows: Ints) -> Floats:
        """Those of the examples of rows that an attack broke."""
        width = len(self.threat.movable) + len(self.lookups)
        return np.array([self.examples[row] for row in rows.tolist()], np.float64).reshape(len(rows), width)

    def example_inputs(self, rows: Ints) -> Floats:
        """The model's inputs at the examples of broken rows. A row that is wrong when clean is its own example."""
        x, changed = self.inputs.test.x[rows].astype(np.float64), np.flatnonzero(self.broken_at[rows] > 0)
        for part in slices(len(changed), block_rows(self.model.network)):
            x[changed[part]] = self.threat.inputs(x[changed[part]], self.cells(rows[changed[part]]))
        return x

    def taken_for(self, rows: Ints, scores: Floats) -> Ints:
        """Each row's rival of highest score."""
        labels, rivals = self.inputs.test.y[rows], self.threat.rivals
        others = without(scores, labels) if rivals is None else np.where(rivals[labels], scores, -np.inf)
        return np.asarray(others.argmax(axis=1))

    def class_names(self, dataset: Dataset) -> list[str]:
        """For each output, the data's name for its class, or else the model's."""
        classes = self.model.encoding.classes
        own = dict(zip(match_classes(classes, dataset).tolist(), dataset.classes, strict=True))
        return [own.get(output, name) for output, name in enumerate(classes)]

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
        if attack_name:
            own = self.broken_by[attack_name]
            own[rows] = np.minimum(own[rows], found.broken_at)
        if attack_name and found.correct is not None:
            self.correct[attack_name] = self.correct[attack_name] + found.correct
        if attack_name and found.hits is not None:
            self.hits[attack_name] = self.hits.get(attack_name, 0) + found.hits
            self.aimed[attack_name] = self.aimed.get(attack_name, 0) + found.aimed


def attack(measurements: Sequence[Measurement], runner: TaskRunner, save_examples: bool) -> None:
    tasks = {}
    for each in measurements:
        for name, settings in each.attacks.items():
            if name:
                each.broken_by[name] = each.broken_at.copy()
                each.correct[name] = np.full(len(each.grid), (each.certified_to >= 0).sum())  # Rows that do not attack.
            for position, task in enumerate(_attack_tasks(each, settings, save_examples or each.explained)):
                tasks[each, name, position] = task
    for (each, name, _), found in runner.run("attacking", tasks).items():
        each.add(found, name)


def _attack_tasks(measurement: Measurement, attack: Attack, save_examples: bool) -> Iterator[Task[BlockResult]]:
    passes = 5 if measurement.linear and attack == STRONGEST else attacks.cost(attack, len(measurement.grid))
    for block in measurement.attack_blocks(attack):
        yield Task(run_attack, (block, attack, measurement.seed_of(attack), save_examples), *block.task_size(passes))


def _blocks_by_label(measurement: Measurement) -> Iterator[Block]:
    """The exact linear attack takes one label at a time."""
    labels = measurement.inputs.test.y
    most = 3 * block_rows(measurement.model.network)
    order = measurement.attacked[np.argsort(labels[measurement.attacked], kind="stable")]
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) > most else [order]
    return (block for rows in groups for block in measurement.blocks(rows, most))
