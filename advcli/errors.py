"""The two ways in which a command fails, other than at a gate."""

import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Problem:
    """What is wrong, where (`spec.yaml:7`), and what to do about it."""

    message: str
    where: str | None = None
    tip: str | None = None

    def __str__(self) -> str:
        place = f"{self.where}: " if self.where else ""
        return place + self.message + (f"\n  tip: {self.tip}" if self.tip else "")


class InputError(Exception):
    """Bad input (exit 2). `more` holds further problems, so that all are shown at once."""

    def __init__(
        self, message: str, where: str | None = None, tip: str | None = None, more: tuple[Problem, ...] = ()
    ) -> None:
        super().__init__(message, where, tip, more)
        self.problems = (Problem(message, where, tip), *more)

    @staticmethod
    def of(problems: Iterable[Problem]) -> InputError:
        first, *more = problems
        return InputError(first.message, first.where, first.tip, tuple(more))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


@contextmanager
def located(where: str) -> Iterator[None]:
    """Name the file in every error that names no place."""
    try:
        yield
    except InputError as error:
        raise InputError.of(replace(each, where=each.where or where) for each in error.problems) from error


class Fault(Exception):
    """A fault of ours or of the machine (exit 3). It is never a result."""


def require(module: str, extra: str) -> Any:
    """Import a library that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        tip = f'in a clone of advcli, run: pip install ".[{extra}]"'
        raise InputError(f"this needs {module.partition('.')[0]}, which is not installed", tip=tip) from error
