"""Made-up results for the report's tests, in which the records agree with the rows."""

from dataclasses import asdict, replace
from itertools import product

import numpy as np

from advcli.results import Cell, CellSummary, Results, accuracy_columns
from advcli.row_results import DecisionBoundary, Example, RowResults

GRID = tuple(round(0.02 * step, 12) for step in range(11))
NAMES = (
    *("<script>x</script>", r"$\frac{$ and $x$", "[red]a[/b]", "=1+2", "@SUM(A1)", "-a", " +b", "'quoted", "_under_"),
    *('a,"b";c', "a|b`c`*d*", "[a](b) <a>&amp;", "\x1b[2Jx", "a\rb\nc", "\x00\u202e\udc80", "模型", "# one", "1. two"),
    *("- three", "---", "--><blink>]]>", ' id="x" url(', ":smile:", "end\\"),
)


def made_up(
    models=("logistic", "mlp-64"),
    norms=("linf",),
    alphas=(0.5, 1.0),
    train_epsilons=(0.1,),
    seeds=(0,),
    attacks=("auto", "fgsm"),
    grid=GRID,
    rows=450,
    classes=tuple("0123456789"),
    certify=True,
):
    """Results and details. A model named `logistic` is exact, and an attack with a colon is targeted."""
    rng = np.random.default_rng(0)
    epsilons = np.array(grid)
    labels = np.arange(rows) % len(classes)
    trainings = [(alpha, None if alpha == 1 else epsilon) for alpha in alphas for epsilon in train_epsilons]
    records, class_records, overviews, details = [], [], [], []
    for model, norm, (alpha, trained), seed in product(models, norms, dict.fromkeys(trainings), seeds):
        cell = Cell(model, norm, alpha, trained and norm, trained, seed)
        reach = grid[len(grid) // 2] * (0.8 + (1 - alpha) * (trained or 0) * 8) * rng.uniform(0.9, 1.1)
        distance = rng.gamma(5, reach / 5, rows) * (rng.random(rows) > 0.02 + 0.03 * (1 - alpha))
        linear = model == "logistic"
        distances = {attack: distance * (1 + 0.2 * at) for at, attack in enumerate(attacks)} | {"worst": distance}
        if certify:
            distances["certified"] = distance * (1 if linear else 0.8)
        counts = {method: rows - np.searchsorted(np.sort(far), epsilons, "right") for method, far in distances.items()}
        for method in sorted(counts):
            for epsilon, correct in zip(grid, counts[method].tolist(), strict=True):
                share = correct / rows
                found = {"rows": rows, "correct": correct, "accuracy": share, "ci_low": share * 0.9, "ci_high": share}
                hit = (1 - share) / 2 if ":" in method else None
                point = {"method": method, "epsilon": epsilon}
                records.append({"dataset": "digits", **asdict(cell), **point, **found, "target_hit": hit})
        for (label, name), method, epsilon in product(enumerate(classes[:rows]), ("certified", "worst"), grid):
            if method in distances:
                far = distances[method][labels == label]
                point = {"method": method, "epsilon": epsilon, **accuracy_columns(int((far > epsilon).sum()), len(far))}
                class_records.append({"dataset": "digits", **asdict(cell), **point, "target_hit": None, "class": name})
        worst = counts["worst"] / rows
        overviews.append(
            CellSummary(
                cell,
                clean=float(worst[0]),
                median_epsilon=next((epsilon for epsilon, left in zip(grid, worst, strict=True) if left <= 0.5), None),
                area=float(np.trapezoid(worst, epsilons) / (grid[-1] or 1)),
                open_rows=int((counts["worst"] - counts["certified"]).max()) if certify else None,
                dual_norm=61.27 * alpha if linear else None,
                carriers=(("f2", 0.4), ("f0", 0.25), ("f1", 0.1)) if linear else (),
            )
        )
        padded = np.append(epsilons, np.nan)
        broken_at = padded[np.searchsorted(epsilons, distance)]
        certified_to = padded[np.searchsorted(epsilons, distances.get("certified", 0 * distance)) - 1]
        details.append(RowResults(cell, classes, ("f0", "f1", "f2"), labels, broken_at, certified_to))
    results = Results(
        "quick", dict.fromkeys(norms, "raw units"), tuple(records), tuple(overviews), spec="dataset: digits\n"
    )
    return replace(results, class_records=tuple(class_records)), details


def with_example(detail, clean, adversarial, **fields):
    sample = Example(7, 0.04, np.array(clean), np.array(adversarial), *detail.classes[:2], 0.98, 0.61)
    return replace(detail, examples=(sample,), **fields)


def with_boundary(detail):
    xs, ys, turn = np.linspace(-2, 2, 200), np.linspace(-1.5, 1.5, 200), np.linspace(0, 2 * np.pi, 48)
    decisions = (ys[:, None] > 0.6 * np.sin(2 * xs)).astype(int)
    points = np.random.default_rng(0).normal(size=(40, 2)) * (0.9, 0.3)
    points[:, 1] += detail.labels[:40] - 0.5
    boundary = DecisionBoundary(xs, ys, decisions, points, 0.1, 0.1 * np.c_[np.cos(turn), np.sin(turn)])
    return replace(detail, boundary=boundary)
