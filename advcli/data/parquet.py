"""Parquet files."""

from dataclasses import replace
from json import JSONDecodeError
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from advcli.data.arrow import as_block
from advcli.data.dataset import Dataset
from advcli.data.files import check_fits, reading
from advcli.data.layout import Layout, check_distinct
from advcli.data.table import Table
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

BATCH_CELLS = 1 << 20
NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)


def read_parquet(path: Path, spec: DatasetSpec, like: Dataset | None) -> Dataset:
    streamed = {"pre_buffer": False, "buffer_size": 1 << 16}  # Or Arrow holds a whole row group's bytes.
    with reading(path, pa.ArrowException, JSONDecodeError), parquet.ParquetFile(path, **streamed) as file:
        metadata = file.metadata
        check_fits(sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)), path)
        # pandas stores a frame's index as a last column.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        fields = [field for field in file.schema_arrow if field.name not in index]
        names = tuple(field.name for field in fields)
        check_distinct(names, str(path))
        numeric = frozenset(i for i, field in enumerate(fields) if any(test(field.type) for test in NUMERIC))
        layout = Layout(path, names, names != tuple(map(str, range(len(names)))), numeric)
        table = Table(layout, spec, like)
        table.text |= {i for i in table.kept if pa.types.is_dictionary(fields[i].type)} - table.must_be_numbers
        if nested := [names[i] for i in table.worded if pa.types.is_nested(fields[i].type)]:
            tip = "give each value its own column, or leave this one out with `dataset.drop`"
            raise InputError(f"`{nested[0]}` holds lists or records", str(path), tip)
        table.reserve(metadata.num_rows)
        row = 1
        wanted = [names[i] for i in (*table.numeric, *table.worded)]
        for batch in file.iter_batches(max(1, BATCH_CELLS // len(wanted)), columns=wanted):
            floats = [batch[names[i]].cast(pa.float64(), safe=False) for i in table.numeric]
            texts = [
                pc.dictionary_encode(batch[names[i]].cast(pa.string()), null_encoding="encode") for i in table.worded
            ]
            block = as_block(pa.record_batch(floats + texts, wanted), table)
            table.add(replace(block, lines=block.lines + row))
            row += batch.num_rows
    pa.default_memory_pool().release_unused()
    return table.finish()
