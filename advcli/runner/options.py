"""How a run is carried out and timed. None of this changes its numbers."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

from advcli.errors import InputError

ProgressBar = AbstractContextManager[Callable[[float], None]]
"""What it gives is called with each further share of the work."""


def no_progress_bar(title: str) -> ProgressBar:
    return nullcontext(lambda share: None)


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    cache: bool = True
    save_examples: bool = False
    trust_pickle: bool = False
    scheduler: str | None = None
    progress_bar: Callable[[str], ProgressBar] = no_progress_bar

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"the number of jobs must be at least 1, not {self.jobs}", tip="omit it to use all cores")


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._seconds = dict.fromkeys(("load", "train", "attack", "certify", "report"), 0.0)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[stage] = self._seconds.get(stage, 0.0) + time.perf_counter() - start

    def as_json(self) -> bytes:
        seconds = self._seconds | {"total": time.perf_counter() - self._start}
        return (json.dumps({stage: round(each, 4) for stage, each in seconds.items()}, indent=2) + "\n").encode()
