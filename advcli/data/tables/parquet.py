"""Parquet files."""

from dataclasses import replace
from functools import reduce
from itertools import chain
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from advcli.arrays import Flags
from advcli.data.dataset import Dataset
from advcli.data.files import check_fits, reading
from advcli.data.tables.arrow import PIECE_CELLS, as_text, numbers_or_text, to_pieces
from advcli.data.tables.cells import missing_numbers
from advcli.data.tables.roles import ColumnRoles, assign_roles
from advcli.data.tables.table import RawTable
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec


def read_parquet(path: Path, spec: DatasetSpec, training: Dataset | None) -> RawTable:
    from pyarrow import parquet

    streamed = {"pre_buffer": False, "buffer_size": 1 << 16}  # Or Arrow holds a whole row group's bytes.
    with reading(path, pa.ArrowException, JSONDecodeError), parquet.ParquetFile(path, **streamed) as file:
        metadata = file.metadata
        check_fits(sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)), path)
        fields, roles = _columns(file.schema_arrow, path, spec, training)
        check_fits(8 * metadata.num_rows * (len(roles.used) + 1), path)
        names = [fields[column].name for column in roles.used]
        # Arrow gives every column of a name, so also a repeat that is dropped.
        positions = list(chain.from_iterable(map(pa.schema(fields).get_all_field_indices, names)))
        gaps = missing_numbers(spec.missing)
        pieces, filled = [], []
        for batch in file.iter_batches(max(1, PIECE_CELLS // len(names)), columns=names):
            stored = dict(zip(positions, batch.columns, strict=True))
            columns = [as_text(stored[i]) if i in roles.text else numbers_or_text(stored[i]) for i in roles.used]
            rows = pa.table(columns, names)
            filled.append(_has_a_value(columns))
            pieces += to_pieces(rows if filled[-1].all() else rows.filter(filled[-1]), gaps)
    return RawTable(path, roles, pieces, lambda row: f"{path}, row {np.flatnonzero(np.concatenate(filled))[row] + 1}")


def _columns(schema: Any, path: Path, spec: DatasetSpec, training: Dataset | None) -> tuple[list[Any], ColumnRoles]:
    pandas = schema.pandas_metadata or {}
    # pandas stores a frame's index as a last column.
    fields = [field for field in schema if field.name not in pandas.get("index_columns", [])]
    roles = assign_roles([field.name for field in fields], path, spec, training)
    if nested := [fields[column].name for column in roles.used if pa.types.is_nested(fields[column].type)]:
        tip = "give each value its own column, or leave this one out with `dataset.drop`"
        raise InputError(f"`{nested[0]}` holds lists or records", str(path), tip)
    # Parquet has no type for a categorical of numbers, so only pandas' own record tells one from a measurement.
    coded = {each["name"] for each in pandas.get("columns", []) if each["pandas_type"] == "categorical"}
    categorical = {i for i in roles.features if fields[i].name in coded or pa.types.is_dictionary(fields[i].type)}
    return fields, replace(roles, categories=roles.categories | (categorical - roles.numbers))


def _has_a_value(columns: list[Any]) -> Flags:
    """Which rows are not blank."""
    if not all(column.null_count for column in columns):
        return np.ones(len(columns[0]), bool)
    return reduce(np.logical_or, (np.asarray(column.is_valid()) for column in columns))
