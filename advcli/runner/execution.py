"""Run independent tasks on this machine's cores."""

import atexit
import operator
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any, Protocol, TypeAlias, TypeVar

from advcli.errors import Fault
from advcli.runner.worker import Worker

T = TypeVar("T")

Task: TypeAlias = "partial[Any]"
"""A module-level function with its arguments. Shared values are among the positional ones, not nested in them."""

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Executor(Protocol):
    @property
    def jobs(self) -> int:
        """How many tasks run at once."""

    def share(self, value: T) -> T:
        """Stand in for a large value that many tasks take. The result is only for passing to a task."""

    def map(self, tasks: Sequence[Task], light: bool = False) -> Iterator[tuple[int, Any]]:
        """Yield each task's position and result as it finishes. An exception cancels the tasks not yet started.

        `light` says that the tasks work on small arrays, so that they are cheap to send and mostly hold the GIL.
        """


def available_cores() -> int:
    """The cores that this process may use, given its affinity and its container's CPU limit."""
    import joblib

    return int(joblib.cpu_count())


@contextmanager
def local_executor(jobs: int | None) -> Iterator[Executor]:
    """One task for each core by default: on threads, which share the data, or for light tasks in helper processes."""
    with one_blas_thread(), ExitStack() as cleanup:
        yield _Local(jobs, cleanup)


Waiting: TypeAlias = deque[tuple[int, Task]]
Finished: TypeAlias = SimpleQueue[tuple[int, Any] | BaseException]


class _Local:
    def __init__(self, jobs: int | None, cleanup: ExitStack) -> None:
        self._jobs, self._cleanup = jobs, cleanup
        self._workers: list[tuple[Worker, threading.Lock]] = []

    @cached_property
    def jobs(self) -> int:
        return self._jobs or available_cores()

    def share(self, value: T) -> T:
        return value

    def map(self, tasks: Sequence[Task], light: bool = False) -> Iterator[tuple[int, Any]]:
        waiting, finished = deque(enumerate(tasks)), Finished()
        others = min(self.jobs, len(tasks)) - 1 if tasks[1:] else 0
        while light and len(self._workers) < others:
            self._workers.append((Worker(), threading.Lock()))
            self._cleanup.callback(self._workers[-1][0].stop)
        helpers = [partial(_delegate, *each) for each in self._workers[:others]] if light else [_work] * others
        try:
            for target in (_work, *helpers):
                # Never the calling thread, which must stay free for Ctrl-C; daemons, so that exit need not wait long.
                threading.Thread(target=target, name=__name__, args=(waiting, finished), daemon=True).start()
            for _ in tasks:
                outcome = finished.get()
                if isinstance(outcome, BaseException):
                    raise outcome
                yield outcome
        finally:
            waiting.clear()


@atexit.register
def _let_tasks_stop() -> None:
    """Cancelled tasks end at their next step. Unloading BLAS under one would crash the process."""
    deadline = time.monotonic() + 5
    for thread in threading.enumerate():
        if thread.name == __name__:
            thread.join(max(0, deadline - time.monotonic()))


def _work(waiting: Waiting, finished: Finished, call: Callable[[Task], Any] = operator.call) -> None:
    with one_blas_thread():
        while True:
            try:
                position, task = waiting.popleft()
            except IndexError:
                return
            try:
                finished.put((position, call(task)))
            except BaseException as error:
                waiting.clear()
                finished.put(error)


def _delegate(worker: Worker, lock: threading.Lock, waiting: Waiting, finished: Finished) -> None:
    """A process takes tasks only once it has imported their code, so a short stage never waits for it."""
    with lock, suppress(Fault, IndexError):
        worker.run(partial(id, waiting[0][1].func))
        _work(waiting, finished, worker.run)


_limit_lock = threading.Lock()
_limit_holders: list[None] = []
_limit = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, since its results change with the count. The last holder to leave restores it."""
    from threadpoolctl import threadpool_limits

    with _limit_lock:
        if _limit_holders:
            threadpool_limits(1, user_api="blas")  # Builds on OpenMP keep a count for each calling thread.
        else:
            _limit.enter_context(_blas_limit())
        _limit_holders.append(None)
    try:
        yield
    finally:
        with _limit_lock:
            _limit_holders.pop()
            if not _limit_holders:
                _limit.close()


@contextmanager
def _blas_limit() -> Iterator[None]:
    """threadpoolctl limits the libraries that are loaded. The variables limit later ones, such as scipy's own."""
    from threadpoolctl import ThreadpoolController, threadpool_limits

    loaded = ThreadpoolController().select(user_api="blas")
    counts = [library["num_threads"] for library in loaded.info()]
    variables = {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    limit = loaded.limit(limits=1)
    try:
        yield
    finally:
        for name in _THREAD_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(variables)
        if counts:
            threadpool_limits(max(counts), user_api="blas")  # Or the later ones would stay at one thread for good.
        limit.restore_original_limits()
