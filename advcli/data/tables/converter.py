"""Arrow's parser, set up for one table's columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from advcli.data.tables.arrow import Piece, to_piece
from advcli.data.tables.cells import GAPS, missing_numbers
from advcli.data.tables.layout import Layout

TEXT = pa.dictionary(pa.int32(), pa.string())
NULLS = {pad + form for gap in GAPS for form in (gap, gap.upper(), gap.title(), "NaN") for pad in ("", " ")}
ONE_BLOCK = 2**31 - 1  # The largest that Arrow takes, so that it does not cut the text again.


class Converter:
    """Threads share one, since a wide table's options take longer to build than its text takes to parse."""

    def __init__(
        self, layout: Layout, delimiter: str, types: Mapping[int, Any], decimal: str, missing: Sequence[str]
    ) -> None:
        self.delimiter = delimiter
        self.gaps = missing_numbers(missing)
        self.numeric = [place for place, kind in enumerate(types.values()) if kind != TEXT]
        self.text = [place for place, kind in enumerate(types.values()) if kind == TEXT]
        names = list(map(str, range(layout.padded_width)))
        self.read = arrow_csv.ReadOptions(column_names=names, block_size=ONE_BLOCK, use_threads=False)
        # The cells after a trailing delimiter are read only to see that they are empty.
        padding = dict.fromkeys(names[len(layout.names) :], pa.null())
        wanted = {names[column]: kind for column, kind in types.items()} | padding
        options = {"column_types": wanted, "include_columns": list(wanted), "decimal_point": decimal}
        self.empty_gaps = arrow_csv.ConvertOptions(**options, null_values=[""])
        self.any_gaps = arrow_csv.ConvertOptions(**options, null_values=[*NULLS, *missing])

    def convert(self, text: bytes) -> Piece:
        """Raises ArrowInvalid if a row has another width, or a cell does not fit its column's type."""
        quote = '"' if b'"' in text else False  # Arrow is quicker if it need not look for one.
        parse = arrow_csv.ParseOptions(delimiter=self.delimiter, quote_char=quote, newlines_in_values=bool(quote))
        try:
            table = arrow_csv.read_csv(pa.BufferReader(text), self.read, parse, self.empty_gaps)
        except pa.ArrowInvalid:
            # Every spelling of a gap is tried only now, because Arrow indexes them anew for each column.
            table = arrow_csv.read_csv(pa.BufferReader(text), self.read, parse, self.any_gaps)
        # One block gives one batch, or none if all of its lines are blank.
        [rows] = table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
        return to_piece(rows, self.numeric, self.text, self.gaps)
