"""Delimited text. Arrow parses a chunk on each core, and itself converts the columns that hold plain numbers."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice

import pyarrow as pa

from advcli.data.dataset import Dataset
from advcli.data.files import TextFile, check_fits
from advcli.data.tables.arrow import Piece, spellings_of, text_column
from advcli.data.tables.cells import is_number, shown_decimal
from advcli.data.tables.converter import NULLS, TEXT, Converter
from advcli.data.tables.layout import Layout, find_layout, fits
from advcli.data.tables.lines import Chunk, Row, chunks, find_delimiter, occurrences, rows_of, squeezed
from advcli.data.tables.roles import ColumnRoles, assign_roles
from advcli.data.tables.table import RawTable
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

HEAD = 4 << 20  # The text from which the layout is judged: a few rows of the widest table that is allowed.
CHUNK = 2 << 20  # The text that one thread parses at a time: little enough to stay in the processor's cache.
COLUMNS_A_CHUNK = 500  # Arrow pays for each column of each chunk, so a table of twice as many gets twice the text.
LARGEST_CHUNK = 8 << 20
PARSED_AT_ONCE = 16 << 20  # By all threads together. Arrow takes up to ten times as much memory as text.
# Cells that Arrow is sure to convert.
INT32 = re.compile(" *-?[0-9]{1,9} *").fullmatch
FLOATS = {
    mark: re.compile(rf" *[+-]?(([0-9]+\{mark}?[0-9]*|\{mark}[0-9]+)([eE][+-]?[0-9]+)?|[iI]nf(inity)?) *").fullmatch
    for mark in ".,"
}


def read_delimited(file: TextFile, spec: DatasetSpec, training: Dataset | None) -> RawTable:
    first = 1 + (spec.skip or 0)
    head = next(chunks(file, first, HEAD), Chunk(first, b""))
    delimiter = spec.delimiter or find_delimiter(head.text.decode())
    layout = find_layout(rows_of(head, delimiter, file.path), file.path, spec)
    roles = assign_roles(layout.names, file.path, spec, training)
    estimated_rows = head.text.count(b"\n") * file.size / len(head.text)
    check_fits(8 * estimated_rows * (len(roles.used) + 1), file.path)
    parser = _Parser(file, layout, delimiter, roles, spec)
    return RawTable(file.path, roles, parser.read(), parser.locate, parser.decimal, delimiter, layout.notices)


class _Parser:
    """The first rows suggest each column's type. If a later cell does not fit, the file is read again with a wider one.

    A converted cell has lost its spelling, so `1.234` is converted only where the rows still to come cannot change it.
    """

    def __init__(self, file: TextFile, layout: Layout, delimiter: str, roles: ColumnRoles, spec: DatasetSpec) -> None:
        self.file = file
        self.layout = layout
        self.delimiter = delimiter
        self.chunk_size = min(LARGEST_CHUNK, CHUNK * (1 + len(layout.names) // COLUMNS_A_CHUNK))
        self.missing = spec.missing
        self.untyped = [place for place, column in enumerate(roles.used) if column not in roles.text]
        self.decimal: str | None = spec.decimal
        # Between commas or spaces `1.234` is about one, unless some number turns out to have a comma.
        self.presumes_point = delimiter in ", "
        candidates = layout.numeric - roles.text
        self.types = {column: pa.int32() if column in candidates else TEXT for column in roles.used}
        self._widen([row.cells for row in layout.rows])
        self.converter = self._new_converter()

    def read(self) -> list[Piece]:
        while True:
            tried = [future.result() or self._parse_by_rows(chunk) for chunk, future in self._parsed_ahead()]
            pieces = [piece for piece in tried if piece]
            if len(pieces) == len(tried):
                if not self._presumed_wrongly(pieces):
                    return pieces
                self.presumes_point = False
                self.types = {column: TEXT if kind == pa.float64() else kind for column, kind in self.types.items()}
                self.converter = self._new_converter()
            del tried, pieces  # Or they would be held while the file is read again.

    def _parsed_ahead(self) -> Iterator[tuple[Chunk, Future[Piece | None]]]:
        """Threads parse the next few chunks meanwhile. `Executor.map` would read the whole file into memory first."""
        threads = min(pa.cpu_count(), PARSED_AT_ONCE // self.chunk_size)
        waiting: deque[tuple[Chunk, Future[Piece | None]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for chunk in self._chunks():
                waiting.append((chunk, pool.submit(self._parse_whole, chunk)))
                if len(waiting) > threads:
                    yield waiting.popleft()
            yield from waiting

    def _presumed_wrongly(self, pieces: list[Piece]) -> bool:
        """Whether the point was only presumed, and a column that was read as text has a number with a comma."""
        if self.decimal or pa.float64() not in self.types.values():
            return False
        texts = (spellings_of(text_column(pieces, place), "") for place in self.untyped if place in pieces[0].text)
        return any("," in cell and is_number(cell) for text in texts for cell in text.cells)

    def locate(self, row: int) -> str:
        rows = (each for chunk in self._chunks() for each in self._checked_rows(chunk))
        return f"{self.file.path}:{next(islice(rows, row, None)).line}"

    def _chunks(self) -> Iterator[Chunk]:
        return chunks(self.file, self.layout.start, self.chunk_size)

    def _parse_whole(self, chunk: Chunk) -> Piece | None:
        """The chunk's cells; or None, if its rows are irregular or a cell does not fit its column's type."""
        text = squeezed(chunk.text.decode()).encode() if self.delimiter == " " else chunk.text
        with suppress(pa.ArrowInvalid):
            piece = self.converter.convert(text)
            if self._is_regular(text, piece):
                return piece
        return None

    def _parse_by_rows(self, chunk: Chunk) -> Piece | None:
        """The chunk's cells; or None, if a column has had to take a wider type."""
        rows = [row.cells for row in self._checked_rows(chunk)]
        with suppress(pa.ArrowInvalid):
            return self.converter.convert(self._rewritten(rows))
        tried = (self.types, self.decimal)
        self._widen(rows)
        if (self.types, self.decimal) == tried:
            raise InputError("the rows from here on cannot be read", f"{self.file.path}:{chunk.line}")
        self.converter = self._new_converter()
        return None

    def _new_converter(self) -> Converter:
        return Converter(self.layout, self.delimiter, self.types, self.decimal or ".", self.missing)

    def _widen(self, rows: Sequence[list[str]]) -> None:
        """Give each column of numbers a type that its cells in these rows fit."""
        nulls = NULLS | set(self.missing)
        numeric = [column for column, kind in self.types.items() if kind != TEXT]
        cells = {column: {row[column] for row in rows} - nulls for column in numeric}
        self.decimal = self.decimal or shown_decimal(chain.from_iterable(cells.values()))
        # Where one column has fractions, so may any. A table of whole numbers takes half the memory as int32.
        is_whole = all(map(INT32, chain.from_iterable(cells.values())))
        if is_whole and pa.float64() not in self.types.values():
            return
        if self.decimal or self.presumes_point:
            kind, fits_kind = pa.float64(), FLOATS[self.decimal or "."]
        else:
            kind, fits_kind = pa.int32(), INT32
        self.types = self.types | {column: kind if all(map(fits_kind, cells[column])) else TEXT for column in numeric}

    def _is_regular(self, text: bytes, piece: Piece) -> bool:
        """Whether Arrow has read the rows as `rows_of` would. It keeps blank rows, and forgives stray quotes."""
        if b'"' in text:
            one_row_a_line = len(piece.numbers) == occurrences(text[:-1], b"\n") + 1
            if not one_row_a_line or occurrences(text, b'"') % 2 or f'{self.delimiter} "'.encode() in text:
                return False
        labels = piece.text[len(self.types) - 1].dictionary
        return all(cell.strip() for cell in labels.to_pylist())

    def _checked_rows(self, chunk: Chunk) -> Iterator[Row]:
        width = len(self.layout.names)
        for row in rows_of(chunk, self.delimiter, self.file.path):
            if not fits(row.cells, width):
                tip = "complete the row, or quote a cell that holds the delimiter; `dataset.skip` passes a title"
                raise InputError(
                    f"this row has {len(row.cells)} cells, not {width}", f"{self.file.path}:{row.line}", tip
                )
            yield row

    def _rewritten(self, rows: Sequence[list[str]]) -> bytes:
        """The rows as regular text."""
        width, text = len(self.layout.names), io.StringIO()
        padding = [""] * (self.layout.padded_width - width)
        csv.writer(text, delimiter=self.delimiter, lineterminator="\n").writerows(row[:width] + padding for row in rows)
        return text.getvalue().encode() or b"\n"  # Arrow refuses an empty text, but not an empty line.
