"""The attack and proof stages: two numbers for each test row of each cell."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.named import Attack
from advcli.attacks.scene import block_rows, slices
from advcli.errors import Fault
from advcli.models.encoding import Model
from advcli.results import Cell, describe
from advcli.runner import tasks
from advcli.runner.fingerprints import array_digest
from advcli.runner.inputs import Frame, Inputs
from advcli.runner.plan import Plan
from advcli.runner.stage import Large, Work, Workshop
from advcli.runner.tasks import Block, Outcome

AUTO = Attack("auto", steps=1)


@dataclass
class Finding:
    """A cell's results so far. `broken` and `proved` are positions in `epsilons`: past its end, and −1, for none."""

    cell: Cell
    model: Model
    frame: Frame
    epsilons: Floats
    broken: Ints = field(init=False)
    proved: Ints = field(init=False)
    correct: dict[str, Ints] = field(default_factory=dict)
    hits: dict[str, Ints] = field(default_factory=dict)
    examples: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.broken = np.full(len(self.frame.test.y), len(self.epsilons), np.int32)
        self.proved = np.full_like(self.broken, -1)

    @property
    def linear(self) -> bool:
        return len(self.model.network.layers) == 1

    def blocks(self) -> Iterator[Ints]:
        """Fixed by the sizes alone, so that results do not depend on the cores. Long jobs get an even number."""
        network, count = self.model.network, len(self.broken)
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
        if len(outcome.broken):
            sooner = outcome.broken < self.broken[rows]
            self.broken[rows[sooner]] = outcome.broken[sooner]
            new = sooner[outcome.kept]
            self.examples.update(zip(rows[outcome.kept[new]].tolist(), outcome.examples[new], strict=True))
        if len(outcome.proved):
            self.proved[rows] = np.maximum(self.proved[rows], outcome.proved)
        if method is not None:
            self.correct[method] = self.correct.get(method, 0) + outcome.correct
            if len(outcome.hits):
                self.hits[method] = self.hits.get(method, 0) + outcome.hits
        if len(clashes := np.flatnonzero(self.proved[rows] >= self.broken[rows])):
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
        if spec.certify != "none":
            _carry_out(shop, "certifying", [order for finding in findings for order in _bounds(finding)])
        if spec.certify == "exact":
            _carry_out(shop, "deciding open rows", [order for finding in findings for order in _open_rows(finding)])
    return findings


def _attacks(finding: Finding, save: bool) -> Iterator[Order]:
    attacks: list[tuple[str | None, Attack]] = list(finding.frame.attacks.items())
    if finding.linear and AUTO not in finding.frame.attacks.values():
        attacks.append((None, AUTO))
    for method, attack in attacks:
        exact = attack == AUTO and finding.linear
        random = attack.kind in ("noise", "pgd", "auto") or attack.target == "random"
        cost = {"auto": 5 if exact else 100, "pgd": attack.steps}.get(attack.kind, attack.steps * len(finding.epsilons))
        for rows in finding.blocks_by_label() if exact else finding.blocks():
            yield Order(finding, rows, tasks.strike, (attack, finding.cell.seed * random, save), cost, method)


def _bounds(finding: Finding) -> Iterator[Order]:
    for rows in () if finding.linear else finding.blocks():
        yield Order(finding, rows, tasks.bound, (finding.broken[rows],))


def _open_rows(finding: Finding) -> Iterator[Order]:
    if finding.linear and not finding.frame.threats[finding.cell.norm].integer.any():
        return  # What is open here is within rounding of a tie, which no solver can settle.
    for row in np.flatnonzero(finding.proved + 1 < finding.broken).tolist():
        yield Order(finding, np.array([row]), tasks.decide, (int(finding.proved[row]), int(finding.broken[row])))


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
