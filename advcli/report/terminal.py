"""Results in the terminal. Only `Text` is printed, so that no name is read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from advcli.report import headline, successes, tables
from advcli.report.curves import model_curves
from advcli.report.distances import distance_tables
from advcli.report.tables import TextTable
from advcli.report.text import plain
from advcli.results import Results

NAME_WIDTH = 30  # A longer name takes a line of its own.
NARROWEST = 10  # Text is never wrapped to fewer characters.
GLUE = "\uffff"  # Printed as a space, at which rich does not wrap. `plain` lets none through from users' text.
STYLES = {"worst": "bold", "exact": "bold", "± sd": "dim", "FAIL": "bold red", "pass": "green"}


def show(results: Results, console: Console) -> None:
    models = model_curves(results)
    _print(Text(headline.title(results), "bold"), console)
    show_checks("Warning:", headline.warnings(results), console)
    for position, answer in enumerate(headline.answers(results, models)):
        if position:
            console.line()
        _print(Text(answer), console)
    for table in tables.sweep_tables(results, models, fits=lambda table: sum(_widths(table)) <= console.width):
        console.line()
        _show(table, _sweep_lines(table, console), console)
    for note in headline.how_to_read(models):
        _print(Text(note, "dim"), console)
    summaries = successes.rate_tables(results, models) + successes.change_tables(models)
    summaries += tables.summary_tables(models) + distance_tables(results, models) + tables.feature_tables(models)
    show_tables(summaries + tables.gate_tables(results.gates), console)
    if checks := headline.other_checks(results):
        console.line()
        show_checks("Self-check:", checks, console)


def show_checks(label: str, checks: Sequence[str], console: Console) -> None:
    for check in checks:
        _print(Text.assemble((label, "bold yellow"), " ", plain(check)), console)


def show_tables(found: Iterable[TextTable], console: Console, first: bool = False) -> None:
    """Each after a blank line, unless it is the first thing shown."""
    for position, table in enumerate(found):
        if position or not first:
            console.line()
        _show(table, _rich_table(table, console), console)


def _show(table: TextTable, body: RenderableType, console: Console) -> None:
    for part in (Text(table.title, "bold"), body, *(Text(note, "dim") for note in table.notes)):
        _print(part, console)


def _print(content: RenderableType, console: Console) -> None:
    """Without the spaces that rich leaves at the end of a line, which would show in a log or a diff."""
    text = Text.assemble(*((each.text.replace(GLUE, " "), each.style or "") for each in console.render(content)))
    lines = text.split("\n")
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def _rich_table(table: TextTable, console: Console) -> Table:
    """Text wraps, and numbers never do."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), border_style="dim")
    needed = 0
    for column, (name, numeric) in enumerate(zip(table.header, table.numeric, strict=True)):
        widest = max(map(cell_len, [name, *(row[column] for row in table.rows)]))
        whole = numeric or widest <= NARROWEST
        grid.add_column(Text(name), justify="right" if numeric else "left", no_wrap=whole, overflow="fold")
        needed += 2 + (widest if whole else NARROWEST)
    for row in table.rows:
        grid.add_row(*(Text(_glued(cell), STYLES.get(cell, "")) for cell in row))
    if needed - 2 > console.width:
        grid.width = needed  # Better too wide than a number cut short.
    return grid


def _glued(cell: str) -> str:
    """A setting stays on one line with its value."""
    return cell.replace("train ε", f"train{GLUE}ε").replace(" = ", f"{GLUE}={GLUE}")


def _widths(table: TextTable) -> list[int]:
    """Of a sweep's columns, each with the gap to its left."""
    names, *columns = zip(table.header, *(row for row in table.rows if len(row) > 1), strict=True)
    first = min(max(cell_len(name) for name in names) + 2, NAME_WIDTH)
    return [first, *(1 + max(len("100.0"), *map(len, column)) for column in columns)]


def _sweep_lines(table: TextTable, console: Console) -> Text:
    """Laid out here because rich's tables have no cell that spans a row."""
    first, *widths = _widths(table)

    def cells(row: Sequence[str]) -> str:
        return "".join(cell.rjust(width) for cell, width in zip(row[1:], widths, strict=True))

    rule = ("-" if console.options.ascii_only else "─") * (first + sum(widths))
    lines = [Text("ε".ljust(first) + cells(table.header), "bold"), Text(rule, "dim")]
    for row in table.rows:
        name, style = f"  {row[0]}", STYLES.get(row[0], "")
        if len(row) == 1:
            lines.append(Text(row[0], "cyan"))
        elif cell_len(name) > first:
            lines += [Text(name, style), Text(" " * first + cells(row), style)]
        else:
            lines.append(Text(name + " " * (first - cell_len(name)) + cells(row), style))
    return Text("\n").join(lines)
