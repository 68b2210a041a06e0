"""How a run is carried out. None of this changes its numbers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from advcli.errors import InputError
from advcli.places import cache_folder
from advcli.runner.cache import Cache

Meter = Callable[[str], AbstractContextManager[Callable[[float], None]]]
"""Opens a progress display with a title. What it gives is called with each further share of the work."""


def no_meter(title: str) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda share: None)


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    cache: bool = True
    save_examples: bool = False
    trust_pickle: bool = False
    scheduler: str | None = None
    meter: Meter = no_meter

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"the number of jobs must be at least 1, not {self.jobs}", tip="omit it to use all cores")

    def open_cache(self) -> Cache:
        return Cache(cache_folder() if self.cache else None)
