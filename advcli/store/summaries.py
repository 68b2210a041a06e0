"""What `advcli report` needs of each cell beyond its curves, as run.json keeps it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

from advcli.results import Cell, CellSummary, Distances, Results, Successes


def curve_summary(
    cell: Cell, rows: int, grid: Sequence[float], worst: Sequence[int], certified: Sequence[int] | None
) -> CellSummary:
    """The part of a summary that follows from the counts at each ε."""
    points = list(zip(grid, worst, strict=True))
    area = sum((end - start) * (first + last) / 2 for (start, first), (end, last) in pairwise(points))
    return CellSummary(
        cell,
        clean=worst[0] / rows,
        median_epsilon=next((epsilon for epsilon, left in points if 2 * left <= rows), None),
        area=(area / grid[-1] if grid[-1] else worst[0]) / rows,
        open_rows=max(left - proved for left, proved in zip(worst, certified, strict=True)) if certified else None,
    )


def stored_summaries(results: Results) -> dict[str, list[dict[str, Any]]]:
    successes = results.successes if results.private else map(_without_categories, results.successes)
    return {
        "summaries": [_flat(_rounded(each)) for each in results.overviews],
        "successes": list(map(_flat, successes)),
        "distance_percentiles": [_flat(each) | {"percentiles": _finite(each)} for each in results.distances],
        "transfer_counts": list(map(asdict, results.transfers)),
    }


def _finite(distances: Distances) -> dict[str, list[float | None]]:
    """JSON has no infinity."""
    return {
        method: [float(f"{radius:.6g}") if radius < math.inf else None for radius in radii]
        for method, radii in distances.percentiles.items()
    }


def _without_categories(won: Successes) -> Successes:
    """A run that shows its rows names rare categories too, and run.json is to hold no row even then."""
    changes = (replace(each, typical="") if isinstance(each.typical, str) else each for each in won.changes)
    return replace(won, changes=tuple(changes))


def _flat(value: CellSummary | Successes | Distances) -> dict[str, Any]:
    entry = asdict(value)
    return dict(entry.pop("cell") | entry)


def _rounded(summary: CellSummary) -> CellSummary:
    """The last digits of these differ between processors, and run.json is kept in version control."""
    shares = tuple((name, float(f"{share:.6g}")) for name, share in summary.carriers)
    return replace(summary, dual_norm=summary.dual_norm and float(f"{summary.dual_norm:.6g}"), carriers=shares)


def read_entries[Item](kind: type[Item], entries: Iterable[Mapping[str, Any]]) -> tuple[Item, ...]:
    """What `stored_summaries` wrote. An entry has its cell's keys among its own, and those of a later advcli too."""
    from pydantic import TypeAdapter

    return tuple(map(TypeAdapter(kind).validate_python, ({**entry, "cell": entry} for entry in entries)))


def read_distances(entries: Iterable[Mapping[str, Any]]) -> tuple[Distances, ...]:
    return read_entries(Distances, ({**entry, "percentiles": _infinite(entry["percentiles"])} for entry in entries))


def _infinite(percentiles: Mapping[str, list[float | None]]) -> dict[str, list[float]]:
    return {method: [math.inf if each is None else each for each in radii] for method, radii in percentiles.items()}
