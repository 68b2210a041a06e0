"""Delimited text, a stretch at a time. Arrow reads a regular stretch; any other is read row by row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from advcli.data.cells import is_word
from advcli.data.dataset import Dataset
from advcli.data.files import Text, open_text
from advcli.data.layout import HEAD_ROWS, Layout, Row, find_layout, head_size
from advcli.data.table import Block, Table
from advcli.data.threads import in_order
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

DELIMITERS = "\t;|, "
STRETCH = 1 << 20  # Small enough to stay in the cache, and for its memory to be used again.
WIDE_STRETCH = 8 << 20  # Arrow pays for each column of each stretch, and the layout is judged from one.
LONGEST_LINE = 16 << 20
LONGEST_QUOTE = 1_000  # lines
WORTH_ARROW = 200_000  # Fewer characters than this are read before pyarrow could be imported.


def read_delimited(path: Path, spec: DatasetSpec, like: Dataset | None) -> Dataset:
    with open_text(path) as text:
        first = 1 + sum(1 for _ in islice(iter(lambda: text.readline(LONGEST_LINE), b""), spec.skip or 0))
        head = _stretch(text, STRETCH, path)
        if head.count(b"\n") < HEAD_ROWS:
            head += _stretch(text, WIDE_STRETCH, path)
        layout, delimiter = _survey(head.decode(), first, path, spec)
        table = Table(layout, spec, like)
        table.reserve(head.count(b"\n") * text.size // len(head) + 1)
        line, size = layout.start, min(WIDE_STRETCH, STRETCH * (1 + len(layout.names) // 250))
        stretches = chain([head.split(b"\n", line - first)[-1]], iter(lambda: _stretch(text, size, path), b""))
        parsed = _parsed(stretches, table, delimiter) if text.size > WORTH_ARROW else ((s, []) for s in stretches)
        for stretch, blocks in parsed:
            for block in blocks:
                table.add(replace(block, lines=block.lines + line))
                line += len(block.lines)
            if not blocks:
                table.add_rows(_rows(stretch.decode(), line, delimiter, path))
                line += stretch.count(b"\n")
    return table.finish()


def _stretch(text: Text, size: int, path: Path) -> bytes:
    """The next run of whole rows."""
    start, rest = text.read(size), [text.readline(LONGEST_LINE)]
    quotes = rest[0].count(b'"') + (start.count(b'"') if b'"' in start else 0)
    while quotes % 2 and rest[-1].endswith(b"\n") and len(rest) < LONGEST_QUOTE:
        rest.append(text.readline(LONGEST_LINE))
        quotes += rest[-1].count(b'"')
    if len(rest[-1]) >= LONGEST_LINE:
        raise InputError(f"a line is longer than {LONGEST_LINE >> 20} MB", str(path), "is this a table?")
    return b"".join([start, *rest])


def _parsed(stretches: Iterable[bytes], table: Table, delimiter: str) -> Iterator[tuple[bytes, list[Block]]]:
    """Each stretch, with its blocks if it is regular."""
    from advcli.data.arrow import regular_reader

    read = regular_reader(table, delimiter)
    return in_order(lambda s: (s, read(_squeezed(s.decode(), " ").encode() if delimiter == " " else s)), stretches)


def _survey(text: str, line: int, path: Path, spec: DatasetSpec) -> tuple[Layout, str]:
    lines = list(islice((each for each in re.finditer(r".+", text) if each[0].strip()), head_size(1)))
    widest = max((each[0].count(mark) for each in lines[:20] for mark in DELIMITERS), default=0)
    sample = [each[0] for each in lines[: head_size(widest)]]
    delimiter = spec.delimiter or max(DELIMITERS, key=lambda mark: _fitness(sample, mark))
    rows = (row for row in _rows(text, line, delimiter, path) if "".join(row.cells).strip())
    return find_layout(list(islice(rows, head_size(widest))), path, spec, delimiter), delimiter


def _fitness(lines: list[str], delimiter: str) -> tuple[bool, bool, int, bool, int]:
    """How well a delimiter cuts the lines: into one number of cells, leaving no other delimiter inside them."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        for each in lines if delimiter in "".join(lines) else ():
            rows += csv.reader([_squeezed(each, delimiter)], delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    others = re.compile("[" + DELIMITERS.replace(" ", "").replace(delimiter, "") + "]")
    uncut = sum(any(is_word(cell) for cell in cells if others.search(cell)) for cells in rows)
    return 2 * count > len(lines), 2 * uncut <= len(rows), count, delimiter != " ", width


def _squeezed(text: str, delimiter: str) -> str:
    """Between cells that are set apart by spaces, any run of spaces and tabs counts as one."""
    return "\n".join(" ".join(line.split()) for line in text.split("\n")) if delimiter == " " else text


def _rows(text: str, first: int, delimiter: str, path: Path) -> Iterator[Row]:
    # Strict, or a quote that is never closed would take in the rows after it. Spaces may follow a closing quote.
    spaces = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
    lines = (spaces.sub('"', _squeezed(each[0], delimiter)) for each in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield Row(line, cells)
            line = first + reader.line_num
    except csv.Error as error:
        tip = 'close each quote at the end of its cell, and write a quote inside one as ""'
        raise InputError(f"this row's quotes or cells cannot be read ({error})", f"{path}:{line}", tip) from error
