"""What α buys and what it costs: robust against clean accuracy, and a heat map of α by training ε."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from advcli.report.curves import ModelCurves, by_norm, comparison_epsilon, short_labels
from advcli.report.plots.figure import INK, OUTLINED, Panel, Plot, Style, draw_panels, series_style
from advcli.report.text import evenly_spaced, left_out, number
from advcli.results import NORM_NAMES, grouped

MAX_PATHS = 6  # In a panel.
MAX_MAPS = 12
MAX_ALPHAS, MAX_THREATS = 21, 8  # In a heat map.
MIN_SPAN, MIN_SPAN_ROWS = 10, 20  # Of an axis, in points of accuracy and in test rows, so that chance looks small.
DOWN_TO_CERTIFIED: Style = {"linestyle": ":", "linewidth": 1.1, "marker": "_", "markersize": 7}

Family = list[ModelCurves]  # One model, trained in several ways, by falling α.


@dataclass(frozen=True)
class HeatMap:
    """A row for each α. Ordinary training has no ε, so its row is one tile wide."""

    title: str
    epsilon: float
    columns: Sequence[str]
    rows: Sequence[tuple[float, Sequence[ModelCurves | None]]]
    notes: Sequence[str]


def _families(models: Sequence[ModelCurves]) -> Iterator[tuple[str, float, list[Family]]]:
    """For each norm, the ε of the comparison and the families that have α < 1 in them."""
    for norm, group in by_norm(models).items():
        families = grouped(group, lambda model: model.family).values()
        varied = [family for family in families if len(family) > 1 and family[-1].cell.training]
        if varied and (epsilon := comparison_epsilon(group)) is not None:
            yield norm, epsilon, varied


def _by_training_threat(family: Family) -> list[tuple[tuple[str, float, str], Family]]:
    """By the training's norm, ε and attack."""

    def threat(model: ModelCurves) -> tuple[str, float, str]:
        return model.cell.train_norm or "", model.cell.train_epsilon or 0, model.cell.train_attack or ""

    return sorted(grouped((model for model in family if model.cell.training), threat).items())


def draw_tradeoff(models: Sequence[ModelCurves]) -> Plot | None:
    """A path for each model, training ε and training attack, from α = 1 down."""
    panels, notes = [], []
    for norm, epsilon, families in _families(models):
        paths = [
            [model for model in family if model.cell.training is None] + hardened
            for family in families
            for _, hardened in _by_training_threat(family)
        ]
        notes += left_out(MAX_PATHS, len(paths), f"{norm} paths")
        paths = paths[:MAX_PATHS]
        alphas = {model.cell.alpha for path in paths for model in path} - {1}
        one_alpha = len(paths) > len(families) and len(alphas) == 1
        ends = [path[-1] if one_alpha else replace(path[-1], training=path[-1].training[1:]) for path in paths]
        shared, labels = short_labels(ends)
        # One family's paths get the colours that they have in the plot of accuracy, where ordinary training is first.
        first_colour = 1 if len(families) == 1 else 0
        styles = [series_style(first_colour + at) | OUTLINED for at in range(len(paths))]
        legend = list(zip(labels, styles, strict=True)) if len(paths) > 1 else []
        if any(model.certified(epsilon) not in (None, model.worst(epsilon)) for path in paths for model in path):
            legend.append(("down to certified", DOWN_TO_CERTIFIED | {"color": INK, "marker": ""}))
        title = ", ".join([*shared, f"attacked at {norm} ε = {number(epsilon)}"])
        draw = partial(_draw, paths, styles, epsilon, one_alpha)
        panels.append(Panel(title, "clean accuracy (%)", "accuracy under attack (%)", legend, draw))
    return draw_panels(panels, notes) if panels else None


def _draw(paths: list[Family], styles: list[Style], epsilon: float, one_alpha: bool, axes: Axes) -> None:
    """With `one_alpha` below 1, the title names it, and its points need no label."""
    labels = []
    for path, style in zip(paths, styles, strict=True):
        xs, ys = [100 * model.clean for model in path], [100 * model.worst(epsilon) for model in path]
        axes.plot(xs, ys, linewidth=1, **style)
        for model in evenly_spaced(path, MAX_ALPHAS):
            x, y = 100 * model.clean, 100 * model.worst(epsilon)
            if not (one_alpha and model.cell.training):
                labels.append((x, y, f"α = {number(model.cell.alpha)}"))
            if (certified := model.certified(epsilon)) is not None and 100 * certified < y:
                axes.plot([x, x], [y, 100 * certified], color=style["color"], markevery=[1], **DOWN_TO_CERTIFIED)
    fewest_rows = min(path[0].rows for path in paths)
    least = min(max(MIN_SPAN, 100 * MIN_SPAN_ROWS / fewest_rows), 100)
    left, width = _span(axes.dataLim.x0, axes.dataLim.x1, least)
    bottom, height = _span(axes.dataLim.y0, axes.dataLim.y1, least)
    # The labels stand above and to the right of their points, so those sides get more room.
    axes.set(xlim=(left - width / 20, left + width * 1.2), ylim=(bottom - height / 12, bottom + height * 8 / 7))
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        axis.set_ticks([tick for tick in ticks if max(low, 0) <= tick <= min(high, 100)])
    axes.grid(True)
    placed: list[tuple[float, float]] = []
    for x, y, label in labels:  # A label that would overprint another is left to the heat map.
        if all(abs(x - near_x) > width / 5 or abs(y - near_y) > height / 14 for near_x, near_y in placed):
            placed.append((x, y))
            axes.text(x + width / 50, y + height / 40, label, size="small")


def _span(low: float, high: float, least: float) -> tuple[float, float]:
    """The start and the length of a range round `low` and `high`, within 0 to 100."""
    length = max(high - low, least)
    return min(max((low + high - length) / 2, 0), 100 - length), length


def heat_maps(models: Sequence[ModelCurves]) -> tuple[list[HeatMap], list[str]]:
    """The maps, and what was left out."""
    found = [(norm, epsilon, family) for norm, epsilon, families in _families(models) for family in families]
    return [_heat_map(*each) for each in found[:MAX_MAPS]], left_out(MAX_MAPS, len(found), "heat maps")


def _heat_map(norm: str, epsilon: float, family: Family) -> HeatMap:
    threats = _by_training_threat(family)
    alphas = sorted({model.cell.alpha for model in family}, reverse=True)
    notes = []
    if len(threats) > MAX_THREATS or len(alphas) > MAX_ALPHAS:
        notes.append(f"Thinned from {len(alphas)} α and {len(threats)} training ε; results.csv has them all.")
    threats = evenly_spaced(threats, MAX_THREATS)
    columns = [{model.cell.alpha: model for model in column} for _, column in threats]
    rows = [
        (alpha, family[:1] if alpha == 1 else [column.get(alpha) for column in columns])
        for alpha in evenly_spaced(alphas, MAX_ALPHAS)
    ]
    names = [f"{NORM_NAMES[name]} {number(budget)} {attack}".strip() for (name, budget, attack), _ in threats]
    return HeatMap(f"{', '.join(family[0].family)} at {norm} ε = {number(epsilon)}", epsilon, names, rows, notes)
