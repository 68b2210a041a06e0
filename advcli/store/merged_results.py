"""The results of several runs. Apart from `merge`, so that showing one run need not import the readers."""

from dataclasses import dataclass

from advcli.results import Results


@dataclass(frozen=True)
class MergedResults(Results):
    """Two runs can have the same cell, so what is known of a cell beyond its records stays with its run."""

    runs: tuple[Results, ...] = ()


def runs_of(results: Results) -> tuple[Results, ...]:
    return results.runs if isinstance(results, MergedResults) else (results,)
