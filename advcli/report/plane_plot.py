"""A two-feature model's decision regions, with the ε-ball round some test rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from advcli.arrays import Floats, Ints
from advcli.report.canvas import COLOURS, INK, Drawing, Key, Sheet, Style, house_style, hue
from advcli.report.curves import Subject
from advcli.report.text import feature, number
from advcli.results import DecisionBoundary, RowResults

MAX_POINTS = 150
MAX_BALLS = 30
MAX_CLASSES = 12  # In the key.
_FAINT: Style = {"markersize": 2, "alpha": 0.5}
_HELD = {"color": "#666666", "linewidth": 0.6}
_BROKEN = {"color": INK, "linewidth": 1.5}


def draw_planes(shown: Sequence[tuple[Subject, RowResults, float | None]]) -> Drawing | None:
    """Each model comes with the ε at which those of its norm are compared."""
    planes = [(subject, detail, _at(detail.plane, epsilon)) for subject, detail, epsilon in shown if detail.plane]
    if not planes:
        return None
    crowded = any(len(detail.classes) > MAX_CLASSES for _, detail, _ in planes)
    notes = [f"The key names the first {MAX_CLASSES} classes; colours repeat."] if crowded else []
    with house_style():
        sheet = Sheet([_key(detail, plane) for _, detail, plane in planes], notes)
        for subject, detail, plane in planes:
            _draw(sheet.panel(subject.title, *map(feature, detail.features[:2])), detail, plane)
        return sheet.finish()


def _at(plane: DecisionBoundary, epsilon: float | None) -> DecisionBoundary:
    if not (epsilon and plane.epsilon):
        return plane
    return replace(plane, epsilon=epsilon, ball=plane.ball * (epsilon / plane.epsilon))


def _key(detail: RowResults, plane: DecisionBoundary) -> Key:
    classes = [(f"class {name}", hue(at) | {"linestyle": ""}) for at, name in enumerate(detail.classes[:MAX_CLASSES])]
    return [*classes, ("", {}), (f"broken at ε = {number(plane.epsilon)}", _BROKEN), ("not broken", _HELD)]


def _apart(points: Floats, rows: Ints, size: Floats) -> Ints:
    """The first of `rows` whose balls do not overlap, since a tangle of outlines hides the boundary."""
    kept: list[int] = []
    for row in rows.tolist():
        if len(kept) < MAX_BALLS and (np.abs(points[kept] - points[row]) > size).any(axis=1).all():
            kept.append(row)
    return np.array(kept, np.int64)


def _draw(axes: Axes, detail: RowResults, plane: DecisionBoundary) -> None:
    tints = np.round(255 * (0.8 + 0.2 * to_rgba_array(COLOURS))).astype(np.uint8)
    picture = tints[plane.decisions % len(tints)]
    # The boundary is drawn too, since the tints alone may not be told apart.
    picture[1:][np.diff(plane.decisions, axis=0) != 0, :3] = 110
    picture[:, 1:][np.diff(plane.decisions, axis=1) != 0, :3] = 110
    (x0, x1), (y0, y1) = plane.xs[[0, -1]].tolist(), plane.ys[[0, -1]].tolist()
    image = axes.imshow(picture, extent=(x0, x1, y0, y1), origin="lower", aspect="auto", interpolation="bilinear")
    image.set_gid(f"regions-{len(axes.figure.axes)}")  # Two equal pictures would share an id.

    points = plane.points[:MAX_POINTS]
    labels, broken_at = detail.labels[: len(points)], detail.broken_at[: len(points)]
    ringed = _apart(points, np.flatnonzero(broken_at != 0), np.ptp(plane.ball, axis=0))
    broken = broken_at[ringed] <= plane.epsilon
    for rows, style in ((ringed[~broken], _HELD), (ringed[broken], _BROKEN)):
        balls = list(points[rows, None] + plane.ball)
        axes.add_collection(
            PolyCollection(balls, facecolors="none", edgecolors=style["color"], linewidths=style["linewidth"])
        )
    for label in np.unique(labels).tolist():
        axes.plot(*points[labels == label].T, linestyle="", **hue(label) | _FAINT)
        axes.plot(*points[ringed[labels[ringed] == label]].T, linestyle="", **hue(label))
    axes.set(xlim=(x0, x1), ylim=(y0, y1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{value:.6g}")
