"""A two-feature model's decision regions, with the ε-ball round some test rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from advcli.report.canvas import COLOURS, INK, Drawing, Key, Sheet, house_style, hue
from advcli.report.curves import Subject
from advcli.report.exhibits import title
from advcli.report.text import number
from advcli.results import Detail, Plane

MAX_POINTS = 60
MAX_CLASSES = 12  # In the key.
_HELD = {"color": "#777777", "linewidth": 0.5}
_BROKEN = {"color": INK, "linewidth": 1.2}


def draw_planes(shown: Sequence[tuple[Subject, Detail]]) -> Drawing | None:
    planes = [(subject, detail, detail.plane) for subject, detail in shown if detail.plane]
    if not planes:
        return None
    crowded = any(len(detail.classes) > MAX_CLASSES for _, detail, _ in planes)
    notes = [f"The key names the first {MAX_CLASSES} classes; colours repeat."] if crowded else []
    with house_style():
        sheet = Sheet([_key(detail, plane) for _, detail, plane in planes], notes)
        for subject, detail, plane in planes:
            _draw(sheet.panel(title(subject), *detail.features[:2]), detail, plane)
        return sheet.finish()


def _key(detail: Detail, plane: Plane) -> Key:
    classes = [(name, hue(at) | {"linestyle": ""}) for at, name in enumerate(detail.classes[:MAX_CLASSES])]
    return [*classes, ("", {}), (f"broken at ε = {number(plane.epsilon)}", _BROKEN), ("not broken", _HELD)]


def _draw(axes: Axes, detail: Detail, plane: Plane) -> None:
    tints = np.round(255 * (0.8 + 0.2 * to_rgba_array(COLOURS))).astype(np.uint8)
    picture = tints[plane.decisions % len(tints)]
    # The boundary is drawn too, since the tints alone may not be told apart.
    picture[1:][np.diff(plane.decisions, axis=0) != 0, :3] = 110
    picture[:, 1:][np.diff(plane.decisions, axis=1) != 0, :3] = 110
    (x0, x1), (y0, y1) = plane.xs[[0, -1]].tolist(), plane.ys[[0, -1]].tolist()
    image = axes.imshow(picture, extent=(x0, x1, y0, y1), origin="lower", aspect="auto", interpolation="bilinear")
    image.set_gid(f"regions-{len(axes.figure.axes)}")  # Two equal pictures would share an id.

    points = plane.points[:MAX_POINTS]
    labels, broken = detail.labels[: len(points)], detail.broken_at[: len(points)] <= plane.epsilon
    for rows, style in ((~broken, _HELD), (broken, _BROKEN)):
        balls = list(points[rows, None] + plane.ball)
        axes.add_collection(
            PolyCollection(balls, facecolors="none", edgecolors=style["color"], linewidths=style["linewidth"])
        )
    for label in np.unique(labels).tolist():
        axes.plot(*points[labels == label].T, linestyle="", **hue(label))
    axes.set(xlim=(x0, x1), ylim=(y0, y1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{value:.6g}")
