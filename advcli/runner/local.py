"""Run calls on this machine's cores: on threads, which share the data, or where calls are short in helper processes."""

import atexit
import operator
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from advcli.errors import Fault
from advcli.runner.blas import one_blas_thread
from advcli.runner.helper import HelperProcess

EXIT_SECONDS = 5.0  # For cancelled tasks to reach their next step.

Call = Callable[[], Any]
Waiting = deque[tuple[Call, Future[Any]]]


class ThisMachine(ExitStack):
    """As a context manager, it stops its helper processes."""

    def __init__(self, jobs: int | None) -> None:
        super().__init__()
        self.cores = jobs or available_cores()
        self._helpers: list[HelperProcess] = []

    def run(self, calls: Mapping[str, Call], small: bool = False) -> Iterator[tuple[str, Any]]:
        """Yield each call's key and result as it finishes. An exception drops the calls that have not started."""
        keys: dict[Future[Any], str] = {Future(): key for key in calls}
        waiting = deque(zip(calls.values(), keys, strict=True))
        others = min(self.cores, len(calls)) - 1
        while small and len(self._helpers) < others:
            self._helpers.append(self.enter_context(HelperProcess()))
        workers = [partial(_delegate, helper) for helper in self._helpers[:others]] if small else [_work] * others
        try:
            for worker in (_work, *workers):
                # The calling thread stays free for Ctrl-C. A ThreadPoolExecutor would make exit wait for a solver.
                threading.Thread(target=worker, name=__name__, args=(waiting,), daemon=True).start()
            for future in as_completed(keys):
                yield keys[future], future.result()
        finally:
            waiting.clear()


def available_cores() -> int:
    """The cores that this process may use, given its affinity and its container's CPU limit."""
    import joblib

    return int(joblib.cpu_count())


def _work(waiting: Waiting, run: Callable[[Call], Any] = operator.call) -> None:
    with one_blas_thread(), suppress(IndexError):  # Nothing is waiting.
        while True:
            call, future = waiting.popleft()
            try:
                future.set_result(run(call))
            except BaseException as error:
                waiting.clear()
                future.set_exception(error)


def _delegate(helper: HelperProcess, waiting: Waiting) -> None:
    """A process takes calls only once it has imported their code, so a short stage never waits for it."""
    with suppress(Fault, IndexError):
        next_call, _ = waiting[0]
        helper.run(partial(id, next_call))
        _work(waiting, helper.run)


@atexit.register
def _let_tasks_stop() -> None:
    """Unloading BLAS under a running task would crash the process."""
    deadline = time.monotonic() + EXIT_SECONDS
    for thread in threading.enumerate():
        if thread.name == __name__:
            thread.join(max(0, deadline - time.monotonic()))
