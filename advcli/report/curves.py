"""Records regrouped as curves, with the seeds of a model taken together."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

from advcli.classes import clean_counts, given_up
from advcli.report.text import number, plain, shorten
from advcli.results import NORM_NAMES, Cell, Record, Results, cell_of, describe, describe_training, grouped

WORST, CERTIFIED = "worst", "certified"
SETTINGS = ("dataset", "model", "norm", "alpha", "train_norm", "train_epsilon")
UNEQUAL = 1.5  # From this ratio of the largest class to the smallest, overall accuracy can hide a class.


@dataclass(frozen=True)
class Curve:
    """At each ε, a share for each seed."""

    shares: tuple[tuple[float, ...], ...]

    @property
    def varies(self) -> bool:
        """Whether the seed made any difference. It makes none to a convex fit under a fixed attack."""
        return any(min(seeds) < max(seeds) for seeds in self.shares)

    def mean(self, at: int) -> float:
        return math.fsum(self.shares[at]) / len(self.shares[at])

    def deviation(self, at: int) -> float:
        """The sample standard deviation over the seeds."""
        mean, shares = self.mean(at), self.shares[at]
        return math.sqrt(sum((share - mean) ** 2 for share in shares) / max(len(shares) - 1, 1))


@dataclass(frozen=True)
class ClassCurves:
    name: str
    rows: int
    worst: Curve
    certified: Curve | None


@dataclass(frozen=True)
class Subject:
    """One model under one norm, over all its seeds."""

    cells: tuple[Cell, ...]
    family: tuple[str, ...]  # The model's name, and what sets its run apart in a merged report.
    training: tuple[str, ...]  # α and the training threat, where they say anything.
    rows: int
    grid: tuple[float, ...]
    accuracy: Mapping[str, Curve]  # The attacks, then `worst`, then `certified`.
    hits: Mapping[str, Curve]
    classes: Sequence[ClassCurves]  # Empty where a merged folder has no counts by class.
    given_up: str | None  # A class that the model has given up under some seed.

    @property
    def unequal_classes(self) -> bool:
        sizes = [each.rows for each in self.classes]
        return bool(sizes) and max(sizes) >= UNEQUAL * min(sizes)

    @property
    def commonest_class(self) -> ClassCurves:
        return max(self.classes, key=lambda each: each.rows)

    @property
    def base_rate(self) -> float:
        """The accuracy of always answering the commonest class, which no attack can lower."""
        return self.commonest_class.rows / self.rows

    @property
    def weakest_class(self) -> ClassCurves:
        """The class whose `worst` is lowest over the whole sweep."""
        return min(self.classes, key=lambda each: sum(map(sum, each.worst.shares)))

    @property
    def cell(self) -> Cell:
        return self.cells[0]

    @property
    def parts(self) -> tuple[str, ...]:
        return self.family + self.training

    @property
    def label(self) -> str:
        return ", ".join(self.parts)

    @property
    def title(self) -> str:
        """For what shows the first seed alone."""
        return describe(self.cell, len(self.cells) > 1, self.parts)

    @property
    def attacks(self) -> list[str]:
        return [method for method in self.accuracy if method not in (WORST, CERTIFIED)]

    @property
    def clean(self) -> float:
        return self.accuracy[WORST].mean(0)

    def bracket(self, epsilon: float) -> tuple[float | None, float]:
        """What is proved, if anything was, and what the attacks leave."""
        at, certified = self.grid.index(epsilon), self.accuracy.get(CERTIFIED)
        return certified.mean(at) if certified else None, self.accuracy[WORST].mean(at)


def by_norm(subjects: Iterable[Subject]) -> dict[str, list[Subject]]:
    """Keyed by the norm's printed name, L∞ first."""
    groups = grouped(subjects, lambda subject: subject.cell.norm)
    return {name: groups[norm] for norm, name in NORM_NAMES.items() if norm in groups}


def gather(results: Results) -> list[Subject]:
    """The subjects, each model's ordinary training first."""
    extras = list(results.varying)
    one_seed = itemgetter(*SETTINGS, "seed", *extras)
    sweeps = list(grouped(results.records, one_seed).values())
    class_sweeps = grouped(results.class_records, one_seed)
    named = ["dataset", *extras] if len({sweep[0]["dataset"] for sweep in sweeps}) > 1 else extras
    hardened = {sweep[0]["model"] for sweep in sweeps if sweep[0]["alpha"] < 1}

    # Seeds are averaged only where they were measured alike.
    def kind(sweep: list[Record]) -> Hashable:
        return itemgetter(*SETTINGS, *extras)(sweep[0]), tuple(map(itemgetter("method", "epsilon"), sweep))

    subjects = []
    for seeds in grouped(sweeps, kind).values():
        by_class = [class_sweeps.get(one_seed(sweep[0]), []) for sweep in seeds]
        subjects.append(_subject(seeds, by_class, named, hardened))
    return [
        subject
        for family in grouped(subjects, lambda subject: subject.family).values()
        for subject in sorted(family, key=lambda subject: -subject.cell.alpha)
    ]


def _subject(
    sweeps: list[list[Record]], class_sweeps: list[list[Record]], named: Sequence[str], hardened: set[str]
) -> Subject:
    first = sweeps[0][0]
    cells = tuple(cell_of(sweep[0]) for sweep in sweeps)
    family = [first["model"], *(_setting(key, first[key]) for key in named if first.get(key) not in (None, ""))]

    # A point is one method at one ε, with a record for each seed.
    points = sorted(zip(*sweeps, strict=True), key=lambda point: point[0]["epsilon"])
    methods = grouped(points, lambda point: str(point[0]["method"]))
    order = sorted(methods, key=lambda method: (method == CERTIFIED, method == WORST, method == "auto"))

    def curves(field: str) -> dict[str, Curve]:
        read = itemgetter(field)
        return {
            method: Curve(tuple(tuple(map(read, point)) for point in methods[method]))
            for method in order
            if None not in map(read, methods[method][0])
        }

    class_records = [record for sweep in class_sweeps for record in sweep]
    lost = [found.name for counts in clean_counts(class_records).values() if (found := given_up(counts))]
    return Subject(
        cells=cells,
        family=tuple(shorten(plain(part), 100) for part in family),
        training=describe_training(cells[0], ordinary=first["model"] in hardened),
        rows=first["rows"],
        grid=tuple(point[0]["epsilon"] for point in methods[WORST]),
        accuracy=curves("accuracy"),
        hits=curves("target_hit"),
        classes=_class_curves(class_records) if all(class_sweeps) else (),
        given_up=lost[0] if lost else None,
    )


def _class_curves(class_records: list[Record]) -> list[ClassCurves]:
    found = []
    for name, records in grouped(class_records, itemgetter("class")).items():
        curves = {}
        for method, points in grouped(records, itemgetter("method")).items():
            seeds = grouped(points, itemgetter("epsilon")).values()
            curves[method] = Curve(tuple(tuple(record["accuracy"] for record in each) for each in seeds))
        found.append(ClassCurves(name, records[0]["rows"], curves[WORST], curves.get(CERTIFIED)))
    return found


def _setting(key: str, value: object) -> str:
    return f"{key} = {number(value, 12) if isinstance(value, float) else value}"


def focus(subjects: Sequence[Subject]) -> float | None:
    """The ε at which subjects of one norm are compared, or None if they share none above 0.

    It is the nearest to the (middle) training ε, or else the one that best halves the strongest model's accuracy.
    """
    shared = sorted(set.intersection(*(set(subject.grid) for subject in subjects)) - {0})
    cells = [subject.cell for subject in subjects]
    trained = sorted({cell.train_epsilon for cell in cells if cell.train_epsilon and cell.train_norm == cell.norm})
    if trained:
        return min(shared, key=lambda epsilon: abs(epsilon - trained[len(trained) // 2]), default=None)
    best = dict.fromkeys(shared, 0.0)
    for subject in subjects:
        for at, epsilon in enumerate(subject.grid):
            if epsilon in best:
                best[epsilon] = max(best[epsilon], subject.accuracy[WORST].mean(at))
    half = max(subject.clean for subject in subjects) / 2
    return min(reversed(shared), key=lambda epsilon: abs(best[epsilon] - half), default=None)
