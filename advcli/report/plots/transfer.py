"""A heat map for each norm: the accuracy of each model on the examples that were made on each."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from advcli.report.curves import ModelCurves, by_norm, comparison_epsilon
from advcli.report.plots.figure import INK, Legend, Panel, Plot, draw_panels
from advcli.report.text import left_out, number, percent
from advcli.results import Results

MAX_MODELS = 8  # More would leave no room for a number in each tile.
DARK = 0.6  # From this accuracy up, a tile needs white text.


def draw_transfer(results: Results, models: Sequence[ModelCurves]) -> Plot | None:
    """At the ε at which the report compares the models. The legend names them, since an axis has no room to."""
    if not results.transfers:
        return None
    pairs = {(each.source, each.target): each for each in results.transfers}
    panels, notes = [], []
    for norm, group in by_norm(models).items():
        epsilon = comparison_epsilon(group) or 0.0
        labels = {
            cell: f"{model.label}, seed {cell.seed}" if len(model.cells) > 1 else model.label
            for model in group
            for cell in model.cells
        }
        cells = sorted(labels, key=lambda cell: cell.seed)[:MAX_MODELS]
        notes += left_out(MAX_MODELS, len(labels), f"{norm} models")
        lines = [[pairs[source, target] for target in cells] for source in cells]
        shares = [[each.correct[epsilon] / each.rows for each in line] for line in lines]
        legend: Legend = [(f"{at}: {labels[cell]}", {"linestyle": ""}) for at, cell in enumerate(cells, 1)]
        title = f"Accuracy (%) at {norm} ε = {number(epsilon)}, {results.transfers[0].attack}"
        panels.append(Panel(title, "tried on model", "examples made on model", legend, partial(_draw, shares)))
    return draw_panels(panels, notes)


def _draw(shares: list[list[float]], axes: Axes) -> None:
    places = range(1, len(shares) + 1)
    axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for source, line in enumerate(shares, 1):
        for target, share in enumerate(line, 1):
            colour, weight = "white" if share >= DARK else INK, "bold" if source == target else "normal"
            axes.text(target, source, percent(share), ha="center", va="center", color=colour, weight=weight)
    axes.set(xticks=places, yticks=places, frame_on=False)
    axes.invert_yaxis()
