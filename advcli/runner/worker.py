"""A helper process for tasks on small arrays, which would spend their time waiting for the GIL on a thread.

multiprocessing would need a `__main__` guard in users' scripts, and loky's workers outlive a parent that is killed.
This one takes pickles on stdin, and ends when that closes.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from advcli.errors import Fault


class Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )

    def run(self, task: Callable[[], Any]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(task, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            error, result = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise Fault("a helper process died; run again to carry on from the finished work") from None
        if error:
            raise error
        return result

    def stop(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _listen(tasks: SimpleQueue[Callable[[], Any]]) -> None:
    """On its own thread, so that the parent's death ends even a task that is under way."""
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _serve(tasks: SimpleQueue[Callable[[], Any]]) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.
    threading.Thread(target=_listen, args=(tasks,), daemon=True).start()
    reply: tuple[Exception | None, Any]
    while True:
        task = tasks.get()
        try:
            reply = None, task()
        except Exception as error:
            reply = error, None
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    try:
        _serve(SimpleQueue())
    finally:
        os._exit(1)  # An ordinary exit would abort on the lock that `_listen` holds on stdin.
