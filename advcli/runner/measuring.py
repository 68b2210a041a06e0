"""The attack and proof stages: two numbers for each test row of each cell."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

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
    epsilons: tuple[float, ...]
    broken: Ints = field(init=False)
    proved: Ints = field(init=False)
    correct: dict[str, Ints] = field(default_factory=dict)
    hits: dict[str, Ints] = field(default_factory=dict)
    examples: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.broken = np.full(len(self.frame.test.y), len(self.epsilons), np.int32)
        self.proved = np.full_like(self.broken, -1)

    @cached_property
    def linear(self) -> bool:
        return len(self.model.network.layers) == 1

    @cached_property
    def digest(self) -> str:
        layers = self.model.network.layers
        weights = array_digest(*(array for layer in layers for array in (layer.weight, layer.bias)))
        return weights + str([layer.activation for layer in layers])

    @cached_property
    def sweep(self) -> str:
        return self.cell.norm + array_digest(np.array(self.epsilons))

    def blocks(self, scale: int = 1) -> Iterator[range]:
        """Fixed by the sizes alone, so that results do not depend on the cores. Long jobs get an even number."""
        network, count = self.model.network, len(self.broken)
        parts = -(-count // (scale * block_rows(network)))
        parts += parts % 2 * (count * network.size > 10_000_000)
        return (range(part.start, part.stop) for part in slices(count, -(-count // parts)))

    def absorb(self, rows: range, outcome: Outcome, method: str | None = None) -> None:
        part = slice(rows.start, rows.stop)
        for row, x in zip(outcome.example_rows.tolist(), outcome.examples, strict=True):
            if outcome.broken[row - rows.start] < self.broken[row]:
                self.examples[row] = x
        if len(outcome.broken):
            np.minimum(self.broken[part], outcome.broken, out=self.broken[part])
        if len(outcome.proved):
            np.maximum(self.proved[part], outcome.proved, out=self.proved[part])
        if method is not None:
            self.correct[method] = self.correct.get(method, 0) + outcome.correct
            if len(outcome.hits):
                self.hits[method] = self.hits.get(method, 0) + outcome.hits
        if len(clashes := np.flatnonzero(self.proved[part] >= self.broken[part])):
            raise Fault(f"test row {rows[clashes[0]]} is both broken and certified for {describe(self.cell)}")


@dataclass(frozen=True)
class Order:
    """A task, and where its outcome goes."""

    finding: Finding
    rows: range
    function: Callable[..., Outcome]
    arguments: tuple[object, ...]
    cost: float = 1.0
    method: str | None = None


def measure(plan: Plan, inputs: Inputs, models: Mapping[Cell, Model], shop: Workshop, save: bool) -> list[Finding]:
    spec = plan.spec
    findings = [Finding(cell, models[cell], inputs.frames[cell.model], spec.epsilon[cell.norm]) for cell in plan.cells]  # type: ignore[index]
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
        for rows in finding.blocks(4 if exact else 1):
            yield Order(finding, rows, tasks.strike, (attack, finding.cell.seed * random, save), cost, method)


def _bounds(finding: Finding) -> Iterator[Order]:
    for rows in () if finding.linear else finding.blocks():
        yield Order(finding, rows, tasks.bound, (finding.broken[rows.start : rows.stop],))


def _open_rows(finding: Finding) -> Iterator[Order]:
    if finding.linear and not finding.frame.threats[finding.cell.norm].integer.any():
        return  # What is open here is within rounding of a tie, which no solver can settle.
    for row in np.flatnonzero(finding.proved + 1 < finding.broken).tolist():
        yield Order(finding, range(row, row + 1), tasks.decide, (int(finding.proved[row]), int(finding.broken[row])))


def _carry_out(shop: Workshop, title: str, orders: list[Order]) -> None:
    keys, work = [], {}
    for order in orders:
        finding, frame, network = order.finding, order.finding.frame, order.finding.model.network
        block = Block(order.rows, frame.threats[finding.cell.norm], finding.epsilons)
        settings = (array_digest(each) if isinstance(each, np.ndarray) else repr(each) for each in order.arguments)
        keys.append(shop.cache.key(title, finding.digest, frame.digest, finding.sweep, repr(order.rows), *settings))
        light = len(frame.test.x) * max(network.inputs, 64) <= 100_000 and network.size <= 100_000
        shared = Large(finding.digest, network), Large(frame.digest, (frame.test.x, frame.test.y))
        work[keys[-1]] = Work(
            order.function, (*shared, block, *order.arguments), order.cost * len(order.rows) * network.size, light
        )
    outcomes = shop.run(title, work, Outcome.dump, Outcome.load)
    for key, order in zip(keys, orders, strict=True):
        order.finding.absorb(order.rows, outcomes[key], order.method)
