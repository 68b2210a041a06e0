"""A heat map for each norm: the accuracy of each model on the examples that were made on each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes

from advcli.report.curves import ModelCurves, by_norm, comparison_epsilon, model_curves
from advcli.report.plots.figure import INK, Legend, Panel, Plot, draw_panels
from advcli.report.text import left_out, number, percent
from advcli.results import Results, Transfer

MAX_PANELS = 12
MAX_MODELS = 8  # More would leave no room for a number in each tile.
DARK = 0.6  # From this accuracy up, a tile needs white text.


def draw_transfer(results: Results) -> Plot | None:
    """No examples were tried across runs, so each run of a merged report has its own panels."""
    runs = results.runs
    panels, notes = [], []
    for run in (run for run in runs if run.transfers):
        for norm, group in by_norm(model_curves(run)).items():
            panel = _panel(run.transfers, norm, group)
            panels.append(replace(panel, title=f"{run.name}: {panel.title}") if len(runs) > 1 else panel)
            notes += left_out(MAX_MODELS, sum(len(model.cells) for model in group), f"{norm} models")
    notes = [*dict.fromkeys(notes), *left_out(MAX_PANELS, len(panels), "heat maps")]
    return draw_panels(panels[:MAX_PANELS], notes) if panels else None


def _panel(transfers: Sequence[Transfer], norm: str, group: Sequence[ModelCurves]) -> Panel:
    """At the ε at which the run compares its models. The legend names them, since an axis has no room to."""
    epsilon = comparison_epsilon(group) or 0.0
    labels = {
        cell: f"{model.label}, seed {cell.seed}" if len(model.cells) > 1 else model.label
        for model in group
        for cell in model.cells
    }
    cells = sorted(labels, key=lambda cell: cell.seed)[:MAX_MODELS]
    accuracy = {
        (each.source, each.target): each.correct[epsilon] / each.rows for each in transfers if each.source in labels
    }
    shares = [[accuracy[source, target] for target in cells] for source in cells]
    legend: Legend = [(f"{at}: {labels[cell]}", {"linestyle": ""}) for at, cell in enumerate(cells, 1)]
    title = f"Accuracy (%) at {norm} ε = {number(epsilon)}, {transfers[0].attack}"
    return Panel(title, "tried on model", "examples made on model", legend, partial(_draw, shares))


def _draw(shares: list[list[float]], axes: Axes) -> None:
    places = range(1, len(shares) + 1)
    axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for source, line in enumerate(shares, 1):
        for target, share in enumerate(line, 1):
            colour, weight = "white" if share >= DARK else INK, "bold" if source == target else "normal"
            axes.text(target, source, percent(share), ha="center", va="center", color=colour, weight=weight)
    axes.set(xticks=places, yticks=places, frame_on=False)
    axes.invert_yaxis()
