"""What `advcli report` needs of each cell beyond its curves, as run.json keeps it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from itertools import pairwise
from typing import Any

from advcli.results import Cell, CellSummary, ColumnChange, Distances, Results, Successes, Transfer, cell_of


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


def read_summary(entry: Mapping[str, Any]) -> CellSummary:
    return CellSummary(**_fields(CellSummary, entry, carriers=tuple(map(tuple, entry["carriers"]))))


def read_successes(entry: Mapping[str, Any]) -> Successes:
    counts = {key: _by_epsilon(entry[key]) for key in ("broken", "unproved")}
    changes = tuple(ColumnChange(**change) for change in entry["changes"])
    return Successes(**_fields(Successes, entry, rivals=tuple(entry["rivals"]), changes=changes, **counts))


def read_distances(entry: Mapping[str, Any]) -> Distances:
    stored = entry["percentiles"].items()
    radii = {method: tuple(math.inf if radius is None else radius for radius in own) for method, own in stored}
    return Distances(**_fields(Distances, entry, percentiles=radii))


def read_transfer(entry: Mapping[str, Any]) -> Transfer:
    source, target = cell_of(entry["source"]), cell_of(entry["target"])
    return Transfer(source, target, entry["attack"], entry["rows"], _by_epsilon(entry["correct"]))


def _by_epsilon(counts: Mapping[str, int]) -> dict[float, int]:
    return {float(epsilon): rows for epsilon, rows in counts.items()}


def _fields(
    kind: type[CellSummary | Successes | Distances], entry: Mapping[str, Any], **converted: Any
) -> dict[str, Any]:
    """Without any key that a later advcli has added."""
    known = {field.name: entry[field.name] for field in fields(kind) if field.name in entry}
    return known | converted | {"cell": cell_of(dict(entry))}
