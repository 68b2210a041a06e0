"""The spec's `threat.categories`: the columns that hold categories, and the categories that the data hold there."""

from dataclasses import dataclass, replace

import numpy as np

from advcli.arrays import Flags, Floats, Ints, row_sum
from advcli.data.dataset import Dataset, fold, listed
from advcli.data.usage import find_named
from advcli.errors import InputError
from advcli.spec.threat import CategorySpec, ThreatSpec

NO_DUMMY = "none"
"""The category of a row whose dummy columns are all 0."""


@dataclass(frozen=True)
class CategoryRule:
    """A column of categories that can change: one column of the data, or several dummy columns."""

    name: str
    places: tuple[int, ...]
    joined: bool
    cost: float = 1.0
    order: tuple[str, ...] | None = None
    order_at: str = ""  # The place of `order` in the spec.
    steps: tuple[float, float] = (-np.inf, np.inf)  # As in CategoryColumn.


@dataclass(frozen=True)
class DataCategories:
    """The categories that the data hold, and for each of them the `cells` of the rule's columns."""

    names: tuple[str, ...]
    cells: Floats


def declared_categories(threat: ThreatSpec, dataset: Dataset, holds_categories: Flags) -> list[CategoryRule]:
    """A pattern, such as the one that `all` stands for, takes in only the columns that are known to hold categories."""
    specs = threat.categories or {}
    rules = [_joined(threat, dataset, str(name), spec) for name, spec in specs.items() if spec.columns]
    dummies = [place for rule in rules for place in rule.places]
    if "*" in specs and not holds_categories.any():
        tip = "name a column of codes, or join dummy columns as in `categories: {job: {columns: 'job_*'}}`"
        raise InputError("no column holds categories", threat.where("categories"), tip)
    single = {name: spec for name, spec in specs.items() if not spec.columns}
    named = find_named(threat, dataset, ("categories",), single, holds_categories, any_by_name=True)
    if twice := [dataset.columns[place] for place in dummies if named.exact[place] or dummies.count(place) > 1]:
        message = f"`threat.categories` takes in {listed(list(dict.fromkeys(twice)))} twice"
        raise InputError(message, threat.where("categories"), "a column belongs to one entry")
    for place, spec in named.values.items():
        if place not in dummies:
            rules.append(_with_settings(single_column(dataset, place), spec, threat, named.entries[place]))
    return rules


def single_column(dataset: Dataset, place: int) -> CategoryRule:
    return CategoryRule(dataset.columns[place], (place,), joined=False)


def _with_settings(rule: CategoryRule, spec: CategorySpec, threat: ThreatSpec, entry: object) -> CategoryRule:
    return replace(rule, cost=spec.cost or 1.0, order=spec.order, order_at=threat.where("categories", entry, "order"))


def _joined(threat: ThreatSpec, dataset: Dataset, name: str, spec: CategorySpec) -> CategoryRule:
    path = ("categories", name, "columns")
    numbers = ~dataset.flags(dataset.categories)
    places = np.flatnonzero(find_named(threat, dataset, path, spec.columns or (), numbers).flags).tolist()
    members = [dataset.columns[place] for place in places]
    if fold(name) in set(map(fold, dataset.file_columns or dataset.columns)).difference(map(fold, members)):
        raise InputError(f"`{name}` is another column's name", threat.where(*path[:2]), "call the dummies otherwise")
    if not are_dummies(dataset, places):
        tip = "each must be 0 or 1 in every row, and no row may have a 1 in two of them"
        raise InputError(f"{listed(members)} are not the dummies of one column", threat.where(*path), tip)
    return _with_settings(CategoryRule(name, tuple(places), joined=True), spec, threat, name)


def are_dummies(dataset: Dataset, places: list[int]) -> bool:
    parts = (part[:, places] for part in dataset.parts)
    return all(((cells == 0) | (cells == 1)).all() and (row_sum(cells) <= 1).all() for cells in parts)


def data_categories(rule: CategoryRule, dataset: Dataset) -> DataCategories:
    place = rule.places[0]
    if rule.joined:
        names = [dataset.columns[place] for place in rule.places]
        if len(names) == 1 or any(not part[:, rule.places].any(axis=1).all() for part in dataset.parts):
            names.append(NO_DUMMY)
        return DataCategories(tuple(names), np.eye(len(names), len(rule.places)))
    if place in dataset.categories:
        texts = dataset.categories[place]
        return DataCategories(texts, np.arange(len(texts), dtype=float)[:, None])
    values = np.unique(np.concatenate([part[:, place] for part in dataset.parts]))
    values = values[~np.isnan(values)]
    return DataCategories(tuple(fold(str(value)) for value in values), values[:, None])


def held_categories(rule: CategoryRule, known: DataCategories, rows: Floats) -> Ints:
    """The position of each row's category among those of the data, or −1 where its cell is missing."""
    cells = rows[:, rule.places]
    if rule.joined:
        return np.where(cells.any(axis=1), cells.argmax(axis=1), len(rule.places))
    return np.where(np.isnan(cells[:, 0]), -1, np.searchsorted(known.cells[:, 0], cells[:, 0]))
