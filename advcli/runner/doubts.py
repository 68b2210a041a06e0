"""Self-checks after Carlini et al. (2019): signs that a result says less than it seems to."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from advcli.attacks import gradient_steps
from advcli.classes import class_checks
from advcli.results import Record, SelfCheck, describe
from advcli.robustness.search import count_unbroken
from advcli.runner.measuring import Finding

Doubt = tuple[object, float, str]
"""What kind it is, how grave, and what to say. Only the gravest of each kind is shown."""


def self_checks(
    findings: Sequence[Finding], class_records: Sequence[Record], misfits: Sequence[str]
) -> tuple[SelfCheck, ...]:
    return (
        *(SelfCheck(misfit, undermines=True) for misfit in misfits),
        *class_checks(class_records),
        *_without_auto(findings),
        *map(SelfCheck, _attack_checks(findings)),
    )


def _without_auto(findings: Sequence[Finding]) -> Iterator[SelfCheck]:
    """A linear model gets the exact attack whatever the spec lists."""
    networks = [finding for finding in findings if not finding.linear]
    if networks and not any(attack.kind == "auto" for attack in networks[0].frame.attacks.values()):
        text = "`auto` did not run, so a network's `worst` may be far too high, and `compare` will refuse it."
        yield SelfCheck(f"{text} Add `auto` to `attack`.", undermines=True)


def _attack_checks(findings: Sequence[Finding]) -> list[str]:
    kinds: dict[object, list[Doubt]] = {}
    for finding in findings:
        for doubt in (*_weak_attacks(finding), *_one_step_wins(finding)):
            kinds.setdefault(doubt[0], []).append(doubt)
    said = [
        max(doubts, key=lambda doubt: doubt[1])[2] + (f" Likewise for {len(doubts) - 1} more." if doubts[1:] else "")
        for doubts in kinds.values()
    ]
    for norm in dict.fromkeys(finding.cell.norm for finding in findings):
        said += _sweep([finding for finding in findings if finding.cell.norm == norm])
    return said


def _weak_attacks(finding: Finding) -> Iterator[Doubt]:
    rows, worst = len(finding.broken_at), count_unbroken(finding.epsilons, finding.broken_at)
    for name, attack in finding.frame.attacks.items():
        gaps = finding.correct[name] - worst
        if gradient_steps(attack) and attack.target is None and gaps[at := gaps.argmax()] >= max(0.1 * rows, 3):
            figures = f"{finding.correct[name][at] / rows:.1%} at ε = {finding.epsilons[at]:g}"
            text = f"`{name}` leaves {figures} for {describe(finding.cell)}, but `worst` is {worst[at] / rows:.1%}."
            yield ("weak", name), gaps[at], f"{text} Quote `worst`."


def _one_step_wins(finding: Finding) -> Iterator[Doubt]:
    rows, attacks = len(finding.broken_at), finding.frame.attacks.items()
    for (one, single), (many, iterated) in product(attacks, repeat=2):
        comparable = gradient_steps(single) == 1 < gradient_steps(iterated)
        if comparable and single.target is None and iterated.target is None:
            gaps = finding.correct[many] - finding.correct[one]
            if gaps[at := gaps.argmax()] >= max(0.01 * rows, 2):
                text = f"`{one}` beats `{many}` by {gaps[at]} rows at ε = {finding.epsilons[at]:g}"
                cause = "its steps are too few or too small, or the gradients mislead"
                yield ("one step", many), gaps[at], f"{text} for {describe(finding.cell)}: {cause}."


def _sweep(findings: Sequence[Finding]) -> Iterator[str]:
    grid, norm = findings[0].epsilons, findings[0].cell.norm
    curves = np.array([count_unbroken(grid, finding.broken_at) for finding in findings])
    kept = curves / np.maximum(curves[:, :1], 1)
    gone = np.flatnonzero((kept <= 0.02).all(axis=0))
    if len(grid) > 1 and (kept[:, -1] > 0.95).all():
        yield f"Under {norm} the sweep stops at ε = {grid[-1]:g}, before accuracy starts to fall. Try larger ε."
    elif len(gone) and 0 < gone[0] <= max(1, len(grid) // 4):
        yield f"Under {norm} accuracy is already gone at ε = {grid[gone[0]]:g}. Try smaller ε, and check the units."
