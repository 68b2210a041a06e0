"""run.json: what a run found, which files of the folder advcli wrote, and for which spec."""

import json
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path, PureWindowsPath
from typing import Any

from advcli.results import CELL, FORMAT, ColumnUnit, Results, grouped
from advcli.store.read_csv import counts_digest
from advcli.store.summaries import stored_summaries
from advcli.store.swap import RUN_JSON, content_digest, digest_when_written

TIMINGS = "timings.json"
_CLASS_CURVE = (*CELL, "method", "class", "rows")


def run_summary(results: Results) -> dict[str, Any]:
    """The part of run.json that comes from the results. With results.csv, it is all that a baseline needs."""
    curves = grouped(results.class_records, itemgetter(*_CLASS_CURVE))
    columns = {key_prefix(norm): list(map(_column, own)) for norm, own in results.columns.items()}
    optional = {"l0_unit": results.units.get("l0"), "l0_columns": columns.get("l0_"), "attackers": results.attackers}
    return {
        "format": FORMAT,
        "name": results.name,
        "unit": results.unit,
        "checks": [vars(check) for check in results.self_checks],
        "columns": columns.get("", []),
        **{key: value for key, value in (optional | stored_summaries(results)).items() if value},
        "classes": [
            dict(zip(_CLASS_CURVE, key, strict=True), correct=[point["correct"] for point in points])
            for key, points in curves.items()
        ],
    }


def key_prefix(norm: str) -> str:
    """L0 has a `unit`, `columns` and `threat` of its own in run.json. The other norms share theirs."""
    return "l0_" if norm == "l0" else ""


def _column(column: ColumnUnit) -> dict[str, Any]:
    return {key: value for key, value in vars(column).items() if value or key not in ("share", "category")}


def with_manifest(files: Mapping[str, bytes], owner: str | None) -> dict[str, bytes]:
    """The files, with their digests and their owner added to run.json."""
    for name in files:
        if not _stays_inside(name):
            raise ValueError(f"{name!r} is not a name inside a result folder")
    run = json.loads(files[RUN_JSON]) | {"owner": owner, "counts": counts_digest(files.get("results.csv", b""))}
    # The times differ at each run, and their digest would make run.json differ too.
    run["files"] = {name: None if name == TIMINGS else content_digest(files[name]) for name in sorted(files)}
    run["files"][RUN_JSON] = _own_digest(run)
    return {**files, RUN_JSON: _laid_out(run).encode()}


def _laid_out(run: Mapping[str, Any]) -> str:
    """JSON in which each item of a list takes one line, so that a change of counts makes a short diff."""
    entries = []
    for key, value in run.items():
        if value and isinstance(value, list):
            text = "[\n" + ",\n".join(f"  {json.dumps(item)}" for item in value) + "\n]"
        else:
            text = json.dumps(value, indent=2)
        entries.append(textwrap.indent(f"{json.dumps(key)}: {text}", "  "))
    return "{\n" + ",\n".join(entries) + "\n}\n"


@dataclass(frozen=True)
class Manifest:
    """A folder's run.json. `run` is empty if there is none that advcli wrote."""

    path: Path
    run: dict[str, Any]
    format: object

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        run = _json_object(folder / RUN_JSON)
        return cls(folder, run if isinstance(run.get("files"), dict) and "counts" in run else {}, run.get("format"))

    @property
    def names(self) -> list[str]:
        return [name for name in self.run.get("files", ()) if _stays_inside(name)]

    def describes(self, name: str) -> bool:
        """Whether the file is there, and is the one that was written with this run.json."""
        path = self.path / name
        if name not in self.run.get("files", ()) or not path.is_file():
            return False
        if name == TIMINGS:
            times = _json_object(path)
            return bool(times) and all(isinstance(seconds, int | float) for seconds in times.values())
        found = _own_digest(self.run) if name == RUN_JSON else content_digest(path.read_bytes())
        return bool(found == self.run["files"][name])

    def owns(self, name: str) -> bool:
        """Whether advcli wrote the file, and nobody has changed it since."""
        path = self.path / name
        if not self.run or path.resolve() != self.path.resolve() / name or not path.is_file():
            return False
        # git may have put back an earlier run.json beside files that it ignores. Those still carry their digest.
        return self.describes(name) or digest_when_written(path) == content_digest(path.read_bytes())


def _own_digest(run: dict[str, Any]) -> str:
    return content_digest(json.dumps(run | {"files": run["files"] | {RUN_JSON: None}}, sort_keys=True).encode())


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # It knows both separators, and drives.
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name


def _json_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes()) if path.is_file() else None
    except OSError, ValueError, RecursionError:
        return {}
    return value if isinstance(value, dict) else {}
