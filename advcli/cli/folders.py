"""`advcli compare` and `advcli report`, which work on result folders."""

import json
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from rich.console import Console

from advcli.cli.output import Output
from advcli.errors import InputError
from advcli.report import markdown
from advcli.report.tables import TextTable, gate_tables, plain_table
from advcli.report.terminal import show, show_checks, show_tables
from advcli.report.text import joined, plain
from advcli.results import FORMAT, Results
from advcli.store.compare import Comparison, compare, figures
from advcli.store.manifest import Manifest
from advcli.store.publish import REPORT_FILES, check_writable, publish
from advcli.store.write_csv import csv_files

LISTED_ROWS = 30
PAPER_FORMATS = ("pdf", "tex")


def compare_folders(old: Path, new: Path, max_drop: str, max_class_drop: str, output: Output) -> bool:
    found = compare(old, new, _share("--max-drop", max_drop), _share("--max-class-drop", max_class_drop))
    tables = _tables(found, f"worst, from {old} to {new}")
    checks = [check.text for check in found.self_checks]
    output.notices(found.notices)
    if output.tables:
        show_tables(tables, Console(), first=True)
        show_checks("Self-check:", checks, Console())
    output.step_summary([*markdown.list_blocks("Self-checks", checks), *markdown.table_blocks(reversed(tables))])
    return output.conclude(
        [change for curve in found.changes.values() for change in curve],
        {str(new): found.gates},
        {str(new): found.self_checks},
        [str(old), str(new)],
        classes=found.class_changes,
        newly_broken=found.newly_broken,
    )


def _share(option: str, text: str) -> float:
    """A number, a fraction or a percentage, as in a spec."""
    try:
        return float(Fraction(text[:-1]) / 100 if text.endswith("%") else Fraction(text))
    except ValueError, ZeroDivisionError, OverflowError:
        raise InputError(f"{option} must be a share such as 0.01 or 1%, not `{text}`") from None


def _tables(found: Comparison, title: str) -> list[TextTable]:
    changes = [
        (name if position == 0 else "", f"{change['epsilon']:g}", *figures(change))
        for name, curve in found.changes.items()
        for position, change in enumerate(curve)
    ]
    tables = [plain_table(title, ("model", "ε", "old", "new", "change"), changes)]
    broke = [
        (name, len(rows), ", ".join(map(str, rows[:LISTED_ROWS])) + (", ..." if rows[LISTED_ROWS:] else ""))
        for name, rows in found.newly_broken.items()
    ]
    if broke:
        tables.append(plain_table("Rows that newly broke", ("model", "count", "test rows"), broke))
    return tables + gate_tables(found.gates)


def merge_folders(
    folders: Sequence[Path], out: Path, methods: Sequence[str], formats: Sequence[str], output: Output
) -> None:
    from advcli.report.files import render
    from advcli.store.merge import merge

    formats = _chosen("--format", formats, PAPER_FORMATS)
    # `advcli report results/* --out results/all` meets its own output the second time.
    sources = [folder for folder in folders if not _is_report(folder)]
    results = merge(sources or folders)
    methods = _methods(methods, results)
    if Manifest.read(out).run and not _is_report(out):
        raise InputError("the report would replace a run's results", str(out), "choose another folder with --out")
    check_writable(out, names=REPORT_FILES)
    run = json.dumps({"format": FORMAT, "merged": len(sources)})
    publish(out, csv_files(results) | render(results, (), methods, formats) | {"run.json": run.encode()})
    others = [folder for folder in folders if folder not in sources and folder.resolve() != out.resolve()]
    output.notices([*(f"{folder} is itself a report, and was left out" for folder in others), *results.notices])
    if "pdf" in formats:
        output.notices([r"a PDF has a page for each panel; choose one with \includegraphics[page=2]"])
    if output.tables:
        show(results, Console())
    output.notices([str(out)], "wrote")
    output.conclude(results.records, {}, {str(out): results.self_checks}, [str(out)])


def _methods(given: Sequence[str], results: Results) -> list[str]:
    """`exact` is what the plots call `worst` and `certified` where they meet, so it stands for both."""
    known = sorted({record["method"] for record in results.records})
    both = {"exact": ["worst", "certified"]} if "certified" in known and "exact" not in known else {}
    return [method for name in _chosen("--methods", given, [*known, *both]) for method in both.get(name, [name])]


def _chosen(option: str, given: Sequence[str], known: Sequence[str]) -> list[str]:
    """An option can be repeated, or list its values with commas."""
    names = [name for value in given for name in ([value] if value in known else map(str.strip, value.split(",")))]
    if unknown := [name for name in names if name not in known]:
        choices = joined([f"`{plain(name)}`" for name in known], "or")
        raise InputError(f"{option} cannot be `{plain(unknown[0])}`", tip=f"choose from {choices}")
    return names


def _is_report(folder: Path) -> bool:
    return "merged" in Manifest.read(folder).run
