"""Results as GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from advcli.report import tables
from advcli.report.answer import answers, other_checks, warnings
from advcli.report.curves import Subject
from advcli.report.tables import Table
from advcli.report.text import keywords, plain
from advcli.results import Results

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|&~$#@]
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore inside a word is no emphasis.
    | :(?=//|[\w+-]+:) | (?<=www)\. # Bare links and emoji.
    | ^[-+](?![\d.]) | ^=           # A list or a rule.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")


def escape(text: str) -> str:
    return _escaped(plain(text).strip())


def _escaped(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def _sentence(text: str) -> str:
    return "".join(f"`{piece}`" if at % 2 else _escaped(piece) for at, piece in enumerate(keywords(text.strip(" "))))


def grid(table: Table) -> str:
    """The header and rows, without the title and notes."""

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    width = len(table.header)
    lines = [line(map(escape, table.header)), line("--:" if numeric else ":--" for numeric in table.numeric)]
    for row in table.rows:
        lines.append(line([f"**{escape(row[0])}**", *[""] * (width - 1)] if len(row) < width else map(escape, row)))
    return "".join(lines)


def document(results: Results, subjects: Sequence[Subject], plot: str = "") -> str:
    """The verdicts come before the long tables. `plot` is the path of the figure, if it is at hand."""
    blocks = [f"# {escape(tables.heading(results))}"]
    blocks += [f"**Warning:** {_sentence(warning)}" for warning in warnings(results)]
    blocks += map(escape, answers(results, subjects))
    blocks += sections(tables.gate_tables(results.gates))
    blocks += bullets("Self-checks", other_checks(results))
    if plot:
        blocks.append(f"![Accuracy against ε]({plot})")
    blocks.append(tables.reading(subjects))
    for build in (tables.accuracy_tables, tables.hit_tables, tables.summary_tables):
        blocks += sections(build(results, subjects))
    if results.overviews:
        blocks.append(tables.LEGEND)
    blocks += sections(tables.carrier_tables(results, subjects))
    blocks += bullets("Notices", tables.shared_notices(results))
    return "\n\n".join(blocks) + "\n"


def sections(found: Sequence[Table]) -> list[str]:
    return [
        block
        for table in found
        for block in (f"## {escape(table.title)}", grid(table).rstrip(), *map(escape, table.notes))
    ]


def bullets(title: str, items: Sequence[str]) -> list[str]:
    return [f"## {title}", "\n".join(f"- {_sentence(item)}" for item in items)] if items else []
