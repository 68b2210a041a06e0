"""A task's arguments as bytes, with the large arrays set apart, for a digest or for another process.

Each helper process imports this module, so it leaves out `spec` and `data`.
"""

import hashlib
import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGE_BYTES = 1 << 16


def array_digest(array: NDArray[Any]) -> str:
    total = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()


def pickle_by_reference(value: object, reference: Callable[[NDArray[Any]], object]) -> bytes:
    """A pickle in which each large array is only its `reference`. Equal values give equal bytes."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: object) -> object:
            return reference(part) if isinstance(part, np.ndarray) and part.nbytes > LARGE_BYTES else None

    file = io.BytesIO()
    pickler = Pickler(file, protocol=4)  # Protocol 5 records whether an array is a view, or read-only.
    pickler.fast = True  # Or it would record which equal parts are one object.
    pickler.dump(value)
    return file.getvalue()


def unpickle_by_reference(pickled: bytes, array_at: Callable[[Any], NDArray[Any]]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, reference: Any) -> NDArray[Any]:
            return array_at(reference)

    return Unpickler(io.BytesIO(pickled)).load()
