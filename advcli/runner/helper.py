"""A helper process for tasks of many short numpy calls, which on a thread would spend their time waiting for the GIL.

multiprocessing would need a `__main__` guard in users' scripts. loky starts two more processes beside each pool, which
doubles the cost of starting one. This one takes pickles on stdin, and ends when that closes.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from advcli.errors import Fault
from advcli.runner.pickling import pickle_by_reference, unpickle_by_reference


class HelperProcess:
    def __enter__(self) -> HelperProcess:
        self._lock = threading.Lock()
        self._sent: dict[int, object] = {}  # The large arrays that it has, by id. They are held, so no id is reused.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def run(self, call: Callable[[], Any]) -> Any:
        assert self._process.stdin and self._process.stdout
        unsent = {}

        def reference(array: object) -> int:
            if id(array) not in self._sent:
                unsent[id(array)] = self._sent[id(array)] = array
            return id(array)

        try:
            with self._lock:
                pickled = pickle_by_reference(call, reference)
                pickle.dump((pickled, unsent), self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                error, result = pickle.load(self._process.stdout)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:
            raise Fault("a helper process died; run again to carry on from the finished work") from None
        if error:
            raise error
        return result


def _serve() -> None:
    """Calls run on a second thread, so that this one sees the parent's death even in the middle of a call."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.

    def reply(future: Future[Any]) -> None:
        try:
            error = future.exception()
            pickle.dump((error, None if error else future.result()), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
        except Exception:
            os._exit(1)  # Or the parent would wait for ever.

    thread = ThreadPoolExecutor(1)
    arrays: dict[int, Any] = {}
    while True:
        pickled, new_arrays = pickle.load(sys.stdin.buffer)
        arrays |= new_arrays
        thread.submit(unpickle_by_reference(pickled, arrays.__getitem__)).add_done_callback(reply)


if __name__ == "__main__":
    try:
        _serve()
    finally:
        os._exit(0)  # An ordinary exit would wait for the call.
