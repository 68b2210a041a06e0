"""What an ε allows, in the data's own terms."""

import math
from collections.abc import Sequence

from advcli.report.text import count, feature, shorten
from advcli.results import ColumnUnit

MAX_NAMED = 4  # Columns in the sentence.


def allowance(columns: Sequence[ColumnUnit], norm: str, epsilon: float) -> str:
    """For example: That ε allows income ±7,500, debt +4,000. 2 of the 4 columns are assumed not to change."""
    movable = [column for column in columns if column.rises or column.falls]
    changes = [(column.name, _signed(column, size)) for column in movable if (size := largest_change(column, epsilon))]
    sentences = []
    if changes:
        lead = "That ε allows" if norm == "linf" else "Spent on one column alone, that ε allows"
        sentences.append(f"{lead} {_listed(changes, norm)}.")
    if stuck := len(movable) - len(changes):
        sentences.append(f"That ε is less than one whole step in {count(stuck, 'column')}.")
    if frozen := len(columns) - len(movable):
        verb = "is" if frozen == 1 else "are"
        sentences.append(f"{frozen:,} of the {len(columns):,} columns {verb} assumed not to change.")
    return " ".join(sentences)


def largest_change(column: ColumnUnit, epsilon: float) -> float:
    size = min(epsilon * (column.unit or 0), column.width or math.inf)
    if column.step:
        # ε is kept to 12 digits, so 8/255 in units of 255 falls just short of the 8 steps that it stands for.
        return column.step * math.floor(size / column.step * (1 + 1e-11))
    return float(f"{size:.3g}")


def _signed(column: ColumnUnit, size: float) -> str:
    if column.rises and column.falls:
        return f"±{size:,.12g}"
    return f"{'+' if column.rises else '−'}{size:,.12g}"


def _listed(changes: Sequence[tuple[str, str]], norm: str) -> str:
    if len(changes) > 2 and len({change for _, change in changes}) == 1:
        return f"{changes[0][1]} in {'each' if norm == 'linf' else 'any'} of {len(changes):,} columns"
    named = ", ".join(f"{shorten(feature(name), 40)} {change}" for name, change in changes[:MAX_NAMED])
    return named + (f" and {len(changes) - MAX_NAMED:,} more" if len(changes) > MAX_NAMED else "")
