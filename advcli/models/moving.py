"""How a threat's columns move through a model's steps that are not affine, or why they cannot."""

from collections.abc import Collection, Iterator

import numpy as np

from advcli.data.dataset import Dataset, listed
from advcli.data.rules import ResolvedThreat
from advcli.models.derived import Derived, derive
from advcli.models.encoding import Encoding, place_columns
from advcli.models.obstacles import Obstacle
from advcli.threat.curves import BinnedNumber, Curve, CurvedNumber
from advcli.threat.rules import ColumnRules

BOX_NORMS = ("linf", "l0")
"""Under these, how far one number moves does not limit how far another can."""

FREEZE = "list those columns under `threat.frozen`, or leave them out of `threat.only`"
USE_A_BOX = f"ε does not keep its shape through such a step: use `norm: linf` or `l0`; or {FREEZE}"
FREEZE_OR_REPLACE = f"{FREEZE}; docs/models.md lists the steps through which a column can move"
READ_ONCE = f"fit a model that reads each number in one way, with no ensemble round its preprocessing; or {FREEZE}"

LEAST_COST = 1e-300
"""The length of a change of bin under L∞: more than none, and within any ε."""


def obstacles_to(threat: ResolvedThreat, norm: str, encoding: Encoding, dataset: Dataset) -> Iterator[Obstacle]:
    if not encoding.derived:
        return
    places = place_columns(encoding, dataset)
    changing = {place for rule in threat.categories for place in rule.places}
    found: dict[tuple[str, str], list[str]] = {}
    for position, place in enumerate(places):
        if place is None or not (place in changing or threat.rules.moves[place]):
            continue
        own = encoding.derived_from(position) if place in changing else _of_number(position, encoding)
        if unknown := [each for each in own if each.opaque or len(each.columns) > 1]:
            causes = [(each.step, FREEZE_OR_REPLACE) for each in unknown]
        elif place in changing or not own:
            continue
        elif position not in encoding.only_derived or (len(own) > 1 and not _are_bins(own)):
            causes = [(f"{own[0].step} beside another reading of the same number", READ_ONCE)]
        elif not (own[0].monotone or _are_bins(own)):
            causes = [(own[0].step, FREEZE_OR_REPLACE)]
        else:
            causes = [] if norm in BOX_NORMS else [(f"{own[0].step} under {norm}", USE_A_BOX)]
        for cause in dict.fromkeys(causes):
            found.setdefault(cause, []).append(dataset.columns[place])
    for (step, tip), names in found.items():
        columns = "a column that moves" if len(names) == 1 else "columns that move"
        yield Obstacle(f"{step} on {columns} ({listed(names)})", tip)


def _of_number(position: int, encoding: Encoding) -> list[Derived]:
    """What changes with a column's number. What is derived from its missing flag alone does not."""
    changed, own = {encoding.starts[position]}, []
    for each in encoding.derived_from(position):
        if not changed.isdisjoint(each.reads.tolist()):
            changed.update(each.inputs)
            own.append(each)
    return own


def _are_bins(derived: list[Derived]) -> bool:
    return all(each.edges is not None for each in derived)


def curves_and_bins(
    encoding: Encoding, movable: Collection[int], rules: ColumnRules, l0: bool
) -> tuple[list[CurvedNumber], list[BinnedNumber]]:
    """For the `movable` inputs and their rules, in which `obstacles_to` has found nothing."""
    curves, bins = [], []
    entries = {start: entry for entry, start in enumerate(movable)} if encoding.derived else {}
    for position in sorted(encoding.only_derived):
        column, start = encoding.columns[position], encoding.starts[position]
        if not column.number or (entry := entries.get(start)) is None or not (own := _of_number(position, encoding)):
            continue
        own_rules = rules.take(np.array([entry]))
        if _are_bins(own):
            bins.append(_binned(own, entry, start, len(encoding.features), own_rules, l0))
        else:
            assert isinstance(own[0].function, Curve)
            curves.append(CurvedNumber(column.name, own[0].step, entry, own[0].start, own[0].function, own_rules))
    return curves, bins


def _binned(own: list[Derived], entry: int, number: int, features: int, rules: ColumnRules, l0: bool) -> BinnedNumber:
    """The table has a row for each bin. The last, which a table keeps for a missing cell, is never used."""
    edges = np.unique(np.concatenate([each.edges for each in own if each.edges is not None]))
    inputs, x = np.concatenate([each.inputs for each in own]), np.zeros((len(edges) + 2, features))
    x[:-1, number] = np.r_[np.nextafter(edges[0], -np.inf) if len(edges) else 1, edges]
    derive(own, x[:-1])
    accepted = np.asarray(np.isfinite(x[:, inputs]).all(axis=1))
    return BinnedNumber(
        inputs,
        table=np.where(accepted[:, None], x[:, inputs], 0),
        cost=1.0 if l0 else LEAST_COST,
        places=np.arange(len(edges) + 1),
        counts_once=True,
        entry=entry,
        edges=edges,
        accepted=accepted[:-1],
        rules=rules,
    )
