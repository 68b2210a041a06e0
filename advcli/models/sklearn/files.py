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
    """The estimator, and notices. If another scikit-learn saved it, they say so, and so does an error within."""
    from sklearn import __version__ as installed

    saved_by: set[str] = set()
    try:
        estimator = _open(path, trust_pickle, saved_by)
        yield estimator, [f"it was {_versions(each, installed)}" for each in sorted(saved_by - {installed})]
    except InputError as error:
        cause, others = error.__cause__, saved_by - {installed}
        package = str(cause.name).partition(".")[0] if isinstance(cause, ModuleNotFoundError) else None
        if package not in (None, "sklearn", "skops", "pandas"):
            tip = "install it; docs/models.md lists the steps that advcli can read"
            raise InputError(f"the model needs the package {package}, which is not installed", tip=tip) from error
        if others and cause:  # Only what another library raised can be the versions' fault.
            tip = f"fit and save it again with {installed}, or try `pip install scikit-learn=={min(others)}`"
            message = f"the model fails here: it was {_versions(min(others), installed)} ({first_line(cause)})"
            raise InputError(message, tip=tip) from error
        raise


def _versions(saved_by: str, installed: str) -> str:
    return f"saved by scikit-learn {saved_by}, and this is {installed}"


def _open(path: Path, trust_pickle: bool, saved_by: set[str]) -> Any:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            if path.suffix.lower() == ".skops":
                return open_skops(path, trust_pickle, saved_by)
            return _open_pickle(path, trust_pickle)
        finally:
            saved_by.update(filter(None, (getattr(each.message, "original_sklearn_version", "") for each in caught)))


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
