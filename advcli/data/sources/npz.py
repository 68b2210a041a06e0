"""numpy's .npz archives. Nothing in them is unpickled."""

import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from advcli.data.dataset import Dataset, listed
from advcli.data.files import check_fits, check_members, reading
from advcli.data.join import join
from advcli.data.sources import examples
from advcli.data.sources.in_memory import from_memory
from advcli.errors import InputError

LAYOUTS = (("x_train", "y_train", "x_test", "y_test"), ("x_test", "y_test"), ("x", "y"), ("x_train", "y_train"))


def read_npz(path: Path) -> tuple[Dataset, bool]:
    """The data, and whether the file calls any of them test rows."""
    with reading(path, ValueError, TokenError, SyntaxError, MemoryError), zipfile.ZipFile(path) as archive:
        check_members(archive, path)
        members = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}
        if members.keys() >= examples.ARRAYS and (rows := members.get("cells", members.get("x"))):
            x, *arrays = _read_arrays(archive, [rows, *(members[key] for key in examples.ARRAYS)], path)
            return examples.described(x, dict(zip(examples.ARRAYS, arrays, strict=True)), path.stem, str(path)), True
        known = {key for keys in LAYOUTS for key in keys} & members.keys()
        keys = next((keys for keys in LAYOUTS if known == set(keys)), None)
        if keys is None:
            tip = "save `x_train`, `y_train`, `x_test` and `y_test`; or only the test pair; or `x` and `y`"
            raise InputError(f"the file holds {listed(list(members)) or 'no arrays'}", str(path), tip)
        arrays = _read_arrays(archive, [members[key] for key in keys], path)
    pairs = [from_memory(x, y, path.stem, where=str(path)) for x, y in zip(arrays[::2], arrays[1::2], strict=True)]
    return (join(pairs[0], pairs[1], str(path)) if len(pairs) == 2 else pairs[0]), "x_test" in keys


def _read_arrays(archive: zipfile.ZipFile, members: list[str], path: Path) -> list[NDArray[Any]]:
    check_fits(sum(_loaded_size(archive, member, path) for member in members), path)
    return [npy.read_array(archive.open(member), allow_pickle=False) for member in members]


def _loaded_size(archive: zipfile.ZipFile, member: str, path: Path) -> float:
    with archive.open(member) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        tip = "save it as numbers or strings, with `.astype(float)` or `.astype(str)`"
        raise InputError(f"`{member[:-4]}` holds Python objects, and unpickling them could run code", str(path), tip)
    return float(np.prod(shape, dtype=float)) * max(dtype.itemsize, 4)
