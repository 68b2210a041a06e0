"""Excel workbooks."""

import fnmatch
import re
import zipfile
from collections.abc import Sequence
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any

from advcli.data.cells import is_number
from advcli.data.dataset import Dataset, fold, listed
from advcli.data.files import check_fits, check_members, reading
from advcli.data.layout import Row, find_decimal, find_layout, head_size
from advcli.data.table import Table
from advcli.errors import InputError, require
from advcli.spec.schema import DatasetSpec

CELL_BYTES = 64  # The reader holds a sheet as a full grid, and so does Python after it.
TABLE_ROWS = 10  # A shorter sheet is taken for notes.


def read_xlsx(path: Path, spec: DatasetSpec, like: Dataset | None) -> Dataset:
    require("python_calamine", "xlsx")
    from python_calamine import CalamineError, CalamineWorkbook

    with reading(path, CalamineError):
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            names = _candidates(book.sheet_names, path, spec)
            sheet = _choose([book.get_sheet_by_name(name, load_merged_cells=False) for name in names], path)
            values = sheet.to_python(preserve_errors=True)
    lines = enumerate(values, (sheet.start or (0, 0))[0] + 1)
    filled = [(line, row) for line, row in lines if line > (spec.skip or 0) and any(cell != "" for cell in row)]
    count = head_size(sheet.width)
    # Only numbers that were typed as text have a decimal mark. The rest are spelled to match them.
    typed = [cell for _, row in filled[1:count] for cell in row if isinstance(cell, str) and is_number(cell)]
    decimal = spec.decimal or find_decimal([typed], path, None)
    rows = (Row(line, [_spelled(cell, decimal) for cell in row]) for line, row in filled)
    head = list(islice((row for row in rows if row.filled), count))
    layout = find_layout(head, path, spec.model_copy(update={"decimal": decimal}))
    table = Table(layout, spec, like)
    table.add_rows(row for row in chain(head, rows) if row.line >= layout.start)
    return table.finish().noting(*[f"{path.name}: the sheet `{sheet.name}` is read"] * (len(names) > 1))


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_members(archive, path)
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as xml:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"', xml.read(4096))
            if corner:
                columns = reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, corner[1], 0)
                check_fits(CELL_BYTES * columns * int(corner[2]), path)


def _candidates(names: Sequence[str], path: Path, spec: DatasetSpec) -> list[str]:
    found = [name for name in names if spec.sheet is None or fold(name) == fold(spec.sheet)]
    if not found:
        raise InputError(f"there is no sheet `{spec.sheet}`", str(path), f"the sheets are {listed(names)}")
    return found


def _choose(sheets: Sequence[Any], path: Path) -> Any:
    tables = [sheet.name for sheet in sheets if sheet.width > 1 and sheet.height >= TABLE_ROWS]
    if len(tables) > 1:
        raise InputError(f"several sheets hold a table: {listed(tables)}", str(path), "name one as `dataset.sheet`")
    return max(sheets, key=lambda sheet: (sheet.width > 1, sheet.height))


def _spelled(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(getattr(cell, "value", cell))  # An error, such as #DIV/0!, keeps its text in `value`.
