"""Calls for the executors' tests, in a module that other processes can import."""

import os
import signal
import time
from functools import partial

import numpy as np

MATRIX = np.random.default_rng(0).normal(size=(300, 500)).astype(np.float32)
arrivals = 0


def in_order(executor, calls, small=False):
    return [result for _, result in sorted(executor.run(dict(enumerate(calls)), small))]


def products(executor):
    return in_order(executor, [partial(product, MATRIX, column, scale=3) for column in range(8)])


def only_elsewhere(pid, marker, call):
    """In the process `pid`, wait until another has come here."""
    if os.getpid() != pid:
        marker.touch()
        return call()
    deadline = time.monotonic() + 60
    while not marker.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    return None


def in_large_array(value):
    """Only large arrays are shared among the tasks of a cluster."""
    return np.array([value, *[None] * 10_000], object)


def blas_threads():
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.
    from threadpoolctl import threadpool_info

    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def product(matrix, column, scale=1):
    return (scale * matrix @ matrix.T)[:, column].tobytes()


def echo(*arguments):
    return arguments


def fail(error):
    raise error


def die_on(pid, value):
    if os.getpid() == pid:
        os.kill(pid, signal.SIGKILL)
    time.sleep(0.05)
    return value


def count_arrivals(_):
    time.sleep(0.1)
    return os.getpid(), arrivals


def _arrive():
    global arrivals
    arrivals += 1
    return Counted()


class Counted:
    """Counts how often it is sent to each process."""

    def __reduce__(self):
        return _arrive, ()


class Fatal:
    """Kills one process when it is sent there."""

    def __init__(self, pid):
        self.pid = pid

    def __reduce__(self):
        return _arrive_fatally, (self.pid,)


def _arrive_fatally(pid):
    die_on(pid, None)
    return Fatal(pid)
