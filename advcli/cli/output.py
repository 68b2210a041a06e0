"""Results go to stdout; progress, notices and errors go to stderr."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from advcli.errors import Fault, InputError
from advcli.report import markdown
from advcli.report.text import plain
from advcli.results import Gate, Record, SelfCheck


def say(label: str, text: str, style: str = "dim") -> None:
    """A line on stderr, with users' text inert."""
    Console(stderr=True).print(Text.assemble((label, style), " ", plain(text)), soft_wrap=True)


def explain(error: Exception) -> None:
    if isinstance(error, InputError):
        for problem in error.problems:
            say("error:", f"{problem.where}: {problem.message}" if problem.where else problem.message, "bold red")
            if problem.tip:
                say("  tip:", problem.tip, "cyan")
    elif isinstance(error, MemoryError):
        say("error:", "out of memory; try fewer --jobs, or `dataset.limit`", "bold red")
    elif isinstance(error, Fault | OSError):
        say("error:", str(error), "bold red")
    else:
        import traceback

        traceback.print_exception(error)
        say("error:", "this is a fault in advcli; please report it with the lines above", "bold red")


@dataclass(frozen=True)
class Output:
    as_json: bool = False
    quiet: bool = False
    junit: Path | None = None

    def __post_init__(self) -> None:
        if self.junit:
            from advcli.store.publish import check_file

            check_file(self.junit, _is_our_junit)
            if self.junit.is_file():  # An earlier pass must not outlive a command that is killed.
                write_junit_error(self.junit, "advcli did not finish")

    @property
    def tables(self) -> bool:
        return not (self.as_json or self.quiet)

    def notices(self, notices: Iterable[str], label: str = "note:") -> None:
        if not self.quiet:
            for notice in notices:
                say(label, notice)

    def conclude(
        self,
        results: Iterable[Record],
        suites: Mapping[str, Sequence[Gate]],
        checks: Mapping[str, Sequence[SelfCheck]],
        folders: Sequence[str],
        **more: Any,
    ) -> bool:
        """Give the JSON, the JUnit file and any finding that no table showed, and say whether all gates passed."""
        if self.as_json:
            document = {
                "results": list(results),
                "gates": [vars(gate) | {"folder": folder} for folder, own in suites.items() for gate in own],
                "checks": [vars(check) | {"folder": folder} for folder, own in checks.items() for check in own],
                "folders": folders,
            }
            print(json.dumps(document | more, allow_nan=False))
        if not self.tables:
            for folder, own in checks.items():
                for check in own:
                    say("self-check:", f"{folder}: {check.text}", "yellow")
        failed = [(name, gate) for name, gates in suites.items() for gate in gates if not gate.passed]
        if not (self.tables and sys.stdout.isatty()):
            for name, gate in failed:
                say("failed:", f"{name}: {gate.name}: {gate.detail}", "bold red")
        if self.junit:
            from advcli.report.junit import junit
            from advcli.store.publish import write_file

            write_file(self.junit, junit(suites, checks), _is_our_junit)
        return not failed

    def step_summary(self, blocks: Iterable[str]) -> None:
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                with Path(path).open("a", encoding="utf-8") as file:
                    file.write(markdown.step_summary(blocks))
            except OSError as error:
                self.notices([f"could not add to GITHUB_STEP_SUMMARY: {error.strerror}"])

    @contextmanager
    def progress_bar(self, title: str) -> Iterator[Callable[[float], None]]:
        if self.quiet or not sys.stderr.isatty():
            yield lambda share: None
            return
        from rich.progress import Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            bar.console.show_cursor()  # A run that is killed could not bring it back.
            task = bar.add_task(title, total=1)
            yield lambda share: bar.advance(task, share)


def write_junit_error(path: Path, message: str) -> None:
    from advcli.report.junit import junit_error
    from advcli.store.publish import write_file

    write_file(path, junit_error(message), _is_our_junit)


def _is_our_junit(data: bytes) -> bool:
    return b'<testsuites name="advcli"' in data[:200]
