"""The attack and proof stages: two numbers for each test row of each cell."""

from collections.abc import Callable, Iterator, Mapping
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
from advcli.runner import tasks
from advcli.runner.fingerprints import array_digest
from advcli.runner.inputs import Frame, Inputs
from advcli.runner.plan import Plan
from advcli.runner.stage import Large, Work, Workshop
from advcli.runner.tasks import Block, Outcome

AUTO = Attack("auto", steps=1)


@dataclass
class Finding:
    """A cell's results so far."""

    cell: Cell
    model: Model
    frame: Frame
    epsilons: Floats
    broken_at: Floats = field(init=False)
    certified_to: Floats = field(init=False)
    correct: dict[str, Ints] = field(default_factory=dict)
    hits: dict[str, Ints] = field(default_factory=dict)
    examples: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.broken_at = np.full(len(self.frame.test.y), np.inf)
        self.certified_to = np.full_like(self.broken_at, -np.inf)

    @property
    def linear(self) -> bool:
        return len(self.model.network.layers) == 1

    def blocks(self) -> Iterator[Ints]:
        """Fixed by the sizes alone, so that results do not depend on the cores. Long jobs get an even number."""
        network, count = self.model.network, len(self.broken_at)
        parts = -(-count // block_rows(network))
        parts += parts % 2 * (count * network.size > 10_000_000)
        return (np.arange(part.start, part.stop) for part in slices(count, -(-count // parts)))

    def blocks_by_label(self) -> Iterator[Ints]:
        """The exact linear attack takes one label at a time."""
        labels, most = self.frame.test.y, 3 * block_rows(self.model.network)
        order = np.argsort(labels, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) > most else [order]
        return (group[part] for group in groups for part in slices(len(group), most))

    def absorb(self, rows: Ints, outcome: Outcome, method: str | None = None) -> None:
        if len(outcome.broken_at):
            sooner = outcome.broken_at < self.broken_at[rows]
            self.broken_at[rows[sooner]] = outcome.broken_at[sooner]
            new = sooner[outcome.kept]
            self.examples.update(zip(rows[outcome.kept[new]].tolist(), outcome.examples[new], strict=True))
        if len(outcome.certified_to):
            self.certified_to[rows] = np.maximum(self.certified_to[rows], outcome.certified_to)
        if method is not None:
            self.correct[method] = self.correct.get(method, 0) + outcome.correct
            if len(outcome.hits):
                self.hits[method] = self.hits.get(method, 0) + outcome.hits
        if len(clashes := np.flatnonzero(self.certified_to[rows] >= self.broken_at[rows])):
            raise Fault(f"test row {rows[clashes[0]]} is both broken and certified for {describe(self.cell)}")


@dataclass(frozen=True)
class Order:
    """A task, and where its outcome goes."""

    finding: Finding
    rows: Ints
    function: Callable[..., Outcome]
    arguments: tuple[object, ...]
    cost: float = 1.0
    method: str | None = None


def measure(plan: Plan, inputs: Inputs, models: Mapping[Cell, Model], shop: Workshop, save: bool) -> list[Finding]:
    spec = plan.spec
    grids: dict[str, Floats] = {norm: np.array(grid) for norm, grid in spec.epsilon.items()}
    findings = [Finding(cell, models[cell], inputs.frames[cell.model], grids[cell.norm]) for cell in plan.cells]
    with shop.timed("attack"):
        _carry_out(shop, "attacking", [order for finding in findings for order in _attacks(finding, save)])
    with shop.timed("certify"):
        for stage in PROOFS[spec.certify]:
            orders = [order for finding in findings if not finding.linear for order in _proofs(finding, stage)]
            _carry_out(shop, "certifying" if stage == "bounds" else "deciding open rows", orders)
    return findings


def _attacks(finding: Finding, save: bool) -> Iterator[Order]:
    named: list[tuple[str | None, Attack]] = list(finding.frame.attacks.items())
    if finding.linear and AUTO not in finding.frame.attacks.values():
        named.append((None, AUTO))
    for method, attack in named:
        exact = attack == AUTO and finding.linear
        seed = finding.cell.seed if attacks.uses_seed(attack) else 0
        cost = 5 if exact else attacks.cost(attack, len(finding.epsilons))
        for rows in finding.blocks_by_label() if exact else finding.blocks():
            yield Order(finding, rows, tasks.run_attack, (attack, seed, save), cost, method)


def _proofs(finding: Finding, stage: str) -> Iterator[Order]:
    blocks = finding.blocks()
    if most := STAGES[stage].rows_per_task:
        left = undecided(finding.epsilons, finding.certified_to, finding.broken_at)
        blocks = (left[part] for part in slices(len(left), most))
    for rows in blocks:
        yield Order(finding, rows, tasks.run_proof, (stage, finding.certified_to[rows], finding.broken_at[rows]))


def _carry_out(shop: Workshop, title: str, orders: list[Order]) -> None:
    keys, work = [], {}
    for order in orders:
        finding, frame, network = order.finding, order.finding.frame, order.finding.model.network
        block = Block(order.rows, frame.threats[finding.cell.norm], finding.epsilons)
        weights = shop.identify(*(array for layer in network.layers for array in (layer.weight, layer.bias)))
        model = Large(weights + str([layer.activation for layer in network.layers]), network)
        test = Large(shop.identify(frame.test.x, frame.test.y), (frame.test.x, frame.test.y))
        threat = finding.cell.norm, frame.rules_digest, shop.identify(finding.epsilons)
        own = (
            array_digest(each) if isinstance(each, np.ndarray) else repr(each)
            for each in (order.rows, *order.arguments)
        )
        keys.append(shop.cache.key(title, model.key, test.key, *threat, *own))
        light = len(frame.test.x) * max(network.inputs, 64) <= 100_000 and network.size <= 100_000
        work[keys[-1]] = Work(
            order.function, (model, test, block, *order.arguments), order.cost * len(order.rows) * network.size, light
        )
    outcomes = shop.run(title, work, Outcome.dump, Outcome.load)
    for key, order in zip(keys, orders, strict=True):
        order.finding.absorb(order.rows, outcomes[key], order.method)
