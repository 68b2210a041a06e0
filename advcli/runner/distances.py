"""The stage of `distances: true`: the same attacks and proofs, on a grid so fine that each row has its own ε."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from advcli import attacks
from advcli.arrays import Floats
from advcli.attacks.distances import WITHIN
from advcli.attacks.settings import Attack
from advcli.results import Distances
from advcli.robustness.search import geometric_grid, next_above
from advcli.runner.measure import Measurement
from advcli.runner.proofs import certify
from advcli.runner.task_functions import BlockResult, run_distance
from advcli.runner.tasks import Task, TaskRunner
from advcli.spec.schema import CertifySpec
from advcli.threat.threat import Threat

RATIO = 1.009
"""Of neighbours on the fine grid. Rounded to four digits, they are still within 1%."""

SMALLEST_SHARE, LARGEST_SHARE = 1e-6, 1e3
"""The ends of the fine grid, as shares of the data's span."""


def crossing_radius(threat: Threat, x: Floats) -> float:
    """About the ε that crosses the test rows in every column. Under L0, all of the columns."""
    if not threat.norm.convex:
        return len(np.unique(threat.columns))
    widths = np.ptp(x, axis=0)[threat.movable] / threat.rules.unit
    lengths = np.array([[*widths, *(column.cost for column in threat.categories)]])
    return float(threat.norm.length(lengths)[0, 0]) or 1.0


def on_fine_grid(swept: Measurement, ratio: float) -> Measurement:
    """A copy whose grid has the sweep and much more."""
    near = crossing_radius(swept.threat, swept.inputs.test.x)
    if swept.threat.norm.convex:
        grid = geometric_grid(SMALLEST_SHARE * min([near, *swept.grid[1:2]]), LARGEST_SHARE * near, ratio)
    else:
        grid = np.arange(near + 1.0)
    certified_to = np.where(swept.broken_at > 0, np.inf, -np.inf)  # Rows that do not attack hold at any ε.
    certified_to[swept.attacked] = swept.certified_to[swept.attacked]
    return replace(
        swept,
        grid=np.union1d(grid, swept.grid),
        broken_at=swept.broken_at.copy(),
        certified_to=certified_to,
        examples={},
        broken_by={name: radii.copy() for name, radii in swept.broken_by.items()},
    )


def search_tasks(
    fine: Measurement, attack: Attack, sweep: Floats, broken_at: Floats, save_examples: bool
) -> Iterator[Task[BlockResult]]:
    """`broken_at` is what this attack found on the `sweep`."""
    near = max(crossing_radius(fine.threat, fine.inputs.test.x), sweep[-1])
    passes = attacks.cost(attack, epsilons=int(np.log2(len(fine.grid))))
    for block in fine.attack_blocks(attack):
        arguments = block, attack, fine.seed_of(attack), save_examples, near, sweep, broken_at[block.rows]
        yield Task(run_distance, arguments, *block.task_size(passes))


def measure_distances(
    measurements: Sequence[Measurement], runner: TaskRunner, method: CertifySpec, save_examples: bool
) -> list[Measurement]:
    """Each cell on its fine grid. What that finds counts on the sweep too."""
    fine = {each: on_fine_grid(each, RATIO) for each in measurements}
    tasks: dict[tuple[Measurement, str | None, int], Task[BlockResult]] = {}
    for each in measurements:
        for name, attack in each.attacks.items():
            broken_at = each.broken_by.get(name, each.broken_at)
            own = search_tasks(fine[each], attack, each.grid, broken_at, save_examples or each.explained)
            tasks |= {(fine[each], name, position): task for position, task in enumerate(own)}
    for (each, name, _), found in runner.run("measuring distances", tasks).items():
        each.add(found, name)
    certify(list(fine.values()), runner, method)
    for each in measurements:
        each.add(_on_sweep(fine[each], each))
        fine[each].examples.clear()
    return list(fine.values())


def _on_sweep(fine: Measurement, swept: Measurement) -> BlockResult:
    rows, sweep = swept.attacked, swept.grid
    broken_at = next_above(sweep, fine.broken_at[rows])
    certified_to = np.r_[-np.inf, sweep][np.searchsorted(sweep, fine.certified_to[rows], side="right")]
    better = np.flatnonzero((broken_at < swept.broken_at[rows]) & np.isin(rows, list(fine.examples)))
    return BlockResult(rows, broken_at, certified_to, better, fine.cells(rows[better]))


def _by_method(fine: Measurement) -> dict[str, Floats]:
    """Each row's distance, by each attack, by all of them, and as far as it is proved."""
    found = {name: radii for name, radii in fine.broken_by.items() if name} | {"worst": fine.broken_at}
    if not fine.reports_certified:
        return found
    low = np.maximum(fine.certified_to, 0)
    if not fine.threat.norm.convex:
        low += 1  # A row that is safe from k changed columns needs k + 1.
    return found | {"certified": np.where(fine.broken_at > 0, low, 0)}


def distance_columns(fine: Measurement) -> dict[str, Floats]:
    """Those of rows.csv, with NaN for none."""
    found = {method: np.where(radii < np.inf, radii, np.nan) for method, radii in _by_method(fine).items()}
    low = found.pop("certified", np.full(len(fine.broken_at), np.nan))
    high = found.pop("worst")
    return {"distance_low": low, "distance_high": high} | {f"distance_by_{name}": found[name] for name in found}


def distributions(measurements: Sequence[Measurement]) -> Iterator[Distances]:
    for fine in measurements:
        if len(rows := fine.attacked[fine.broken_at[fine.attacked] > 0]):
            found = {method: radii[rows] for method, radii in _by_method(fine).items()}
            ranks = np.ceil(np.arange(1, 101) * len(rows) / 100).astype(np.intp) - 1
            percentiles = {method: tuple(np.sort(radii)[ranks].tolist()) for method, radii in found.items()}
            settled = int((found["worst"] <= WITHIN * found.get("certified", 0)).sum())
            yield Distances(fine.cell, len(rows), percentiles, settled)
