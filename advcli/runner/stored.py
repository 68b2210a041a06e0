"""Read a result folder back, and refuse one that is not as its run left it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advcli.errors import InputError
from advcli.results import FORMAT, Cell, Record
from advcli.runner.manifest import Manifest
from advcli.runner.records import RESTORE, counts_digest, read_breaks, read_records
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

    def breaks(self) -> dict[Cell, dict[int, float]] | None:
        data = self.file("rows.csv")
        return None if data is None else read_breaks(data, str(self.folder / "rows.csv"))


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
