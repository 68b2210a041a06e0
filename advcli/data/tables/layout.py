"""Where a table starts and whether it has a header, judged from its first rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from pathlib import Path

from advcli.data.dataset import position_names
from advcli.data.tables.cells import PLAIN, is_number, is_word, mostly_numbers, parse_number
from advcli.data.tables.lines import FEWEST_HEAD_ROWS, HEAD_ROWS, Row
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

MOST_COLUMNS = 100_000
HEAD_CELLS = 20_000  # A wide table is judged from fewer rows, to save time.
RISING_NAMES = 6  # The first row of data seldom has this many numbers in rising order: 1 row in 720 at random.


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # As written, or else the positions.
    rows: Sequence[Row]  # The first rows of data.
    numeric: frozenset[int]  # The columns that start with numbers.
    start: int  # The line of the first row of data.
    padded_width: int  # The cells in a row, with the empty ones that trailing delimiters leave.
    notices: tuple[str, ...]


def fits(cells: Sequence[str], width: int) -> bool:
    return len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip())


def check_width(width: int, path: Path) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"the table has {width:,} columns; advcli takes up to {MOST_COLUMNS:,}", str(path))


def find_layout(rows: Iterable[Row], path: Path, spec: DatasetSpec) -> Layout:
    """`rows` are those below `skip` that are not blank."""
    head: list[Row] = []
    for row in islice(rows, HEAD_ROWS):
        head.append(row)
        if len(head) >= max(FEWEST_HEAD_ROWS, HEAD_CELLS // len(row.cells)):
            break
    if not head:
        raise InputError("the file holds no rows" + (" below `dataset.skip`" if spec.skip else ""), str(path))
    width, padded_width = _find_width(head, path)
    top, named = _find_top(head, width, path, spec)
    below = head[top + 1 :] if named else head[top:]
    if not below:
        raise InputError("the table has a header but no rows", str(path))
    data = [row for row in below if fits(row.cells, width)]
    names = _names(head[top], width, path) if named else position_names(width)
    notices = [f"{path.name}: the table starts at line {head[top].line}; the text above it is skipped"] if top else []
    if not named and spec.header is None:
        notices.append(f"{path.name} has no header, so its columns are known by position, from 0")
    numeric = _numeric(data, width)
    if named and spec.header is None and not _has_words_for_numbers(head[top], numeric):
        notices.append(
            f"{path.name}: line {head[top].line} is read as the header; `dataset.header: false` makes it a row"
        )
    if named and data and len(numeric) > 1 and _has_words_for_numbers(data[0], numeric):
        tip = "delete a row of units; if the header is this line, pass the lines above it with `dataset.skip`"
        raise InputError("this row has words where the others have numbers", f"{path}:{data[0].line}", tip)
    return Layout(names, data, numeric, below[0].line, padded_width, tuple(notices))


def _find_width(head: Sequence[Row], path: Path) -> tuple[int, int]:
    """The table's columns, and the cells in most rows, which are more where rows end in empty ones."""
    # In a tie the later rows win, since titles come first.
    [(padded_width, _)] = Counter(len(row.cells) for row in reversed(head)).most_common(1)
    check_width(padded_width, path)
    full = [row.cells for row in head if len(row.cells) == padded_width]
    width = next(i for i in range(padded_width, 0, -1) if any(cells[i - 1].strip() for cells in full))
    if width < 2:
        tip = "a table needs a column of labels and at least one other; if it has them, set `dataset.delimiter`"
        raise InputError("only one column was found", str(path), tip)
    if width < padded_width and fits(head[0].cells, width + 1) and head[0].filled == width + 1:
        width += 1  # The header names a last column in which no row has a value yet.
    return width, padded_width


def _numeric(rows: Sequence[Row], width: int) -> frozenset[int]:
    columns = zip(*(row.cells[:width] for row in rows), strict=True)
    return frozenset(i for i, cells in enumerate(columns) if all(map(PLAIN, cells)) or mostly_numbers(Counter(cells)))


def _find_top(head: Sequence[Row], width: int, path: Path, spec: DatasetSpec) -> tuple[int, bool]:
    """The position in `head` of the table's first row, and whether that row is a header."""
    body = [row for row in head if fits(row.cells, width)]
    numeric = _numeric(body[len(body) // 2 :], width)

    def is_remark(row: Row) -> bool:
        """A title, a comment or an export's details."""
        sparse = row.filled < width and row.filled <= max(2, width // 2)
        return sparse or not fits(row.cells, width)

    def has_words_for_numbers(row: Row) -> bool:
        return fits(row.cells, width) and _has_words_for_numbers(row, numeric) and row.filled > max(1, width // 2)

    top = 0
    if spec.skip is None:
        above = list(takewhile(lambda row: is_remark(row) or has_words_for_numbers(row), head))
        headers = [i for i, row in enumerate(above) if has_words_for_numbers(row)]
        if headers and spec.header is not False:
            return max(headers, key=lambda i: above[i].filled), True
        # With no header to mark the start, anything that could be a row stays one.
        top = len(list(takewhile(lambda row: is_remark(row) and _is_title(row), head[:-1])))
    first = head[top]
    if spec.header is not None:
        return top, spec.header
    if not fits(first.cells, width):
        return top, not any(map(is_number, first.cells))
    rest = [row.cells for row in body if row.line > first.line]
    return top, has_words_for_numbers(first) or _is_header(first, rest, numeric, width, path)


def _has_words_for_numbers(row: Row, numeric: frozenset[int]) -> bool:
    cells = [row.cells[i] for i in numeric]
    words = sum(map(is_word, cells))
    return words > 0 and words > sum(map(is_number, cells))


def _is_title(row: Row) -> bool:
    text = next(cell.strip() for cell in row.cells if cell.strip())
    return text.startswith("#") or (row.filled == 1 and is_word(text))


def _is_header(first: Row, rest: Sequence[Sequence[str]], numeric: frozenset[int], width: int, path: Path) -> bool:
    """Judge a first row that does not plainly have words above numbers."""
    cells = [cell.strip() for cell in first.cells[:width]]

    def recurs(i: int) -> bool:
        return any(row[i].strip().casefold() == cells[i].casefold() for row in rest)

    def stands_out(i: int) -> bool:
        """In a column of identifiers, no cell does."""
        return not recurs(i) and len({row[i] for row in rest}) < max(10, len(rest) / 2)

    if not numeric:
        return sum(map(recurs, range(width))) < width / 2
    if width > 2 and tuple(cells) == position_names(width):  # What pandas writes above an array.
        return not all(map(recurs, range(width)))
    words = [cells[i] for i in sorted(numeric) if is_word(cells[i])]
    values = [value for cell in cells if is_number(cell) and (value := parse_number(cell, ".")) is not None]
    steps = {round(b - a, 6) for a, b in pairwise(values)}
    # Numbers can be names too: positions, years, wavelengths. They rise, and the label's name is like no label.
    named_label = bool(words) or any(is_word(cells[i]) and stands_out(i) for i in range(width))
    if named_label and steps and min(steps) > 0 and (steps == {1} or len(values) >= RISING_NAMES):
        return True
    if words:
        message = f"the first row could be a header, or data in which `{words[0]}` is not a number"
        raise InputError(message, f"{path}:{first.line}", "set `dataset.header: true`, or correct the cell")
    return False


def _names(header: Row, width: int, path: Path) -> tuple[str, ...]:
    where = f"{path}:{header.line}"
    if not fits(header.cells, width):
        message = f"the header has {len(header.cells)} names, but the rows have {width} cells"
        raise InputError(message, where, "name every column; if this line is no header, pass it with `dataset.skip`")
    # A blank name is filled as pandas fills it, so that a model fitted there finds its columns.
    names = [" ".join(cell.split()) or f"Unnamed: {i}" for i, cell in enumerate(header.cells[:width])]
    names[0] = names[0].removeprefix("# ")  # numpy.savetxt
    return tuple(names)
