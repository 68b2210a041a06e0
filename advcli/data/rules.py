"""The spec's `threat`, worked out for each column of a data set and for the models that read it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from advcli.arrays import Flags
from advcli.data.categories import CategoryRule, declared_categories, single_column
from advcli.data.dataset import Dataset, listed
from advcli.data.number_rules import number_rules, within_span
from advcli.data.units import Units, resolve_units
from advcli.data.usage import ColumnUse, NamedColumns, find_named, names
from advcli.errors import InputError
from advcli.spec.threat import ThreatSpec
from advcli.threat.rules import ColumnRules

NUMBER_KEYS = ("units", "bounds", "integer")
ORDER_KEYS = ("increase_only", "decrease_only", "reach")  # For numbers, and for categories that have an order.


@dataclass(frozen=True)
class ResolvedThreat:
    """`rules` say which numbers move, and `categories` which categories.

    `compared` is the same as `rules`, but leaves free the columns that were frozen only because no model gives them
    weight. That changes no result, so it must not make two runs' threats differ.
    """

    rules: ColumnRules
    compared: ColumnRules
    categories: tuple[CategoryRule, ...]
    unit_name: str
    notices: tuple[str, ...]


def resolve_threat(threat: ThreatSpec, dataset: Dataset, use: ColumnUse, l0: bool = False) -> ResolvedThreat:
    """L0 differs from the other norms: it needs no units, frees the categories, and gives every number an end."""
    text = dataset.flags(dataset.categories)
    declared = declared_categories(threat, dataset, text | use.one_hot)
    numbers = ~text & ~_columns_of(declared, dataset)
    named = _find_keys(threat, dataset, numbers, declared)
    _check_clashes(threat, dataset, named)
    frozen = named["frozen"].flags
    if threat.only is not None:
        frozen = frozen | ~named["only"].flags
    coded = use.one_hot & numbers & ~frozen
    _check_coded(threat, dataset, coded, named, use)
    moves = numbers & ~frozen & ~coded

    undeclared = (text | coded) & ~_columns_of(declared, dataset)
    if not l0:
        undeclared &= named["only"].exact
    declared += [single_column(dataset, place) for place in np.flatnonzero(undeclared).tolist()]
    categories = sorted(_changing(threat, declared, named, frozen), key=lambda rule: rule.places)
    rules, pairs = number_rules(threat, dataset, named, use, numbers, moves)
    spanned = np.zeros(len(moves), bool)
    if l0:
        rules, spanned = within_span(rules, dataset)
    has_room = (rules.high > rules.low) & (rules.high - rules.low >= rules.step) & (rules.furthest(rules.unit) > 0)
    if not (categories or (rules.moves & has_room).any()):
        message = "nothing can move: every column is frozen, holds categories, or has no room between its bounds"
        raise InputError(message, threat.where(), "leave a column of numbers free, or list one under `categories`")

    if l0:
        units = Units(rules.unit, ~rules.moves, "changed pixels" if dataset.image_shape else "changed columns", ())
    else:
        units = resolve_units(threat, dataset, named["units"].values, moves, use)
    compared = replace(rules, unit=units.size)
    rules = replace(compared, rises=rules.rises & ~units.idle, falls=rules.falls & ~units.idle)
    fixed = ~_columns_of(categories, dataset)
    fixed_text = text & fixed
    if l0 or threat.only is not None:  # Then it is no surprise that a frozen column is fixed.
        fixed_text &= ~frozen
    with np.errstate(invalid="ignore"):  # A share of 0, of a column with no bounds.
        stuck = moves & (rules.furthest(np.maximum(-rules.low, rules.high)) < rules.step)
    remarks = {
        "text columns are categories, and frozen": fixed_text,
        "the model takes these columns' numbers for categories, so they are frozen as text is": coded & fixed,
        "these columns take only the two values that they hold, unless `threat.bounds` names them": pairs,
        "the model takes these columns as integers, so they move in whole steps": use.integer & moves & ~pairs,
        "`threat.reach` is less than one step in these columns, so they cannot move": stuck,
        "where they have no bound and no `reach`, these columns stay within the span of the data": spanned,
    }
    notices = [f"{remark}: {names(dataset, columns)}" for remark, columns in remarks.items() if columns.any()]
    if categories:
        notices.append(f"these columns can change their category: {listed([rule.name for rule in categories])}")
    return ResolvedThreat(rules, compared, tuple(categories), units.name, (*units.notices, *notices))


def _columns_of(rules: list[CategoryRule], dataset: Dataset) -> Flags:
    return dataset.flags(place for rule in rules for place in rule.places)


def _find_keys(
    threat: ThreatSpec, dataset: Dataset, numbers: Flags, declared: list[CategoryRule]
) -> dict[str, NamedColumns]:
    """The columns that each key names. One value for all columns names none."""
    ordered = _columns_of([rule for rule in declared if rule.order], dataset)
    applies = dict.fromkeys(NUMBER_KEYS, numbers) | dict.fromkeys(ORDER_KEYS, numbers | ordered)
    applies |= dict.fromkeys(("only", "frozen"), np.ones_like(numbers))
    joined = {rule.name: rule.places for rule in declared if rule.joined}
    named = {}
    for key, columns in applies.items():
        listing = getattr(threat, key) or ()
        if key in ("units", "bounds", "reach") and not isinstance(listing, Mapping):
            listing = ()
        named[key] = find_named(threat, dataset, (key,), listing, columns, joined)
    return named


def _check_clashes(threat: ThreatSpec, dataset: Dataset, named: Mapping[str, NamedColumns]) -> None:
    """`frozen` may take some columns out of a pattern."""
    clashes = {("increase_only", "decrease_only"): named["increase_only"].flags & named["decrease_only"].flags}
    for key in ("increase_only", "decrease_only", "only"):
        clashes["frozen", key] = named["frozen"].flags & named[key].exact
    for (one, other), clash in clashes.items():
        if clash.any():
            message = f"`{one}` and `{other}` both name {names(dataset, clash)}"
            raise InputError(message, threat.where(other), "keep one rule for each column")


def _check_coded(
    threat: ThreatSpec, dataset: Dataset, coded: Flags, named: Mapping[str, NamedColumns], use: ColumnUse
) -> None:
    """A number that a model encodes as a category is taken for one, unless something says that it is a number."""
    reasons = {f"`threat.{key}` lets it move": named[key].flags for key in (*NUMBER_KEYS, *ORDER_KEYS)}
    reasons["a model also reads it as a number"] = use.real | use.integer | use.trained
    for reason, columns in reasons.items():
        if (clash := coded & columns).any():
            raise InputError(
                f"a model takes {names(dataset, clash)} for categories, so it cannot move as a number; yet {reason}",
                threat.where(),
                "list it under `threat.categories`, or under `threat.frozen` if the attacker cannot change it",
            )


def _changing(
    threat: ThreatSpec, rules: list[CategoryRule], named: Mapping[str, NamedColumns], frozen: Flags
) -> Iterator[CategoryRule]:
    """The rules whose columns are not frozen, each with the steps that it may take along its order."""
    for rule in rules:
        first = rule.places[0]
        flags = np.array([frozen, *(named[key].flags for key in ORDER_KEYS)])[:, list(rule.places)]
        if (flags != flags[:, :1]).any():
            message = f"a rule names only some of the dummy columns of `{rule.name}`"
            raise InputError(message, threat.where("categories", rule.name), f"name `{rule.name}` itself")
        reach = named["reach"].values.get(first, np.inf)
        if isinstance(reach, str):
            message = f"`{rule.name}` holds categories, so its `reach` cannot be a percentage"
            raise InputError(message, threat.where("reach", named["reach"].entries[first]), "give a number of steps")
        if not frozen[first]:
            down = 0 if named["increase_only"].flags[first] else reach
            up = 0 if named["decrease_only"].flags[first] else reach
            yield replace(rule, steps=(-down, up))
