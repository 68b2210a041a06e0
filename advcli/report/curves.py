"""Records regrouped as curves, with the seeds of a model taken together."""

import math
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from advcli.classes import clean_counts, given_up
from advcli.report.text import number, plain
from advcli.results import (
    CELL,
    NORM_NAMES,
    Cell,
    CellSummary,
    Distances,
    Record,
    Results,
    Successes,
    cell_of,
    describe,
    describe_training,
    grouped,
)

UNEQUAL = 1.5  # From this ratio of the largest class to the smallest, overall accuracy can hide a class.


@dataclass(frozen=True)
class SweepCurve:
    shares: Mapping[float, Sequence[float]]  # At each ε, a share for each seed.

    @property
    def varies(self) -> bool:
        """Whether the seed made any difference. It makes none to a convex fit under a fixed attack."""
        return any(min(seeds) < max(seeds) for seeds in self.shares.values())

    def mean(self, epsilon: float) -> float:
        return math.fsum(self.shares[epsilon]) / len(self.shares[epsilon])


@dataclass(frozen=True)
class MethodCurves:
    """The curves of a set of test rows, by method: the attacks, then `worst`, then `certified`."""

    rows: int
    accuracy: Mapping[str, SweepCurve]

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
class ModelCurves(MethodCurves):
    """One model under one norm, over all its seeds."""

    cells: tuple[Cell, ...]
    family: tuple[str, ...]  # The model's name, and what sets its run apart in a merged report.
    training: tuple[str, ...]  # α, the training threat and its attack, where they say anything.
    target_hits: Mapping[str, SweepCurve]
    classes: Mapping[str, MethodCurves]  # Empty where a merged folder has no counts by class.
    given_up: str | None  # A class that the model has given up under some seed.
    summaries: tuple[CellSummary, ...]  # One for each seed.
    distances: tuple[Distances, ...]  # One for each seed that has them.
    successes: Successes | None  # Under the first seed.
    run: Results = field(repr=False)  # That of the first seed, which in a merged report is one of several.

    @property
    def attackers(self) -> tuple[str, ...]:
        return self.run.attackers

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

    def named_curves(self, methods: Container[str]) -> dict[str, SweepCurve]:
        """Those of `methods`. Where the proofs meet the attacks, `worst` and `certified` are one curve, `exact`."""
        names = {"worst": "exact", "certified": "exact"} if self.exact else {}
        return {names.get(method, method): curve for method, curve in self.accuracy.items() if method in methods}

    @property
    def sensitive_features(self) -> tuple[tuple[str, float], ...]:
        """Under the first seed."""
        return self.summaries[0].carriers if self.summaries else ()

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


@dataclass(frozen=True)
class _Sweep:
    """What one run knows of one cell."""

    run: Results
    records: list[Record]
    class_records: list[Record]
    summary: CellSummary | None
    distances: Distances | None
    successes: Successes | None


def model_curves(results: Results) -> list[ModelCurves]:
    """Each family's ordinary training comes first."""
    settings = itemgetter("dataset", *(column for column in CELL if column != "seed"), *results.varying)
    several_datasets = len({record["dataset"] for record in results.records}) > 1
    label_keys = ("dataset", *results.varying) if several_datasets else results.varying
    hardened = {record["model"] for record in results.records if record["alpha"] < 1}

    def measured(sweep: _Sweep) -> Hashable:
        """Seeds are averaged only where they were measured alike."""
        return settings(sweep.records[0]), frozenset(map(itemgetter("method", "epsilon"), sweep.records))

    sweeps = [sweep for run in results.runs for sweep in _sweeps(run)]
    models = [_model(seeds, label_keys, hardened) for seeds in grouped(sweeps, measured).values()]
    families = grouped(models, lambda model: model.family).values()
    return [model for family in families for model in sorted(family, key=lambda model: -model.cell.alpha)]


def _sweeps(run: Results) -> Iterator[_Sweep]:
    columns = itemgetter(*CELL, *run.varying)
    class_records = grouped(run.class_records, columns)
    summaries = {each.cell: each for each in run.overviews}
    successes = {each.cell: each for each in run.successes}
    distances = {each.cell: each for each in run.distances}
    for key, records in grouped(run.records, columns).items():
        cell = cell_of(records[0])
        own = summaries.get(cell), distances.get(cell), successes.get(cell)
        yield _Sweep(run, records, class_records.get(key, []), *own)


def _model(seeds: list[_Sweep], label_keys: Sequence[str], hardened: Container[str]) -> ModelCurves:
    first, run = seeds[0].records[0], seeds[0].run
    records = [record for seed in seeds for record in seed.records]
    counted = all(seed.class_records for seed in seeds)
    class_records = [record for seed in seeds for record in seed.class_records] if counted else []
    classes = grouped(class_records, itemgetter("class"))
    lost = [found.name for counts in clean_counts(class_records).values() if (found := given_up(counts))]
    return ModelCurves(
        rows=first["rows"],
        accuracy=_curves(records, "accuracy"),
        cells=tuple(cell_of(seed.records[0]) for seed in seeds),
        family=tuple(map(plain, [first["model"], *_settings(first, label_keys, has_spec=bool(run.spec))])),
        training=describe_training(cell_of(first), ordinary=first["model"] in hardened),
        target_hits=_curves(records, "target_hit"),
        classes={name: MethodCurves(own[0]["rows"], _curves(own, "accuracy")) for name, own in classes.items()},
        given_up=lost[0] if lost else None,
        summaries=tuple(seed.summary for seed in seeds if seed.summary),
        distances=tuple(seed.distances for seed in seeds if seed.distances),
        successes=seeds[0].successes,
        run=run,
    )


def _settings(record: Record, keys: Sequence[str], has_spec: bool) -> list[str]:
    """Those that the run sets, or else those that it lacks. A `model.` key may just not apply to its kind."""
    values = {key: record[key] for key in keys if record[key] not in (None, "")}
    if has_spec and not values:
        return [f"no {key}" for key in keys if key.startswith(("dataset.", "threat.", "train."))]
    return [f"{key} = {number(value, 12) if isinstance(value, float) else value}" for key, value in values.items()]


def _curves(records: list[Record], column: str) -> dict[str, SweepCurve]:
    methods = grouped((record for record in records if record[column] is not None), itemgetter("method"))
    curves = {}
    for method in sorted(methods, key=lambda method: (method == "certified", method == "worst", method == "auto")):
        points = sorted(grouped(methods[method], itemgetter("epsilon")).items())
        curves[method] = SweepCurve({epsilon: [record[column] for record in seeds] for epsilon, seeds in points})
    return curves


def by_norm(models: Iterable[ModelCurves]) -> dict[str, list[ModelCurves]]:
    """Keyed by the norm's printed name, L∞ first."""
    groups = grouped(models, lambda model: model.cell.norm)
    return {name: groups[norm] for norm, name in NORM_NAMES.items() if norm in groups}


def short_labels(models: Sequence[ModelCurves]) -> tuple[list[str], list[str]]:
    """The parts of their labels that can be said once for all the models, and what is left of each label."""
    trainings = [model.training for model in models if model.cell.training]
    shared = _shared([model.label_parts for model in models])
    alpha_is_shared = False
    # Ordinary training has no ε or attack, so it need not keep those out of the title. A loaded model's are not known.
    if len(trainings) > 1 and all(model.training for model in models):
        alpha_is_shared = len({training[0] for training in trainings}) == len({model.family for model in models}) == 1
        common = _shared([training if alpha_is_shared else training[1:] for training in trainings])
        shared += [part for part in common if part not in shared]
    labels = []
    for model in models:
        training = ("ordinary training",) if alpha_is_shared and not model.cell.training else model.training
        labels.append(", ".join(part for part in model.family + training if part not in shared) or model.family[0])
    return shared, labels


def _shared(labels: Sequence[tuple[str, ...]]) -> list[str]:
    return [part for part in labels[0] if all(part in label for label in labels)]


def by_grid(models: Iterable[ModelCurves]) -> list[tuple[str, list[ModelCurves]]]:
    """The models that share a norm and its ε, each group with the norm's printed name."""
    norms = by_norm(models).items()
    return [(norm, group) for norm, own in norms for group in grouped(own, lambda model: model.grid).values()]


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
