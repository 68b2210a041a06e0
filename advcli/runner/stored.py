"""Read a result folder back, and refuse one that is not as its run left it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

from advcli.classes import class_checks
from advcli.errors import InputError
from advcli.results import FORMAT, Cell, ColumnUnit, Record, SelfCheck, accuracy_columns, cell_of, grouped
from advcli.runner.manifest import Manifest
from advcli.runner.records import RESTORE, RowResult, counts_digest, read_records, read_rows
from advcli.runner.swap import SEAL, locked


@dataclass(frozen=True)
class Stored:
    """A result folder. Only run.json and results.csv need be in it."""

    manifest: Manifest
    records: tuple[Record, ...]

    @property
    def folder(self) -> Path:
        return self.manifest.folder

    @property
    def run(self) -> dict[str, Any]:
        return self.manifest.run

    def file(self, name: str) -> bytes | None:
        """One of the run's other files. None if it is missing, edited, or left over from another run."""
        return (self.folder / name).read_bytes() if self.manifest.describes(name) else None

    @cached_property
    def rows(self) -> dict[Cell, list[RowResult]] | None:
        data = self.file("rows.csv")
        return None if data is None else read_rows(data, str(self.folder / "rows.csv"))

    def curves(self, method: str) -> dict[Cell, dict[float, Record]]:
        """Each cell's records of one method, by rising ε."""
        cells = grouped((record for record in self.records if record["method"] == method), cell_of)
        return {
            cell: {record["epsilon"]: record for record in sorted(records, key=itemgetter("epsilon"))}
            for cell, records in cells.items()
        }

    @cached_property
    def class_records(self) -> tuple[Record, ...]:
        """The rows of classes.csv. Format 1 has them only through its rows.csv, and so may have none."""
        curves = {method: self.curves(method) for method in ("certified", "worst")}
        records = []
        for entry in self.run["classes"] if "classes" in self.run else self._count_classes(curves):
            overall = curves[entry["method"]][cell_of(entry)].values()
            for record, correct in zip(overall, entry["correct"], strict=True):
                records.append(record | accuracy_columns(correct, entry["rows"]) | {"class": entry["class"]})
        return tuple(records)

    @property
    def self_checks(self) -> list[SelfCheck]:
        if "checks" in self.run:
            return [SelfCheck(**check) for check in self.run["checks"]]
        return class_checks(self.class_records)

    @property
    def columns(self) -> tuple[ColumnUnit, ...]:
        return tuple(ColumnUnit(**column) for column in self.run.get("columns", ()))

    def _count_classes(self, curves: dict[str, dict[Cell, dict[float, Record]]]) -> Iterator[dict[str, Any]]:
        """What later formats keep under `classes` in run.json."""
        for cell, rows in (self.rows or {}).items():
            classes = grouped(rows, lambda row: row.label)
            for name in sorted(classes, key=lambda name: (int(name) if name.isdecimal() else math.inf, name.lower())):
                members = classes[name]
                entry = vars(cell) | {"class": name, "rows": len(members)}
                if grid := curves["certified"].get(cell):
                    proved = [sum(row.certified_to >= epsilon for row in members) for epsilon in grid]
                    yield entry | {"method": "certified", "correct": proved}
                left = [sum(row.broken_at > epsilon for row in members) for epsilon in curves["worst"][cell]]
                yield entry | {"method": "worst", "correct": left}


def read(folder: Path) -> Stored:
    where = str(folder / "results.csv")
    try:
        if not folder.is_dir():
            message = "this is a file, not a result folder" if folder.exists() else "there is no such result folder"
            raise InputError(message, str(folder), "name a folder that `advcli run` wrote, such as results/<name>")
        with locked(folder):
            for name in (SEAL, "results.csv"):
                if not (folder / name).is_file():
                    raise InputError(f"the folder has no {name}", str(folder), _missing_tip(folder))
            manifest, data = Manifest.read(folder), (folder / "results.csv").read_bytes()
            untouched = manifest.describes("results.csv")
    except OSError as error:
        raise InputError(f"cannot read the results: {error.strerror}", str(folder)) from None
    _check_run(manifest)
    records = read_records(data, where)
    if not records:
        raise InputError("the table has no rows", where, RESTORE)
    if not untouched and counts_digest(data) != manifest.run["counts"]:
        message = "the table is not the one that run.json describes: rows were lost, edited or rounded by a spreadsheet"
        raise InputError(message, where, RESTORE)
    return Stored(manifest, records)


def _missing_tip(folder: Path) -> str:
    if inner := min(folder.glob(f"*/{SEAL}"), default=None):
        return f"did you mean {inner.parent}?"
    return "a result folder needs both results.csv and run.json; commit the two together"


def _check_run(manifest: Manifest) -> None:
    where, written = str(manifest.folder / SEAL), manifest.format
    if isinstance(written, int) and written > FORMAT:
        raise InputError(f"a newer advcli wrote this (format {written}, not {FORMAT})", where, "upgrade advcli")
    if not manifest.describes(SEAL):
        raise InputError("the file is damaged, edited, or not from advcli", where, RESTORE)
    if missing := {"unit", "fingerprints", "certify", "attacks", "linear"} - manifest.run.keys():
        message = f"this is not the record of a run: it has no `{min(missing)}`"
        raise InputError(message, where, "name a folder that `advcli run` wrote")
