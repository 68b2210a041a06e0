"""A sheet of equal panels, each with its own title and key.

All is placed in inches, so that no layout pass is needed and the page can show each panel of one drawing on its own.
"""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from advcli.report.text import plain, shorten

# Okabe and Ito's palette without its yellow. A marker goes with each colour, for print and colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
INK = "#222222"

WIDTH, LEFT, RIGHT = 4.6, 0.62, 0.2
TOP, PLOT, AXIS, KEY_LINE, FOOT = 0.42, 2.6, 0.58, 0.19, 0.3
KEY_CHARACTERS = 62  # Across a panel.
POINTS = 72  # In an inch: the unit of the SVG.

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
_DRAWING = threading.Lock()

Style = dict[str, Any]
Key = Sequence[tuple[str, Style]]


@dataclass(frozen=True)
class Drawing:
    svg: bytes
    panels: Sequence[tuple[str, str]]  # Each one's title, and its viewBox in the SVG.
    notes: Sequence[str]
    png: bytes = b""


def hue(position: int) -> Style:
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)], "markersize": 4}


def swatch(opacity: float) -> Style:
    """A band, as the key shows it."""
    return {"color": INK, "alpha": opacity, "linewidth": 7, "solid_capstyle": "butt"}


@contextmanager
def house_style() -> Iterator[None]:
    """matplotlib's own defaults and ours. The caller's settings are ignored, and are back in place afterwards."""
    defaults: Any = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key != "backend"}
    with _DRAWING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        with matplotlib.rc_context(defaults | _STYLE):
            yield


class Sheet:
    """Use it inside `house_style`. `keys` has one key for each panel, and `paired` panels stand two to a row."""

    def __init__(self, keys: Sequence[Key], notes: Sequence[str] = (), paired: bool = False) -> None:
        self.keys, self.notes = [list(_flow(key)) for key in keys], notes
        self.columns = 2 if paired or len(keys) == 4 else min(len(keys), 3)
        lines = max((line + 1 for key in self.keys for line, *_ in key), default=0)
        self.panel_height = TOP + PLOT + AXIS + KEY_LINE * lines + 0.05
        self.height = self.panel_height * -(-len(keys) // self.columns) + FOOT * len(notes)
        self.figure = Figure((WIDTH * self.columns, self.height), dpi=150)
        self.panels: list[tuple[str, str]] = []

    def panel(self, title: str, xlabel: str, ylabel: str) -> Axes:
        """The next panel's axes."""
        row, column = divmod(len(self.panels), self.columns)
        left, top = column * WIDTH, row * self.panel_height
        middle, bottom = left + (LEFT + WIDTH - RIGHT) / 2, top + TOP + PLOT
        self._text(left + LEFT, top + TOP / 2, shorten(plain(title), 48), weight="bold", size=9.5)
        self._text(middle, bottom + 0.33, shorten(plain(xlabel), 60), ha="center")
        self._text(left + 0.12, bottom - PLOT / 2, shorten(plain(ylabel), 44), ha="center", rotation=90)
        for line, offset, label, style in self.keys[len(self.panels)]:
            x, y = left + 0.3 + offset * (WIDTH - 0.4) / KEY_CHARACTERS, bottom + AXIS + line * KEY_LINE
            ends = ([x, x + 0.14, x + 0.28], [self.height - y] * 3)
            self.figure.add_artist(Line2D(*ends, transform=self.figure.dpi_scale_trans, **style, markevery=[1]))
            self._text(x + 0.33, y, label, size=8)
        box = " ".join(f"{POINTS * inches:g}" for inches in (left, top, WIDTH, self.panel_height))
        self.panels.append((title, box))
        width, height = self.figure.get_size_inches()
        axes = self.figure.add_axes(
            ((left + LEFT) / width, 1 - bottom / height, (WIDTH - LEFT - RIGHT) / width, PLOT / height)
        )
        # Fixed positions spare matplotlib from measuring every tick for labels and titles that the axes do not have.
        axes.set_title("", y=1)
        axes.xaxis.set_label_coords(0, 0)
        axes.yaxis.set_label_coords(0, 0)
        return axes

    def finish(self, png: bool = False) -> Drawing:
        for line, note in enumerate(reversed(self.notes)):
            self._text(0.3, self.height - FOOT * (line + 0.5), note, size=8, style="italic")
        raster, vector = io.BytesIO(), io.BytesIO()
        if png:
            canvas = FigureCanvasAgg(self.figure)
            pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
            Image.frombuffer("RGBA", size, pixels).convert("RGB").save(raster, "png", compress_level=3)
        self.figure.savefig(vector, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        return Drawing(vector.getvalue(), self.panels, self.notes, raster.getvalue())

    def _text(self, x: float, down: float, text: str, **style: Any) -> None:
        self.figure.text(x, self.height - down, text, transform=self.figure.dpi_scale_trans, va="center", **style)


def _flow(key: Key) -> Iterator[tuple[int, int, str, Style]]:
    """Each entry's line and offset in characters. An entry with no label starts a new line."""
    line = offset = 0
    for name, style in key:
        label = shorten(plain(name), KEY_CHARACTERS - 7)
        width = 7 + len(label) + sum(ord(character) > 0x2E7F for character in label)  # East Asian scripts are wide.
        if offset and (not label or offset + width > KEY_CHARACTERS + 1):
            line, offset = line + 1, 0
        if label:
            yield line, offset, label, style
            offset += width
