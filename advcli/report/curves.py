"""Records regrouped as curves, with the seeds of a model taken together."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from advcli.classes import clean_counts, given_up
from advcli.report.text import number, plain, shorten
from advcli.results import CELL, NORM_NAMES, Cell, Record, Results, cell_of, describe, describe_training, grouped

UNEQUAL = 1.5  # From this ratio of the largest class to the smallest, overall accuracy can hide a class.


@dataclass(frozen=True)
class Curve:
    shares: Mapping[float, Sequence[float]]  # At each ε, a share for each seed.

    @property
    def varies(self) -> bool:
        """Whether the seed made any difference. It makes none to a convex fit under a fixed attack."""
        return any(min(seeds) < max(seeds) for seeds in self.shares.values())

    def mean(self, epsilon: float) -> float:
        return math.fsum(self.shares[epsilon]) / len(self.shares[epsilon])


@dataclass(frozen=True)
class Bracket:
    """The curves of a set of test rows, by method: the attacks, then `worst`, then `certified`."""

    rows: int
    accuracy: Mapping[str, Curve]

    @property
    def clean(self) -> float:
        return self.worst(0)

    @property
    def exact(self) -> bool:
        """Whether the proofs meet the attacks at every ε, under every seed."""
        return self.accuracy.get("certified") == self.accuracy["worst"]

    def worst(self, epsilon: float) -> float:
        return self.accuracy["worst"].mean(epsilon)

    def certified(self, epsilon: float) -> float | None:
        return self.accuracy["certified"].mean(epsilon) if "certified" in self.accuracy else None


@dataclass(frozen=True)
class ModelCurves(Bracket):
    """One model under one norm, over all its seeds."""

    cells: tuple[Cell, ...]
    family: tuple[str, ...]  # The model's name, and what sets its run apart in a merged report.
    training: tuple[str, ...]  # α, the training threat and its attack, where they say anything.
    target_hits: Mapping[str, Curve]
    classes: Mapping[str, Bracket]  # Empty where a merged folder has no counts by class.
    given_up: str | None  # A class that the model has given up under some seed.
    attackers: tuple[str, ...] = ()  # As in Results.

    @property
    def cell(self) -> Cell:
        return self.cells[0]

    @property
    def label_parts(self) -> tuple[str, ...]:
        return self.family + self.training

    @property
    def label(self) -> str:
        return ", ".join(self.label_parts)

    @property
    def name_in_sentence(self) -> str:
        name, *settings = self.label_parts
        return f"{name} ({', '.join(settings)})" if settings else name

    @property
    def first_seed_label(self) -> str:
        return describe(self.cell, len(self.cells) > 1, self.label_parts)

    @property
    def grid(self) -> tuple[float, ...]:
        return tuple(self.accuracy["worst"].shares)

    @property
    def attacks(self) -> list[str]:
        return [method for method in self.accuracy if method not in ("worst", "certified")]

    @property
    def unequal_classes(self) -> bool:
        sizes = [each.rows for each in self.classes.values()]
        return bool(sizes) and max(sizes) >= UNEQUAL * min(sizes)

    @property
    def commonest_class(self) -> str:
        return max(self.classes, key=lambda name: self.classes[name].rows)

    @property
    def base_rate(self) -> float:
        """The accuracy of always answering the commonest class, which no attack can lower."""
        return self.classes[self.commonest_class].rows / self.rows

    @property
    def weakest_class(self) -> str:
        """The class whose `worst` is lowest over the whole sweep, among those that attack."""
        names = [name for name in self.attackers if name in self.classes] or list(self.classes)
        return min(names, key=lambda name: sum(map(self.classes[name].worst, self.grid)))


def model_curves(results: Results) -> list[ModelCurves]:
    """Each family's ordinary training comes first."""
    settings = itemgetter("dataset", *(column for column in CELL if column != "seed"), *results.varying)
    sweeps = grouped(results.records, lambda record: (settings(record), record["seed"]))
    class_sweeps = grouped(results.class_records, lambda record: (settings(record), record["seed"]))
    several_datasets = len({record["dataset"] for record in results.records}) > 1
    label_keys = ("dataset", *results.varying) if several_datasets else results.varying
    hardened = {record["model"] for record in results.records if record["alpha"] < 1}

    def measured(key: tuple[Hashable, int]) -> Hashable:
        """Seeds are averaged only where they were measured alike."""
        return key[0], frozenset(map(itemgetter("method", "epsilon"), sweeps[key]))

    models = []
    for seeds in grouped(sweeps, measured).values():
        records = [record for key in seeds for record in sweeps[key]]
        counted = all(key in class_sweeps for key in seeds)
        class_records = [record for key in seeds for record in class_sweeps[key]] if counted else []
        model = _model(records, class_records, label_keys, records[0]["model"] in hardened)
        models.append(replace(model, attackers=results.attackers))
    families = grouped(models, lambda model: model.family).values()
    return [model for family in families for model in sorted(family, key=lambda model: -model.cell.alpha)]


def _model(
    records: list[Record], class_records: list[Record], label_keys: Sequence[str], hardened: bool
) -> ModelCurves:
    first = records[0]
    family = [first["model"], *(_setting(key, first[key]) for key in label_keys if first[key] not in (None, ""))]
    classes = grouped(class_records, itemgetter("class"))
    lost = [found.name for counts in clean_counts(class_records).values() if (found := given_up(counts))]
    return ModelCurves(
        rows=first["rows"],
        accuracy=_curves(records, "accuracy"),
        cells=tuple(map(cell_of, {record["seed"]: record for record in records}.values())),
        family=tuple(shorten(plain(part), 100) for part in family),
        training=describe_training(cell_of(first), ordinary=hardened),
        target_hits=_curves(records, "target_hit"),
        classes={name: Bracket(own[0]["rows"], _curves(own, "accuracy")) for name, own in classes.items()},
        given_up=lost[0] if lost else None,
    )


def _setting(key: str, value: object) -> str:
    return f"{key} = {number(value, 12) if isinstance(value, float) else value}"


def _curves(records: list[Record], column: str) -> dict[str, Curve]:
    methods = grouped((record for record in records if record[column] is not None), itemgetter("method"))
    curves = {}
    for method in sorted(methods, key=lambda method: (method == "certified", method == "worst", method == "auto")):
        points = sorted(grouped(methods[method], itemgetter("epsilon")).items())
        curves[method] = Curve({epsilon: [record[column] for record in seeds] for epsilon, seeds in points})
    return curves


def by_norm(models: Iterable[ModelCurves]) -> dict[str, list[ModelCurves]]:
    """Keyed by the norm's printed name, L∞ first."""
    groups = grouped(models, lambda model: model.cell.norm)
    return {name: groups[norm] for norm, name in NORM_NAMES.items() if norm in groups}


def comparison_epsilon(models: Sequence[ModelCurves]) -> float | None:
    """The ε at which the models of one norm are compared, or None if they share none above 0.

    It is the nearest to the (middle) training ε, or else the one that best halves the strongest model's accuracy.
    Where only some classes attack, that is on the weakest of them. L0 takes the fewest columns that break a row.
    """
    shared = sorted(set.intersection(*(set(model.grid) for model in models)) - {0})
    cells = [model.cell for model in models]
    trained = sorted({cell.train_epsilon for cell in cells if cell.train_epsilon and cell.train_norm == cell.norm})
    if trained:
        return min(shared, key=lambda epsilon: abs(epsilon - trained[len(trained) // 2]), default=None)
    if cells[0].norm == "l0":
        breaking = [epsilon for epsilon in shared if any(model.worst(epsilon) < model.clean for model in models)]
        return min(breaking or shared[-1:], default=None)
    curves = [model.classes[model.weakest_class] if model.attackers and model.classes else model for model in models]
    half = max(curve.clean for curve in curves) / 2
    best = {epsilon: max(curve.worst(epsilon) for curve in curves) for epsilon in reversed(shared)}
    return min(best, key=lambda epsilon: abs(best[epsilon] - half), default=None)
