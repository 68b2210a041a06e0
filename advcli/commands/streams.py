"""Standard streams that never decide the exit code."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Patient(io.FileIO):
    """Once the reader has gone, as `head` does, output is dropped. The run finishes and its gates give the verdict."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        old = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115, PTH123
        if os.name == "nt" and old.isatty():  # The Windows console has a stream class of its own, and no pipe to break.
            continue
        raw = _Patient(os.dup(old.fileno()), "w")
        setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(raw), old.encoding, "replace", line_buffering=True))


@contextmanager
def native_output_dropped() -> Iterator[None]:
    """HiGHS prints debugging lines from C, which would corrupt --json. Our stdout is a copy, and is not affected."""
    saved = os.dup(1)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
