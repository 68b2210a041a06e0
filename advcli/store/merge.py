"""Join many result folders into one table, with what differed between their runs as columns."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from advcli.results import ColumnUnit, Results, SelfCheck, Successes, Transfer, cell_of
from advcli.store.folder import ResultFolder, read_folder
from advcli.store.summaries import read_distances, read_entries

Settings = dict[str, Any]

# Keys of the spec that results.csv has as columns, or that change no result.
_COLUMNS = ("name", "norm", "alpha", "seed", "epsilon", "train.epsilon", "train.norm", "expect")
# Keys that the `dataset`, `model` and `method` columns usually show already.
_LABELS = (
    *("dataset.name", "dataset.path", "model.kind", "model.name", "model.hidden", "model.path"),
    *("attack.kind", "attack.name", "attack.target"),
)


def merge(folders: Sequence[Path]) -> Results:
    """All the folders' records, each with a key for whatever differed between the runs."""
    distinct = {os.path.realpath(folder): folder for folder in folders}
    runs = [read_folder(folder) for folder in distinct.values()]
    specs = [_settings(run) for run in runs]
    settings = [spec | {"run": name} for spec, name in zip(specs, _names(runs), strict=True)]
    for run, own in zip(runs, settings, strict=True):
        if run.units.keys() != {"l0"}:
            own["unit"] = run.run["unit"]
    varying = _varying(runs, specs, settings)

    parts, checks, notices = [], [], []
    for run, spec, own in zip(runs, specs, settings, strict=True):
        parts.append(_results(run, own["run"], {key: own.get(key) for key in varying}))
        source = f"{own['run']}: " if len(runs) > 1 else ""
        checks += [SelfCheck(source + check.text, check.undermines) for check in run.self_checks]
        if not run.class_records:
            checks.append(SelfCheck(f"{run.path} has no counts by class, so a class that it gave up would not show."))
        if not spec and len(runs) > 1:
            notices.append(f"{run.path} has no spec.yaml from its run, so its settings are left blank")

    all_units = sorted({own["unit"] for own in settings if "unit" in own})
    if len(all_units) > 1:
        notices.append(f"ε is not comparable between these runs, which measure it in {' and in '.join(all_units)}")
    by_norm = {norm: [run for run in runs if norm in run.units] for run in runs for norm in run.units}
    names = list(dict.fromkeys(str(run.run.get("name", run.path.name)) for run in runs))
    attackers = {part.attackers for part in parts}
    return Results(
        name=", ".join(names) if len(names) <= 3 else f"{len(runs)} runs",
        units={norm: _shared_unit(own, norm) for norm, own in by_norm.items()},
        records=tuple(record for part in parts for record in part.records),
        self_checks=tuple(checks),
        notices=tuple(notices),
        class_records=tuple(record for part in parts for record in part.class_records),
        columns={norm: _shared_columns(own, norm) for norm, own in by_norm.items()},
        varying=varying,
        attackers=attackers.pop() if len(attackers) == 1 else (),
        merged=tuple(parts),
    )


def _results(run: ResultFolder, name: str, columns: Settings) -> Results:
    return Results(
        name=name,
        units=run.units,
        records=tuple(record | columns for record in run.records),
        overviews=run.summaries,
        spec=(run.file("spec.yaml") or b"").decode(),
        class_records=tuple(record | columns for record in run.class_records),
        attackers=tuple(run.run.get("attackers", ())),
        successes=read_entries(Successes, run.run.get("successes", ())),
        distances=read_distances(run.run.get("distance_percentiles", ())),
        transfers=read_entries(Transfer, run.run.get("transfer_counts", ())),
    )


def _shared_unit(runs: Sequence[ResultFolder], norm: str) -> str:
    units = {run.units[norm] for run in runs}
    return units.pop() if len(units) == 1 else "each run's own unit"


def _shared_columns(runs: Sequence[ResultFolder], norm: str) -> tuple[ColumnUnit, ...]:
    if len({run.threat(norm) for run in runs}) > 1:
        return ()
    return max((run.columns(norm) for run in runs), key=len)


def _varying(runs: Sequence[ResultFolder], specs: Sequence[Settings], settings: Sequence[Settings]) -> tuple[str, ...]:
    """The keys that differ. One that a label usually shows is added only if two curves would be confused without it."""
    differing = _differing([spec for spec in specs if spec])
    keys = [key for key in differing if key not in _LABELS]
    if len({own["unit"] for own in settings if "unit" in own}) > 1:
        keys.append("unit")
    confused = [(settings[first], settings[second]) for first, second in _overlapping(runs)]
    for candidate in [*(key for key in differing if key in _LABELS), "run"]:
        confused = [(one, other) for one, other in confused if all(one.get(key) == other.get(key) for key in keys)]
        if any(one.get(candidate) != other.get(candidate) for one, other in confused):
            keys.append(candidate)
    return tuple(keys)


def _names(runs: Sequence[ResultFolder]) -> list[str]:
    """The shortest ends of the folders' paths that tell them apart."""
    paths = [run.path.resolve().parts for run in runs]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1
    return ["/".join(parts[-depth:]) for parts in paths]


def _overlapping(runs: Sequence[ResultFolder]) -> Iterator[tuple[int, int]]:
    """Pairs of runs that have the same curve, or whose curves would pass for seeds of one experiment but are not."""
    cells = [{(record["dataset"], cell_of(record)) for record in run.records} for run in runs]
    unseeded = [{(dataset, replace(cell, seed=0)) for dataset, cell in own} for own in cells]
    tasks = [(run.run["fingerprints"].get("test_rows"), run.run["fingerprints"].get("threat")) for run in runs]
    for one, other in combinations(range(len(runs)), 2):
        if cells[one] & cells[other] or (unseeded[one] & unseeded[other] and tasks[one] != tasks[other]):
            yield one, other


def _differing(specs: Sequence[Settings]) -> list[str]:
    def differs(key: str) -> bool:
        # A logistic model has no `activation`, which is no difference from a network that has one.
        by_kind = key.startswith(("model.", "attack.", "certify.")) and key not in _LABELS
        return len({spec.get(key) for spec in specs if key in spec or not by_kind}) > 1

    return sorted(filter(differs, {key for spec in specs for key in spec}))


def _settings(run: ResultFolder) -> Settings:
    """The folder's spec as dotted keys, each with a number or a text. Empty if the spec is not there."""
    import yaml

    values: dict[str, list[Any]] = {}
    for key, value in _leaves(yaml.safe_load(run.file("spec.yaml") or "{}"), ""):
        if key in ("dataset.path", "dataset.test", "model.path") and isinstance(value, str) and value != "all":
            value = Path(os.path.relpath(run.path.resolve() / value)).as_posix()  # It was relative to the folder.
        values.setdefault(key, []).append(value)
    unique = {key: list(dict.fromkeys(found)) for key, found in values.items()}
    return {key: found[0] if len(found) == 1 else "; ".join(map(str, found)) for key, found in unique.items()}


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if key in _COLUMNS or value is None or value == []:
        return
    if key == "certify" and isinstance(value, dict):  # Format 1 has only its kind.
        yield from ((key, value["kind"]), ("certify.effort", value["effort"]))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else str(name))
    elif key in ("model", "attack") and isinstance(value, list):
        for item in value:
            yield from _leaves(item if isinstance(item, dict) else {"kind": item}, key)
    else:
        yield key, ", ".join(map(str, value)) if isinstance(value, list) else value
