"""Accuracy against ε.

Where a panel holds several models, colour and marker tell the model and the line's style tells the method. A model
that has a panel to itself spends the colours on its attacks.
"""

import math
from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from advcli.report.canvas import INK, Drawing, Key, Sheet, Style, house_style, hue, swatch
from advcli.report.curves import CERTIFIED, WORST, Subject, by_norm
from advcli.report.text import number, thin
from advcli.results import describe, grouped

MAX_PANELS = 12
MAX_MODELS = 5  # In a panel.
MAX_ATTACKS = 12
MAX_POINTS = 201
DASHES = ((0, (1, 1.6)), (0, (6, 1.6, 1, 1.6)), (0, (3, 1.4, 1, 1.4, 1, 1.4)))
OPEN, SEEDS = 0.13, 0.32  # The bands' opacities.
BASE_RATE: Style = {"color": "#888888", "linewidth": 0.8, "zorder": 1}
WEAKEST: Style = {"linewidth": 2.2, "linestyle": (0, (0.01, 1.8)), "dash_capstyle": "round", "marker": ""}

Panel = list[Subject]


def draw_accuracy(subjects: Sequence[Subject], unit: str) -> Drawing:
    norms = [list(_split(group)) for group in by_norm(subjects).values()]
    panels = [panel for group in norms for panel in group[: MAX_PANELS // len(norms)]]
    with house_style():
        sheet = Sheet([_key(panel) for panel in panels], list(_omissions(subjects, panels)), paired=len(norms[0]) == 2)
        for panel in panels:
            axes = sheet.panel(describe(panel[0].cell, False, _shared(panel)), f"ε, in {unit}", "accuracy (%)")
            for position, subject in enumerate(panel):
                styles = _styles(panel, position)
                _draw(axes, subject, {method: styles[method] for method in styles if not _hidden(panel, method)})
            _frame(axes, sorted({epsilon for subject in panel for epsilon in subject.grid}))
        return sheet.finish(png=True)


def _split(group: list[Subject]) -> Iterator[Panel]:
    """One norm's subjects, in as few panels as stay legible."""
    families = grouped(group, lambda subject: subject.family)
    if len(_attacks(group)) > len(DASHES):
        yield from ([subject] for subject in group)
    elif len(group) <= 3 or len(families) == len(group):
        yield from _chunks(group)
    else:
        for family in families.values():
            ordinary = [subject for subject in family if subject.cell.alpha == 1]
            hardened = [subject for subject in family if subject.cell.alpha < 1]
            if len(family) <= MAX_MODELS or not hardened:
                yield from _chunks(family)
                continue
            for alike in grouped(hardened, lambda subject: subject.training[1:]).values():
                yield from _chunks(ordinary + alike)


def _chunks(group: list[Subject]) -> Iterator[Panel]:
    panels = -(-len(group) // MAX_MODELS)
    size = -(-len(group) // panels)
    return (group[start : start + size] for start in range(0, len(group), size))


def _omissions(subjects: Sequence[Subject], panels: list[Panel]) -> Iterator[str]:
    drawn = len({id(subject) for panel in panels for subject in panel})
    if drawn < len(subjects):
        yield f"Showing {drawn} of {len(subjects):,} pairs of model and norm; see results.csv."
    if any(len(subject.attacks) > MAX_ATTACKS for subject in subjects):
        yield f"Showing the first {MAX_ATTACKS} attacks; worst counts them all."
    if any(len(subject.grid) > MAX_POINTS for subject in subjects):
        yield f"Drawn through at most {MAX_POINTS} ε; results.csv has them all."


def _attacks(panel: Panel) -> list[str]:
    return list(dict.fromkeys(attack for subject in panel for attack in subject.attacks))


def _shared(panel: Panel) -> list[str]:
    """The parts of the labels that go in the title, with a training ε that the key would repeat many times."""
    shared = [part for part in panel[0].parts if all(part in subject.parts for subject in panel)]
    budgets = {part for subject in panel for part in subject.training[1:]}
    return list(dict.fromkeys([*shared, *budgets])) if len(budgets) == 1 and len(panel) > 3 else shared


def _styles(panel: Panel, position: int | None) -> dict[str, Style]:
    """By method, for the subject at `position`, or for the key."""
    tint = hue(position) if position is not None and len(panel) > 1 else {"color": INK}
    thin_line = tint | {"linewidth": 1.1, "markersize": 3.5, "markerfacecolor": "white", "markeredgewidth": 0.7}
    attacks = {
        attack: thin_line | {"linestyle": DASHES[at % len(DASHES)], "zorder": 3} | (hue(at) if len(panel) == 1 else {})
        for at, attack in enumerate(_attacks(panel)[:MAX_ATTACKS])
    }
    return attacks | {WORST: tint | {"linewidth": 1.9}, CERTIFIED: thin_line | {"linestyle": (0, (4, 2))}}


def _key(panel: Panel) -> Key:
    key: list[tuple[str, Style]] = []
    if len(panel) > 1:
        shared = _shared(panel)
        for position, subject in enumerate(panel):
            label = ", ".join(part for part in subject.parts if part not in shared)
            key.append((label or subject.parts[0], _styles(panel, position)[WORST]))
    key.append(("", {}))
    methods = {method for subject in panel for method in subject.accuracy}
    styles = {method: style for method, style in _styles(panel, None).items() if method in methods}
    same = [method for method in styles if _hidden(panel, method)]
    key += [
        (" = ".join([WORST, *same]) if method == WORST else method, style)
        for method, style in styles.items()
        if method not in same
    ]
    if CERTIFIED in methods and CERTIFIED not in same:
        key.append(("open", swatch(OPEN)))
    if any(curve.varies for subject in panel for curve in subject.accuracy.values()):
        key.append(("range of seeds", swatch(SEEDS)))
    if unequal := [subject for subject in panel if subject.unequal_classes]:
        weakest = ", ".join(dict.fromkeys(subject.weakest_class.name for subject in unequal))
        commonest = ", ".join(dict.fromkeys(subject.commonest_class.name for subject in unequal))
        key.append((f"worst on the weakest class ({weakest})", WEAKEST | {"color": INK}))
        key.append((f"base rate (always {commonest})", BASE_RATE))
    return key


def _hidden(panel: Panel, method: str) -> bool:
    """Whether a method's lines all lie under those of `worst`."""
    return method != WORST and all(subject.accuracy.get(method) == subject.accuracy[WORST] for subject in panel)


def _draw(axes: Axes, subject: Subject, styles: dict[str, Style]) -> None:
    shown = thin(len(subject.grid), MAX_POINTS)
    grid = [subject.grid[at] for at in shown]
    curves = {method: curve for method, curve in subject.accuracy.items() if method in styles}
    means = {method: [100 * curve.mean(at) for at in shown] for method, curve in curves.items()}
    for method, curve in curves.items():
        style = styles[method]
        axes.plot(grid, means[method], markevery=thin(len(grid), 13 if method == WORST else 6), clip_on=False, **style)
        if curve.varies and (method == WORST or style["color"] != styles[WORST]["color"]):
            low, high = ([100 * end(curve.shares[at]) for at in shown] for end in (min, max))
            axes.fill_between(grid, low, high, color=style["color"], alpha=SEEDS, linewidth=0)
    if CERTIFIED in means:
        colour = styles[WORST]["color"]
        axes.fill_between(grid, means[CERTIFIED], means[WORST], color=colour, alpha=OPEN, linewidth=0)
    if subject.unequal_classes:
        weakest = [100 * subject.weakest_class.worst.mean(at) for at in shown]
        axes.plot(grid, weakest, color=styles[WORST]["color"], clip_on=False, **WEAKEST)
        axes.axhline(100 * subject.base_rate, **BASE_RATE)


def _frame(axes: Axes, grid: list[float]) -> None:
    positive = [epsilon for epsilon in grid if epsilon > 0]
    if len(positive) > 2 and positive[len(positive) // 2] < positive[-1] / 5 and positive[-1] >= 30 * positive[0]:
        # A logarithmic axis, with 0 a short way to the left of the first ε.
        decades = math.log10(positive[-1] / positive[0])
        axes.set_xscale("symlog", linthresh=positive[0], linscale=decades / 8)
        powers = [
            10.0**power for power in range(math.ceil(math.log10(positive[0])), 1 + math.floor(math.log10(grid[-1])))
        ]
        axes.set_xticks([0, *powers[:: 1 + len(powers) // 7]])
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axes.set(xlim=(0, grid[-1] or 1), ylim=(0, 100), yticks=range(0, 101, 20))
    axes.grid(True)
