"""Read a result folder of any format, and refuse one that is not as its run left it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

from advcli.classes import class_checks
from advcli.errors import InputError
from advcli.paths import exists
from advcli.results import FORMAT, Cell, CellSummary, ColumnUnit, Record, SelfCheck, accuracy_columns, cell_of, grouped
from advcli.store.manifest import Manifest, key_prefix
from advcli.store.read_csv import RESTORE, StoredRows, counts_digest, read_records, read_rows
from advcli.store.summaries import curve_summary, read_entries
from advcli.store.swap import RUN_JSON, locked

CurveRecords = dict[Cell, dict[float, Record]]
"""Each cell's records of one method, by rising ε."""


@dataclass(frozen=True)
class ResultFolder(Manifest):
    """Only run.json and results.csv need be in it."""

    records: tuple[Record, ...]

    def file(self, name: str) -> bytes | None:
        """One of the run's other files. None if it is missing, edited, or left over from another run."""
        return (self.path / name).read_bytes() if self.describes(name) else None

    @cached_property
    def units(self) -> dict[str, str]:
        """For each norm that was run."""
        norms = dict.fromkeys(record["norm"] for record in self.records)
        return {norm: self.run[f"{key_prefix(norm)}unit"] for norm in norms}

    def columns(self, norm: str) -> tuple[ColumnUnit, ...]:
        """Format 1 kept none."""
        return tuple(ColumnUnit(**column) for column in self.run.get(f"{key_prefix(norm)}columns", ()))

    def threat(self, norm: str) -> str:
        """Its fingerprint."""
        return str(self.run["fingerprints"][f"{key_prefix(norm)}threat"])

    @cached_property
    def worst(self) -> CurveRecords:
        return self._curves("worst")

    @cached_property
    def certified(self) -> CurveRecords:
        return self._curves("certified")

    @cached_property
    def rows(self) -> dict[Cell, StoredRows]:
        """Empty without rows.csv."""
        data = self.file("rows.csv")
        return read_rows(data, str(self.path / "rows.csv")) if data else {}

    @cached_property
    def class_records(self) -> tuple[Record, ...]:
        """The rows of classes.csv. Format 1 has them only through its rows.csv, and so may have none."""
        records = []
        for entry in self.run["classes"] if "classes" in self.run else self._classes_from_rows():
            curves = self.worst if entry["method"] == "worst" else self.certified
            for record, correct in zip(curves[cell_of(entry)].values(), entry["correct"], strict=True):
                records.append(record | accuracy_columns(correct, entry["rows"]) | {"class": entry["class"]})
        return tuple(records)

    @property
    def self_checks(self) -> list[SelfCheck]:
        """Format 1 kept none, but those on classes can be made again."""
        if "checks" in self.run:
            return [SelfCheck(**check) for check in self.run["checks"]]
        return class_checks(self.class_records)

    @property
    def summaries(self) -> tuple[CellSummary, ...]:
        """Format 1 kept none, but most of a summary follows from the curves."""
        if "summaries" in self.run:
            return read_entries(CellSummary, self.run["summaries"])
        return tuple(map(self._summary_from_curves, self.worst))

    def _summary_from_curves(self, cell: Cell) -> CellSummary:
        curves = self.worst[cell], self.certified.get(cell, {})
        worst, certified = ([record["correct"] for record in curve.values()] for curve in curves)
        return curve_summary(cell, self.worst[cell][0]["rows"], list(self.worst[cell]), worst, certified)

    def _curves(self, method: str) -> CurveRecords:
        cells = grouped((record for record in self.records if record["method"] == method), cell_of)
        return {
            cell: {record["epsilon"]: record for record in sorted(records, key=itemgetter("epsilon"))}
            for cell, records in cells.items()
        }

    def _classes_from_rows(self) -> Iterator[dict[str, Any]]:
        """What later formats keep under `classes` in run.json."""
        for cell, rows in self.rows.items():
            classes = grouped(range(len(rows.labels)), rows.labels.__getitem__)
            for name in sorted(classes, key=lambda name: (int(name) if name.isdecimal() else math.inf, name.lower())):
                members = classes[name]
                entry = vars(cell) | {"class": name, "rows": len(members)}
                grid = self.worst[cell]
                if cell in self.certified:
                    proved = [sum(rows.certified_to[row] >= epsilon for row in members) for epsilon in grid]
                    yield entry | {"method": "certified", "correct": proved}
                left = [sum(rows.broken_at[row] > epsilon for row in members) for epsilon in grid]
                yield entry | {"method": "worst", "correct": left}


def read_folder(folder: Path) -> ResultFolder:
    where = str(folder / "results.csv")
    try:
        if not folder.is_dir():
            message = "this is a file, not a result folder" if exists(folder) else "there is no such result folder"
            raise InputError(message, str(folder), "name a folder that `advcli run` wrote, such as results/<name>")
        with locked(folder):
            for name in (RUN_JSON, "results.csv"):
                if not (exists(folder / name) and (folder / name).is_file()):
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
    return ResultFolder(folder, manifest.run, manifest.format, records)


def _missing_tip(folder: Path) -> str:
    if inner := min(folder.glob(f"*/{RUN_JSON}"), default=None):
        return f"did you mean {inner.parent}?"
    return "a result folder needs both results.csv and run.json; commit the two together"


def _check_run(manifest: Manifest) -> None:
    where, written = str(manifest.path / RUN_JSON), manifest.format
    if isinstance(written, int) and written > FORMAT:
        raise InputError(f"a newer advcli wrote this (format {written}, not {FORMAT})", where, "upgrade advcli")
    if not manifest.describes(RUN_JSON):
        raise InputError("the file is damaged, edited, or not from advcli", where, RESTORE)
    if missing := {"unit", "fingerprints", "certify", "attacks", "linear"} - manifest.run.keys():
        message = f"this is not the record of a run: it has no `{min(missing)}`"
        raise InputError(message, where, "name a folder that `advcli run` wrote")
