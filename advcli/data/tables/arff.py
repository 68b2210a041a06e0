"""Weka's ARFF files.

scipy reads the declarations. It is not given the rows, since it takes their quoting from the first alone, passes over
surplus cells, and holds categories only in ASCII.
"""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa

from advcli.data.dataset import Dataset, listed
from advcli.data.files import TextFile
from advcli.data.tables.lines import Row
from advcli.data.tables.roles import assign_roles
from advcli.data.tables.table import RawTable, raw_table
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

TIP = "advcli reads ARFF with whole rows of numeric, nominal and date attributes; save any other as CSV"


def read_arff(file: TextFile, spec: DatasetSpec, training: Dataset | None) -> RawTable:
    path = file.path
    with file.open() as stream:
        lines = [line.strip() for line in stream.read().removeprefix("\ufeff").split("\n")]
    header = list(takewhile(lambda line: not line.lower().startswith("@data"), lines))
    if len(header) == len(lines):
        raise InputError("there is no @data line, as an ARFF file has", str(path), TIP)
    declared = _declarations(header, path)
    names, kinds = declared.names(), declared.types()
    rows = list(_rows(lines, len(header) + 1, len(names), path))
    roles = assign_roles([name.strip("'\"") for name in names], path, spec, training)
    columns = []
    for column in roles.used:
        if kinds[column] == "nominal":
            allowed = {"", *(value.strip(" '\"") for value in declared[names[column]][1])}
            if row := next((row for row in rows if row.cells[column] not in allowed), None):
                message = f"{listed([row.cells[column]])} is not among the declared values of `{roles.names[column]}`"
                raise InputError(message, f"{path}:{row.line}", "correct the cell, or add it to the @attribute line")
        columns.append(pa.array([row.cells[column] for row in rows], pa.string()))
    numbers = roles.numbers | {column for column in roles.features if kinds[column] == "numeric"}
    roles = replace(roles, numbers=numbers, categories=roles.categories | (frozenset(roles.features) - numbers))
    return raw_table(path, roles, columns, spec, lambda row: f"{path}:{rows[row].line}", decimal=".")


def _declarations(header: list[str], path: Path) -> Any:
    from scipy.io import arff

    try:
        return arff.loadarff(io.StringIO("\n".join([*header, "@data\n"])))[1]
    except (arff.ArffError, ValueError, NotImplementedError, csv.Error) as error:
        raise InputError(f"the ARFF declarations cannot be read ({str(error)[:200]})", str(path), TIP) from error


def _rows(lines: list[str], above: int, width: int, path: Path) -> Iterator[Row]:
    """The rows below the first lines, with a missing cell empty."""
    for line, text in enumerate(lines[above:], above + 1):
        if not text or text.startswith("%"):
            continue
        if text.startswith("{"):
            raise InputError("this row is in ARFF's sparse form", f"{path}:{line}", TIP)
        quote = next((each for each in text if each in "'\""), "'")
        delimiter = "," if "," in text else "\t"
        cells = next(csv.reader([text], delimiter=delimiter, quotechar=quote, escapechar="\\", skipinitialspace=True))
        if len(cells) != width:
            raise InputError(f"this row has {len(cells)} cells, not {width}", f"{path}:{line}", TIP)
        yield Row(line, ["" if cell.strip() == "?" else cell.strip() for cell in cells])
