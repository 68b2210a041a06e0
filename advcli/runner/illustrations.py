"""What the page shows of a model beside its curves: examples and a decision boundary, or else only the changes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from advcli.robustness.scores import softmax
from advcli.row_results import DecisionBoundary, Example, FeatureChange, RowResults
from advcli.runner.measure import Measurement
from advcli.runner.task_functions import SHOWN_ROWS

# These keep the page small.
MOST_MODELS = 24  # Under each norm.
MOST_CHANGES = 8
MOST_EXAMPLES = 6
MOST_POINTS = 300


def illustrate(cells: Sequence[RowResults], measurements: Sequence[Measurement], private: bool) -> list[RowResults]:
    first_seed = min(rows.cell.seed for rows in cells)
    models: Counter[str] = Counter()
    illustrated = []
    for rows, measurement in zip(cells, measurements, strict=True):
        if rows.cell.seed == first_seed and models[rows.cell.norm] < MOST_MODELS:
            models[rows.cell.norm] += 1
            if private:
                rows = replace(rows, changes=() if measurement.explained else tuple(_changes(measurement)))
            else:
                plain = not (measurement.threat.discrete or measurement.model.encoding.derived)
                boundary = _boundary(measurement) if plain and len(rows.features) == 2 else None
                rows = replace(rows, examples=tuple(_examples(measurement)), boundary=boundary)
        illustrated.append(rows)
    return illustrated


def _attacked_rows(measurement: Measurement) -> list[int]:
    if measurement.explained:
        return [row for row in sorted(measurement.examples) if measurement.broken_at[row] > 0][:SHOWN_ROWS]
    return [row for row in range(SHOWN_ROWS) if row in measurement.examples and measurement.broken_at[row] > 0]


def _changes(measurement: Measurement) -> Iterator[FeatureChange]:
    """The features that the examples moved furthest in units of ε. Two digits of a mean give away no row's value."""
    test, threat = measurement.inputs.test, measurement.threat
    rows = _attacked_rows(measurement)
    if not rows:
        return
    moved = measurement.cells(np.array(rows)) - test.x[rows][:, threat.movable]
    # Under L∞ all features move about as far, so rounding leaves it to the steadiest direction to break the tie.
    effort = np.abs(moved).mean(axis=0) / threat.rules.unit
    steadiness = np.abs(np.sign(moved).mean(axis=0))
    for at in np.lexsort((-steadiness, -np.round(effort / effort.max(), 1)))[:MOST_CHANGES]:
        changes = moved[:, at]
        if changes.any():
            size = float(f"{np.abs(changes[changes != 0]).mean():.2g}")
            feature = test.features[threat.movable[at]]
            yield FeatureChange(feature, float((changes > 0).mean()), float((changes < 0).mean()), size)


def _examples(measurement: Measurement) -> Iterator[Example]:
    """Broken rows, of different classes as far as possible."""
    test, classes = measurement.inputs.test, measurement.model.encoding.classes
    rows = _attacked_rows(measurement)
    place_in_class = {row: int((test.y[rows[:at]] == test.y[row]).sum()) for at, row in enumerate(rows)}
    for row in sorted(rows, key=place_in_class.__getitem__)[:MOST_EXAMPLES]:
        rows_of_one = np.array([row])
        pair = np.concatenate([test.x[rows_of_one], measurement.example_inputs(rows_of_one)])
        scores = measurement.model.network.scores(pair)
        label = test.y[row]
        predicted = measurement.taken_for(rows_of_one, scores[1:])[0]
        confidences = softmax(scores)[[0, 1], [label, predicted]].tolist()
        epsilon = float(measurement.broken_at[row])
        others = ~np.isin(np.arange(test.x.shape[1]), measurement.threat.movable)
        pair[1, others] = pair[0, others]
        example = Example(row, epsilon, pair[0], pair[1], classes[label], classes[predicted], *confidences)
        yield replace(example, categories=tuple(_changed_categories(measurement, row)))


def _changed_categories(measurement: Measurement, row: int) -> Iterator[tuple[str, str, str]]:
    if measurement.held is not None:
        taken = measurement.examples[row][len(measurement.threat.movable) :].astype(int)
        for lookup, was, became in zip(measurement.lookups, measurement.held[row], taken, strict=True):
            if was != became:
                yield lookup.rule.name, (*lookup.names, "(missing)")[was], lookup.names[became]


def _boundary(measurement: Measurement) -> DecisionBoundary:
    threat, grid, network = measurement.threat, measurement.grid, measurement.model.network
    points = measurement.inputs.test.x[:MOST_POINTS].astype(np.float64)
    # Where a quarter of the rows have fallen, there are balls on both sides of the question.
    epsilon = np.clip(np.quantile(measurement.broken_at, 0.25, method="lower"), grid[:2].max(), grid[-1])
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    outline = (circle / threat.norm.length(circle))[:, threat.movable]
    allowed = np.where(outline > 0, threat.rules.rises, threat.rules.falls)
    ball = np.zeros_like(circle)
    ball[:, threat.movable] = epsilon * threat.rules.unit * np.where(allowed, outline, 0)
    span = np.ptp(points, axis=0)
    border = np.abs(ball).max(axis=0) + 0.05 * np.where(span > 0, span, 1)
    xs, ys = np.linspace(points.min(axis=0) - border, points.max(axis=0) + border, 200).T
    decisions = np.stack([network.scores(np.c_[xs, np.full_like(xs, y)]).argmax(axis=1) for y in ys])
    return DecisionBoundary(xs, ys, decisions, points, float(epsilon), ball)
