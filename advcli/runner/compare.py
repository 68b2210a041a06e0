"""Compare a run's `worst` curves with a baseline's, refusing any pair for which a pass would mean nothing."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from advcli.errors import InputError, Problem
from advcli.results import Cell, Gate, Record, describe
from advcli.runner.records import cell_of
from advcli.runner.stored import Stored, read

Curve = dict[float, Record]

_REBASE = "if the change is meant, make the new run the baseline"
_MOST_PROBLEMS = 10


@dataclass(frozen=True)
class Comparison:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    changes: tuple[dict[str, Any], ...]  # For each cell and ε: the two counts, the two accuracies and their difference.
    newly_broken: dict[str, tuple[int, ...]]  # For each gate's name, the test rows that now break at a smaller ε.
    gates: tuple[Gate, ...]
    notices: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)


def compare(old: Path, new: Path, max_drop: float) -> Comparison:
    """Judge each of the baseline's cells: at no ε may `worst` fall by more than `max_drop`, a share of the rows."""
    if not 0 <= max_drop < 1:
        message = f"--max-drop must be at least 0 and below 1, not {max_drop:g}"
        raise InputError(message, tip="it is a share of the test rows: 0.01 allows a fall of one point")
    baseline, run = read(old), read(new)
    if old.samefile(new) or (old / "results.csv").resolve() == (new / "results.csv").resolve():
        tip = "keep the baseline in a folder of its own, and write the new run elsewhere with --out"
        raise InputError("a folder compared with itself would always pass", str(new), tip)
    before, after = _curves(baseline, "worst"), _curves(run, "worst")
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
    return Comparison(
        header=("model", "ε", "old", "new", "change"),
        rows=tuple(_row(names[cell], change) for cell in before for change in changes[cell]),
        changes=tuple(change for cell in before for change in changes[cell]),
        newly_broken={names[cell]: rows for cell, rows in newly_broken.items() if rows},
        gates=tuple(_gate(names[cell], changes[cell], max_drop) for cell in before),
        notices=tuple(notices),
    )


def _curves(run: Stored, method: str) -> dict[Cell, Curve]:
    curves: dict[Cell, Curve] = {}
    for record in run.records:
        if record["method"] == method:
            curves.setdefault(cell_of(record), {})[record["epsilon"]] = record
    return curves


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
    old, new, certified = baseline.run, run.run, _curves(run, "certified")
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
            if model in old["linear"] and model not in new["linear"]:
                yield f"`{model}` was linear and got the exact attack, but no longer does", "add `auto` to `attack`"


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
    lowest = min(changes, key=lambda change: change["change"])
    lost = lowest["old_correct"] - lowest["new_correct"]
    if lost <= 0:
        return Gate(name, True, "worst did not fall at any ε")
    _, epsilon, old, new, _ = _row(name, lowest)
    fall = f"worst fell from {old} to {new} at ε = {epsilon} ({lost} of {lowest['rows']} rows)"
    return Gate(
        name, lowest["passed"], f"{fall}, {'within' if lowest['passed'] else 'beyond'} the allowed {max_drop:g}"
    )


def _newly_broken(
    baseline: Stored, run: Stored, before: dict[Cell, Curve]
) -> tuple[dict[Cell, tuple[int, ...]], list[str]]:
    """The rows that stood at one of the baseline's ε and no longer do, or else a notice of why they are not known."""
    old = baseline.breaks()
    new = None if old is None else run.breaks()
    if old is None or new is None:
        folder = baseline.folder if old is None else run.folder
        return {}, [f"{folder} has no rows.csv from its run, so the rows that newly broke are not listed"]
    found = {}
    for cell, curve in before.items():
        grid, was, now = sorted(curve), old.get(cell, {}), new.get(cell, {})
        found[cell] = tuple(
            row for row in sorted(now) if bisect_left(grid, now[row]) < bisect_left(grid, was.get(row, math.inf))
        )
    return found, []
