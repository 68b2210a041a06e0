"""Tasks for the executors' tests, in a module that Dask workers can import."""

import os
import signal
import time

arrivals = 0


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
