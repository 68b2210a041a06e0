"""The distribution of the smallest breaking ε: a panel for each model, with a curve for each attack."""

import math
from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from advcli.report.curves import ModelCurves, by_norm
from advcli.report.distances import BOUND_NAMES
from advcli.report.plots.figure import INK, Panel, Plot, Style, draw_panels, series_style
from advcli.report.text import left_out, number
from advcli.results import Distances, Results

MAX_PANELS = 12
MAX_ATTACKS = 12
SHOWN_PERCENT = 95  # The axis ends where this share of the rows is broken, since the last few lie far out.

_BOUND_STYLES: dict[str, Style] = {
    "worst": {"color": INK, "linewidth": 1.6},
    "certified": {"color": INK, "linewidth": 1.1, "linestyle": "--"},
}


def draw_distances(results: Results, models: Sequence[ModelCurves]) -> Plot | None:
    """For the first seed. The panels of one norm share their axis."""
    panels = []
    for norm, group in by_norm(model for model in models if model.distances).items():
        stop = max(_last(model.distances[0]) for model in group)
        xlabel = f"{norm} ε, in {results.units[group[0].cell.norm]}"
        for model in group:
            own = model.distances[0]
            legend = [(_label(own, method), style) for method, style in _styles(own).items()]
            panels.append(Panel(model.label, xlabel, "rows broken within ε (%)", legend, partial(_draw, own, stop)))
    return draw_panels(panels[:MAX_PANELS], left_out(MAX_PANELS, len(panels), "models")) if panels else None


def _last(distances: Distances) -> float:
    """A little past the closest examples, and past each attack's median."""
    values = [*distances.percentiles["worst"][:SHOWN_PERCENT], *map(distances.median, _styles(distances))]
    return 1.1 * max(filter(math.isfinite, values), default=1)


def _styles(distances: Distances) -> dict[str, Style]:
    attacks = [method for method in distances.percentiles if method not in _BOUND_STYLES][:MAX_ATTACKS]
    styles = {attack: series_style(at) | {"linewidth": 1.1} for at, attack in enumerate(attacks)}
    return styles | {method: style for method, style in _BOUND_STYLES.items() if method in distances.percentiles}


def _label(distances: Distances, method: str) -> str:
    name, median = BOUND_NAMES.get(method, method), distances.median(method)
    return f"{name}: median {number(median, 3)}" if math.isfinite(median) else f"{name}: under half broken"


def _draw(distances: Distances, stop: float, axes: Axes) -> None:
    for method, style in _styles(distances).items():
        radii = [0, *(min(radius, 2 * stop) for radius in distances.percentiles[method])]
        axes.plot(radii, range(len(radii)), drawstyle="steps-post", markevery=(10, 20), **style)
    axes.set(xlim=(0, stop), ylim=(0, 102), yticks=range(0, 101, 25))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=distances.cell.norm == "l0"))
    axes.grid(True)
