"""Run tasks on a Dask cluster whose workers share no disk with us.

Values travel as pickles inside tasks made of standard functions. So the scheduler needs no advcli, Dask never rewrites
an argument, and whatever dies with a worker is rebuilt from the scheduler's copy, which scattered data cannot be.
"""

import asyncio
import concurrent.futures
import logging
import operator
import pickle
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

from advcli.errors import Fault, InputError, require
from advcli.runner.cache import code_fingerprint, versions
from advcli.runner.execution import Executor, Task, one_blas_thread

T = TypeVar("T")

CONNECT_SECONDS = 4.0  # For the scheduler to answer.
JOIN_SECONDS = 5.0  # For a first worker, which a script may have started a moment ago.
ABANDON_SECONDS = 60.0  # For a worker to come back, once a run has lost them all.
_SAME_INSTALL = "install the same advcli, numpy, scipy and Dask on every worker, and restart the workers"


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """The cluster at `address`. BLAS is limited here too, so that work done between tasks matches a local run's."""
    distributed = require("distributed", "dask")
    with one_blas_thread(), _quiet(), closing(_connect(distributed, address)) as client:
        yield _Cluster(client, address)


def _connect(distributed: Any, address: str) -> Any:
    tip = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError("--scheduler is empty", tip=tip)
    outcomes: SimpleQueue[Any] = SimpleQueue()

    def attempt() -> None:
        try:
            asyncio.run(_check_scheduler(distributed, address))
            outcomes.put(distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except Exception as error:  # Dask has no one type for a bad address, a refusal and a failed handshake.
            outcomes.put(error)

    # Dask's own timeout does not cover a port that accepts and then says nothing, as a web server's does.
    threading.Thread(target=attempt, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=CONNECT_SECONDS + 1)
    except Empty:
        outcome = TimeoutError("no answer")
    if isinstance(outcome, InputError):
        raise outcome
    if isinstance(outcome, Exception):
        raise InputError(f"cannot reach a Dask scheduler: {outcome}", address, tip)
    return outcome


async def _check_scheduler(distributed: Any, address: str) -> None:
    """Dask's messages change between versions. This one is asked without a client, which may fail to connect."""
    security = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, timeout=CONNECT_SECONDS, connection_args=security) as scheduler:
        found = (await scheduler.versions())["packages"]["distributed"]
    if found != distributed.__version__:
        tip = "install the same `dask[distributed]` here, on the scheduler and on every worker"
        raise InputError(
            f"the scheduler has Dask {found}, but this machine has {distributed.__version__}", address, tip
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs and warns of what we either recover from or report ourselves."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="distributed")
        for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado", "asyncio")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._pins: list[Any] = []
        deadline = time.monotonic() + JOIN_SECONDS
        while not (workers := self._workers()):
            if time.monotonic() > deadline:
                raise InputError("the scheduler has no workers", address, f"start some with `dask worker {address}`")
            time.sleep(0.1)
        self.jobs = sum(workers.values())
        self._run = self.share(partial(_run, _build()))
        try:
            list(self._finish([self._submit(partial(int), worker) for worker in workers]))
        except (ImportError, AttributeError) as error:
            raise InputError(f"a worker cannot load this advcli: {error}", address, _SAME_INSTALL) from None

    def share(self, value: T) -> T:
        client = self._client
        future = client.submit(pickle.loads, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), pure=False)
        for worker in self._workers():
            # The first task fetches a copy. The second can never run: Dask drops copies that no task is waiting for.
            self._pins.append(client.submit(id, future, pure=False, workers=[worker], allow_other_workers=True))
            self._pins.append(client.submit(id, future, pure=False, resources={"advcli-never": 1}))
        return cast(T, future)

    def map(self, tasks: Sequence[Task], light: bool = False) -> Iterator[tuple[int, Any]]:
        yield from self._finish([self._submit(task) for task in tasks])

    def _submit(self, task: Task, worker: str | None = None) -> concurrent.futures.Future[bytes]:
        from distributed import Future

        shared = {position: value for position, value in enumerate(task.args) if isinstance(value, Future)}
        arguments = [None if position in shared else value for position, value in enumerate(task.args)]
        call = pickle.dumps((task.func, arguments, task.keywords, list(shared)), pickle.HIGHEST_PROTOCOL)
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        executor = self._client.get_executor(pure=False, **placement)
        return cast(concurrent.futures.Future[bytes], executor.submit(operator.call, self._run, call, *shared.values()))

    def _finish(self, futures: list[concurrent.futures.Future[bytes]]) -> Iterator[tuple[int, Any]]:
        from distributed import KilledWorker

        running = {future: position for position, future in enumerate(futures)}
        finished: SimpleQueue[concurrent.futures.Future[bytes]] = SimpleQueue()
        while futures:  # Emptied, so that each result is freed once it has been handed over.
            futures.pop().add_done_callback(finished.put)
        try:
            while running:
                future = self._next(finished)
                yield running.pop(future), pickle.loads(future.result())
        except KilledWorker:
            raise Fault(f"a task killed each worker of {self._address} that ran it; they may lack memory") from None
        except concurrent.futures.CancelledError:
            raise self._lost() from None
        finally:
            if self._client.status == "running":
                for future in running:
                    future.cancel()

    def _next(self, finished: SimpleQueue[T]) -> T:
        """Dask would wait for ever on a cluster that has lost its last worker."""
        manned = time.monotonic()
        while time.monotonic() - manned < ABANDON_SECONDS:
            try:
                return finished.get(timeout=1)
            except Empty:
                if self._workers():
                    manned = time.monotonic()
        raise Fault(f"every worker of {self._address} is gone; run again to carry on from the finished work")

    def _workers(self) -> dict[str, int]:
        """Each worker's address and number of threads."""
        if self._client.status != "running":
            raise self._lost()
        try:
            return dict(self._client.nthreads())
        except OSError:
            raise self._lost() from None

    def _lost(self) -> Fault:
        return Fault(f"lost the scheduler at {self._address}; run again to carry on from the finished work")


def _build() -> dict[str, str]:
    """What must be the same on every machine for the tasks to run and give the same results."""
    installed = versions()
    return {
        "advcli": f"source {code_fingerprint()[:12]}",
        "numpy": installed["numpy"],
        "scipy": installed["scipy"],
        "Dask": require("distributed", "dask").__version__,
    }


def _run(expected: dict[str, str], call: bytes, *shared: Any) -> bytes:
    """Run one task on a worker. Each checks the build, since a worker may join at any time."""
    for name, found in _build().items():
        if found != expected[name]:
            raise InputError(f"a worker has {name} {found}, but this machine has {expected[name]}", tip=_SAME_INSTALL)
    function, arguments, keywords, positions = pickle.loads(call)
    for position, value in zip(positions, shared, strict=True):
        arguments[position] = value
    with one_blas_thread():
        return pickle.dumps(function(*arguments, **keywords), pickle.HIGHEST_PROTOCOL)
