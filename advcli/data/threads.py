"""Several cores for work that Arrow or numpy does without the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_THREADS = 4  # Each holds a stretch of the file, and one thread collects from them all.
_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)


@contextmanager
def thread_limit(jobs: int | None) -> Iterator[None]:
    """Load data on at most this many cores."""
    token = _jobs.set(jobs)
    try:
        yield
    finally:
        _jobs.reset(token)


def allowed_cores() -> int:
    return _jobs.get() or os.cpu_count() or 1


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on threads. `Executor.map` would take in all the items at once."""
    threads = min(allowed_cores(), MOST_THREADS)
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
