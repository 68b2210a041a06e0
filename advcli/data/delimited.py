"""Delimited text, a stretch at a time. Arrow reads a regular stretch; any other is read row by row."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from advcli.data.cells import GAPS, is_word
from advcli.data.dataset import Dataset
from advcli.data.files import open_text
from advcli.data.layout import Layout, Row, find_layout, head_size
from advcli.data.table import Block, Table
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

DELIMITERS = "\t;|, "
STRETCH = 8 << 20
LONGEST_LINE = 16 << 20
LONGEST_QUOTE = 1_000  # lines
WORTH_ARROW = 200_000  # Fewer characters than this are read before pyarrow could be imported.
NULLS = sorted({pad + form for gap in GAPS for form in (gap, gap.upper(), gap.title()) for pad in ("", " ")})


def read_delimited(path: Path, spec: DatasetSpec, like: Dataset | None) -> Dataset:
    with open_text(path) as (stream, size):
        first = 1 + sum(1 for _ in islice(iter(lambda: stream.readline(LONGEST_LINE), ""), spec.skip or 0))
        stretches = _stretches(stream, path)
        text = next(stretches, "")
        layout, delimiter = _survey(text, first, path, spec)
        table = Table(layout, spec, like)
        table.reserve(text.count("\n") * size // len(text) + 1)
        line = layout.start
        for stretch in chain([text.split("\n", line - first)[-1]], stretches):
            if size > WORTH_ARROW and (block := _regular(_squeezed(stretch, delimiter), line, delimiter, table)):
                table.add(block)
                line += len(block.lines)
            else:
                table.add_rows(_rows(stretch, line, delimiter, path))
                line += stretch.count("\n")
    return table.finish()


def _stretches(stream: IO[str], path: Path) -> Iterator[str]:
    """Runs of whole rows."""
    while text := stream.read(STRETCH):
        rest = [stream.readline(LONGEST_LINE)]
        quotes = rest[0].count('"') + (text.count('"') if '"' in text else 0)
        while quotes % 2 and rest[-1].endswith("\n") and len(rest) < LONGEST_QUOTE:
            rest.append(stream.readline(LONGEST_LINE))
            quotes += rest[-1].count('"')
        if len(rest[-1]) == LONGEST_LINE:
            raise InputError(f"a line is longer than {LONGEST_LINE >> 20} MB", str(path), "is this a table?")
        yield "".join([text, *rest])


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


def _regular(text: str, line: int, delimiter: str, table: Table) -> Block | None:
    """The stretch as a block, if each of its lines is a whole row of plain numbers and words."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    from advcli.data import arrow

    if '"' in text and f'{delimiter} "' in text:
        return None  # Arrow takes a quote after a space for a letter.
    layout = table.layout
    names = [str(i) for i in range(max(layout.padded_width, len(layout.names)))]
    padding = range(len(layout.names), len(names))
    types = (
        {names[i]: pa.float64() for i in table.numeric}
        | {names[i]: arrow.TEXT for i in table.worded}
        | {names[i]: pa.null() for i in padding}
    )
    quoted = '"' in text
    read = arrow_csv.ReadOptions(column_names=names, block_size=max(1 << 20, 2_000 * len(names)))
    parse = arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=quoted)
    convert = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), decimal_point=layout.decimal)
    # Arrow indexes the spellings of a gap anew for each column, which is slow in a wide table that has none.
    for convert.null_values in ([""], NULLS):
        with suppress(pa.ArrowInvalid):
            rows = arrow_csv.read_csv(pa.BufferReader(text.encode()), read, parse, convert)
            break
    else:
        return None
    count = len(table.numeric)
    worded = rows.select(range(count, count + len(table.worded))).combine_chunks()
    words = [arrow.words(column.chunk(0)) for column in worded.columns]
    if quoted and (
        rows.num_rows != text.count("\n", 0, -1) + 1 or any("\n" in "".join(each.spellings) for each in words)
    ):
        return None  # A cell runs over several lines, or its quote is never closed.
    return Block(np.arange(line, line + rows.num_rows), arrow.matrix(rows, count), words)
