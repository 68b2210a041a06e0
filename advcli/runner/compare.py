"""Compare a run's `worst` curves with a baseline's, refusing any pair for which a pass would mean nothing."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from operator import itemgetter
from pathlib import Path
from typing import Any

from advcli.classes import ClassCount, clean_counts, one_class_only
from advcli.errors import InputError, Problem
from advcli.results import CELL, Cell, Gate, Record, SelfCheck, cell_of, describe, grouped
from advcli.runner.stored import Stored, read

Curve = dict[float, Record]

_REBASE = "if the change is meant, make the new run the baseline"
_MOST_PROBLEMS = 10
FEWEST_LOST = 3  # A small class may lose a row or two to chance, however large a share of it they are.


@dataclass(frozen=True)
class Comparison:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    changes: tuple[dict[str, Any], ...]  # For each cell and ε: the two counts, the two accuracies and their difference.
    newly_broken: dict[str, tuple[int, ...]]  # For each gate's name, the test rows that now break at a smaller ε.
    gates: tuple[Gate, ...]
    notices: tuple[str, ...]
    class_changes: tuple[dict[str, Any], ...]
    self_checks: tuple[SelfCheck, ...]

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)


def compare(old: Path, new: Path, max_drop: float, max_class_drop: float = 0.1) -> Comparison:
    """Judge each of the baseline's cells.

    At no ε may `worst` fall by more than `max_drop` of all rows, or by more than `max_class_drop` of a class's rows.
    """
    tip = "it is a share of the rows: 0.01 or 1% allows a fall of one point"
    if not 0 <= max_drop < 1:
        raise InputError(f"--max-drop must be at least 0 and below 1, not {max_drop:g}", tip=tip)
    if not 0 <= max_class_drop <= 1:
        raise InputError(f"--max-class-drop must be from 0 to 1, not {max_class_drop:g}", tip=tip)
    baseline, run = read(old), read(new)
    if old.samefile(new) or (old / "results.csv").resolve() == (new / "results.csv").resolve():
        tip = "keep the baseline in a folder of its own, and write the new run elsewhere with --out"
        raise InputError("a folder compared with itself would always pass", str(new), tip)
    before, after = baseline.curves("worst"), run.curves("worst")
    if not before:
        raise InputError("the baseline has no `worst` curve", str(old), "run its spec again")
    _refuse(new, _gaps(before, after))
    _refuse(new, _other_task(baseline, run))
    _refuse(new, _weaker_methods(baseline, run, before, after))

    allowed = Fraction(str(max_drop))  # The decimal that was typed: the float 0.03 is a little below 3/100.
    names = _names([*before, *after])
    changes = {
        cell: [_change(curve[epsilon], after[cell][epsilon], allowed) for epsilon in sorted(curve)]
        for cell, curve in before.items()
    }
    newly_broken, notices = _newly_broken(baseline, run, before)
    notices += [f"{names[cell]} is not in the baseline, so it was not judged" for cell in after if cell not in before]
    class_changes = _class_changes(baseline, run, Fraction(str(max_class_drop)))
    by_class = grouped(class_changes, cell_of)
    counts = clean_counts(run.class_records)
    gates = []
    for cell in before:
        class_gate = _gate(names[cell], by_class[cell], max_class_drop) if by_class else None
        gates.append(_verdict(_gate(names[cell], changes[cell], max_drop), class_gate, counts.get(cell, ())))
    checks = run.self_checks
    if not class_changes:
        folder = new if baseline.class_records else old
        text = f"The classes were not compared: {folder} is from advcli 0.1.0 and has no rows.csv. Run its spec again."
        checks.append(SelfCheck(text, undermines=True))
    return Comparison(
        header=("model", "ε", "old", "new", "change"),
        rows=tuple(_row(names[cell], change) for cell in before for change in changes[cell]),
        changes=tuple(change for cell in before for change in changes[cell]),
        newly_broken={names[cell]: rows for cell, rows in newly_broken.items() if rows},
        gates=tuple(gates),
        notices=tuple(notices),
        class_changes=tuple(class_changes),
        self_checks=tuple(checks),
    )


def _class_changes(baseline: Stored, run: Stored, allowed: Fraction) -> list[dict[str, Any]]:
    """Like `Comparison.changes`, for each class. Empty if either folder has no counts by class."""
    before, after = (
        [record for record in side.class_records if record["method"] == "worst"] for side in (baseline, run)
    )
    if not (before and after):
        return []
    new_classes = grouped(after, itemgetter(*CELL, "epsilon"))
    changes = []
    for point, olds in grouped(before, itemgetter(*CELL, "epsilon")).items():
        for old, new in _paired(olds, new_classes[point], run.folder):
            change = _change(old, new, allowed) | {"class": new["class"]}
            change["passed"] |= old["correct"] - new["correct"] < FEWEST_LOST
            changes.append(change)
    return changes


def _paired(olds: list[Record], news: list[Record], folder: Path) -> list[tuple[Record, Record]]:
    """By name, or else in order: format 1 has the model's names for the classes, such as 1 where the data say True."""
    named = {record["class"]: record for record in news}
    if named.keys() == {record["class"] for record in olds}:
        return [(old, named[old["class"]]) for old in olds]
    if [old["rows"] for old in olds] != [new["rows"] for new in news]:
        raise InputError("the two runs name their classes differently", str(folder), _REBASE)
    return list(zip(olds, news, strict=True))


def _names(cells: list[Cell]) -> dict[Cell, str]:
    several_seeds = len({cell.seed for cell in cells}) > 1
    return {cell: describe(cell, several_seeds) for cell in cells}


def _refuse(folder: Path, faults: Iterator[tuple[str, str]]) -> None:
    problems = [Problem(message, str(folder), tip) for message, tip in dict.fromkeys(faults)]
    if problems:
        raise InputError.of(problems[:_MOST_PROBLEMS])


def _gaps(before: dict[Cell, Curve], after: dict[Cell, Curve]) -> Iterator[tuple[str, str]]:
    names = _names([*before, *after])
    norms, models = {cell.norm for cell in after}, {cell.model for cell in after}
    for cell, curve in before.items():
        if cell.norm not in norms:
            yield f"the baseline was measured under {cell.norm}, and the new run was not", _REBASE
        elif cell.model not in models:
            tip = "to compare a model with its successor, give both the same `name` in their specs"
            yield f"the new run has no model `{cell.model}`, which the baseline has", tip
        elif cell not in after:
            tip = f"α, training ε and seed must match too, so export a hardened model to face a loaded one; {_REBASE}"
            yield f"the new run lacks the baseline's {names[cell]}", tip
        elif missing := sorted(curve.keys() - after[cell].keys()):
            shown = ", ".join(f"{epsilon:.12g}" for epsilon in missing[:5]) + (", ..." if missing[5:] else "")
            yield f"the new run lacks the baseline's ε = {shown} under {cell.norm}", _REBASE


def _other_task(baseline: Stored, run: Stored) -> Iterator[tuple[str, str]]:
    old, new = baseline.run["fingerprints"], run.run["fingerprints"]
    if old["test_rows"] != new["test_rows"] or baseline.records[0]["rows"] != run.records[0]["rows"]:
        yield "the two runs have different test rows", f"give both the same `dataset`; {_REBASE}"
    elif old["threat"] != new["threat"] or baseline.run["unit"] != run.run["unit"]:
        tip = "give both the same `threat` and `dataset`, since `std` and `range` are measured on the training rows"
        yield "the two runs have different units, bounds or column rules", f"{tip}; {_REBASE}"


def _weaker_methods(
    baseline: Stored, run: Stored, before: dict[Cell, Curve], after: dict[Cell, Curve]
) -> Iterator[tuple[str, str]]:
    """Ways in which the new `worst` could be higher only because less was tried."""
    old, new, certified = baseline.run, run.run, run.curves("certified")
    exact_dropped = old["certify"] == "exact" and new["certify"] != "exact"

    def is_exact(cell: Cell) -> bool:
        """A linear model's `worst` is the truth whatever else ran, unless integer columns leave rows open."""
        if cell.model not in new["linear"]:
            return False
        if cell not in certified:
            return not exact_dropped
        return all(certified[cell][epsilon]["correct"] == after[cell][epsilon]["correct"] for epsilon in before[cell])

    searched = [cell.model for cell in before if not is_exact(cell)]
    if not searched:
        return
    if exact_dropped:
        yield "the baseline ran the exact search, and the new run did not", f"set `certify: exact`; {_REBASE}"
    for name, attack in old["attacks"].items():
        rivals = [other for other in new["attacks"].values() if _same_attack(attack, other)]
        shortfalls = [_shortfall(attack, rival) for rival in rivals]
        if not rivals:
            yield f"the baseline ran the attack `{name}`, and the new run did not", f"add it to `attack`; {_REBASE}"
        elif all(shortfalls):
            yield f"the new run's `{name}` may be weaker: {shortfalls[0]}", f"restore the setting; {_REBASE}"
    if not any(attack["kind"] == "auto" for attack in new["attacks"].values()):
        for model in searched:
            if model not in new["linear"]:
                tip = "add `auto` to `attack`: other attacks can miss most of a network's weak points"
                yield f"`auto` did not attack the network `{model}`, so its `worst` may be far too high", tip


def _same_attack(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(one.get(setting) == other.get(setting) for setting in ("kind", "target"))


def _shortfall(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for setting in ("steps", "restarts", "step_size"):
        was, now = old.get(setting), new.get(setting)
        more = setting != "step_size" and None not in (was, now) and new[setting] > old[setting]
        if was != now and not more:
            return f"`{setting}` is {now or 'the default'}, and was {was or 'the default'}"
    return None


def _change(old: Record, new: Record, allowed: Fraction) -> dict[str, Any]:
    rows, was, now = old["rows"], old["correct"], new["correct"]
    counts = {"epsilon": old["epsilon"], "rows": rows, "old_correct": was, "new_correct": now}
    shares = {"old": was / rows, "new": now / rows, "change": (now - was) / rows}
    return asdict(cell_of(old)) | counts | shares | {"passed": was - now <= allowed * rows}


def _decimals(change: dict[str, Any]) -> int:
    """Enough to show one row."""
    return max(3, math.ceil(math.log10(change["rows"])))


def _row(name: str, change: dict[str, Any]) -> tuple[str, ...]:
    decimals = _decimals(change)
    difference = f"{change['change']:+.{decimals}f}" if change["change"] else "0"
    return name, f"{change['epsilon']:g}", *(f"{change[side]:.{decimals}f}" for side in ("old", "new")), difference


def _gate(name: str, changes: list[dict[str, Any]], max_drop: float) -> Gate:
    lowest = min(changes, key=lambda change: (change["passed"], change["change"]))
    lost = lowest["old_correct"] - lowest["new_correct"]
    if lost <= 0:
        return Gate(name, True, "worst did not fall at any ε")
    _, epsilon, old, new, _ = _row(name, lowest)
    curve = f"worst on class `{lowest['class']}`" if "class" in lowest else "worst"
    fall = f"{curve} fell from {old} to {new} at ε = {epsilon} ({lost} of {lowest['rows']} rows)"
    return Gate(
        name, lowest["passed"], f"{fall}, {'within' if lowest['passed'] else 'beyond'} the allowed {max_drop:g}"
    )


def _verdict(overall: Gate, by_class: Gate | None, counts: Sequence[ClassCount]) -> Gate:
    """One gate for a curve, with every reason for which it fails."""
    reasons = [gate.detail for gate in (overall, by_class) if gate and not gate.passed]
    if fault := one_class_only(counts):
        reasons.insert(0, f"the new model {fault}, which fails every comparison")
    return Gate(overall.name, False, "; ".join(reasons)) if reasons else overall


def _newly_broken(
    baseline: Stored, run: Stored, before: dict[Cell, Curve]
) -> tuple[dict[Cell, tuple[int, ...]], list[str]]:
    """The rows that stood at one of the baseline's ε and no longer do, or else a notice of why they are not known."""
    if baseline.rows is None or run.rows is None:
        folder = baseline.folder if baseline.rows is None else run.folder
        return {}, [f"{folder} has no rows.csv from its run, so the rows that newly broke are not listed"]
    found = {}
    for cell, curve in before.items():
        grid = list(curve)
        pairs = enumerate(zip(baseline.rows[cell], run.rows[cell], strict=True))
        found[cell] = tuple(
            row for row, (old, new) in pairs if bisect_left(grid, new.broken_at) < bisect_left(grid, old.broken_at)
        )
    return found, []
