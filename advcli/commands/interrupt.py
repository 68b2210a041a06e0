"""Ctrl-C that is always prompt."""

import os
import signal
import socket
import threading
import time

GRACE_SECONDS = 0.5


def watch_for_interrupt(code: int) -> threading.Event:
    """Exit with `code` soon after Ctrl-C. The event says whether it was pressed.

    Python raises KeyboardInterrupt only once the main thread is back from C, which can take a solver minutes, and a
    library may swallow it or turn it into another error. Stopping short loses nothing: every write is atomic.
    """
    pressed, (reader, writer) = threading.Event(), socket.socketpair()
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
