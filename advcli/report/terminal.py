"""Results in the terminal. Only `Text` is printed, so that no name is read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from advcli.report import tables
from advcli.report.answer import answers, other_checks, warnings
from advcli.report.curves import WORST, gather
from advcli.report.tables import SPREAD, Table
from advcli.report.text import plain
from advcli.results import Results

NAME_WIDTH = 30  # A longer name takes a line of its own.
STYLES = {WORST: "bold", SPREAD: "dim"}
VERDICTS = {"FAIL": "bold red", "pass": "green"}


def show(results: Results, console: Console) -> None:
    subjects = gather(results)

    def fits(table: Table) -> bool:
        return sum(_widths(table)) <= console.width

    _print(Text(tables.heading(results), "bold"), console)
    for warning in warnings(results):
        _print(Text.assemble(("Warning: ", "bold yellow"), plain(warning)), console)
    for answer in answers(results, subjects):
        _print(Text(answer), console)
    for table in tables.accuracy_tables(results, subjects, fits):
        _show_sweep(table, console)
    _print(Text(tables.reading(subjects), "dim"), console)
    for table in tables.hit_tables(results, subjects, fits):
        _show_sweep(table, console)
    show_tables(tables.summary_tables(results, subjects), console)
    if results.overviews:
        _print(Text(tables.LEGEND, "dim"), console)
    show_tables([*tables.carrier_tables(results, subjects), *tables.gate_tables(results.gates)], console)
    show_checks(other_checks(results), console)


def show_checks(checks: Sequence[str], console: Console) -> None:
    if checks:
        console.print(Text("\nSelf-checks", "bold yellow"))
        bullets = Grid.grid(padding=(0, 1))
        bullets.add_column()
        bullets.add_column(overflow="fold")
        for check in checks:
            bullets.add_row("-", Text(plain(check)))
        _print(bullets, console)


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], console: Console) -> None:
    """A plain table. Text wraps; numbers never do. None is an empty cell."""
    _show(tables.plain_table(title, header, rows), console)


def show_tables(found: Iterable[Table], console: Console, first: bool = False) -> None:
    """Each after a blank line, unless it is the first thing shown."""
    for position, table in enumerate(found):
        console.line(bool(position) or not first)
        _show(table, console)


def _print(content: RenderableType, console: Console) -> None:
    """Without the spaces that rich leaves at the end of a line, which would show in a log or a diff."""
    text = Text.assemble(*((segment.text, segment.style or "") for segment in console.render(content)))
    lines = text.split("\n")
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def _show(table: Table, console: Console) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), border_style="dim")
    needed = 0
    for column, (name, numeric) in enumerate(zip(table.header, table.numeric, strict=True)):
        widest = max(map(cell_len, [name, *(row[column] for row in table.rows)]))
        whole = numeric or widest <= 10
        grid.add_column(Text(name), justify="right" if numeric else "left", no_wrap=whole, overflow="fold")
        needed += 2 + (widest if whole else 10)
    for row in table.rows:
        grid.add_row(*(Text(cell, VERDICTS.get(cell, "")) for cell in row))
    if needed - 2 > console.width:
        grid.width = needed  # Better too wide than a number cut short.
    if table.title:
        _print(Text(table.title, "bold"), console)
    _print(grid, console)
    _show_notes(table, console)


def _widths(table: Table) -> list[int]:
    """Of a sweep's columns, each with the gap to its left."""
    names, *columns = zip(table.header, *(row for row in table.rows if len(row) > 1), strict=True)
    first = min(max(cell_len(name) for name in names) + 2, NAME_WIDTH)
    return [first, *(1 + max(5, *map(len, column)) for column in columns)]


def _show_sweep(table: Table, console: Console) -> None:
    """Laid out here because rich's tables have no cell that spans a row."""
    first, *widths = _widths(table)

    def cells(row: Sequence[str]) -> str:
        return "".join(cell.rjust(width) for cell, width in zip(row[1:], widths, strict=True))

    rule = ("-" if console.options.ascii_only else "─") * (first + sum(widths))
    lines = [Text(), Text(table.title, "bold"), Text("ε".ljust(first) + cells(table.header), "bold"), Text(rule, "dim")]
    for row in table.rows:
        name, style = f"  {row[0]}", STYLES.get(row[0], "")
        if len(row) == 1:
            lines.append(Text(row[0], "cyan"))
        elif cell_len(name) > first:
            lines += [Text(name, style), Text(" " * first + cells(row), style)]
        else:
            lines.append(Text(name + " " * (first - cell_len(name)) + cells(row), style))
    _print(Text("\n").join(lines), console)
    _show_notes(table, console)


def _show_notes(table: Table, console: Console) -> None:
    for note in table.notes:
        _print(Text(note, "dim"), console)
