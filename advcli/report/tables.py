"""The tables as rows of text, which the terminal, Markdown and the page each lay out in their own way."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from advcli.report.curves import CERTIFIED, WORST, Curve, Subject, by_norm
from advcli.report.text import count, feature, number, numbers, numeric, percent, plain, shorten, thin
from advcli.results import NORM_NAMES, CellSummary, Gate, Results, grouped

MAX_TABLES = 24
MAX_ROWS = 250
MAX_IN_FULL = 24  # With more models than this, a table has one line for each.
SPREAD = "± sd"
LEGEND = "Median ε breaks half the rows; area is worst's mean; open is rows undecided."

Row = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A row of one cell is a heading for the rows below it."""

    title: str
    header: Row
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    @property
    def numeric(self) -> list[bool]:
        full = [row for row in self.rows if len(row) == len(self.header)]
        return [numeric(row[column] for row in full) for column in range(len(self.header))]


def plain_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    cells = [tuple("" if cell is None else plain(cell) for cell in row) for row in rows]
    return Table(plain(title), tuple(map(plain, header)), cells)


def accuracy_tables(
    results: Results, subjects: Sequence[Subject], fits: Callable[[Table], bool] = lambda table: True
) -> list[Table]:
    """A table for each norm and grid, with as many ε as fit."""
    return list(_sweeps("accuracy (%)", results.unit, subjects, lambda subject: subject.accuracy, fits))


def hit_tables(
    results: Results, subjects: Sequence[Subject], fits: Callable[[Table], bool] = lambda table: True
) -> list[Table]:
    targeted = [subject for subject in subjects if subject.hits]
    return list(_sweeps("targets hit (%)", results.unit, targeted, lambda subject: subject.hits, fits))


def _sweeps(
    what: str,
    unit: str,
    subjects: Sequence[Subject],
    curves: Callable[[Subject], Mapping[str, Curve]],
    fits: Callable[[Table], bool],
) -> Iterator[Table]:
    groups = [
        (norm, group)
        for norm, members in by_norm(subjects).items()
        for group in grouped(members, lambda subject: subject.grid).values()
    ]
    for position, (norm, group) in enumerate(groups[:MAX_TABLES], 1):
        title = f"{norm} {what} against ε, in {plain(unit)}"
        more = left_out(MAX_TABLES, len(groups), "tables") if position == MAX_TABLES else []
        for most in range(min(len(group[0].grid), 21), 1, -1):
            table = _sweep(title, group, curves, most, more)
            if fits(table):
                break
        else:
            table = _sweep(title, group, curves, 2, more)
        yield table


def _sweep(
    title: str, group: list[Subject], curves: Callable[[Subject], Mapping[str, Curve]], most: int, more: list[str]
) -> Table:
    grid = group[0].grid
    shown = thin(len(grid), most)
    is_accuracy = WORST in curves(group[0])
    brief = is_accuracy and len(group) > MAX_IN_FULL

    def lines(name: str, curve: Curve) -> Iterator[Row]:
        yield (name, *(percent(curve.mean(at)) for at in shown))
        if curve.varies:
            yield (SPREAD, *(f"{100 * curve.deviation(at):.1f}" for at in shown))

    rows: list[Row] = []
    for subject in group[:MAX_ROWS]:
        if brief:
            rows += lines(subject.label, curves(subject)[WORST])
        else:
            rows.append((subject.label,))
            for method, curve in curves(subject).items():
                rows += lines(shorten(plain(method), 100), curve)
        if is_accuracy and subject.unequal_classes:
            rows += lines(f"class {shorten(plain(subject.weakest_class.name), 40)}", subject.weakest_class.worst)

    notes = left_out(MAX_ROWS, len(group), "models") + more
    unequal = [subject for subject in group if is_accuracy and subject.unequal_classes]
    if unequal:
        rows.append(("base rate",))
        for name, rate in dict.fromkeys((subject.commonest_class.name, subject.base_rate) for subject in unequal):
            rows.append((f"always {shorten(plain(name), 40)}", *[percent(rate)] * len(shown)))
        notes.append("The classes are unequal. A class line is worst on the model's weakest class.")
    if len(shown) < len(grid):
        notes.append(f"Showing {len(shown)} of {len(grid):,} ε; results.csv has them all.")
    if brief:
        notes.append("Showing only worst, the upper curve; results.csv has every method.")
    if seeds := seeds_note(group):
        notes.append(f"{seeds}, with the standard deviation below it where they differ.")
    return Table(title, ("ε", *numbers([grid[at] for at in shown])), rows, notes)


def left_out(most: int, total: int, things: str) -> list[str]:
    return [f"Showing the first {most} of {total:,} {things}."] if total > most else []


def seeds_note(subjects: Sequence[Subject]) -> str:
    counts = {len(subject.cells) for subject in subjects}
    if max(counts, default=1) == 1:
        return ""
    return f"The mean over {'up to ' if len(counts) > 1 else ''}{max(counts)} seeds"


def reading(subjects: Sequence[Subject]) -> str:
    """How the two curves bound the truth."""
    if any(CERTIFIED in subject.accuracy for subject in subjects):
        return "The truth lies between worst (what no attack broke) and certified (proved)."
    return "Nothing was certified: the truth may lie below worst (what no attack broke)."


def shared_notices(results: Results) -> list[str]:
    """The notices for files that get passed on. Those on spellings quote cells of the data, as `a = A`."""
    if not results.private:
        return list(results.notices)
    return [re.sub(r"`[^`]* = [^`]*`", "…", notice) for notice in results.notices]


def heading(results: Results) -> str:
    """The run's name and its data."""
    data = {(record["dataset"], record["rows"]) for record in results.records}
    if len(data) != 1:
        return plain(results.name)
    dataset, rows = data.pop()
    return plain(f"{results.name}: {'' if dataset == results.name else f'{dataset}, '}{count(rows, 'test row')}")


def summary_tables(results: Results, subjects: Sequence[Subject]) -> list[Table]:
    """For each norm, a line for each model."""
    known = {overview.cell: overview for overview in results.overviews}
    tables = []
    for norm in by_norm(subject for subject in subjects if subject.cell in known).values():
        found = [(subject, [known[cell] for cell in subject.cells]) for subject in norm[:MAX_ROWS]]
        header = ("model", "clean %", "median ε", "area %", "open", "dual norm")
        rows = [_summary(subject, overviews) for subject, overviews in found]
        used = [column for column in range(len(header)) if any(row[column] for row in rows)]
        notes = left_out(MAX_ROWS, len(norm), "models")
        if seeds := seeds_note(norm):
            notes.append(f"{seeds}; the range of median ε; the most open rows.")
        tables.append(
            Table(
                f"{NORM_NAMES[norm[0].cell.norm]} summary",
                tuple(header[column] for column in used),
                [tuple(row[column] for column in used) for row in rows],
                notes,
            )
        )
    return tables


def _summary(subject: Subject, overviews: list[CellSummary]) -> Row:
    def mean(values: list[float]) -> float:
        return fsum(values) / len(values)

    medians = [overview.median_epsilon for overview in overviews]
    reached = [number(median, 3) for median in sorted(median for median in medians if median is not None)]
    ends = reached + [f">{number(subject.grid[-1], 3)}"] * (None in medians)
    open_rows = [overview.open_rows for overview in overviews if overview.open_rows is not None]
    dual_norms = [overview.dual_norm for overview in overviews if overview.dual_norm is not None]
    return (
        subject.label,
        percent(mean([overview.clean for overview in overviews])),
        "–".join(dict.fromkeys([ends[0], ends[-1]])),
        percent(mean([overview.area for overview in overviews])),
        str(max(open_rows, default="")),
        number(mean(dual_norms), 3) if dual_norms else "",
    )


def carriers(results: Results, subjects: Sequence[Subject]) -> list[tuple[Subject, tuple[tuple[str, float], ...]]]:
    """The subjects whose vulnerability is traced to features, with those of the first seed."""
    known = {overview.cell: overview.carriers for overview in results.overviews if overview.carriers}
    return [(subject, known[subject.cell]) for subject in subjects if subject.cell in known]


def carrier_tables(results: Results, subjects: Sequence[Subject]) -> list[Table]:
    tables = []
    for norm, group in by_norm(subjects).items():
        found = carriers(results, group)
        rows = [(subject.label, _largest(shares)) for subject, shares in found[:MAX_IN_FULL]]
        if rows:
            notes = left_out(MAX_IN_FULL, len(found), "models")
            tables.append(Table(f"{norm} carriers", ("model", "features (share of the vulnerability)"), rows, notes))
    return tables


def _largest(shares: Sequence[tuple[str, float]]) -> str:
    named = [(shorten(feature(name), 40), share) for name, share in shares[:3] if share > shares[0][1] / 100]
    return ", ".join(f"{name} ({share:.0%})" if share >= 0.01 else f"{name} ({share:.2%})" for name, share in named)


def gate_tables(gates: Sequence[Gate]) -> list[Table]:
    """The failures come first, so that none is left out for a pass."""
    if not gates:
        return []
    rows = [
        ("pass" if gate.passed else "FAIL", plain(gate.name), plain(gate.detail))
        for gate in sorted(gates, key=lambda gate: gate.passed)[:MAX_ROWS]
    ]
    return [Table(verdict(gates), ("verdict", "gate", "detail"), rows, left_out(MAX_ROWS, len(gates), "gates"))]


def verdict(gates: Sequence[Gate]) -> str:
    failed = sum(not gate.passed for gate in gates)
    return f"{failed} of {count(len(gates), 'gate')} failed" if failed else f"{count(len(gates), 'gate')} passed"
