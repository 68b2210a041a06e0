"""Results as GitHub's Markdown: results.md, and the summary of a step in a workflow."""

import re
from collections.abc import Iterable, Iterator, Sequence

from advcli.report import headline, successes, tables
from advcli.report.curves import model_curves
from advcli.report.distances import distance_tables
from advcli.report.tables import TextTable
from advcli.report.text import plain, shareable_notices, split_code
from advcli.results import Results

MAX_SUMMARY_BYTES = 50_000  # GitHub drops a step's whole summary above 1 MiB, and one step may run many specs.

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|&~$#@]
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore inside a word is no emphasis.
    | :(?=//|[\w+-]+:) | (?<=www)\. # Bare links and emoji.
    | ^[-+](?![\d.]) | ^=           # A list or a rule.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")


def result_blocks(results: Results, plot: str = "") -> Iterator[str]:
    """The verdicts come before the long tables. `plot` is the path of the figure, if it is at hand."""
    models = model_curves(results)
    yield f"# {_text(headline.title(results))}"
    yield from (f"**Warning:** {_sentence(warning)}" for warning in headline.warnings(results))
    yield from map(_sentence, headline.answers(results, models))
    yield from table_blocks(tables.gate_tables(results.gates))
    yield from list_blocks("Self-checks", headline.other_checks(results))
    if plot:
        yield f"![Accuracy against ε]({plot})"
    yield from table_blocks(tables.sweep_tables(results, models))
    yield from map(_sentence, headline.how_to_read(models))
    yield from table_blocks(successes.rate_tables(results, models) + successes.change_tables(models))
    yield from table_blocks(tables.summary_tables(models) + distance_tables(results, models))
    yield from table_blocks(tables.feature_tables(models))
    yield from list_blocks("Notices", shareable_notices(results))


def table_blocks(found: Iterable[TextTable]) -> Iterator[str]:
    for table in found:
        lines = [list(map(_text, table.header)), ["--:" if numeric else ":--" for numeric in table.numeric]]
        for row in table.rows:
            padding = [""] * (len(table.header) - len(row))
            lines.append([f"**{_text(row[0])}**", *padding] if padding else list(map(_text, row)))
        yield f"## {_text(table.title)}"
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        yield from map(_text, table.notes)


def list_blocks(title: str, items: Sequence[str]) -> list[str]:
    return [f"## {title}", "\n".join(f"- {_sentence(item)}" for item in items)] if items else []


def step_summary(blocks: Iterable[str]) -> str:
    """Cut after a whole line if it is too long. It ends in a blank line, so that another summary can follow."""
    summary = "\n\n".join(blocks).encode()
    if len(summary) > MAX_SUMMARY_BYTES:
        summary, _, _ = summary[:MAX_SUMMARY_BYTES].rpartition(b"\n")
        summary += b"\n\nThe summary is cut short here; the command's output has the rest."
    return summary.decode() + "\n\n"


def _text(text: str) -> str:
    return _escaped(plain(text).strip())


def _sentence(text: str) -> str:
    return "".join(f"`{piece}`" if at % 2 else _escaped(piece) for at, piece in enumerate(split_code(text.strip(" "))))


def _escaped(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))
