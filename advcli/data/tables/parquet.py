"""Parquet files."""

from dataclasses import replace
from functools import reduce
from itertools import chain
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from advcli.data.dataset import Dataset
from advcli.data.files import check_fits, reading
from advcli.data.tables.arrow import BATCH_CELLS, as_text, numbers_or_text
from advcli.data.tables.roles import ColumnRoles, assign_roles
from advcli.data.tables.table import RawTable
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec


def read_parquet(path: Path, spec: DatasetSpec, training: Dataset | None) -> RawTable:
    from pyarrow import parquet

    streamed = {"pre_buffer": False, "buffer_size": 1 << 16}  # Or Arrow holds a whole row group's bytes.
    with reading(path, pa.ArrowException, JSONDecodeError), parquet.ParquetFile(path, **streamed) as file:
        metadata, pandas = file.metadata, file.schema_arrow.pandas_metadata or {}
        check_fits(sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)), path)
        # pandas stores a frame's index as a last column.
        fields = [field for field in file.schema_arrow if field.name not in pandas.get("index_columns", [])]
        roles = assign_roles([field.name for field in fields], path, spec, training)
        check_fits(8 * metadata.num_rows * (len(roles.used) + 1), path)
        used = [fields[column] for column in roles.used]
        if nested := [field.name for field in used if pa.types.is_nested(field.type)]:
            tip = "give each value its own column, or leave this one out with `dataset.drop`"
            raise InputError(f"`{nested[0]}` holds lists or records", str(path), tip)
        if not metadata.num_rows:
            raise InputError("the table has no rows", str(path))
        names = [field.name for field in used]
        # Arrow gives every column of a name, so also a repeat that is dropped.
        positions = list(chain.from_iterable(map(pa.schema(fields).get_all_field_indices, names)))
        # Parquet has no type for a categorical of numbers, so only pandas' own record tells one from a measurement.
        coded = {each["name"] for each in pandas.get("columns", []) if each["pandas_type"] == "categorical"}
        categorical = {i for i in roles.features if fields[i].name in coded or pa.types.is_dictionary(fields[i].type)}
        roles = replace(roles, categories=roles.categories | (categorical - roles.numbers))
        parts = []
        for batch in file.iter_batches(max(1, BATCH_CELLS // len(used)), columns=names):
            stored = dict(zip(positions, batch.columns, strict=True))
            columns = [as_text(stored[i]) if i in roles.text else numbers_or_text(stored[i]) for i in roles.used]
            parts.append(pa.record_batch(columns, names))
    return _without_blank_rows(path, roles, pa.Table.from_batches(parts))


def _without_blank_rows(path: Path, roles: ColumnRoles, cells: Any) -> RawTable:
    rows = np.arange(len(cells))
    if all(column.null_count for column in cells.columns):
        filled = reduce(np.logical_or, (column.is_valid().to_numpy() for column in cells.columns))
        cells, rows = cells.filter(filled), rows[filled]
    return RawTable(path, roles, cells, lambda row: f"{path}, row {rows[row] + 1}")
