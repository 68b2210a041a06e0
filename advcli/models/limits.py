"""What advcli takes as a model, and the errors for one that is too large, damaged or of another kind."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from typing import IO

from advcli.errors import InputError

MAX_WEIGHTS = 25_000_000
MAX_INPUTS = 1_000_000
MAX_BYTES = 1 << 30
MAX_ENCODED_CELLS = 1_000_000_000


def check_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise InputError(f"the model has at least {count:,} weights; advcli takes up to {MAX_WEIGHTS:,}")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(f"the model takes at least {count:,} bytes unpacked; advcli takes up to {MAX_BYTES:,}")


def check_stream(stream: BufferedIOBase) -> None:
    """Judge a compressed file that states no size, by unpacking it once without keeping it."""
    while stream.read(1 << 24):
        check_bytes(stream.tell())


def check_archive(file: IO[bytes]) -> int:
    """Judge a zip file by its directory, and give its size unpacked. `zipfile` never unpacks more than that."""
    with zipfile.ZipFile(file) as archive:
        check_bytes(size := sum(member.file_size for member in archive.infolist()))
    file.seek(0)
    return size


@contextmanager
def explained(what: str, tip: str | None = None) -> Iterator[None]:
    """Turn whatever another library raises on a user's model into an InputError. They promise no narrower type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what} ({first_line(error)})", tip=tip) from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
