"""A two-feature model's decision regions, with the ε-ball round some test rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from advcli.arrays import Floats, Ints
from advcli.report.plots.figure import COLOURS, INK, Panel, Plot, Style, draw_panels, series_style
from advcli.report.text import feature, number
from advcli.row_results import DecisionBoundary, RowResults

MAX_POINTS = 150
MAX_BALLS = 30
MAX_CLASSES = 12  # In the legend.
_FAINT: Style = {"markersize": 2, "alpha": 0.5}
_HELD = {"color": "#666666", "linewidth": 0.6}
_BROKEN = {"color": INK, "linewidth": 1.5}


def draw_boundaries(models: Sequence[tuple[str, RowResults, float | None]]) -> Plot | None:
    """Each model comes with its title, and the ε at which those of its norm are compared."""
    panels, notes = [], []
    for title, rows, epsilon in models:
        if (boundary := rows.boundary) is None:
            continue
        if epsilon and boundary.epsilon:
            boundary = replace(boundary, epsilon=epsilon, ball=boundary.ball * (epsilon / boundary.epsilon))
        classes = enumerate(rows.classes[:MAX_CLASSES])
        legend = [(f"class {name}", series_style(at) | {"linestyle": ""}) for at, name in classes]
        legend += [(f"broken at ε = {number(boundary.epsilon)}", _BROKEN), ("not broken", _HELD)]
        xlabel, ylabel = map(feature, rows.features[:2])
        panels.append(Panel(title, xlabel, ylabel, legend, partial(_draw, rows, boundary)))
        if len(rows.classes) > MAX_CLASSES:
            notes = [f"The legend names the first {MAX_CLASSES} classes; colours repeat."]
    return draw_panels(panels, notes) if panels else None


def _without_overlap(points: Floats, rows: Ints, size: Floats) -> Ints:
    """The first of `rows` whose balls do not overlap, since a tangle of outlines hides the boundary."""
    kept: list[int] = []
    for row in rows.tolist():
        if len(kept) < MAX_BALLS and (np.abs(points[kept] - points[row]) > size).any(axis=1).all():
            kept.append(row)
    return np.array(kept, np.int64)


def _draw(rows: RowResults, boundary: DecisionBoundary, axes: Axes) -> None:
    tints = np.round(255 * (0.8 + 0.2 * to_rgba_array(COLOURS))).astype(np.uint8)
    picture = tints[boundary.decisions % len(tints)]
    # The boundary is drawn too, since the tints alone may not be told apart.
    picture[1:][np.diff(boundary.decisions, axis=0) != 0, :3] = 110
    picture[:, 1:][np.diff(boundary.decisions, axis=1) != 0, :3] = 110
    (x0, x1), (y0, y1) = boundary.xs[[0, -1]].tolist(), boundary.ys[[0, -1]].tolist()
    image = axes.imshow(picture, extent=(x0, x1, y0, y1), origin="lower", aspect="auto", interpolation="bilinear")
    image.set_gid(f"regions-{len(axes.figure.axes)}")  # Two equal pictures would share an id.

    points = boundary.points[:MAX_POINTS]
    labels, broken_at = rows.labels[: len(points)], rows.broken_at[: len(points)]
    ringed = _without_overlap(points, np.flatnonzero(broken_at != 0), np.ptp(boundary.ball, axis=0))
    broken = broken_at[ringed] <= boundary.epsilon
    for own, style in ((ringed[~broken], _HELD), (ringed[broken], _BROKEN)):
        balls = list(points[own, None] + boundary.ball)
        axes.add_collection(
            PolyCollection(balls, facecolors="none", edgecolors=style["color"], linewidths=style["linewidth"])
        )
    for label in np.unique(labels).tolist():
        axes.plot(*points[labels == label].T, linestyle="", **series_style(label) | _FAINT)
        axes.plot(*points[ringed[labels[ringed] == label]].T, linestyle="", **series_style(label))
    axes.set(xlim=(x0, x1), ylim=(y0, y1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{value:.6g}")
