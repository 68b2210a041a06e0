"""From a cell's measurement to its records, its summary and its rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from advcli.arrays import Ints
from advcli.certify.branch_and_bound import can_split
from advcli.data.dataset import Dataset
from advcli.data.rules import ResolvedThreat
from advcli.results import CellSummary, ColumnUnit, Record, accuracy_columns
from advcli.robustness.linear import sensitivity
from advcli.robustness.search import count_certified, count_unbroken
from advcli.row_results import RowResults
from advcli.runner.inputs import Inputs
from advcli.runner.measure import Measurement
from advcli.runner.plan import Plan
from advcli.store.summaries import curve_summary

MOST_SENSITIVE = 10  # Features that a linear model's summary names.


def records(measurement: Measurement, dataset: Dataset) -> Iterator[Record]:
    """The rows of results.csv."""
    for method, correct in sorted((measurement.correct | _counts(measurement)).items()):
        aimed = measurement.aimed.get(method)
        for at, record in enumerate(_curve(measurement, dataset, method, correct, len(dataset.y_test))):
            yield record | {"target_hit": int(measurement.hits[method][at]) / aimed} if aimed else record


def class_records(measurement: Measurement, dataset: Dataset) -> Iterator[Record]:
    """The rows of classes.csv. Classes have the data's names, which stay the same from one model to the next."""
    for label in np.unique(dataset.y_test).tolist():
        members = np.flatnonzero(dataset.y_test == label)
        for method, correct in _counts(measurement, members).items():
            for record in _curve(measurement, dataset, method, correct, len(members)):
                yield record | {"class": dataset.classes[label]}


def _counts(measurement: Measurement, rows: Ints | slice = slice(None)) -> dict[str, Ints]:
    """How many of the rows are `certified`, and how many no attack has broken, at each ε."""
    worst = {"worst": count_unbroken(measurement.grid, measurement.broken_at[rows])}
    if not measurement.reports_certified:
        return worst
    return {"certified": count_certified(measurement.grid, measurement.certified_to[rows])} | worst


def _curve(measurement: Measurement, dataset: Dataset, method: str, correct: Ints, rows: int) -> Iterator[Record]:
    curve = {"dataset": dataset.name, **vars(measurement.cell), "method": method}
    for epsilon, count in zip(measurement.grid.tolist(), correct.tolist(), strict=True):
        yield curve | {"epsilon": epsilon, **accuracy_columns(count, rows), "target_hit": None}


def overview(measurement: Measurement, dataset: Dataset) -> CellSummary:
    grid, test, threat = measurement.grid, measurement.inputs.test, measurement.threat
    counts = {method: correct.tolist() for method, correct in _counts(measurement).items()}
    summary = curve_summary(measurement.cell, len(test.y), grid.tolist(), counts["worst"], counts.get("certified"))
    summary = replace(summary, searchable=not measurement.linear and can_split(measurement.model.network, threat))
    if threat.discrete or not measurement.linear:
        return summary
    dual_norm, shares = sensitivity(measurement.model.network, threat, test.x, test.y, grid[-1] or 1)
    largest = [at for at in np.argsort(-shares, kind="stable")[:MOST_SENSITIVE] if shares[at] > 0]
    features = tuple((dataset.columns[test.source[threat.movable[at]]], float(shares[at])) for at in largest)
    return replace(summary, dual_norm=dual_norm, carriers=features)


def row_results(measurement: Measurement, dataset: Dataset) -> RowResults:
    test = measurement.inputs.test
    is_certified = measurement.reports_certified & (measurement.certified_to >= 0)
    in_order = np.array_equal(test.source, np.arange(len(dataset.columns)))
    return RowResults(
        measurement.cell,
        measurement.model.encoding.classes,
        test.features,
        test.y,
        broken_at=np.where(measurement.broken_at < np.inf, measurement.broken_at, np.nan),
        certified_to=np.where(is_certified, measurement.certified_to, np.nan),
        image_shape=dataset.image_shape if in_order else None,
    )


def column_units(plan: Plan, inputs: Inputs, norm: str) -> tuple[ColumnUnit, ...]:
    bounds_from_data = norm == "l0" or plan.spec.threat.bounds == "data"
    return tuple(_column_units(inputs.dataset, inputs.threats[norm], bounds_from_data))


def _column_units(dataset: Dataset, threat: ResolvedThreat, bounds_from_data: bool) -> Iterator[ColumnUnit]:
    """Dummy columns that were joined count as one."""
    rules = threat.rules
    categories = {place: rule for rule in threat.categories for place in rule.places}
    reach = rules.furthest(np.ones(len(rules.unit)))
    for at, name in enumerate(dataset.columns):
        rises, falls = bool(rules.rises[at]), bool(rules.falls[at])
        width = float(rules.high[at] - rules.low[at])
        if rule := categories.get(at):
            if at == rule.places[0]:
                yield ColumnUnit(rule.name, 1 / rule.cost, rule.steps[1] > 0, rule.steps[0] < 0, step=1, category=True)
        elif width == 0 or reach[at] == 0 or not (rises or falls):
            yield ColumnUnit(name, unit=None, rises=False, falls=False)
        else:
            share = float(reach[at]) if rules.relative is not None and rules.relative[at] else None
            width = min(np.inf if bounds_from_data else width, np.inf if share else float(reach[at]))
            shown_width = None if np.isinf(width) else width
            yield ColumnUnit(name, float(rules.unit[at]), rises, falls, float(rules.step[at]), shown_width, share)
