"""A grid of equal panels, each with its own title and legend.

All is placed in inches, so that no layout pass is needed and the page can show each panel of one plot on its own.
"""

import io
import math
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from rich.cells import cell_len

from advcli.report.text import plain, shorten

# Okabe and Ito's palette without its yellow. A marker goes with each colour, for print and colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
INK = "#222222"

# A panel's width, and the margins beside its axes. Then, from the top down, the heights of its parts.
WIDTH, LEFT, RIGHT = 4.6, 0.62, 0.2
TITLE, AXES, X_LABEL, LEGEND_LINE, NOTE = 0.42, 2.6, 0.5, 0.19, 0.3
LEGEND_CHARACTERS = 66  # Across a panel.
SVG_POINTS = 72  # In an inch.

_STYLE = {
    "font.size": 9,
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "no_hinting",
    "axes.edgecolor": "#888888",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "advcli",
}
_DRAWING = threading.Lock()  # matplotlib's settings are global.

Style = dict[str, Any]
Legend = list[tuple[str, Style]]


@dataclass(frozen=True)
class Panel:
    title: str
    xlabel: str
    ylabel: str
    legend: Legend
    draw: Callable[[Axes], None]


@dataclass(frozen=True)
class Plot:
    svg: bytes
    png: bytes
    view_boxes: Sequence[tuple[str, str]]  # Each panel's title, and its place in the SVG.
    notes: Sequence[str]


def series_style(position: int) -> Style:
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)], "markersize": 4}


def draw_panels(panels: Sequence[Panel], notes: Sequence[str], paired: bool = False, png: bool = False) -> Plot:
    """`paired` panels stand two to a row. The caller's matplotlib settings are ignored, and left as they were."""
    columns = 2 if paired or len(panels) == 4 else min(len(panels), 3)
    legend_lines = max(math.ceil(len(panel.legend) / _legend_columns(panel.legend)) for panel in panels)
    panel_height = TITLE + AXES + X_LABEL + LEGEND_LINE * legend_lines + 0.1
    width, height = WIDTH * columns, panel_height * math.ceil(len(panels) / columns) + NOTE * len(notes)
    defaults: Any = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key != "backend"}
    view_boxes, raster, vector = [], io.BytesIO(), io.BytesIO()
    with _DRAWING, warnings.catch_warnings(), matplotlib.rc_context(defaults | _STYLE):
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=150)
        for position, panel in enumerate(panels):
            left, top = position % columns * WIDTH, position // columns * panel_height
            corner = (left + LEFT) / width, 1 - (top + TITLE + AXES) / height
            _fill(figure.add_axes((*corner, (WIDTH - LEFT - RIGHT) / width, AXES / height)), panel)
            box = " ".join(f"{SVG_POINTS * inches:g}" for inches in (left, top, WIDTH, panel_height))
            view_boxes.append((panel.title, box))
        for line, note in enumerate(reversed(notes)):
            figure.text(0.3 / width, NOTE * (line + 0.4) / height, note, size=8, style="italic")
        if png:
            figure.savefig(raster, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
        figure.savefig(vector, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return Plot(vector.getvalue(), raster.getvalue(), view_boxes, notes)


def _legend_columns(legend: Legend) -> int:
    widest = 9 + max(cell_len(plain(label)) for label, _ in legend)  # With the sample line and the gap.
    return max(LEGEND_CHARACTERS // widest, 1)


def _fill(axes: Axes, panel: Panel) -> None:
    # Fixed positions spare matplotlib from measuring every tick.
    axes.set_title(shorten(plain(panel.title), 48), loc="left", y=1, pad=11, weight="bold", size=9.5)
    axes.set(xlabel=shorten(plain(panel.xlabel), 60), ylabel=shorten(plain(panel.ylabel), 44))
    axes.xaxis.set_label_coords(0.5, -0.1)
    axes.yaxis.set_label_coords(-0.115, 0.5)
    panel.draw(axes)
    handles = [Line2D([], [], **style) for _, style in panel.legend]
    place: Style = {"loc": "upper left", "bbox_to_anchor": (-0.1, -X_LABEL / AXES), "borderaxespad": 0}
    legend = axes.legend(
        handles, [""] * len(handles), ncols=_legend_columns(panel.legend), frameon=False, fontsize=8, **place
    )
    for text, (label, _) in zip(legend.get_texts(), panel.legend, strict=True):
        text.set_text(shorten(plain(label), 55))  # Given to `legend`, a label that starts with `_` may be dropped.
