"""Hold BLAS to one thread, since its results change with the count."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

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
            _libraries().limit(limits=1)  # Builds on OpenMP keep a count for each calling thread.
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
    loaded = _libraries()
    counts = [library["num_threads"] for library in loaded.info()]
    _restore.enter_context(loaded.limit(limits=1))
    if counts:  # Or the later ones would stay at one thread for good.
        _restore.callback(lambda: _libraries().limit(limits=max(counts)))
    _restore.callback(os.environ.update, {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ})
    for name in _THREAD_VARIABLES:
        os.environ[name] = "1"
        _restore.callback(os.environ.pop, name, None)


def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import brings a new one."""
    return _libraries_among(len(sys.modules))


@lru_cache(1)
def _libraries_among(modules: int) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
