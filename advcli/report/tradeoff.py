"""What α buys and what it costs: robust against clean accuracy, and a heat map of α by training ε."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from advcli.report.canvas import INK, Drawing, Sheet, Style, house_style, hue
from advcli.report.curves import Subject, by_norm, focus
from advcli.report.tables import left_out
from advcli.report.text import number, percent, thin
from advcli.results import NORM_NAMES, grouped

MAX_PATHS = 6  # In a panel.
MAX_MAPS = 12
MAX_ALPHAS, MAX_TRAININGS = 21, 8  # In a heat map.
_PROOF: Style = {"linestyle": ":", "linewidth": 1.1, "marker": "_", "markersize": 7}


@dataclass(frozen=True)
class Tile:
    share: float
    robust: str
    certified: str
    clean: str


@dataclass(frozen=True)
class HeatMap:
    """A row for each α. Ordinary training has no ε, so its row is one tile wide."""

    title: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Tile | None]]]
    notes: Sequence[str]


def _comparisons(subjects: Sequence[Subject]) -> list[tuple[str, float, list[list[Subject]]]]:
    """For each norm, the ε of the comparison and the models that were trained in several ways, α < 1 among them."""
    found = []
    for norm, group in by_norm(subjects).items():
        families = grouped(group, lambda subject: subject.family).values()
        varied = [family for family in families if len(family) > 1 and family[-1].cell.alpha < 1]
        if varied and (epsilon := focus(group)) is not None:
            found.append((norm, epsilon, varied))
    return found


def _trainings(family: list[Subject]) -> dict[tuple[str, float], list[Subject]]:
    hardened = [subject for subject in family if subject.cell.alpha < 1]
    groups = grouped(hardened, lambda subject: (subject.cell.train_norm or "", subject.cell.train_epsilon or 0))
    return dict(sorted(groups.items()))


def draw_tradeoff(subjects: Sequence[Subject]) -> Drawing | None:
    """A path for each model and training ε, from α = 1 down."""
    panels, notes = [], []
    for norm, epsilon, families in _comparisons(subjects):
        paths = [
            [subject for subject in family if subject.cell.alpha == 1] + hardened
            for family in families
            for hardened in _trainings(family).values()
        ]
        panels.append((norm, epsilon, paths[:MAX_PATHS]))
        notes += left_out(MAX_PATHS, len(paths), f"{norm} paths")
    if not panels:
        return None
    keys = []
    for _, epsilon, paths in panels:
        key = [(", ".join(path[-1].family + path[-1].training[1:]), hue(at)) for at, path in enumerate(paths)]
        brackets = [subject.bracket(epsilon) for path in paths for subject in path]
        if any(proved not in (None, left) for proved, left in brackets):
            key.append(("down to certified", _PROOF | {"color": INK, "marker": ""}))
        keys.append(key)
    with house_style():
        sheet = Sheet(keys, notes)
        for norm, epsilon, paths in panels:
            title = f"{norm} ε = {number(epsilon)}: robust against clean"
            _draw(sheet.panel(title, "clean accuracy (%)", "worst accuracy (%)"), paths, epsilon)
        return sheet.finish()


def _draw(axes: Axes, paths: list[list[Subject]], epsilon: float) -> None:
    marks = []
    for at, path in enumerate(paths):
        points = [(100 * subject.clean, 100 * subject.bracket(epsilon)[1]) for subject in path]
        axes.plot(*zip(*points, strict=True), **hue(at))
        for position in thin(len(path), MAX_ALPHAS):
            subject, (x, y) = path[position], points[position]
            marks.append((x, y, f"α = {number(subject.cell.alpha)}"))
            proved, left = subject.bracket(epsilon)
            if proved is not None and proved < left:
                axes.plot([x, x], [y, 100 * proved], color=hue(at)["color"], markevery=[1], **_PROOF)
    (x0, x1), (y0, y1) = axes.dataLim.intervalx, axes.dataLim.intervaly
    width, height = max(x1 - x0, 1), max(y1 - y0, 5)
    axes.set(xlim=(x0 - width / 10, x1 + width / 4), ylim=(y0 - height / 12, y1 + height / 7))
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        axis.set_ticks([tick for tick in ticks if max(low, 0) <= tick <= min(high, 100)])
    axes.grid(True)
    placed: list[tuple[float, float]] = []
    for x, y, label in marks:  # A label that would overprint another is left to the heat map.
        if all(abs(x - near_x) > width / 5 or abs(y - near_y) > height / 14 for near_x, near_y in placed):
            placed.append((x, y))
            axes.text(x + width / 50, y + height / 40, label, size=8)


def heat_maps(subjects: Sequence[Subject]) -> tuple[list[HeatMap], list[str]]:
    """The maps, and what was left out."""
    found = [(norm, epsilon, family) for norm, epsilon, families in _comparisons(subjects) for family in families]
    return [_heat_map(*each) for each in found[:MAX_MAPS]], left_out(MAX_MAPS, len(found), "heat maps")


def _heat_map(norm: str, epsilon: float, family: list[Subject]) -> HeatMap:
    def tile(subject: Subject | None) -> Tile | None:
        if subject is None:
            return None
        proved, left = subject.bracket(epsilon)
        return Tile(left, percent(left), "" if proved is None else percent(proved), percent(subject.clean))

    trainings, alphas = list(_trainings(family).items()), sorted({subject.cell.alpha for subject in family})[::-1]
    notes = []
    if len(trainings) > MAX_TRAININGS or len(alphas) > MAX_ALPHAS:
        notes.append(f"Thinned from {len(alphas)} α and {len(trainings)} training ε; results.csv has them all.")
    trainings = [trainings[at] for at in thin(len(trainings), MAX_TRAININGS)]
    columns = [{subject.cell.alpha: subject for subject in column} for _, column in trainings]
    rows = [
        (number(alpha), [tile(family[0])] if alpha == 1 else [tile(column.get(alpha)) for column in columns])
        for alpha in (alphas[at] for at in thin(len(alphas), MAX_ALPHAS))
    ]
    names = [f"{NORM_NAMES[trained]} {number(budget)}" for (trained, budget), _ in trainings]
    return HeatMap(f"{', '.join(family[0].family)} at {norm} ε = {number(epsilon)}", names, rows, notes)
