"""Standard streams that never decide the exit code, and Ctrl-C that is always prompt."""

import errno
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

WINDOWS = os.name == "nt"
GRACE_SECONDS = 0.5  # For Python to unwind by itself after Ctrl-C.


class _PipeSafeOutput(io.FileIO):
    """Once the reader has gone, as `head` does, output is dropped. The run finishes and its gates give the verdict."""

    is_stderr = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            reader_gone = error.errno == errno.EPIPE or (WINDOWS and error.errno == errno.EINVAL)
            # Results that cannot be written are a fault. A failure of stderr has nowhere to be told.
            if reader_gone or self.is_stderr:
                return len(data)
            raise

    def isatty(self) -> bool:
        """Windows calls NUL a terminal. Its real console is never wrapped in this class."""
        return not WINDOWS and super().isatty()


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed. In this order, each gets its own number back.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
    for name in ("stdout", "stderr"):
        old = getattr(sys, name)
        if type(getattr(old.buffer, "raw", old.buffer)).__name__ == "_WindowsConsoleIO":
            continue  # It takes any character, and has no pipe to break.
        raw = _PipeSafeOutput(os.dup(old.fileno()), "w")
        raw.is_stderr = name == "stderr"
        # A pipe or a file would get the locale's encoding, which on Windows has no ε or ∞.
        encoding = old.encoding if raw.isatty() or os.environ.get("PYTHONIOENCODING") else "utf-8"
        setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(raw), encoding, "replace", line_buffering=True))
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


def watch_for_interrupt(code: int) -> threading.Event:
    """Exit with `code` soon after Ctrl-C. The event says whether it was pressed.

    Python raises KeyboardInterrupt only once the main thread is back from C, which can take a solver minutes, and a
    library may swallow it or turn it into another error. Stopping short loses nothing: every write is atomic.
    """
    pressed = threading.Event()
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())

    def watch() -> None:
        while reader.recv(1) != bytes([signal.SIGINT]):
            pass
        pressed.set()
        time.sleep(GRACE_SECONDS)
        os._exit(code)

    threading.Thread(target=watch, daemon=True).start()
    return pressed
