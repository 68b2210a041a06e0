"""Self-checks after Carlini et al. (2019): signs that a result says less than it seems to."""

from collections.abc import Iterator, Sequence
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from advcli.attacks import gradient_steps
from advcli.classes import class_checks
from advcli.results import Record, SelfCheck, describe, grouped
from advcli.robustness.search import count_unbroken
from advcli.runner.measure import Measurement
from advcli.runner.plan import STRONGEST_ATTACK


class Shortfall(NamedTuple):
    """An attack left this many more rows correct than it should have."""

    kind: tuple[str, str]
    rows: int
    text: str


def self_checks(
    measurements: Sequence[Measurement], class_records: Sequence[Record], misfits: Sequence[str]
) -> tuple[SelfCheck, ...]:
    checks = [SelfCheck(misfit, undermines=True) for misfit in misfits]
    checks += class_checks(class_records)
    networks = [each for each in measurements if not each.linear]  # A linear model always gets the exact attack.
    if networks and all(attack.kind != STRONGEST_ATTACK for attack in networks[0].inputs.attacks.values()):
        text = "`auto` did not run, so a network's `worst` may be far too high, and `compare` will refuse it."
        checks.append(SelfCheck(f"{text} Add `auto` to `attack`.", undermines=True))
    shortfalls = (found for each in measurements for found in (*_weak_attacks(each), *_one_step_wins(each)))
    for alike in grouped(shortfalls, attrgetter("kind")).values():
        text = max(alike, key=attrgetter("rows")).text
        checks.append(SelfCheck(text).likewise(len(alike) - 1))
    for under_one_norm in grouped(measurements, attrgetter("cell.norm")).values():
        checks += map(SelfCheck, _unsuitable_sweep(under_one_norm))
    return tuple(checks)


def _untargeted_steps(measurement: Measurement) -> dict[str, int]:
    attacks = measurement.inputs.attacks
    return {name: gradient_steps(attack) for name, attack in attacks.items() if attack.target is None}


def _weak_attacks(measurement: Measurement) -> Iterator[Shortfall]:
    rows = len(measurement.broken_at)
    worst = count_unbroken(measurement.grid, measurement.broken_at)
    for name, steps in _untargeted_steps(measurement).items():
        gaps = measurement.correct[name] - worst
        at = gaps.argmax()
        if steps and gaps[at] >= max(0.1 * rows, 3):
            left = f"{measurement.correct[name][at] / rows:.1%} at ε = {measurement.grid[at]:g}"
            text = f"`{name}` leaves {left} for {describe(measurement.cell)}, but `worst` is {worst[at] / rows:.1%}."
            yield Shortfall(("weak", name), gaps[at], f"{text} Quote `worst`.")


def _one_step_wins(measurement: Measurement) -> Iterator[Shortfall]:
    steps = _untargeted_steps(measurement)
    for one, many in product(steps, repeat=2):
        gaps = measurement.correct[many] - measurement.correct[one]
        at = gaps.argmax()
        if steps[one] == 1 < steps[many] and gaps[at] >= max(0.01 * len(measurement.broken_at), 2):
            text = f"`{one}` beats `{many}` by {gaps[at]} rows at ε = {measurement.grid[at]:g}"
            cause = "its steps are too few or too small, or the gradients mislead"
            yield Shortfall(("one step", many), gaps[at], f"{text} for {describe(measurement.cell)}: {cause}.")


def _unsuitable_sweep(measurements: Sequence[Measurement]) -> Iterator[str]:
    grid, norm = measurements[0].grid, measurements[0].cell.norm
    curves = np.array([count_unbroken(grid, each.broken_at[each.attacked]) for each in measurements])
    kept = curves / np.maximum(curves[:, :1], 1)
    gone = np.flatnonzero((kept <= 0.02).all(axis=0))
    if len(grid) > 1 and (kept[:, -1] > 0.95).all():
        yield f"Under {norm} the sweep stops at ε = {grid[-1]:g}, before accuracy starts to fall. Try larger ε."
    elif len(gone) and 0 < gone[0] <= max(1, len(grid) // 4) and (norm != "l0" or grid[gone[0]] > 1):
        yield f"Under {norm} accuracy is already gone at ε = {grid[gone[0]]:g}. Try smaller ε, and check the units."
