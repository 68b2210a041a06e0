"""Rows read by Arrow, as a Table takes them. pyarrow's own conversions to numpy would import pandas."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from advcli.data.cells import GAPS
from advcli.data.table import Block, Table, Words

POOL = pa.system_memory_pool()  # Arrow's default one spends longer in the kernel, on fresh pages.
NULLS = sorted({pad + form for gap in GAPS for form in (gap, gap.upper(), gap.title()) for pad in ("", " ")})


def as_block(batch: Any, table: Table) -> Block:
    """`batch` has the `numeric` columns in float64, then the `worded` ones as dictionaries. Lines count from 0."""
    count, numbers = len(table.numeric), np.empty((batch.num_rows, 0))
    if count:
        tensor = batch.select(range(count)).to_tensor(null_to_nan=True, row_major=False, memory_pool=POOL)
        numbers = np.asarray(memoryview(tensor))
    words = [
        Words([each or "" for each in column.dictionary.to_pylist()], np.from_dlpack(column.indices).astype(np.intp))
        for column in batch.select(range(count, count + len(table.worded))).columns
    ]
    return Block(np.arange(batch.num_rows), numbers, words)


def regular_reader(table: Table, delimiter: str) -> Callable[[bytes], list[Block]]:
    """A reader of stretches of text. It gives no blocks unless each line is a whole row of plain numbers and words."""
    layout = table.layout
    names = [str(i) for i in range(max(layout.padded_width, len(layout.names)))]
    types = (
        {names[i]: pa.float64() for i in table.numeric}
        | {names[i]: pa.dictionary(pa.int32(), pa.string()) for i in table.worded}
        | dict.fromkeys(names[len(layout.names) :], pa.null())
    )
    options = csv.ReadOptions(column_names=names, block_size=1 << 26, use_threads=False)
    # Arrow indexes the spellings of a gap anew for each column, which is slow in a wide table that has none.
    attempts = [
        csv.ConvertOptions(column_types=types, include_columns=list(types), decimal_point=layout.decimal, null_values=n)
        for n in ([""], NULLS)
    ]

    def read(text: bytes) -> list[Block]:
        quoted = b'"' in text
        if quoted and f'{delimiter} "'.encode() in text:
            return []  # Arrow takes a quote after a space for a letter.
        parse = csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=quoted)
        for convert in attempts:
            with suppress(pa.ArrowInvalid):
                rows = csv.read_csv(pa.BufferReader(text), options, parse, convert, POOL)
                blocks = [as_block(batch, table) for batch in rows.to_batches() if batch.num_rows]
                broken = ("\n" in "".join(words.spellings) for block in blocks for words in block.words)
                # A cell may run over several lines, or its quote never be closed.
                return [] if quoted and (rows.num_rows != text.count(b"\n", 0, -1) + 1 or any(broken)) else blocks
        return []

    return read
