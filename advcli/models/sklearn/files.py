"""Opening a saved scikit-learn estimator."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from advcli.errors import InputError
from advcli.models.formats import foreign_format
from advcli.models.limits import check_stream, explained, first_line
from advcli.models.sklearn.skops_files import open_skops

PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"ccopy_reg\n", b"ccopyreg\n")
OLD_TORCH_START = b"\x80\x02\x8a\x0al\xfc\x9cF"  # A pickle of torch's magic number.


@contextmanager
def opened_estimator(path: Path, trust_pickle: bool) -> Iterator[tuple[Any, list[str]]]:
    """The estimator, and notices. If another scikit-learn saved it, they say so, and so does any error within."""
    import sklearn

    saved_by: set[str] = set()

    def mismatches() -> list[str]:
        others = sorted(saved_by - {sklearn.__version__})
        return [f"it was saved by scikit-learn {each}, and this is {sklearn.__version__}" for each in others[:1]]

    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                if path.suffix.lower() == ".skops":
                    estimator = open_skops(path, trust_pickle, saved_by)
                else:
                    estimator = _open_pickle(path, trust_pickle)
            finally:
                saved_by.update(
                    filter(None, (getattr(each.message, "original_sklearn_version", "") for each in caught))
                )
        yield estimator, mismatches()
    except InputError as error:
        # Only what another library raised can be the versions' fault.
        if not mismatches() or error.__cause__ is None:
            raise
        version = min(saved_by - {sklearn.__version__})
        tip = f"pip install scikit-learn=={version}, or fit and save the model again with this one"
        message = f"this model cannot be used: {mismatches()[0]} ({first_line(error.__cause__)})"
        raise InputError(message, tip=tip) from error


def _open_pickle(path: Path, trust_pickle: bool) -> Any:
    start = b""
    with suppress(InputError), explained("it is not compressed after all"), _unpacking(path) as stream:
        start = stream.read(16)
    if not start.startswith(PICKLE_STARTS) or start.startswith(OLD_TORCH_START):
        if refusal := foreign_format(path):
            raise refusal
        if not trust_pickle:
            raise InputError("this is no kind of model file that advcli knows", tip="it reads .skops, .onnx and .npz")
    if not trust_pickle:
        raise InputError(
            "this is a pickle or joblib file, which can run any code as it loads",
            tip="if you trust it, pass --trust-pickle; or save the model with skops.io.dump",
        )
    import joblib

    with explained("this is not a whole pickle or joblib file of a scikit-learn estimator"):
        with _unpacking(path) as stream:
            check_stream(stream)
        return joblib.load(path)


@contextmanager
def _unpacking(path: Path) -> Iterator[BufferedIOBase]:
    from joblib.compressor import BinaryZlibFile

    openers = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7z": lzma.open, b"]\0": lzma.open, b"x": BinaryZlibFile}
    with path.open("rb") as file:
        opener = next((each for prefix, each in openers.items() if file.peek(3).startswith(prefix)), None)
        with opener(file, "rb") if opener else file as stream:
            yield stream
