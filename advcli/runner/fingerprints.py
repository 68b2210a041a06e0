"""The digests in run.json, which hold from machine to machine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import slices
from advcli.data.categories import CategoryRule, data_categories
from advcli.data.dataset import Dataset, find_class, fold
from advcli.data.rules import ResolvedThreat
from advcli.data.words import kept_apart, tidy
from advcli.digests import digest
from advcli.runner.pickling import array_digest


def rows_fingerprint(dataset: Dataset) -> str:
    """Of the test rows' values to float32, and their labels. How the file spells or orders its columns is left out."""
    order = _column_order(dataset)
    parts = []
    for part in slices(len(dataset.x_test), 4096):
        x = dataset.x_test[part].astype(np.float32) + np.float32(0)  # Adding zero turns −0 into 0.
        for place, categories in dataset.categories.items():
            x[:, place] = _codes((*categories, ""))[np.nan_to_num(x[:, place], nan=-1).astype(int)]
        x[np.isnan(x)] = np.inf
        parts.append(array_digest(x.take(order, axis=1)))
    return digest(*parts, array_digest(_codes(dataset.classes)[dataset.y_test]))


def threat_fingerprint(
    dataset: Dataset,
    threat: ResolvedThreat,
    attackers: Sequence[str] | None = None,
    rivals: Sequence[str] | None = None,
) -> str:
    """To eight digits, since a deviation's last bits depend on the machine. An anchor is 0 or the lower bound.

    A model's own categories are left out: a successor that knows more of them faces the same threat.
    """
    rules = threat.compared
    columns = [rules.unit, rules.low, rules.high, rules.rises, rules.falls, rules.step]
    if rules.reach is not None and rules.relative is not None:
        columns += [rules.reach, rules.relative]
    parts = [" ".join(f"{value:.8g}" for column in columns for value in column[_column_order(dataset)].tolist())]
    parts += sorted(_category_rule(rule, dataset) for rule in threat.categories)
    for key, labels in (("from", attackers), ("to", rivals)):
        if labels is not None:
            known = [(find_class(dataset, label), label) for label in labels]
            parts.append(f"{key} {sorted({fold(label if at is None else dataset.classes[at]) for at, label in known})}")
    return digest(*parts)


def _category_rule(rule: CategoryRule, dataset: Dataset) -> str:
    columns = sorted(fold(dataset.columns[place]) for place in rule.places)
    categories = sorted(map(fold, data_categories(rule, dataset).names))
    return repr(
        (columns, categories, rule.cost, rule.order and list(map(fold, rule.order)), list(map(float, rule.steps)))
    )


def _column_order(dataset: Dataset) -> list[int]:
    places = range(len(dataset.columns))
    return sorted(places, key=lambda place: fold(dataset.columns[place])) if dataset.named else list(places)


def _codes(names: tuple[str, ...]) -> NDArray[np.int32]:
    """A number for each name, which float32 holds exactly. Spelling counts only where it tells two names apart."""
    apart = kept_apart(names)
    keys = [tidy(name) if fold(name) in apart else fold(name) for name in names]
    return np.array([int(digest(key)[:6], 16) for key in keys], np.int32)
