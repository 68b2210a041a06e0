"""LIBSVM's and SVMlight's sparse text, through scikit-learn's reader."""

import io
import re

import numpy as np
import pyarrow as pa

from advcli.data.dataset import Dataset
from advcli.data.files import TextFile, check_fits
from advcli.data.tables.layout import check_width
from advcli.data.tables.roles import assign_roles
from advcli.data.tables.table import RawTable, raw_table
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

SAMPLE_CHARACTERS = 1 << 14
SPARSE_ROW = re.compile(r"^[ \t]*[^\s;:#]+([ \t]+qid:\d+)?([ \t]+\d+:[-+.\deE]+)+[ \t]*(#.*)?$", re.MULTILINE)


def is_libsvm(file: TextFile) -> bool:
    """Such files have any ending, or none: they are known by rows like `1 3:0.5 7:2`."""
    with file.open() as stream:
        sample = stream.read(SAMPLE_CHARACTERS)
    # The sample may end in the middle of a pair.
    sample = sample if len(sample) < SAMPLE_CHARACTERS else sample.rpartition(" ")[0]
    rows = [line for line in sample.splitlines() if len(line.partition("#")[0].split()) > 1]
    return 2 * sum(bool(SPARSE_ROW.fullmatch(row)) for row in rows) > len(rows)


def read_libsvm(file: TextFile, spec: DatasetSpec, training: Dataset | None) -> RawTable:
    """A column's name is its index in the file, and the last column is `label`."""
    from sklearn.datasets import load_svmlight_file

    with file.open() as stream:
        source = io.BytesIO(stream.read().encode())
    try:
        x, y = load_svmlight_file(source, zero_based=True)
    except (ValueError, OverflowError) as error:
        line = source.getvalue().count(b"\n", 0, source.tell() - 1) + 1
        tip = "a row is one numeric label, then pairs such as `3:0.5` in rising order"
        raise InputError(f"this cannot be read as LIBSVM text ({error})", f"{file.path}:{line}", tip) from error
    # A test file need not mention every column of its training file.
    known = [int(name) for name in training.file_columns if name.isdecimal()] if training else []
    first = 0 if 0 in x.indices or 0 in known else 1
    end = max(x.shape[1], max(known, default=0) + 1)
    check_width(end - first, file.path)
    check_fits(8 * len(y) * end, file.path)
    x.resize(len(y), end)
    columns = [*np.asarray(x.toarray(order="F")).T[first:], y]
    roles = assign_roles([*map(str, range(first, end)), "label"], file.path, spec, training)
    used = [pa.array(columns[column]) for column in roles.used]
    return raw_table(file.path, roles, used, spec, lambda row: f"{file.path}, row {row + 1}", decimal=".")
