"""Excel workbooks."""

import fnmatch
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa

from advcli.data.dataset import Dataset, fold, listed
from advcli.data.files import check_fits, check_members, reading
from advcli.data.tables.cells import find_decimal, mostly_numbers
from advcli.data.tables.layout import find_layout
from advcli.data.tables.lines import Row
from advcli.data.tables.roles import assign_roles
from advcli.data.tables.table import RawTable, raw_table
from advcli.errors import InputError, require
from advcli.spec.schema import DatasetSpec

CELL_BYTES = 64  # The reader holds a sheet as a full grid, and so does Python after it.
TABLE_ROWS = 10  # A shorter sheet is taken for notes.
FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>\s*<[^/]')


def read_xlsx(path: Path, spec: DatasetSpec, training: Dataset | None) -> RawTable:
    sheet, sheet_notices = _open_sheet(path, spec)
    numbered = enumerate(sheet.to_python(preserve_errors=True), (sheet.start or (0, 0))[0] + 1)
    rows = {line: cells for line, cells in numbered if line > (spec.skip or 0) and not _is_blank(cells)}
    layout = find_layout((Row(line, _spelled(cells, ".")) for line, cells in rows.items()), path, spec)
    roles = assign_roles(layout.names, path, spec, training)
    lines = [line for line in rows if line >= layout.start]
    for line in lines:
        if not _is_blank(rows[line][len(layout.names) :]):
            raise InputError("this row has a cell to the right of the table", f"{path}:{line}", "move or clear it")
    columns = {column: [rows[line][column] for line in lines] for column in roles.used}

    # Only numbers that were typed as text have a decimal mark. Beside them, the rest are spelled to match.
    texts = {column: cells for column, cells in columns.items() if column in roles.text or not _all_numbers(cells)}
    typed = [
        [cell for cell in cells if isinstance(cell, str)]
        for column, cells in texts.items()
        if column not in roles.text and mostly_numbers(Counter(_spelled(cells, ".")))
    ]
    decimal = spec.decimal or find_decimal(typed, str(path), None)
    arrays = [
        pa.array(_spelled(cells, decimal)) if column in texts else pa.array(cells, pa.float64())
        for column, cells in columns.items()
    ]
    table = raw_table(path, roles, arrays, spec, lambda row: f"{path}:{lines[row]}", decimal)
    return replace(table, notices=(*layout.notices, *sheet_notices))


def _open_sheet(path: Path, spec: DatasetSpec) -> tuple[Any, list[str]]:
    calamine = require("python_calamine", "xlsx")
    with reading(path, calamine.CalamineError):
        _check_size(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            if spec.sheet is None:
                visible = calamine.SheetVisibleEnum.Visible
                names = [each.name for each in book.sheets_metadata if each.visible == visible] or book.sheet_names
            else:
                names = [name for name in book.sheet_names if fold(name) == fold(spec.sheet)]
            if not names:
                tip = f"the sheets are {listed(book.sheet_names)}"
                raise InputError(f"there is no sheet `{spec.sheet}`", str(path), tip)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    tables = [sheet.name for sheet in sheets if sheet.width > 1 and sheet.height >= TABLE_ROWS]
    if len(tables) > 1:
        raise InputError(f"several sheets hold a table: {listed(tables)}", str(path), "name one as `dataset.sheet`")
    sheet = max(sheets, key=lambda sheet: (sheet.width > 1, sheet.height))
    return sheet, [f"{path.name}: the sheet `{sheet.name}` is read"] if len(sheets) > 1 else []


def _check_size(path: Path) -> None:
    """Refuse a sheet whose values lie so far apart that its grid would not fit. Styled empty cells do not count."""
    with zipfile.ZipFile(path) as archive:
        check_members(archive, path)
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            letters, height = {b""}, 0
            for cell in FILLED_CELL.finditer(archive.read(name)):
                letters.add(cell[1])
                height = max(height, int(cell[2]))
            width = max(reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, each, 0) for each in letters)
            check_fits(CELL_BYTES * width * height, path)


def _is_blank(cells: Iterable[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in cells)


def _all_numbers(cells: Iterable[Any]) -> bool:
    return all(isinstance(cell, float) for cell in cells)


def _spelled(cells: Iterable[Any], decimal: str) -> list[str]:
    """An error, such as #DIV/0!, keeps its text in `value`."""
    return [
        repr(cell).removesuffix(".0").replace(".", decimal)
        if isinstance(cell, float)
        else str(getattr(cell, "value", cell))
        for cell in cells
    ]
