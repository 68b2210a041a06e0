"""What an ε allows, in the data's own terms."""

import math
from collections.abc import Iterator, Sequence

from advcli.report.text import count, feature, shorten
from advcli.results import ColumnUnit

MAX_NAMED = 4  # Columns in the sentence.


def allowance(columns: Sequence[ColumnUnit], norm: str, epsilon: float) -> str:
    """For example: That ε allows income ±7,500, debt +4,000. 2 of the 4 columns are assumed not to change."""
    movable = [column for column in columns if column.rises or column.falls]
    sentences = list(_under_l0(movable) if norm == "l0" else _within(movable, norm, epsilon))
    if frozen := len(columns) - len(movable):
        verb = "is" if frozen == 1 else "are"
        sentences.append(f"{frozen:,} of the {len(columns):,} columns {verb} assumed not to change.")
    return " ".join(sentences)


def _within(movable: Sequence[ColumnUnit], norm: str, epsilon: float) -> Iterator[str]:
    sizes = [(column, size) for column in movable if (size := largest_change(column, epsilon))]
    if changes := [(column.name, _signed(column, size)) for column, size in sizes if not column.category]:
        lead = "That ε allows" if norm == "linf" else "Spent on one column alone, that ε allows"
        yield f"{lead} {_listed(changes, norm)}."
    if categories := [(column.name, "") for column, _ in sizes if column.category]:
        yield f"{'It also' if changes else 'That ε'} allows another category in {_named(categories)}."
    if stuck := len(movable) - len(sizes):
        yield f"That ε is less than one whole step in {count(stuck, 'column')}."


def _under_l0(movable: Sequence[ColumnUnit]) -> Iterator[str]:
    numbers = [column for column in movable if not column.category]
    limited = [(column.name, _signed(column, column.width)) for column in numbers if column.width or column.share]
    if limited:
        yield f"One change is limited to {_listed(limited, 'l0')}."
    if len(numbers) > len(limited):
        which = "Any other number" if limited else "A number"
        yield f"{which} can take any value within its bounds, or else within the span of the data."


def largest_change(column: ColumnUnit, epsilon: float) -> float:
    size = min(epsilon * (column.unit or 0), column.width or math.inf)
    if column.step:
        # ε is kept to 12 digits, so 8/255 in units of 255 falls just short of the 8 steps that it stands for.
        return column.step * math.floor(size / column.step * (1 + 1e-11))
    return float(f"{size:.3g}")


def _signed(column: ColumnUnit, size: float | None) -> str:
    sign = "±" if column.rises and column.falls else "+" if column.rises else "−"
    if column.share is None:
        return f"{sign}{size:,.12g}"
    share = f"{100 * column.share:.12g}%"
    return f"{sign}{share}" if size is None else f"{sign}{size:,.12g} (at most {share})"


def _listed(changes: Sequence[tuple[str, str]], norm: str) -> str:
    if len(changes) > 2 and len({change for _, change in changes}) == 1:
        return f"{changes[0][1]} in {'each' if norm == 'linf' else 'any'} of {len(changes):,} columns"
    return _named(changes)


def _named(changes: Sequence[tuple[str, str]]) -> str:
    named = ", ".join(f"{shorten(feature(name), 40)} {change}".rstrip() for name, change in changes[:MAX_NAMED])
    return named + (f" and {len(changes) - MAX_NAMED:,} more" if len(changes) > MAX_NAMED else "")
