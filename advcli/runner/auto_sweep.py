"""`epsilon: auto`: round values from 0 to about where the strongest model's curve ends."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from advcli.models.encoding import Model
from advcli.results import Cell
from advcli.runner.distances import crossing_radius, on_fine_grid, search_tasks
from advcli.runner.inputs import Inputs
from advcli.runner.measure import STRONGEST, Measurement
from advcli.runner.plan import Plan
from advcli.runner.tasks import TaskRunner
from advcli.spec import limits
from advcli.spec.scalars import rounded
from advcli.spec.sweep import AUTO, AUTO_STEPS

SAMPLE_ROWS = 200
BROKEN_SHARE = 0.95
"""Of the rows that break at all. The last few lie far out, and would squeeze the curve against its axis."""

RATIO = 1.05
"""The end is rounded up to a whole step, so a finer search would not change it."""


def with_sweeps(plan: Plan, inputs: Inputs, models: Mapping[Cell, Model], runner: TaskRunner) -> Plan:
    """The plan, with values in place of each `auto`."""
    if not (norms := [norm for norm, grid in plan.spec.epsilon.items() if grid == AUTO]):
        return plan
    unswept = _with_epsilon(plan, dict.fromkeys(norms, (0.0,)))
    samples = [
        _sample(Measurement.start(unswept, cell, models[cell], inputs.encoded[cell.model]))
        for cell in plan.cells
        if cell.norm in norms
    ]
    tasks = {
        (each, position): task
        for each in samples
        for position, task in enumerate(search_tasks(each, STRONGEST, np.zeros(1), each.broken_at, False))
    }
    for (each, _), found in runner.run("choosing ε", tasks).items():
        each.add(found)
    sweeps: dict[str, tuple[float, ...]] = {}
    for norm in norms:
        own = [each for each in samples if each.cell.norm == norm]
        end = max(map(_end, own)) or crossing_radius(own[0].threat, own[0].inputs.test.x)
        sweeps[norm] = round_values(end, whole=norm == "l0")
    return _with_epsilon(plan, sweeps)


def _with_epsilon(plan: Plan, sweeps: Mapping[str, tuple[float, ...]]) -> Plan:
    return replace(plan, spec=plan.spec.model_copy(update={"epsilon": {**plan.spec.epsilon, **sweeps}}))


def _sample(measurement: Measurement) -> Measurement:
    rows = np.sort(np.random.default_rng(0).permutation(measurement.attacked)[:SAMPLE_ROWS])
    return on_fine_grid(replace(measurement, attacked=rows), RATIO)


def _end(sample: Measurement) -> float:
    """0 if nothing breaks."""
    radii = sample.broken_at[(sample.broken_at > 0) & (sample.broken_at < np.inf)]
    return float(np.quantile(radii, BROKEN_SHARE, method="higher")) if len(radii) else 0.0


def round_values(end: float, whole: bool) -> tuple[float, ...]:
    """Equal steps of 1, 2, 2.5 or 5 times a power of ten, from 0 to the first that reaches `end`."""
    end = min(end, limits.MAGNITUDE)
    least = max(end / AUTO_STEPS, whole)
    power = 10.0 ** math.floor(math.log10(least))
    steps = (each * power for each in (1, 2, 2.5, 5, 10))
    step = next(step for step in steps if step >= least and (step.is_integer() or not whole))
    return tuple(rounded(step * count) for count in range(math.ceil(rounded(end / step)) + 1))
