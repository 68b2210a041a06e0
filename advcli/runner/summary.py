"""From findings to the rows of results.csv, the overviews, and the details that the report draws."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from advcli.arrays import Ints
from advcli.data.dataset import Dataset
from advcli.results import (
    CellSummary,
    ColumnUnit,
    DecisionBoundary,
    Example,
    FeatureChange,
    Record,
    RowResults,
    accuracy_columns,
)
from advcli.robustness.linear import sensitivity
from advcli.robustness.scores import softmax, without
from advcli.robustness.search import count_certified, count_unbroken
from advcli.runner.measuring import Finding
from advcli.runner.tasks import SHOWN_ROWS
from advcli.threat.rules import ColumnRules

MAX_CHANGES = 8  # Features in the page's table of changes.


def curves(finding: Finding, certify: bool) -> dict[str, Ints]:
    """The number of correct rows at each ε, by method."""
    return finding.correct | _bracket(finding, slice(None), certify)


def _bracket(finding: Finding, rows: Ints | slice, certify: bool) -> dict[str, Ints]:
    certified = {"certified": count_certified(finding.epsilons, finding.certified_to[rows])} if certify else {}
    return certified | {"worst": count_unbroken(finding.epsilons, finding.broken_at[rows])}


def records(finding: Finding, dataset: str, certify: bool) -> Iterator[Record]:
    rows, cell = len(finding.broken_at), {"dataset": dataset} | asdict(finding.cell)
    for method, correct in sorted(curves(finding, certify).items()):
        hits = finding.hits.get(method)
        shares = (hits[:-1] / hits[-1]).tolist() if hits is not None and hits[-1] else [None] * len(correct)
        for epsilon, count, hit in zip(finding.epsilons.tolist(), correct.tolist(), shares, strict=True):
            yield cell | {"method": method, "epsilon": epsilon, **accuracy_columns(count, rows), "target_hit": hit}


def class_records(finding: Finding, dataset: Dataset, certify: bool) -> Iterator[Record]:
    """The rows of classes.csv. Classes have the data's names, which stay the same from one model to the next."""
    cell = {"dataset": dataset.name} | asdict(finding.cell)
    for label in np.unique(dataset.y_test).tolist():
        members = np.flatnonzero(dataset.y_test == label)
        for method, correct in _bracket(finding, members, certify).items():
            for epsilon, count in zip(finding.epsilons.tolist(), correct.tolist(), strict=True):
                point = {"method": method, "epsilon": epsilon, **accuracy_columns(count, len(members))}
                yield cell | point | {"target_hit": None, "class": dataset.classes[label]}


def column_units(dataset: Dataset, rules: ColumnRules, bounds_from_data: bool) -> Iterator[ColumnUnit]:
    for at, name in enumerate(dataset.columns):
        width = float(rules.high[at] - rules.low[at])
        if width == 0 or not (rules.rises[at] or rules.falls[at]):
            yield ColumnUnit(name, unit=None, rises=False, falls=False)
            continue
        yield ColumnUnit(
            name,
            unit=float(rules.unit[at]),
            rises=bool(rules.rises[at]),
            falls=bool(rules.falls[at]),
            step=float(rules.step[at]),
            width=None if bounds_from_data or np.isinf(width) else width,
        )


def overview(finding: Finding, dataset: Dataset, certify: bool) -> CellSummary:
    counts, grid, rows = curves(finding, certify), finding.epsilons, len(finding.broken_at)
    worst, halved = counts["worst"] / rows, np.flatnonzero(2 * counts["worst"] <= rows)
    area = float(np.trapezoid(worst, grid) / grid[-1] if grid[-1] else worst[0])
    open_rows = int((counts["worst"] - counts["certified"]).max()) if certify else None
    dual_norm, carriers = None, []
    if finding.linear:
        threat = finding.frame.threats[finding.cell.norm]
        test = finding.frame.test
        dual_norm, shares = sensitivity(finding.model.network, threat, test.x, test.y, grid[-1] or 1)
        largest = [at for at in np.argsort(-shares, kind="stable")[:10] if shares[at] > 0]
        carriers = [(dataset.columns[test.source[threat.movable[at]]], float(shares[at])) for at in largest]
    median = float(grid[halved[0]]) if len(halved) else None
    return CellSummary(finding.cell, float(worst[0]), median, area, open_rows, dual_norm, tuple(carriers))


def detail(finding: Finding, dataset: Dataset, certify: bool, illustrated: bool, private: bool) -> RowResults:
    test = finding.frame.test
    in_order = np.array_equal(test.source, np.arange(len(dataset.columns)))
    rows = RowResults(
        finding.cell,
        finding.model.encoding.classes,
        test.features,
        test.y,
        np.where(finding.broken_at < np.inf, finding.broken_at, np.nan),
        np.where(certify & (finding.certified_to >= 0), finding.certified_to, np.nan),
        dataset.image_shape if in_order else None,
    )
    if not illustrated:
        return rows
    if private:
        return replace(rows, changes=tuple(_changes(finding)))
    return replace(rows, samples=tuple(_samples(finding)), plane=_plane(finding) if len(test.features) == 2 else None)


def _changes(finding: Finding) -> Iterator[FeatureChange]:
    """The features that the examples moved furthest in units of ε. Two digits of a mean give away no row's value."""
    test, threat = finding.frame.test, finding.frame.threats[finding.cell.norm]
    rows = [row for row in sorted(finding.examples) if row < SHOWN_ROWS and finding.broken_at[row] > 0]
    if not rows:
        return
    moved = (np.array([finding.examples[row] for row in rows], np.float64) - test.x[rows])[:, threat.movable]
    # Under L∞ all features move about as far, so rounding leaves it to the steadiest direction to break the tie.
    effort = np.abs(moved).mean(axis=0) / threat.rules.unit
    steadiness = np.abs(np.sign(moved).mean(axis=0))
    for at in np.lexsort((-steadiness, -np.round(effort / effort.max(), 1)))[:MAX_CHANGES]:
        changes = moved[:, at]
        if changes.any():
            size = float(f"{np.abs(changes[changes != 0]).mean():.2g}")
            feature = test.features[threat.movable[at]]
            yield FeatureChange(feature, float((changes > 0).mean()), float((changes < 0).mean()), size)


def _samples(finding: Finding) -> Iterator[Example]:
    """Up to six broken rows, of different classes as far as possible."""
    test, classes = finding.frame.test, finding.model.encoding.classes
    rows = [row for row in sorted(finding.examples) if row < SHOWN_ROWS and finding.broken_at[row] > 0]
    turn = {row: int((test.y[rows[:at]] == test.y[row]).sum()) for at, row in enumerate(rows)}
    for row in sorted(rows, key=turn.__getitem__)[:6]:
        pair, label = np.stack([test.x[row], finding.examples[row]]), int(test.y[row])
        scores = finding.model.network.scores(pair)
        chances, predicted = softmax(scores), int(without(scores, test.y[[row, row]])[1].argmax())
        confidences = float(chances[0, label]), float(chances[1, predicted])
        yield Example(
            row,
            float(finding.broken_at[row]),
            pair[0],
            pair[1],
            classes[label],
            classes[predicted],
            *confidences,
        )


def _plane(finding: Finding) -> DecisionBoundary:
    threat, points = finding.frame.threats[finding.cell.norm], finding.frame.test.x[:300].astype(np.float64)
    # Where a quarter of the rows have fallen, there are balls on both sides of the question.
    grid = finding.epsilons
    epsilon = np.clip(np.quantile(finding.broken_at, 0.25, method="lower"), grid[:2].max(), grid[-1])
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circle, ball = np.c_[np.cos(angles), np.sin(angles)], np.zeros((len(angles), 2))
    outline = (circle / threat.norm.length(circle))[:, threat.movable]
    ball[:, threat.movable] = (
        epsilon * threat.rules.unit * np.clip(outline, -1.0 * threat.rules.falls, 1.0 * threat.rules.rises)
    )
    border = np.abs(ball).max(axis=0) + 0.05 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    xs, ys = np.linspace(points.min(axis=0) - border, points.max(axis=0) + border, 200).T
    decisions = np.stack([finding.model.network.scores(np.c_[xs, np.full_like(xs, y)]).argmax(axis=1) for y in ys])
    return DecisionBoundary(xs, ys, decisions, points, float(epsilon), ball)
