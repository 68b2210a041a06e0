"""What a run found. Plain values, so that a cached run can be shown without importing the numerics."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

FORMAT = 2
CELL = ("model", "norm", "alpha", "train_norm", "train_epsilon", "seed", "train_attack")
COLUMNS = ("dataset", *CELL, "method", "epsilon", "rows", "correct", "accuracy", "ci_low", "ci_high", "target_hit")
NORM_NAMES = {"linf": "L∞", "l2": "L2", "l1": "L1", "l0": "L0"}

Record = dict[str, Any]
"""A row of results.csv, keyed by COLUMNS. An empty cell is None. A class record has the key `class` too."""


def grouped[Item, Group: Hashable](items: Iterable[Item], key: Callable[[Item], Group]) -> dict[Group, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def accuracy_columns(correct: int, rows: int) -> Record:
    """A record's counts, their ratio, and its 95% Wilson interval."""
    z = 1.959963984540054  # The normal distribution's 97.5% point.
    middle = (correct + z**2 / 2) / (rows + z**2)
    half = z * math.sqrt(correct * (1 - correct / rows) + z**2 / 4) / (rows + z**2)
    interval = {"ci_low": round(max(middle - half, 0.0), 6), "ci_high": round(min(middle + half, 1.0), 6)}
    return {"rows": rows, "correct": correct, "accuracy": correct / rows, **interval}


@dataclass(frozen=True)
class Training:
    """Adversarial training: α is the weight of the clean loss, and the rest is that of an attack within ε."""

    alpha: float
    norm: str
    epsilon: float


@dataclass(frozen=True)
class Cell:
    """One model under one norm. The `train_` fields are None at α = 1 and for a loaded model."""

    model: str
    norm: str
    alpha: float
    train_norm: str | None
    train_epsilon: float | None
    seed: int
    train_attack: str | None = None  # Only where the run compares several.

    @property
    def training(self) -> Training | None:
        """None for ordinary training, and for a loaded model."""
        if self.train_norm is None or self.train_epsilon is None:
            return None
        return Training(self.alpha, self.train_norm, self.train_epsilon)


def cell_of(record: Record) -> Cell:
    return Cell(*(record[column] for column in CELL))


def describe_training(cell: Cell, ordinary: bool = False) -> tuple[str, ...]:
    """α, the training threat and its attack. Ordinary training goes unsaid, unless `ordinary` asks for its α = 1."""
    if (training := cell.training) is None:
        return ("α = 1",) if ordinary else ()
    norm = "" if training.norm == cell.norm else f"{NORM_NAMES[training.norm]} "
    attack = [f"{cell.train_attack} training"] if cell.train_attack else []
    return f"α = {training.alpha:g}", f"train {norm}ε = {training.epsilon:.5g}", *attack


def describe(cell: Cell, seed: bool | None = None, parts: Sequence[str] | None = None) -> str:
    """A cell's name for people: `mlp-64, α = 0.5, train ε = 0.1, L∞, seed 2`. By default, seed 0 goes unsaid.

    `parts` stand in for the model and its training, where their context says more or less than the cell does.
    """
    seeded = [f"seed {cell.seed}"] if seed or (seed is None and cell.seed) else []
    return ", ".join(
        [*((cell.model, *describe_training(cell)) if parts is None else parts), NORM_NAMES[cell.norm], *seeded]
    )


def cell_names(cells: Sequence[Cell]) -> dict[Cell, str]:
    """With the seed, if the cells have several."""
    several_seeds = len({cell.seed for cell in cells}) > 1
    return {cell: describe(cell, several_seeds) for cell in cells}


@dataclass(frozen=True)
class CellSummary:
    """A cell's `worst` curve in a few numbers."""

    cell: Cell
    clean: float
    median_epsilon: float | None  # The smallest ε of the grid that breaks half of all rows, if any does.
    area: float  # Under the curve, as a share of the sweep's width.
    open_rows: int | None  # The most rows that are neither broken nor certified at any one ε; None if not certified.
    dual_norm: float | None = None  # Linear models: the largest fall in a margin for each unit of ε.
    carriers: tuple[tuple[str, float], ...] = ()  # The features with the largest shares in the vulnerability.
    searchable: bool = True  # Branch and bound applies to the model, so a longer search may narrow its band.


@dataclass(frozen=True)
class Gate:
    """The verdict on an `expect` entry, or on one curve of a comparison."""

    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class SelfCheck:
    """A sign that a result says less than it seems to."""

    text: str
    undermines: bool = False  # The whole result is in doubt, so the headline starts with this.

    def likewise(self, others: int) -> SelfCheck:
        """The check, if it also stands for this many others of its kind."""
        return SelfCheck(f"{self.text} Likewise for {others} more.", self.undermines) if others else self


@dataclass(frozen=True)
class ColumnUnit:
    """What ε means for one column of the data. A column that neither `rises` nor `falls` has no unit."""

    name: str
    unit: float | None
    rises: bool
    falls: bool
    step: float = 0.0  # It moves by whole multiples of this, or freely at 0.
    width: float | None = None  # Between its bounds, unless they are the data's own extremes, which are private.
    share: float | None = None  # Its `reach`, where that is a share of the row's value. Any other is part of `width`.
    category: bool = False  # It holds categories, and its unit and step are one change.


@dataclass(frozen=True)
class ColumnChange:
    """How many examples change a column, and how many of those do so in the `typical` way.

    That is the commonest new category, or the median move in the commoner direction.
    """

    name: str
    rows: int
    typical_rows: int
    typical: str | float | None  # None for a category that only a few private rows hold.


@dataclass(frozen=True)
class Successes:
    """What a cell's attackers win. Only the `rows` that attack and are right when clean count."""

    cell: Cell
    rivals: tuple[str, ...]  # The classes that they are taken for, unless any other will do.
    rows: int
    broken: Mapping[float, int]  # At each ε.
    unproved: Mapping[float, int]  # The most that any attack could break.
    epsilon: float
    changes: tuple[ColumnChange, ...]  # The most used in the examples within `epsilon`.


@dataclass(frozen=True)
class Distances:
    """The smallest breaking ε of a cell's `rows` that attack and are right when clean.

    `percentiles` has the 1st to the 100th for each attack, for `worst` (the closest example) and for `certified` (the
    proved bound). A row with no example counts as +∞.
    """

    cell: Cell
    rows: int
    percentiles: Mapping[str, tuple[float, ...]]
    settled: int  # The rows whose two values are within 1% of each other.

    def median(self, method: str = "worst") -> float:
        return self.percentiles[method][49]


@dataclass(frozen=True)
class Transfer:
    """How many of the test `rows` the `target` still gets right, on the examples that were made on the `source`."""

    source: Cell
    target: Cell
    attack: str
    rows: int
    correct: Mapping[float, int]  # At each ε.


@dataclass(frozen=True)
class Results:
    name: str
    units: Mapping[str, str]  # By norm, what ε is measured in, such as "standard deviations".
    records: tuple[Record, ...]
    overviews: tuple[CellSummary, ...] = ()
    gates: tuple[Gate, ...] = ()
    self_checks: tuple[SelfCheck, ...] = ()
    notices: tuple[str, ...] = ()  # What was done to the data, such as filled cells and frozen text columns.
    spec: str = ""
    class_records: tuple[Record, ...] = ()  # The rows of classes.csv.
    columns: Mapping[str, tuple[ColumnUnit, ...]] = field(default_factory=dict)  # By norm.
    varying: tuple[str, ...] = ()  # In a merged report, the extra keys by which the runs' records differ.
    private: bool = False  # The rows are the user's own, and the files that get shared may not quote them.
    attackers: tuple[str, ...] = ()  # The classes whose rows attack, unless all do.
    successes: tuple[Successes, ...] = ()
    distances: tuple[Distances, ...] = ()
    transfers: tuple[Transfer, ...] = ()
    merged: tuple[Results, ...] = ()  # Two runs can have the same cell, so each keeps its own summaries and the like.

    @property
    def runs(self) -> tuple[Results, ...]:
        return self.merged or (self,)

    @property
    def unit(self) -> str:
        """All norms but L0 share one. L0's is given only if it is alone."""
        return self.units[min(self.units, key=lambda norm: norm == "l0")]

    @property
    def checks(self) -> tuple[str, ...]:
        return tuple(check.text for check in self.self_checks)

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)


@dataclass(frozen=True)
class RunOutput:
    """All that a run gives. Arrays stay packed, so that a cached run can be published without importing numpy."""

    results: Results
    files: dict[str, bytes]
    rows: bytes  # Each cell's RowResults, pickled.
    examples: dict[Cell, bytes]  # Each cell's .npz file, if examples are saved.
