"""What the attackers win, and with which changes, in the terms of the file."""

from collections.abc import Iterator, Sequence

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.dataset import Dataset
from advcli.report.curves import by_norm, comparison_epsilon, model_curves
from advcli.results import ColumnChange, Results, Successes
from advcli.robustness.search import count_certified, count_unbroken
from advcli.runner.measure import Measurement

MOST_COLUMNS = 8
COMMON_ROWS = 10
"""A category that fewer rows hold could point to one of them, so it is named only where the rows are not private."""


def all_successes(results: Results, measurements: Sequence[Measurement], dataset: Dataset) -> Iterator[Successes]:
    """At the ε at which the report compares the models."""
    if explained := [each for each in measurements if each.explained]:
        epsilons = {group[0].cell.norm: comparison_epsilon(group) for group in by_norm(model_curves(results)).values()}
        for each in explained:
            if epsilon := epsilons[each.cell.norm]:
                yield _successes(each, dataset, epsilon, results.private)


def attacking_classes(measurement: Measurement, dataset: Dataset) -> tuple[str, ...]:
    """Those of the test rows that attack, or none if all of the model's classes do."""
    rivals, classes = measurement.threat.rivals, measurement.class_names(dataset)
    if rivals is None or rivals.any(axis=1).all():
        return ()
    return tuple(classes[label] for label in np.unique(measurement.inputs.test.y).tolist() if rivals[label].any())


def _successes(measurement: Measurement, dataset: Dataset, epsilon: float, private: bool) -> Successes:
    grid, rivals = measurement.grid, measurement.threat.rivals
    classes = measurement.class_names(dataset)
    rows = measurement.attacked[measurement.broken_at[measurement.attacked] > 0]
    broken = len(rows) - count_unbroken(grid, measurement.broken_at[rows])
    unproved = len(rows) - count_certified(grid, measurement.certified_to[rows])
    aims = [] if rivals is None else np.flatnonzero(rivals.any(axis=0)).tolist()
    any_will_do = rivals is None or (len(aims) > 1 and np.isin(rivals.sum(axis=1), (0, len(classes) - 1)).all())
    changes = _changes(measurement, dataset, rows[measurement.broken_at[rows] <= epsilon], private)
    return Successes(
        measurement.cell,
        rivals=() if any_will_do else tuple(classes[output] for output in aims),
        rows=len(rows),
        broken=dict(zip(grid.tolist(), broken.tolist(), strict=True)),
        unproved=dict(zip(grid.tolist(), unproved.tolist(), strict=True)),
        epsilon=epsilon,
        changes=tuple(sorted(changes, key=lambda change: -change.rows)[:MOST_COLUMNS]),
    )


def _changes(measurement: Measurement, dataset: Dataset, rows: Ints, private: bool) -> Iterator[ColumnChange]:
    if dataset.image_shape or not len(rows):
        return
    test, movable, held = measurement.inputs.test, measurement.threat.movable, measurement.held
    cells = measurement.cells(rows)
    for at, feature in enumerate(movable.tolist()):
        moves = cells[:, at] - test.x[rows, feature]
        if moves.any():
            yield _number_change(dataset.columns[test.source[feature]], moves[moves != 0])
    for at, lookup in enumerate(measurement.lookups):
        assert held is not None
        taken = cells[:, len(movable) + at].astype(np.intp)
        if len(counts := np.bincount(taken[taken != held[rows, at]])):
            holders = sum(np.count_nonzero(lookup.held(part) == counts.argmax()) for part in dataset.parts)
            secret = private and holders < COMMON_ROWS and not (lookup.rule.order or lookup.rule.joined)
            typical = None if secret else lookup.names[counts.argmax()]
            yield ColumnChange(lookup.rule.name, int(counts.sum()), int(counts.max()), typical)


def _number_change(name: str, moves: Floats) -> ColumnChange:
    """The median move in the commoner direction. Two digits of it give away no row's value."""
    usual = max(moves[moves > 0], moves[moves < 0], key=len)
    return ColumnChange(name, len(moves), len(usual), float(f"{np.quantile(usual, 0.5, method='nearest'):.2g}"))
