"""Delimited text. Arrow parses it a stretch at a time, and itself converts the columns that hold plain numbers."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from advcli.data.cells import GAPS, shown_decimal
from advcli.data.dataset import Dataset
from advcli.data.files import TextFile, check_fits
from advcli.data.layout import FEWEST_HEAD_ROWS, Layout, find_layout, fits, head_size
from advcli.data.lines import Row, Stretch, find_delimiter, occurrences, rows_of, squeezed, stretches
from advcli.data.roles import ColumnRoles, assign_roles
from advcli.data.table import RawTable
from advcli.data.threads import in_order
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

STRETCH = 1 << 20  # Small enough to stay in the cache, and for its memory to be used again.
WIDE_STRETCH = 16 << 20  # Arrow pays for each column of each stretch, and the layout is judged from one.
COLUMNS_A_STRETCH = 250
TEXT = pa.dictionary(pa.int32(), pa.string())
NULLS = {pad + form for gap in GAPS for form in (gap, gap.upper(), gap.title(), "NaN") for pad in ("", " ")}


def read_delimited(file: TextFile, spec: DatasetSpec, like: Dataset | None) -> RawTable:
    layout, delimiter, estimated_rows = _survey(file, spec)
    roles = assign_roles(layout.names, file.path, spec, like)
    check_fits(8 * estimated_rows * (len(roles.used) + 1), file.path)
    parser = _Parser(file, layout, delimiter, roles, spec)
    return RawTable(file.path, roles, parser.read(), parser.locate, parser.decimal, delimiter, layout.notices)


def _survey(file: TextFile, spec: DatasetSpec) -> tuple[Layout, str, int]:
    """The layout, the delimiter, and about how many rows there are."""
    first = 1 + (spec.skip or 0)
    head = next(stretches(file, first, STRETCH), Stretch(first, b""))
    if head.text.count(b"\n") < FEWEST_HEAD_ROWS:
        head = next(stretches(file, first, WIDE_STRETCH), head)
    delimiter = spec.delimiter or find_delimiter(head.text.decode(errors="replace"))
    rows: list[Row] = []
    for row in rows_of(head, delimiter, file.path):
        rows.append(row)
        if len(rows) >= head_size(len(row.cells)):
            break
    layout = find_layout(rows, file.path, spec)
    return layout, delimiter, head.text.count(b"\n") * file.size // len(head.text)


class _Parser:
    """The first rows suggest each column's type. A column in which any later cell does not fit it is read as text.

    Until a cell shows the decimal mark, only whole numbers are converted here, so no cell depends on the rows' order.
    """

    def __init__(self, file: TextFile, layout: Layout, delimiter: str, roles: ColumnRoles, spec: DatasetSpec) -> None:
        self.file = file
        self.layout = layout
        self.delimiter = delimiter
        self.size = min(WIDE_STRETCH, STRETCH * (1 + len(layout.names) // COLUMNS_A_STRETCH))
        self.nulls = NULLS | set(spec.missing)
        candidates = layout.numeric.intersection(roles.features) - roles.text
        head = {column: {row.cells[column] for row in layout.rows} for column in candidates}
        self.decimal = spec.decimal or shown_decimal(cell for cells in head.values() for cell in cells)
        if self.decimal:
            self.patterns = {pa.float64(): re.compile(rf" ?-?[0-9]+(\{self.decimal}[0-9]*)?([eE][+-]?[0-9]+)?")}
        else:
            self.patterns = {pa.int32(): re.compile(" ?-?[0-9]{1,9}"), pa.int64(): re.compile(" ?-?[0-9]{1,18}")}
        self.types = dict.fromkeys(roles.used, TEXT)
        self.types.update({column: self._type_for(cells, next(iter(self.patterns))) for column, cells in head.items()})

    def read(self) -> Any:
        while True:
            parts = list(in_order(self._parse, self._stretches()))
            if not any(part is None for part in parts):
                return pa.concat_tables(parts)
            parts.clear()

    def locate(self, row: int) -> str:
        rows = (each for stretch in self._stretches() for each in self._checked_rows(stretch))
        return f"{self.file.path}:{next(islice(rows, row, None)).line}"

    def _stretches(self) -> Iterator[Stretch]:
        return stretches(self.file, self.layout.start, self.size)

    def _parse(self, stretch: Stretch) -> Any:
        """The stretch's table; or None, if a column has had to take a wider type."""
        types = dict(self.types)
        text = squeezed(stretch.text.decode()).encode() if self.delimiter == " " else stretch.text
        with suppress(pa.ArrowInvalid):
            table = self._convert(text, types)
            if self._is_regular(text, table):
                return table
        rows = [row.cells for row in self._checked_rows(stretch)]
        with suppress(pa.ArrowInvalid):
            return self._convert(self._rewritten(rows), types)
        wider = {column: self._type_for({row[column] for row in rows}, kind) for column, kind in types.items()}
        if wider == types:
            raise InputError("the rows from here on cannot be read", f"{self.file.path}:{stretch.line}")
        self.types.update({column: kind for column, kind in wider.items() if kind != types[column]})
        return None

    def _type_for(self, cells: set[str], least: Any) -> Any:
        """The first type, from `least` on, that Arrow can convert all the cells to."""
        filled = cells - self.nulls
        wider = dropwhile(lambda kind: kind != least, self.patterns)
        return next((kind for kind in wider if all(map(self.patterns[kind].fullmatch, filled))), TEXT)

    def _convert(self, text: bytes, types: dict[int, Any]) -> Any:
        padding = dict.fromkeys(range(len(self.layout.names), self.layout.padded_width), pa.null())
        wanted = {str(column): kind for column, kind in (types | padding).items()}
        names = list(map(str, range(self.layout.padded_width)))
        read = arrow_csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False)
        parse = arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=b'"' in text)
        convert = arrow_csv.ConvertOptions(
            column_types=wanted, include_columns=list(wanted), decimal_point=self.decimal or ".", null_values=[""]
        )
        try:
            table = arrow_csv.read_csv(pa.BufferReader(text), read, parse, convert)
        except pa.ArrowInvalid:
            # Arrow indexes the spellings of a gap anew for each column, which is slow in a wide table that has none.
            convert.null_values = list(self.nulls)
            table = arrow_csv.read_csv(pa.BufferReader(text), read, parse, convert)
        return table.select(range(len(types))) if padding else table

    def _is_regular(self, text: bytes, table: Any) -> bool:
        """Whether Arrow has read the rows as `rows_of` would. It keeps blank rows, and forgives stray quotes."""
        if b'"' in text:
            one_row_a_line = len(table) == occurrences(text[:-1], b"\n") + 1
            if not one_row_a_line or occurrences(text, b'"') % 2 or f'{self.delimiter} "'.encode() in text:
                return False
        labels = table.column(table.num_columns - 1).chunks
        return all(cell.strip() for chunk in labels for cell in chunk.dictionary.to_pylist())

    def _checked_rows(self, stretch: Stretch) -> Iterator[Row]:
        width = len(self.layout.names)
        for row in rows_of(stretch, self.delimiter, self.file.path):
            if not fits(row.cells, width):
                tip = "complete the row, or quote a cell that holds the delimiter; `dataset.skip` passes a title"
                raise InputError(
                    f"this row has {len(row.cells)} cells, not {width}", f"{self.file.path}:{row.line}", tip
                )
            yield row

    def _rewritten(self, rows: Sequence[list[str]]) -> bytes:
        """The rows as regular text."""
        width, text = len(self.layout.names), io.StringIO("\n")
        padding = [""] * (self.layout.padded_width - width)
        csv.writer(text, delimiter=self.delimiter, lineterminator="\n").writerows(row[:width] + padding for row in rows)
        return text.getvalue().encode()
