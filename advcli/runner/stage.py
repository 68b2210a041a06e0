"""One stage of a run: a batch of independent tasks, cached one by one, with progress and cancellation."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from advcli.runner.cache import Cache
from advcli.runner.execution import Executor
from advcli.runner.fingerprints import array_digest
from advcli.runner.options import Meter, no_meter

T = TypeVar("T")


@dataclass
class Crew:
    """What the tasks of a stage on this machine share."""

    cores: int = 1
    advance: Callable[[float], None] = lambda share: None
    cancelled: threading.Event = field(default_factory=threading.Event)
    busy: list[None] = field(default_factory=list)


@dataclass
class Hooks:
    """A task's line to its stage. In another process it leads nowhere."""

    crew: Crew = field(default_factory=Crew)
    weight: float = 0.0
    done: float = 0.0
    _helper: ThreadPoolExecutor | None = None

    def __reduce__(self) -> tuple[type["Hooks"], tuple[()]]:
        return Hooks, ()

    def progress(self, share: float = 0.0) -> None:
        if self.crew.cancelled.is_set():
            raise CancelledError
        if share:
            self.done += share
            self.crew.advance(share * self.weight)

    def together(self, jobs: list[Callable[[], None]]) -> None:
        """Run the jobs, on a second core if no other task is using it. The results are the same either way."""
        if len(jobs) == 2 and len(self.crew.busy) < self.crew.cores:
            self._helper = self._helper or ThreadPoolExecutor(1, initializer=_quiet_arithmetic)
            other = self._helper.submit(jobs[1])
            jobs = [jobs[0], other.result]
        for job in jobs:
            job()


def _quiet_arithmetic() -> None:
    """Overflow is expected on extreme models. The referee, the proofs and training each check for what it leaves."""
    np.seterr(all="ignore")


def attended(function: Callable[..., T], *arguments: Any, hooks: Hooks) -> T:
    # Once it has freed a block this large, glibc keeps the memory of temporary arrays instead of faulting it in anew.
    np.empty(24 << 20, np.uint8)
    hooks.crew.busy.append(None)
    try:
        with np.errstate(all="ignore"):
            return function(*arguments, hooks)
    finally:
        hooks.crew.busy.pop()


@dataclass(frozen=True)
class Work(Generic[T]):
    """`function(*arguments, hooks)`, and a guess at its cost so that the longest can start first.

    Work is `light` if its data and each of its steps are small.
    """

    function: Callable[..., T]
    arguments: tuple[Any, ...]
    cost: float
    light: bool


@dataclass(frozen=True)
class Large:
    """An argument that goes to each worker once, and only if a task that is not cached needs it."""

    key: str
    value: Any


@dataclass
class Workshop:
    executor: Executor
    cache: Cache
    meter: Meter = no_meter
    seconds: dict[str, float] = field(default_factory=dict)
    _names: dict[str, tuple[str, object]] = field(default_factory=dict)  # It holds the arrays, so no id is reused.
    _shared: dict[str, Any] = field(default_factory=dict)

    def identify(self, *arrays: NDArray[Any]) -> str:
        """A name for large arrays: their digest, taken once. With no cache, any name that lasts the run will do."""
        place = repr([id(array) for array in arrays])
        if place not in self._names:
            self._names[place] = array_digest(*arrays) if self.cache.folder else place, arrays
        return self._names[place][0]

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start

    def run(
        self, title: str, work: Mapping[str, Work[T]], dump: Callable[[T], bytes], load: Callable[[bytes], T]
    ) -> dict[str, T]:
        """The results, under the same cache keys as the work. Each is kept as soon as it is done."""
        results = {key: load(data) for key in work if (data := self.cache.get(key)) is not None}
        keys = sorted((key for key in work if key not in results), key=lambda key: -work[key].cost)
        if not keys:
            return results
        with self.meter(title) as advance:
            crew, cost = Crew(self.executor.jobs, advance), sum(work[key].cost for key in keys)
            hooks = [Hooks(crew, work[key].cost / cost) for key in keys]
            tasks = [self._task(work[key], each) for key, each in zip(keys, hooks, strict=True)]
            try:
                for position, result in self.executor.map(tasks, all(work[key].light for key in keys)):
                    results[keys[position]] = result
                    hooks[position].progress(1 - hooks[position].done)
                    if self.cache.folder:
                        self.cache.put(keys[position], dump(result))
            finally:
                crew.cancelled.set()
        return results

    def _task(self, work: Work[T], hooks: Hooks) -> "partial[T]":
        for argument in work.arguments:
            if isinstance(argument, Large) and argument.key not in self._shared:
                self._shared[argument.key] = self.executor.share(argument.value)
        arguments = (self._shared[each.key] if isinstance(each, Large) else each for each in work.arguments)
        return partial(attended, work.function, *arguments, hooks=hooks)
