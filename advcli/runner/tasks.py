"""A stage of a run is a batch of independent tasks, each cached under a digest of its function and arguments."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.errors import located
from advcli.places import cache_folder
from advcli.runner.cache import Cache, cache_key
from advcli.runner.cluster import Cluster, connected
from advcli.runner.local import ThisMachine
from advcli.runner.options import Options
from advcli.runner.pickling import array_digest, pickle_by_reference


@dataclass
class Stage:
    """What the tasks of a stage share, when they run in this process."""

    cores: int = 1
    unfinished: int = 1
    advance: Callable[[float], None] = lambda share: None
    cancelled: bool = False


class TaskContext:
    """Where a task reports its progress, learns that it is cancelled, and borrows a core."""

    def __init__(self, stage: Stage | None = None, share_of_stage: float = 0.0) -> None:
        self._stage = stage or Stage()
        self._share_of_stage = share_of_stage
        self.done = 0.0

    def __reduce__(self) -> tuple[type[TaskContext], tuple[()]]:
        return TaskContext, ()  # The stage does not reach into another process.

    def progress(self, share: float = 0.0) -> None:
        if self._stage.cancelled:
            raise CancelledError
        if share:
            self.done += share
            self._stage.advance(share * self._share_of_stage)

    def run_jobs(self, jobs: list[Callable[[], None]]) -> None:
        """Two jobs run at once if no other task needs the core. The results are the same either way."""
        if len(jobs) == 2 and self._stage.unfinished < self._stage.cores:
            jobs = [jobs[0], self._second_core.submit(jobs[1]).result]
        for job in jobs:
            job()

    @cached_property
    def _second_core(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1, initializer=partial(np.seterr, all="ignore"))


@dataclass(frozen=True)
class Task[Result]:
    """`function(*arguments, context)`, whose result depends on the arguments alone."""

    function: Callable[..., Result]
    arguments: tuple[Any, ...]
    cost: float = 1.0  # A guess, so that the longest task can start first.
    small: bool = False  # Its calls are short, so it mostly holds the GIL, and its arrays fit in a helper process.
    where: str = ""  # The place that its errors name.

    def key(self, name_array: Callable[[NDArray[Any]], str]) -> str:
        return cache_key(pickle_by_reference((self.function, self.arguments), name_array))

    def run(self, context: TaskContext) -> Result:
        # Once it has freed a block this large, glibc keeps temporary arrays' memory instead of faulting it in anew.
        np.empty(24 << 20, np.uint8)
        # Extreme models overflow. The referee, the proofs and training each check for what that leaves.
        with np.errstate(all="ignore"), located(self.where):
            return self.function(*self.arguments, context)


class TaskRunner:
    def __init__(self, executor: ThisMachine | Cluster, options: Options) -> None:
        self._executor = executor
        self._cache = Cache(cache_folder()) if options.cache else None
        self._progress_bar = options.progress_bar
        self._array_names: dict[int, tuple[str, object]] = {}  # It holds each array, so that no id is reused.

    def run[Name, Result](self, title: str, tasks: Mapping[Name, Task[Result]]) -> dict[Name, Result]:
        """Each task's result, in the tasks' order. Equal tasks run once, and each is cached as soon as it is done."""
        keys = {name: task.key(self._name_array) for name, task in tasks.items()}
        distinct = {keys[name]: task for name, task in tasks.items()}
        results: dict[str, Any] = {key: self._cache and self._cache.get(key) for key in distinct}
        if missing := {key: task for key, task in distinct.items() if results[key] is None}:
            results |= self._compute(title, missing)
        return {name: results[key] for name, key in keys.items()}

    def _compute[Result](self, title: str, tasks: Mapping[str, Task[Result]]) -> dict[str, Result]:
        results = {}
        total_cost = sum(task.cost for task in tasks.values())
        longest_first = sorted(tasks, key=lambda key: -tasks[key].cost)
        mostly_small = sum(task.cost for task in tasks.values() if task.small) > total_cost / 2
        with self._progress_bar(title) as advance:
            stage = Stage(self._executor.cores, len(tasks), advance)
            contexts = {key: TaskContext(stage, task.cost / total_cost) for key, task in tasks.items()}
            calls = {key: partial(Task.run, tasks[key], contexts[key]) for key in longest_first}
            try:
                for key, result in self._executor.run(calls, small=mostly_small):
                    results[key] = result
                    stage.unfinished -= 1
                    contexts[key].progress(1 - contexts[key].done)
                    if self._cache:
                        self._cache.put(key, result)
            finally:
                stage.cancelled = True
        return results

    def _name_array(self, array: NDArray[Any]) -> str:
        """A large array's digest, taken once. With no cache, any name that lasts the run will do."""
        if id(array) not in self._array_names:
            self._array_names[id(array)] = array_digest(array) if self._cache else str(id(array)), array
        return self._array_names[id(array)][0]


@contextmanager
def task_runner(options: Options) -> Iterator[TaskRunner]:
    with ThisMachine(options.jobs) if options.scheduler is None else connected(options.scheduler) as executor:
        yield TaskRunner(executor, options)
