"""A grid of equal panels, each with its own title and legend.

All is placed in inches, so that no layout pass is needed and the page can show each panel of one plot on its own.
"""

import io
import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from advcli.report.plots.fonts import POINTS, families, is_truetype, text_width, wrapped
from advcli.report.text import plain, shorten

# Okabe and Ito's palette without its yellow. A marker goes with each colour, for print and colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
INK = "#222222"

# In multiples of the font's size: the margins beside the axes, the room for the ticks' labels below them, and a line.
LEFT, RIGHT, TICKS, LINE = 5.0, 1.6, 2.1, 1.3
HANDLE, COLUMN_GAP, ROW_GAP = 3.2, 1.4, 0.4  # In a legend. The handle has the gap after it.

_STYLE = {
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

OUTLINED: Style = {"markersize": 4.6, "markeredgecolor": INK, "markeredgewidth": 0.4}  # Keeps a marker's shape in grey.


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
    panels: Sequence[Panel]


@dataclass(frozen=True)
class PanelLayout:
    """The width of a panel and the height of its axes in inches, and the size of its text in points."""

    width: float
    axes_height: float
    font_size: float

    @property
    def em(self) -> float:
        return self.font_size / POINTS

    @property
    def small(self) -> float:
        """The size of legends and notes."""
        return self.font_size - 1

    @property
    def axes_width(self) -> float:
        return self.width - (LEFT + RIGHT) * self.em


SCREEN = PanelLayout(width=4.6, axes_height=2.6, font_size=9)
PAPER_COLUMN = PanelLayout(width=3.25, axes_height=1.9, font_size=8)  # As wide as the narrowest usual column, ICML's.


def series_style(position: int) -> Style:
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)], "markersize": 4}


def draw_panels(panels: Sequence[Panel], notes: Sequence[str], paired: bool = False, png: bool = False) -> Plot:
    """`paired` panels stand two to a row."""
    columns = 2 if paired or len(panels) == 4 else min(len(panels), 3)
    raster, vector = io.BytesIO(), io.BytesIO()
    with _own_settings(SCREEN):
        figure, boxes = _figure(panels, notes, columns, SCREEN)
        if png:
            figure.savefig(raster, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
        figure.savefig(vector, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    view_boxes = [(panel.title, box) for panel, box in zip(panels, boxes, strict=True)]
    return Plot(vector.getvalue(), raster.getvalue(), view_boxes, notes, panels)


def as_pdf(plot: Plot) -> bytes:
    """Drawn again for a paper: a page for each panel, one column wide."""
    from matplotlib.backends.backend_pdf import PdfPages

    file = io.BytesIO()
    with _own_settings(PAPER_COLUMN):
        pages = [_figure([panel], plot.notes, 1, PAPER_COLUMN)[0] for panel in plot.panels]
        # Many publishers refuse Type 3 fonts, but matplotlib can embed PostScript's outlines in no other valid way.
        truetype = all(is_truetype(text.get_text()) for page in pages for text in page.findobj(Text))
        matplotlib.rcParams["pdf.fonttype"] = 42 if truetype else 3
        with PdfPages(file, metadata=dict.fromkeys(["CreationDate", "Creator", "Producer"])) as pdf:
            for page in pages:
                pdf.savefig(page)
    return file.getvalue()


@contextmanager
def _own_settings(layout: PanelLayout) -> Iterator[None]:
    """The caller's matplotlib settings are ignored, and left as they were."""
    defaults: Any = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key != "backend"}
    with (
        _DRAWING,
        warnings.catch_warnings(),
        matplotlib.rc_context(defaults | _STYLE | {"font.size": layout.font_size}),
    ):
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


def _figure(
    panels: Sequence[Panel], notes: Sequence[str], columns: int, layout: PanelLayout
) -> tuple[Figure, list[str]]:
    """With each panel's place, in points."""
    em, width = layout.em, layout.width * columns
    panels = [_with_wrapped_text(panel, layout) for panel in panels]
    note = "\n".join(wrapped(each, width - 2 * em, layout.small) for each in notes)
    above = (1.8 + LINE * max(_lines(panel.title) for panel in panels)) * em
    below = max(_legend_top(panel, layout) + _legend_height(panel.legend, layout) for panel in panels)
    panel_height = above + layout.axes_height + below
    height = panel_height * math.ceil(len(panels) / columns) + LINE * em * _lines(note)
    figure, boxes = Figure((width, height), dpi=150), []
    for position, panel in enumerate(panels):
        left, top = position % columns * layout.width, position // columns * panel_height
        corner = (left + LEFT * em) / width, 1 - (top + above + layout.axes_height) / height
        _fill(figure.add_axes((*corner, layout.axes_width / width, layout.axes_height / height)), panel, layout)
        boxes.append(" ".join(f"{POINTS * inches:g}" for inches in (left, top, layout.width, panel_height)))
    figure.text(em / width, em / 4 / height, note, size=layout.small, style="italic", va="bottom")
    return figure, boxes


def _with_wrapped_text(panel: Panel, layout: PanelLayout) -> Panel:
    room = layout.width - (2 + HANDLE) * layout.em
    return replace(
        panel,
        title=wrapped(panel.title, layout.axes_width + layout.em, layout.font_size, "bold"),
        xlabel=wrapped(panel.xlabel, layout.axes_width, layout.font_size),
        ylabel=shorten(plain(panel.ylabel), 44),
        legend=[(wrapped(label, room, layout.small), style) for label, style in panel.legend],
    )


def _lines(text: str) -> int:
    return len(text.splitlines())


def _legend_top(panel: Panel, layout: PanelLayout) -> float:
    """In inches below the axes."""
    return (TICKS + LINE * _lines(panel.xlabel) + 0.7) * layout.em


def _legend_columns(legend: Legend, layout: PanelLayout) -> int:
    """The most that fit. matplotlib fills them one after another, with the longer ones first."""
    em = layout.small / POINTS
    widths = [text_width(label, layout.small) + (HANDLE + COLUMN_GAP) * em for label, _ in legend]

    def fit(columns: int) -> bool:
        return sum(map(max, _in_columns(widths, columns))) <= layout.width - layout.em

    return max(filter(fit, range(1, len(legend) + 1)), default=1)


def _in_columns(values: Sequence[float], columns: int) -> list[Sequence[float]]:
    rows, longer = divmod(len(values), columns)
    return [values[at * rows + min(at, longer) : (at + 1) * rows + min(at + 1, longer)] for at in range(columns)]


def _legend_height(legend: Legend, layout: PanelLayout) -> float:
    heights = [(LINE * _lines(label) + ROW_GAP / 2) * layout.small / POINTS for label, _ in legend]
    return max(map(sum, _in_columns(heights, _legend_columns(legend, layout)))) + layout.em / 2


def _fill(axes: Axes, panel: Panel, layout: PanelLayout) -> None:
    # Fixed positions spare matplotlib from measuring every tick.
    across, down = layout.em / layout.axes_width, layout.em / layout.axes_height
    bold: Style = {"weight": "bold", "size": layout.font_size, "family": families(panel.title)}
    axes.set_title(panel.title, loc="left", y=1, pad=1.2 * layout.font_size, **bold)
    axes.set_xlabel(panel.xlabel, family=families(panel.xlabel))
    axes.set_ylabel(panel.ylabel, family=families(panel.ylabel))
    axes.xaxis.set_label_coords(0.5, -TICKS * down)
    axes.yaxis.set_label_coords((1.5 - LEFT) * across, 0.5)
    panel.draw(axes)
    if not panel.legend:
        return
    legend = axes.legend(
        [Line2D([], [], **style) for _, style in panel.legend],
        [""] * len(panel.legend),
        ncols=_legend_columns(panel.legend, layout),
        loc="upper left",
        bbox_to_anchor=((1 - LEFT) * across, -_legend_top(panel, layout) / layout.axes_height),
        borderaxespad=0,
        borderpad=0.2,
        handlelength=HANDLE - 0.6,
        handletextpad=0.6,
        columnspacing=COLUMN_GAP,
        labelspacing=ROW_GAP,
        frameon=False,
        fontsize=layout.small,
    )
    for text, (label, _) in zip(legend.get_texts(), panel.legend, strict=True):
        text.set(text=label, family=families(label))  # Given to `legend`, a label that starts with `_` may be dropped.
