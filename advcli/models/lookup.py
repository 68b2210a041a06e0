"""A column of categories as a lookup table: what each category makes of a model's inputs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.categories import CategoryRule, DataCategories, data_categories, held_categories
from advcli.data.dataset import NUMBER, Dataset, listed
from advcli.data.matrix import narrowed
from advcli.data.words import tidy
from advcli.errors import InputError
from advcli.models.derived import derive
from advcli.models.encoding import ColumnEncoding, Encoding, column_inputs, columns_read, fill_value
from advcli.models.matching import MISSING, UNSEEN, as_numbers, match_categories, match_key
from advcli.threat.categories import CategoryColumn

MOST_CHANGING_CATEGORIES = 3_000
"""In a column that can change. A one-hot table of as many takes 36 MB, and every task gets a copy."""


@dataclass(frozen=True)
class Lookup:
    """`names` are the categories that a value can become: those of the data that the model takes, and then its own."""

    rule: CategoryRule
    column: CategoryColumn
    names: tuple[str, ...]
    data: DataCategories
    taken: Ints  # The positions in `data` of the first names.

    def held(self, rows: Floats) -> Ints:
        """The position of each row's category in `names`. A missing cell comes after them."""
        positions: Ints = np.full(len(self.data.names) + 1, len(self.names))
        positions[self.taken] = np.arange(len(self.taken))
        return positions[held_categories(self.rule, self.data, rows)]


def lookups(rules: Sequence[CategoryRule], encoding: Encoding, dataset: Dataset, l0: bool) -> tuple[Lookup, ...]:
    """One for each rule whose column the model reads."""
    read = columns_read(encoding, dataset)
    return tuple(_lookup(rule, encoding, read, dataset, l0) for rule in rules if read.keys() & rule.places)


def held_in(tables: Sequence[Lookup], rows: Floats) -> Ints | None:
    """For rows of the data set, the `held` that `Threat.room` takes."""
    return np.column_stack([lookup.held(rows) for lookup in tables]) if tables else None


def check_order(rule: CategoryRule, encodings: Collection[Encoding], dataset: Dataset) -> None:
    """An order must name every category of the data and of the models, and no other."""
    if rule.order is None:
        return
    data = data_categories(rule, dataset)
    known = list(data.names)
    for encoding in encodings:
        read = columns_read(encoding, dataset)
        if not rule.joined and rule.places[0] in read:
            column, _ = read[rule.places[0]]
            known += [column.categories[at] for at in _only_in_model(column, data, dataset, rule.places[0])]
    places = _places(rule.order, known)
    tip = f"its categories are {listed(list(dict.fromkeys(known)), 20)}"
    if unknown := [name for place, name in enumerate(rule.order) if place not in places]:
        raise InputError(f"`{rule.name}` has no category {listed(unknown)}", rule.order_at, tip)
    if lacking := [name for name, place in zip(known, places, strict=True) if place < 0]:
        raise InputError(f"the order of `{rule.name}` leaves out {listed(lacking)}", rule.order_at, tip)


def _lookup(
    rule: CategoryRule, encoding: Encoding, read: dict[int, tuple[ColumnEncoding, int]], dataset: Dataset, l0: bool
) -> Lookup:
    data = data_categories(rule, dataset)
    names = list(data.names)
    tables: list[Floats] = []
    inputs: list[int] = []
    accepted = np.ones(len(names), bool)
    for place, cells in zip(rule.places, data.cells.T, strict=True):
        if place not in read:
            continue
        column, start = read[place]
        own = [] if rule.joined else _only_in_model(column, data, dataset, place)
        names += [column.categories[at] for at in own]
        if len(names) > MOST_CHANGING_CATEGORIES:
            message = f"`{rule.name}` has {len(names):,} categories; up to {MOST_CHANGING_CATEGORIES:,} can change"
            raise InputError(message, "threat", "list it under `threat.frozen`, or group its categories")
        # The table's rows are the data's categories, then the model's own, and last a missing cell.
        cells = np.concatenate([cells, [np.nan]]).astype(dataset.x_test.dtype)
        found = match_categories(column.categories, column.case_sensitive, dataset, place, cells)
        if column.strict:
            accepted &= ~np.isin(found[:-1], [UNSEEN] if column.flag else [UNSEEN, MISSING])
        numbers = np.zeros(len(names) + 1)
        if column.number:
            values = as_numbers(dataset, place, cells)
            numbers = np.insert(values.astype(float), -1, [float(match_key(column.categories[at])) for at in own])
            numbers[np.isnan(numbers)] = fill_value(column, dataset, place)
        tables.append(column_inputs(column, numbers, np.insert(found, -1, own)))
        inputs += range(start, start + len(column.features))
    inputs, table = _with_derived(encoding, inputs, np.hstack(tables))
    kept = np.append(accepted, np.ones(len(names) - len(accepted) + 1, bool))
    kept[:-1] &= np.isfinite(table[:-1]).all(axis=1)
    names = [name for name, keep in zip(names, kept, strict=False) if keep]
    places = None if rule.order is None else np.array(_places(rule.order, names))
    table = narrowed(np.where(np.isfinite(table), table, 0)[kept])
    lookup = CategoryColumn(np.array(inputs), table, 1.0 if l0 else rule.cost, places, rule.steps, counts_once=l0)
    return Lookup(rule, lookup, tuple(names), data, np.flatnonzero(kept[: len(accepted)]))


def _with_derived(encoding: Encoding, inputs: list[int], table: Floats) -> tuple[list[int], Floats]:
    """A table of some columns' inputs, joined by all that the model derives from those."""
    inputs, own = list(inputs), []
    for each in encoding.derived:
        if len(each.reads) and set(each.reads.tolist()) <= set(inputs):
            own.append(each)
            inputs += each.inputs
    if not own:
        return inputs, table
    x = np.zeros((len(table), len(encoding.features)))
    x[:, inputs[: table.shape[1]]] = table
    derive(own, x)
    return inputs, x[:, inputs]


def _only_in_model(column: ColumnEncoding, data: DataCategories, dataset: Dataset, place: int) -> list[int]:
    """The positions of the model's categories that no row holds, leaving out mere spellings and words for a gap."""
    cells = data.cells[:, 0].astype(dataset.x_test.dtype)
    found = match_categories(column.categories, column.case_sensitive, dataset, place, cells)
    key = tidy if column.case_sensitive else match_key
    seen = {key(column.categories[at]) for at in found.tolist() if at >= 0}
    own = []
    for at, name in enumerate(column.categories):
        readable = not column.number or NUMBER.fullmatch(match_key(name))
        if key(name) not in seen and match_key(name) not in ("", "nan") and readable:
            seen.add(key(name))
            own.append(at)
    return own


def _places(order: Sequence[str], names: Sequence[str]) -> list[int]:
    """Each name's place in the order, or −1."""
    exact, loose = ({key(name): place for place, name in enumerate(order)} for key in (tidy, match_key))
    return [exact.get(tidy(name), loose.get(match_key(name), -1)) for name in names]
