"""Run independent tasks on this machine's cores."""

import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any, Protocol, TypeAlias, TypeVar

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

    def map(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Yield each task's position and result as it finishes. An exception cancels the tasks not yet started."""


def available_cores() -> int:
    """The cores that this process may use, given its affinity and its container's CPU limit."""
    import joblib

    return int(joblib.cpu_count())


@contextmanager
def local_executor(jobs: int | None) -> Iterator[Executor]:
    """Threads, by default one for each core. numpy releases the GIL, and threads share the data without copies."""
    with one_blas_thread():
        yield _Threads(jobs)


class _Threads:
    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs

    @cached_property
    def jobs(self) -> int:
        return self._jobs or available_cores()

    def share(self, value: T) -> T:
        return value

    def map(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        if len(tasks) <= 1 or self.jobs == 1:
            yield from enumerate(task() for task in tasks)
            return
        waiting = deque(enumerate(tasks))
        finished: SimpleQueue[tuple[int, Any] | BaseException] = SimpleQueue()
        try:
            for _ in range(min(self.jobs, len(tasks))):
                # Daemons, since Python waits at exit for a ThreadPoolExecutor's running tasks, even after Ctrl-C.
                threading.Thread(target=_work, args=(waiting, finished), daemon=True).start()
            for _ in tasks:
                outcome = finished.get()
                if isinstance(outcome, BaseException):
                    raise outcome
                yield outcome
        finally:
            waiting.clear()


def _work(waiting: deque[tuple[int, Task]], finished: SimpleQueue[tuple[int, Any] | BaseException]) -> None:
    with one_blas_thread():
        while True:
            try:
                position, task = waiting.popleft()
            except IndexError:
                return
            try:
                finished.put((position, task()))
            except BaseException as error:
                waiting.clear()
                finished.put(error)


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
