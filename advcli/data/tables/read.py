"""Which reader takes which file."""

from pathlib import Path

import pyarrow as pa

from advcli.data.dataset import Dataset
from advcli.data.files import inspect_text, stem
from advcli.data.sources.examples import unescaped
from advcli.data.tables.arff import read_arff
from advcli.data.tables.delimited import read_delimited
from advcli.data.tables.libsvm import is_libsvm, read_libsvm
from advcli.data.tables.parquet import read_parquet
from advcli.data.tables.table import to_dataset
from advcli.data.tables.xlsx import read_xlsx
from advcli.spec.schema import DatasetSpec

BINARY_READERS = {".parquet": read_parquet, ".pq": read_parquet, ".xlsx": read_xlsx, ".xlsm": read_xlsx}


def read_table(path: Path, spec: DatasetSpec, training: Dataset | None, jobs: int | None) -> Dataset:
    """Arrow's count of threads is the whole process's, so it is put back afterwards."""
    cores = pa.cpu_count()
    pa.set_cpu_count(jobs or cores)
    try:
        return unescaped(_read(path, spec, training))
    finally:
        pa.set_cpu_count(cores)
        pa.default_memory_pool().release_unused()  # The pieces' memory, now that they are gone.


def _read(path: Path, spec: DatasetSpec, training: Dataset | None) -> Dataset:
    if read_binary := BINARY_READERS.get(path.suffix.lower()):
        return to_dataset(read_binary(path, spec, training), spec)
    file = inspect_text(path)
    if path.name.lower().startswith(".arff", len(stem(path))):
        read_text = read_arff
    elif spec.delimiter is None and is_libsvm(file):
        read_text = read_libsvm
    else:
        read_text = read_delimited
    return to_dataset(read_text(file, spec, training), spec).noting(*file.notices)
