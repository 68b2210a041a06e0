"""`advcli compare` and `advcli report`, which work on result folders."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from advcli.commands.output import Output
from advcli.report import ci
from advcli.report.markdown import escape
from advcli.report.terminal import show, show_table
from advcli.results import FORMAT
from advcli.runner.compare import Comparison, compare
from advcli.runner.folder import REPORT_FILES, check_writable, publish
from advcli.runner.manifest import Manifest

LISTED_ROWS = 30


def compare_folders(old: Path, new: Path, max_drop: float, output: Output) -> bool:
    found = compare(old, new, max_drop)
    tables = _tables(found, f"`worst` from {old} to {new}")
    output.notices(found.notices)
    if output.tables:
        console = Console()
        for position, table in enumerate(tables):
            console.line(bool(position))
            show_table(*table, console)
    markdown = (f"### {escape(title)}\n\n{ci.markdown_table(head, rows)}\n\n" for title, head, rows in reversed(tables))
    output.step_summary(lambda: ci.bounded("".join(markdown)))
    gates, folders = [vars(gate) for gate in found.gates], [str(old), str(new)]
    output.document({"results": found.changes, "newly_broken": found.newly_broken, "gates": gates, "folders": folders})
    return output.verdict({str(new): found.gates})


def _tables(found: Comparison, title: str) -> list[tuple[str, Sequence[str], Sequence[Sequence[object]]]]:
    broke = [
        (name, len(rows), ", ".join(map(str, rows[:LISTED_ROWS])) + (", ..." if rows[LISTED_ROWS:] else ""))
        for name, rows in found.newly_broken.items()
    ]
    gates = [("pass" if gate.passed else "FAIL", gate.name, gate.detail) for gate in found.gates]
    return [
        (title, found.header, found.rows),
        *([("Rows that newly broke", ("model", "count", "test rows"), broke)] if broke else []),
        ("Gates", ("", "model", "change"), gates),
    ]


def merge_folders(folders: Sequence[Path], out: Path, output: Output) -> None:
    from advcli.report.files import render
    from advcli.runner.merge import merge

    sources = [folder for folder in folders if folder.resolve() != out.resolve() or not _is_report(folder)]
    results, varying = merge(sources or folders)
    check_writable(out, [folder / "results.csv" for folder in sources], REPORT_FILES)
    publish(
        out,
        render(results, (), varying) | {"run.json": json.dumps({"format": FORMAT, "merged": len(sources)}).encode()},
    )
    output.notices(results.notices)
    if output.tables:
        show(results, Console(), varying)
    output.notices([str(out)], "wrote")
    output.document({"results": results.records, "gates": [], "folders": [str(out)]})


def _is_report(folder: Path) -> bool:
    """`advcli report results/* --out results/all` meets its own output the second time."""
    return "merged" in Manifest.read(folder).run
