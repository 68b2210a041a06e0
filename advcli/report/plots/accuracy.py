"""Accuracy against ε.

Where a panel holds several models, colour and marker tell the model and the line's style tells the method. A model
that has a panel to itself spends the colours on its attacks.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from advcli.report.curves import ModelCurves, by_norm
from advcli.report.plots.figure import INK, Legend, Panel, Plot, Style, draw_panels, series_style
from advcli.report.text import evenly_spaced, number
from advcli.results import describe, grouped

MAX_PANELS = 12
MAX_MODELS = 6  # In a panel: ordinary training, and each of the five kinds of adversarial training.
MAX_ATTACKS = 12
MAX_POINTS = 201
DASHES = ((0, (1, 1.6)), (0, (6, 1.6, 1, 1.6)), (0, (3, 1.4, 1, 1.4, 1, 1.4)))
UNDECIDED_OPACITY, SEEDS_OPACITY = 0.13, 0.32
BAND: Style = {"color": INK, "linewidth": 7, "solid_capstyle": "butt"}  # As the legend shows one.
BASE_RATE: Style = {"color": "#888888", "linewidth": 0.8, "zorder": 1}
WEAKEST: Style = {"linewidth": 2.2, "linestyle": (0, (0.01, 1.8)), "dash_capstyle": "round"}


def draw_accuracy(models: Sequence[ModelCurves], unit_of: Callable[[str], str]) -> Plot:
    norms = [list(_split(group)) for group in by_norm(models).values()]
    groups = [group for own in norms for group in own[: MAX_PANELS // len(norms)]]
    panels = []
    for group in groups:
        title = describe(group[0].cell, seed=False, parts=_title_parts(group))
        panels.append(
            Panel(title, f"ε, in {unit_of(group[0].cell.norm)}", "accuracy (%)", _legend(group), partial(_draw, group))
        )
    notes = []
    if (drawn := len({id(model) for group in groups for model in group})) < len(models):
        notes.append(f"Showing {drawn} of {len(models):,} pairs of model and norm; see results.csv.")
    if any(len(model.attacks) > MAX_ATTACKS for model in models):
        notes.append(f"Showing the first {MAX_ATTACKS} attacks; worst counts them all.")
    if any(len(model.grid) > MAX_POINTS for model in models):
        notes.append(f"Drawn through at most {MAX_POINTS} ε; results.csv has them all.")
    return draw_panels(panels, notes, paired=len(norms[0]) == 2, png=True)


def _split(models: list[ModelCurves]) -> Iterator[list[ModelCurves]]:
    """One norm's models, in as few panels as stay legible."""
    families = grouped(models, lambda model: model.family)
    if len(_attacks(models)) > len(DASHES):
        yield from ([model] for model in models)
    elif len(models) <= 3 or len(families) == len(models):
        yield from _chunks(models)
    else:
        for family in families.values():
            ordinary = [model for model in family if model.cell.training is None]
            hardened = [model for model in family if model.cell.training]
            if len(family) <= MAX_MODELS or not hardened:
                yield from _chunks(family)
                continue
            # A panel compares the kinds of training if there are several, and otherwise α.
            alike = slice(2) if hardened[0].cell.train_attack else slice(1, 2)
            for compared in grouped(hardened, partial(_training_parts, alike)).values():
                yield from _chunks(ordinary + compared)


def _training_parts(parts: slice, model: ModelCurves) -> tuple[str, ...]:
    return model.training[parts]


def _chunks(models: list[ModelCurves]) -> Iterator[list[ModelCurves]]:
    size = math.ceil(len(models) / math.ceil(len(models) / MAX_MODELS))
    return (models[start : start + size] for start in range(0, len(models), size))


def _attacks(group: list[ModelCurves]) -> list[str]:
    return list(dict.fromkeys(attack for model in group for attack in model.attacks))


def _title_parts(group: list[ModelCurves]) -> list[str]:
    """What all the labels share, and a training ε that the legend would repeat many times."""
    shared = [part for part in group[0].label_parts if all(part in model.label_parts for model in group)]
    threats = {part for model in group for part in model.training[1:2]}
    return list(dict.fromkeys([*shared, *threats])) if len(threats) == 1 and len(group) > 3 else shared


def _styles(group: list[ModelCurves], position: int | None) -> dict[str, Style]:
    """By method, for the model at `position` or for the legend. An attack that lies under `worst` is left out."""
    colour = series_style(position) if position is not None and len(group) > 1 else {"color": INK}
    fine = colour | {"linewidth": 1.1, "markersize": 3.5, "markerfacecolor": "white", "markeredgewidth": 0.7}
    styles = {}
    for at, attack in enumerate(_attacks(group)[:MAX_ATTACKS]):
        own_colour = series_style(at) if len(group) == 1 else {}
        styles[attack] = fine | own_colour | {"linestyle": DASHES[at % len(DASHES)], "zorder": 3}
    styles["worst"] = colour | {"linewidth": 1.9}
    drawn = group if position is None else [group[position]]
    if any("certified" in model.accuracy and not model.exact for model in drawn):
        styles["certified"] = fine | {"linestyle": (0, (4, 2))}
    hidden = _same_as_worst(group)
    return {method: style for method, style in styles.items() if method not in hidden}


def _same_as_worst(group: list[ModelCurves]) -> list[str]:
    attacks = _attacks(group)
    return [each for each in attacks if all(model.accuracy.get(each) == model.accuracy["worst"] for model in group)]


def _legend(group: list[ModelCurves]) -> Legend:
    legend = []
    all_exact = all(model.exact for model in group)
    if len(group) > 1:
        for position, model in enumerate(group):
            label = ", ".join(part for part in model.label_parts if part not in _title_parts(group))
            remark = " (exact)" if model.exact and not all_exact else ""
            legend.append(((label or model.family[0]) + remark, _styles(group, position)["worst"]))
    styles = _styles(group, None)
    upper_curve = " = ".join(["exact" if all_exact else "worst", *_same_as_worst(group)])
    for method, style in styles.items():
        legend.append((upper_curve if method == "worst" else method, style))
    if "certified" in styles:
        legend.append(("undecided", BAND | {"alpha": UNDECIDED_OPACITY}))
    if any(curve.varies for model in group for curve in model.accuracy.values()):
        legend.append(("range of seeds", BAND | {"alpha": SEEDS_OPACITY}))
    if unequal := [model for model in group if model.unequal_classes]:
        weakest = ", ".join(dict.fromkeys(model.weakest_class for model in unequal))
        commonest = ", ".join(dict.fromkeys(model.commonest_class for model in unequal))
        legend.append((f"weakest class ({weakest})", WEAKEST | {"color": INK}))
        legend.append((f"base rate (always {commonest})", BASE_RATE))
    return legend


def _draw(group: list[ModelCurves], axes: Axes) -> None:
    for position, model in enumerate(group):
        styles = _styles(group, position)
        colour = styles["worst"]["color"]
        grid = evenly_spaced(model.grid, MAX_POINTS)
        curves = {method: curve for method, curve in model.accuracy.items() if method in styles}
        means = {method: [100 * curve.mean(epsilon) for epsilon in grid] for method, curve in curves.items()}
        for method, curve in curves.items():
            marked = evenly_spaced(range(len(grid)), 13 if method == "worst" else 6)
            axes.plot(grid, means[method], markevery=marked, clip_on=False, **styles[method])
            if curve.varies and (method == "worst" or styles[method]["color"] != colour):
                low, high = ([100 * end(curve.shares[epsilon]) for epsilon in grid] for end in (min, max))
                axes.fill_between(grid, low, high, color=styles[method]["color"], alpha=SEEDS_OPACITY, linewidth=0)
        if "certified" in means:
            axes.fill_between(grid, means["certified"], means["worst"], color=colour, alpha=UNDECIDED_OPACITY, lw=0)
        if model.unequal_classes:
            weakest = model.classes[model.weakest_class]
            axes.plot(grid, [100 * weakest.worst(epsilon) for epsilon in grid], color=colour, clip_on=False, **WEAKEST)
            axes.axhline(100 * model.base_rate, **BASE_RATE)
    _set_ticks(axes, sorted({epsilon for model in group for epsilon in model.grid}), whole=group[0].cell.norm == "l0")


def _set_ticks(axes: Axes, grid: list[float], whole: bool) -> None:
    positive = [epsilon for epsilon in grid if epsilon > 0]
    # On a linear axis, half of such a sweep would crowd into the first fifth.
    if len(positive) > 2 and positive[len(positive) // 2] < positive[-1] / 5 and positive[-1] >= 30 * positive[0]:
        low, high = math.log10(positive[0]), math.log10(positive[-1])
        axes.set_xscale("symlog", linthresh=positive[0], linscale=(high - low) / 8)  # 0 lies a short way to the left.
        powers = [10.0**power for power in range(math.ceil(low), 1 + math.floor(high))]
        axes.set_xticks([0, *powers[:: 1 + len(powers) // 7]])
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=whole))
    axes.xaxis.set_major_formatter(lambda value, _: number(value))
    axes.set(xlim=(0, grid[-1] or 1), ylim=(0, 100), yticks=range(0, 101, 20))
    axes.grid(True)
