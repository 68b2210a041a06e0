"""Refuse a pair of runs for which a passed comparison would mean nothing."""

from collections.abc import Iterator
from typing import Any

from advcli.errors import InputError, Problem
from advcli.results import Cell, cell_names
from advcli.store.folder import ResultFolder

REBASE = "if the change is meant, make the new run the baseline"
_MOST_PROBLEMS = 10

Objection = tuple[str, str]  # A message and its tip.


def check_comparable(old: ResultFolder, new: ResultFolder) -> None:
    if (old.path / "results.csv").resolve() == (new.path / "results.csv").resolve() or old.path.samefile(new.path):
        tip = "keep the baseline in a folder of its own, and write the new run elsewhere with --out"
        raise InputError("a folder compared with itself would always pass", str(new.path), tip)
    if not old.worst:
        raise InputError("the baseline has no `worst` curve", str(old.path), "run its spec again")
    for objections in (_missing_curves, _other_task, _weaker_methods):  # Each relies on those before it.
        if found := list(dict.fromkeys(objections(old, new)))[:_MOST_PROBLEMS]:
            raise InputError.of(Problem(message, str(new.path), tip) for message, tip in found)


def _missing_curves(old: ResultFolder, new: ResultFolder) -> Iterator[Objection]:
    names = cell_names([*old.worst, *new.worst])
    norms = {cell.norm for cell in new.worst}
    models = {cell.model for cell in new.worst}
    for cell, curve in old.worst.items():
        if cell.norm not in norms:
            yield f"the baseline was measured under {cell.norm}, and the new run was not", REBASE
        elif cell.model not in models:
            tip = "to compare a model with its successor, give both the same `name` in their specs"
            yield f"the new run has no model `{cell.model}`, which the baseline has", tip
        elif cell not in new.worst:
            tip = f"α, training ε and seed must match too, so export a hardened model to face a loaded one; {REBASE}"
            yield f"the new run lacks the baseline's {names[cell]}", tip
        elif missing := sorted(curve.keys() - new.worst[cell].keys()):
            shown = ", ".join(f"{epsilon:.12g}" for epsilon in missing[:5]) + (", ..." if missing[5:] else "")
            yield f"the new run lacks the baseline's ε = {shown} under {cell.norm}", REBASE


def _other_task(old: ResultFolder, new: ResultFolder) -> Iterator[Objection]:
    was, now = old.run["fingerprints"], new.run["fingerprints"]
    if was["test_rows"] != now["test_rows"] or old.records[0]["rows"] != new.records[0]["rows"]:
        yield "the two runs have different test rows", f"give both the same `dataset`; {REBASE}"
    elif any(old.threat(norm) != new.threat(norm) or unit != new.units[norm] for norm, unit in old.units.items()):
        tip = "give both the same `threat` and `dataset`, since `std` and `range` are measured on the training rows"
        if old.run["format"] == 1:
            tip += "; unlike 0.1.0, advcli now holds two-valued, constant and one-hot columns to their values"
        yield "the two runs have different units, bounds or column rules, or other classes attack", f"{tip}; {REBASE}"


def _weaker_methods(old: ResultFolder, new: ResultFolder) -> Iterator[Objection]:
    """Ways in which the new `worst` could be higher only because less was tried."""
    searched_less = _search_work(new) < _search_work(old)

    def is_exact(cell: Cell) -> bool:
        """A linear model's `worst` is the truth whatever else ran, unless some rows were left open."""
        if cell.model not in new.run["linear"]:
            return False
        if cell not in new.certified:
            return True
        certified, worst = new.certified[cell], new.worst[cell]
        return all(certified[epsilon]["correct"] == worst[epsilon]["correct"] for epsilon in old.worst[cell])

    if all(map(is_exact, old.worst)):
        return
    if searched_less:
        setting = f"certify: {{kind: {old.run['certify']}, effort: {old.run.get('effort', 1):g}}}"
        yield "the baseline's proofs searched longer for examples than the new run's", f"set `{setting}`; {REBASE}"
    for key in ("transfer", "distances"):
        if key in old.run and old.run[key] != new.run.get(key):
            yield f"the baseline's `{key}` also found examples, and the new run's differs", f"restore the key; {REBASE}"
    attacks = new.run["attacks"].values()
    for name, attack in old.run["attacks"].items():
        alike = [each for each in attacks if all(each.get(key) == attack.get(key) for key in ("kind", "target"))]
        shortfalls = [_shortfall(attack, each) for each in alike]
        if not alike:
            yield f"the baseline ran the attack `{name}`, and the new run did not", f"add it to `attack`; {REBASE}"
        elif all(shortfalls):
            yield f"the new run's `{name}` may be weaker: {shortfalls[0]}", f"restore the setting; {REBASE}"
    if not any(attack["kind"] == "auto" for attack in attacks):
        for model in sorted({cell.model for cell in old.worst} - set(new.run["linear"])):
            tip = "add `auto` to `attack`: other attacks can miss most of a network's weak points"
            yield f"`auto` did not attack the network `{model}`, so its `worst` may be far too high", tip


def _search_work(folder: ResultFolder) -> float:
    """Roughly, against the default's. A search for a proof also finds examples that the attacks missed."""
    return float({"auto": 1, "exact": 35}.get(folder.run["certify"], 0) * folder.run.get("effort", 1))


def _shortfall(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for setting in ("steps", "restarts", "step_size"):
        was, now = old.get(setting), new.get(setting)
        more = setting != "step_size" and None not in (was, now) and new[setting] > old[setting]
        if was != now and not more:
            return f"`{setting}` is {now or 'the default'}, and was {was or 'the default'}"
    return None
