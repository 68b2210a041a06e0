"""Run tasks on a Dask cluster whose workers share no disk with us.

Values travel as pickles inside tasks made of standard functions. So the scheduler needs no advcli, Dask never rewrites
an argument, and whatever dies with a worker is rebuilt from the scheduler's copy, which scattered data cannot be.
"""

import asyncio
import logging
import operator
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

from advcli.errors import Fault, InputError, require
from advcli.runner.blas import one_blas_thread
from advcli.runner.cache import code_fingerprint, versions
from advcli.runner.pickling import pickle_by_reference, unpickle_by_reference

CONNECT_SECONDS = 4.0  # For the scheduler to answer.
JOIN_SECONDS = 5.0  # For a first worker, which a script may have started a moment ago.
ABANDON_SECONDS = 60.0  # For a worker to come back, once a run has lost them all.
_RESUME = "run again to carry on from the finished work"
_SAME_INSTALL = "install the same advcli, numpy, scipy and Dask on every worker, and restart the workers"


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    distributed = require("distributed", "dask")
    with _quiet(), closing(_connect(distributed, address)) as client:
        yield Cluster(client, address)


def _connect(distributed: Any, address: str) -> Any:
    tip = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError("--scheduler is empty", tip=tip)
    client: Future[Any] = Future()

    def attempt() -> None:
        try:
            asyncio.run(_check_scheduler(distributed, address))
            client.set_result(distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            client.set_exception(error)

    # Dask's own timeout does not cover a port that accepts and then says nothing, as a web server's does.
    threading.Thread(target=attempt, daemon=True).start()
    try:
        return client.result(timeout=CONNECT_SECONDS + 1)
    except InputError:
        raise
    except Exception as error:  # Dask has no one type for a bad address, a refusal and a failed handshake.
        raise InputError(f"cannot reach a Dask scheduler: {str(error) or 'no answer'}", address, tip) from None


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


class Cluster:
    cores = 1  # No task on a worker can borrow a core of this machine.

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._shared: dict[int, tuple[Any, ...]] = {}
        deadline = time.monotonic() + JOIN_SECONDS
        while not (workers := self._workers()):
            if time.monotonic() > deadline:
                raise InputError("the scheduler has no workers", address, f"start some with `dask worker {address}`")
            time.sleep(0.1)
        self._run_on_worker = partial(_run_on_worker, _build())  # Shared, so the scheduler never unpickles it.
        try:
            list(self._results({self._submit(int, worker): worker for worker in workers}))
        except (ImportError, AttributeError) as error:
            raise InputError(f"a worker cannot load this advcli: {error}", address, _SAME_INSTALL) from None

    def run(self, calls: Mapping[str, Callable[[], Any]], small: bool = False) -> Iterator[tuple[str, Any]]:
        """Yield each call's key and result as it finishes. An exception cancels the rest."""
        return self._results({self._submit(call): key for key, call in calls.items()})

    def _submit(self, call: Callable[[], Any], worker: str | None = None) -> Future[bytes]:
        arrays = []

        def reference(array: object) -> int:
            arrays.append(self._share(array))
            return len(arrays) - 1

        pickled = pickle_by_reference(call, reference)
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        executor: Executor = self._client.get_executor(pure=False, **placement)
        return executor.submit(operator.call, self._share(self._run_on_worker), pickled, *arrays)

    def _share(self, value: object) -> Any:
        """Dask's future for a value, which is sent to each worker once."""
        if id(value) not in self._shared:
            submit = partial(self._client.submit, pure=False)
            future = submit(pickle.loads, pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
            pins = []
            for worker in self._workers():
                # The first task fetches a copy. The second can never run: Dask drops copies that no task waits for.
                pins.append(submit(id, future, workers=[worker], allow_other_workers=True))
                pins.append(submit(id, future, resources={"advcli-never": 1}))
            self._shared[id(value)] = future, pins, value  # With the value, so that its id is not reused.
        return self._shared[id(value)][0]

    def _results(self, running: dict[Future[bytes], str]) -> Iterator[tuple[str, Any]]:
        from distributed import KilledWorker

        last_alive = time.monotonic()
        try:
            while running:
                finished, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
                for future in finished:
                    yield running.pop(future), pickle.loads(future.result())
                if finished or self._workers():
                    last_alive = time.monotonic()
                elif time.monotonic() - last_alive > ABANDON_SECONDS:  # Dask would wait for ever.
                    raise Fault(f"every worker of {self._address} is gone; {_RESUME}")
        except KilledWorker:
            raise Fault(f"a task killed each worker of {self._address} that ran it; they may lack memory") from None
        except CancelledError:
            raise self._lost() from None
        finally:
            if self._client.status == "running":
                for future in running:
                    future.cancel()

    def _workers(self) -> list[str]:
        if self._client.status == "running":
            with suppress(OSError):
                return list(self._client.nthreads())
        raise self._lost()

    def _lost(self) -> Fault:
        return Fault(f"lost the scheduler at {self._address}; {_RESUME}")


def _build() -> dict[str, str]:
    """What must be the same on every machine for the tasks to run and give the same results."""
    installed = versions()
    return {
        "advcli": f"source {code_fingerprint()[:12]}",
        "numpy": installed["numpy"],
        "scipy": installed["scipy"],
        "Dask": require("distributed", "dask").__version__,
    }


def _run_on_worker(expected: dict[str, str], call: bytes, *arrays: Any) -> bytes:
    """Each call checks the build, since a worker may join at any time."""
    for name, found in _build().items():
        if found != expected[name]:
            raise InputError(f"a worker has {name} {found}, but this machine has {expected[name]}", tip=_SAME_INSTALL)

    with one_blas_thread():
        return pickle.dumps(unpickle_by_reference(call, arrays.__getitem__)(), pickle.HIGHEST_PROTOCOL)
