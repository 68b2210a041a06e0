"""From findings to the rows of results.csv, the overviews, and the details that the report draws."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks.goals import rivals, softmax
from advcli.attacks.named import standing
from advcli.attacks.scene import in_units
from advcli.certify.linear import vulnerability
from advcli.data.dataset import Dataset
from advcli.results import Detail, Overview, Plane, Record, Sample
from advcli.runner.measuring import Finding
from advcli.runner.tasks import SHOWN_ROWS

Z = 1.959963984540054  # The normal distribution's 97.5% point.


def curves(finding: Finding, certify: bool) -> dict[str, Ints]:
    """The number of correct rows at each ε, by method."""
    count = len(finding.epsilons)
    certified = {"certified": standing(finding.proved + 1, count)} if certify else {}
    return finding.correct | {"worst": standing(finding.broken, count)} | certified


def wilson(correct: Ints, rows: int) -> tuple[Floats, Floats]:
    middle, half = correct + Z**2 / 2, Z * np.sqrt(correct * (1 - correct / rows) + Z**2 / 4)
    return np.clip((middle - half) / (rows + Z**2), 0, 1), np.clip((middle + half) / (rows + Z**2), 0, 1)


def records(finding: Finding, dataset: str, certify: bool) -> Iterator[Record]:
    rows, cell = len(finding.broken), {"dataset": dataset} | asdict(finding.cell)
    for method, correct in sorted(curves(finding, certify).items()):
        hits = finding.hits.get(method)
        shares = (hits[:-1] / hits[-1]).tolist() if hits is not None and hits[-1] else [None] * len(correct)
        low, high = (side.round(6).tolist() for side in wilson(correct, rows))
        for at, (epsilon, count) in enumerate(zip(finding.epsilons.tolist(), correct.tolist(), strict=True)):
            yield cell | {
                "method": method,
                "epsilon": epsilon,
                "rows": rows,
                "correct": count,
                "accuracy": count / rows,
                "ci_low": low[at],
                "ci_high": high[at],
                "target_hit": shares[at],
            }


def overview(finding: Finding, certify: bool) -> Overview:
    counts, grid, rows = curves(finding, certify), finding.epsilons, len(finding.broken)
    worst, halved = counts["worst"] / rows, np.flatnonzero(2 * counts["worst"] <= rows)
    area = float(np.trapezoid(worst, grid) / grid[-1] if grid[-1] else worst[0])
    open_rows = int((counts["worst"] - counts["certified"]).max()) if certify else None
    dual_norm, carriers = None, []
    if finding.linear:
        threat = finding.frame.threats[finding.cell.norm]
        weight = in_units(finding.model.network, threat.movable, threat.unit).layers[0].weight
        dual_norm, shares = vulnerability(weight, threat.norm)
        largest = [at for at in np.argsort(-shares, kind="stable")[:10] if shares[at] > 0]
        carriers = [(finding.frame.test.features[threat.movable[at]], float(shares[at])) for at in largest]
    median = float(grid[halved[0]]) if len(halved) else None
    return Overview(finding.cell, float(worst[0]), median, area, open_rows, dual_norm, tuple(carriers))


def detail(finding: Finding, dataset: Dataset, certify: bool, illustrated: bool) -> Detail:
    test, grid = finding.frame.test, np.array([*finding.epsilons, np.nan])
    in_order = np.array_equal(test.source, np.arange(len(dataset.columns)))
    return Detail(
        finding.cell,
        finding.model.encoding.classes,
        test.features,
        test.y,
        grid[finding.broken],
        grid[finding.proved if certify else np.full_like(finding.proved, -1)],
        dataset.image_shape if in_order else None,
        tuple(_samples(finding)) if illustrated else (),
        _plane(finding) if illustrated and len(test.features) == 2 else None,
    )


def _samples(finding: Finding) -> Iterator[Sample]:
    """Up to six broken rows, of different classes as far as possible."""
    test, classes = finding.frame.test, finding.model.encoding.classes
    rows = [row for row in sorted(finding.examples) if row < SHOWN_ROWS and finding.broken[row] > 0]
    turn = {row: int((test.y[rows[:at]] == test.y[row]).sum()) for at, row in enumerate(rows)}
    for row in sorted(rows, key=turn.__getitem__)[:6]:
        pair, label = np.stack([test.x[row], finding.examples[row]]), int(test.y[row])
        scores = finding.model.network.scores(pair)
        chances, predicted = softmax(scores), int(rivals(scores, test.y[[row, row]])[1].argmax())
        confidences = float(chances[0, label]), float(chances[1, predicted])
        yield Sample(
            row,
            float(finding.epsilons[finding.broken[row]]),
            pair[0],
            pair[1],
            classes[label],
            classes[predicted],
            *confidences,
        )


def _plane(finding: Finding) -> Plane:
    threat, points = finding.frame.threats[finding.cell.norm], finding.frame.test.x[:300].astype(np.float64)
    # Where a quarter of the rows have fallen, there are balls on both sides of the question.
    epsilon = finding.epsilons[min(max(int(np.quantile(finding.broken, 0.25)), 1), len(finding.epsilons) - 1)]
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circle, ball = np.c_[np.cos(angles), np.sin(angles)], np.zeros((len(angles), 2))
    outline = (circle / threat.norm.length(circle))[:, threat.movable]
    ball[:, threat.movable] = epsilon * threat.unit * np.clip(outline, -1.0 * threat.falls, 1.0 * threat.rises)
    border = np.abs(ball).max(axis=0) + 0.05 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    xs, ys = np.linspace(points.min(axis=0) - border, points.max(axis=0) + border, 200).T
    decisions = np.stack([finding.model.network.scores(np.c_[xs, np.full_like(xs, y)]).argmax(axis=1) for y in ys])
    return Plane(xs, ys, decisions, points, float(epsilon), ball)
