"""Judge a run's `worst` curves against a baseline's, over all rows and class by class."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import itemgetter
from pathlib import Path
from typing import Any

from advcli.classes import clean_counts, one_class_only
from advcli.errors import InputError
from advcli.results import CELL, Cell, Gate, Record, SelfCheck, cell_names, cell_of, grouped
from advcli.store.comparable import REBASE, check_comparable
from advcli.store.folder import ResultFolder, read_folder

FEWEST_LOST = 3  # A small class may lose a row or two to chance, however large a share of it they are.

Change = dict[str, Any]
"""One cell at one ε, before and after, as --json gives it. A change in one class has the key `class` too."""


@dataclass(frozen=True)
class Comparison:
    changes: dict[str, list[Change]]  # By the name of the cell, which is also that of its gate.
    class_changes: list[Change]
    newly_broken: dict[str, list[int]]  # The test rows that now break at a smaller ε.
    gates: list[Gate]
    self_checks: list[SelfCheck]
    notices: list[str]


def compare(baseline: Path, candidate: Path, max_drop: float, max_class_drop: float) -> Comparison:
    """At no ε may `worst` fall by more than `max_drop` of all rows, or by more than `max_class_drop` of a class's."""
    tip = "it is a share of the rows: 0.01 or 1% allows a fall of one point"
    if not 0 <= max_drop < 1:
        raise InputError(f"--max-drop must be at least 0 and below 1, not {max_drop:g}", tip=tip)
    if not 0 <= max_class_drop <= 1:
        raise InputError(f"--max-class-drop must be from 0 to 1, not {max_class_drop:g}", tip=tip)
    old, new = read_folder(baseline), read_folder(candidate)
    check_comparable(old, new)

    names = cell_names([*old.worst, *new.worst])
    class_changes = list(_class_changes(old, new, max_class_drop))
    by_class = grouped(class_changes, cell_of)
    counts = clean_counts(new.class_records)
    changes, gates = {}, []
    for cell, curve in old.worst.items():
        overall = [_change(curve[epsilon], new.worst[cell][epsilon], max_drop) for epsilon in curve]
        verdicts = [_verdict(overall, max_drop), _verdict(by_class.get(cell, ()), max_class_drop)]
        if fault := one_class_only(counts.get(cell, ())):
            verdicts.insert(0, (False, f"the new model {fault}, which fails every comparison"))
        failures = [detail for passed, detail in verdicts if not passed]
        changes[names[cell]] = overall
        gates.append(Gate(names[cell], not failures, "; ".join(failures) or verdicts[0][1]))

    checks = new.self_checks
    if not class_changes:
        folder = candidate if old.class_records else baseline
        text = f"The classes were not compared: {folder} is from advcli 0.1.0 and has no rows.csv. Run its spec again."
        checks.append(SelfCheck(text, undermines=True))
    unjudged = [names[cell] for cell in new.worst if cell not in old.worst]
    notices = [f"{name} is not in the baseline, so it was not judged" for name in unjudged]
    if not (old.rows and new.rows):
        folder = candidate if old.rows else baseline
        notices.append(f"{folder} has no rows.csv from its run, so the rows that newly broke are not listed")
    newly_broken = {names[cell]: rows for cell, rows in _newly_broken(old, new) if rows}
    return Comparison(changes, class_changes, newly_broken, gates, checks, notices)


def figures(change: Change) -> tuple[str, str, str]:
    """The old and the new accuracy and their difference, with enough decimals to show one row."""
    decimals = max(3, math.ceil(math.log10(change["rows"])))
    difference = f"{change['change']:+.{decimals}f}" if change["change"] else "0"
    return f"{change['old']:.{decimals}f}", f"{change['new']:.{decimals}f}", difference


def _change(old: Record, new: Record, max_drop: float) -> Change:
    rows, was, now = old["rows"], old["correct"], new["correct"]
    allowed = Fraction(str(max_drop)) * rows  # The decimal that was typed: the float 0.03 is a little below 3/100.
    counts = {"epsilon": old["epsilon"], "rows": rows, "old_correct": was, "new_correct": now}
    shares = {"old": was / rows, "new": now / rows, "change": (now - was) / rows}
    return vars(cell_of(old)) | counts | shares | {"passed": was - now <= allowed}


def _class_changes(old: ResultFolder, new: ResultFolder, max_drop: float) -> Iterator[Change]:
    if not new.class_records:
        return
    point = itemgetter(*CELL, "epsilon")
    before = grouped((record for record in old.class_records if record["method"] == "worst"), point)
    after = grouped((record for record in new.class_records if record["method"] == "worst"), point)
    for key, classes in before.items():
        for was, now in _paired(classes, after[key], new.path):
            change = _change(was, now, max_drop)
            few = was["correct"] - now["correct"] < FEWEST_LOST
            yield change | {"class": now["class"], "passed": change["passed"] or few}


def _paired(olds: list[Record], news: list[Record], folder: Path) -> list[tuple[Record, Record]]:
    """By name, or else in order: format 1 has the model's names for the classes, such as 1 where the data say True."""
    named = {record["class"]: record for record in news}
    if named.keys() == {record["class"] for record in olds}:
        return [(old, named[old["class"]]) for old in olds]
    if [old["rows"] for old in olds] != [new["rows"] for new in news]:
        raise InputError("the two runs name their classes differently", str(folder), REBASE)
    return list(zip(olds, news, strict=True))


def _verdict(changes: Sequence[Change], max_drop: float) -> tuple[bool, str]:
    """Whether all the changes are allowed, and the gravest of them in words."""
    gravest = min(changes, key=itemgetter("passed", "change"), default=None)
    if gravest is None or gravest["change"] >= 0:
        return True, "worst did not fall at any ε"
    old, new, _ = figures(gravest)
    curve = f"worst on class `{gravest['class']}`" if "class" in gravest else "worst"
    lost = f"{gravest['old_correct'] - gravest['new_correct']} of {gravest['rows']} rows"
    limit = f"{'within' if gravest['passed'] else 'beyond'} the allowed {max_drop:g}"
    return gravest["passed"], f"{curve} fell from {old} to {new} at ε = {gravest['epsilon']:g} ({lost}), {limit}"


def _newly_broken(old: ResultFolder, new: ResultFolder) -> Iterator[tuple[Cell, list[int]]]:
    """The rows that stood at one of the baseline's ε and no longer do."""
    if not (old.rows and new.rows):
        return
    for cell, curve in old.worst.items():
        grid = list(curve)
        pairs = enumerate(zip(old.rows[cell].broken_at, new.rows[cell].broken_at, strict=True))
        yield cell, [row for row, (was, now) in pairs if now < was and bisect_left(grid, now) < bisect_left(grid, was)]
