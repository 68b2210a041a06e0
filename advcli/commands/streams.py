"""Standard streams that never decide the exit code."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Patient(io.FileIO):
    """Once the reader has gone, as `head` does, output is dropped. The run finishes and its gates give the verdict."""

    harmless: type[OSError] = BrokenPipeError

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except self.harmless:
            return len(data)


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed. In this order, each gets its own number back.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
    # Results that cannot be written are a fault. A failure of stderr has nowhere to be told.
    for name, harmless in (("stdout", BrokenPipeError), ("stderr", OSError)):
        old = getattr(sys, name)
        if os.name == "nt" and old.isatty():  # The Windows console has a stream class of its own, and no pipe to break.
            continue
        raw = _Patient(os.dup(old.fileno()), "w")
        raw.harmless = harmless
        setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(raw), old.encoding, "replace", line_buffering=True))
        setattr(sys, f"__{name}__", old)  # Or it would close its descriptor.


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
