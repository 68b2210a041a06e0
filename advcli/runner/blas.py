"""Hold BLAS to one thread, since its results change with the count."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController, threadpool_limits

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_lock = threading.Lock()
_holders = 0
_restore = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Any number of threads may hold the limit. The last to leave restores the count."""
    global _holders
    with _lock:
        if _holders:
            threadpool_limits(1, user_api="blas")  # Builds on OpenMP keep a count for each calling thread.
        else:
            _limit()
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _restore.close()


def _limit() -> None:
    """threadpoolctl limits the libraries that are loaded. The variables limit later ones, such as scipy's own."""
    loaded = ThreadpoolController().select(user_api="blas")
    counts = [library["num_threads"] for library in loaded.info()]
    _restore.enter_context(loaded.limit(limits=1))
    if counts:  # Or the later ones would stay at one thread for good.
        _restore.callback(threadpool_limits, max(counts), user_api="blas")
    _restore.callback(os.environ.update, {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ})
    for name in _THREAD_VARIABLES:
        os.environ[name] = "1"
        _restore.callback(os.environ.pop, name, None)
