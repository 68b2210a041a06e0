"""Accuracy against ε.

Where a panel holds several models, colour and marker tell the model and the line's style tells the method. A model
that has a panel to itself spends the colours on its attacks.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from advcli.report.curves import ModelCurves, by_norm, short_labels
from advcli.report.plots.figure import INK, OUTLINED, Legend, Panel, Plot, Style, draw_panels, series_style
from advcli.report.text import evenly_spaced, number
from advcli.results import Results, describe, grouped

MAX_GROUPS = 12  # Of models that share their axes. Each has one panel, or two.
MAX_MODELS = 6  # In a group: ordinary training, and each of the five kinds of adversarial training.
MAX_WITH_ATTACKS = 3  # With more models in a panel, single attacks and shaded bands hide how the models compare.
MAX_ATTACKS = 12
MAX_POINTS = 201
MARKER_HEIGHT = 3  # In points of accuracy. A hollow marker any nearer to its heavy line would cover the marker there.
DASHES = ((0, (1, 1.6)), (0, (6, 1.6, 1, 1.6)), (0, (3, 1.4, 1, 1.4, 1, 1.4)))
UNDECIDED_OPACITY, SEEDS_OPACITY = 0.13, 0.32
BAND: Style = {"color": INK, "linewidth": 7, "solid_capstyle": "butt"}  # As the legend shows one.
BASE_RATE: Style = {"color": "#888888", "linewidth": 0.8, "zorder": 1}
WEAKEST: Style = {"linewidth": 1.8, "markersize": 4, "linestyle": (0, (0.01, 1.8)), "dash_capstyle": "round"}


def draw_accuracy(results: Results, models: Sequence[ModelCurves], chosen: Sequence[str] = ()) -> Plot:
    """With `chosen` methods, only those are drawn."""
    having = [model for model in models if not chosen or model.named_curves(chosen)]
    merged = len(results.runs) > 1
    norms = [list(_split(own, chosen, merged)) for own in by_norm(having).values()]
    groups = [group for own in norms for group in own[: MAX_GROUPS // len(norms)]]
    shown = [(group, methods) for group in groups for methods in _methods(group, chosen)]
    panels = []
    for group, methods in shown:
        shared, labels = short_labels(group)
        title = describe(group[0].cell, seed=False, parts=shared)
        xlabel = f"ε, in {results.units[group[0].cell.norm]}"
        ylabel = "certified accuracy (%)" if methods == ["certified"] else "accuracy (%)"
        panels.append(Panel(title, xlabel, ylabel, _legend(group, labels, methods), partial(_draw, group, methods)))
    notes = []
    if (drawn := len({id(model) for group in groups for model in group})) < len(models):
        notes.append(f"Showing {drawn} of {len(models):,} pairs of model and norm; see results.csv.")
    if not chosen and any(len(model.attacks) > MAX_ATTACKS for model in models):
        notes.append(f"Showing the first {MAX_ATTACKS} attacks; worst counts them all.")
    if any(len(model.grid) > MAX_POINTS for model in models):
        notes.append(f"Drawn through at most {MAX_POINTS} ε; results.csv has them all.")
    return draw_panels(panels, notes, paired=len(norms[0]) == 2 or len(shown) > len(groups), png=True)


def _split(models: list[ModelCurves], chosen: Sequence[str], merged: bool) -> Iterator[list[ModelCurves]]:
    """One norm's models, in as few groups as stay legible."""
    families = grouped(models, lambda model: model.family)
    attacks = [attack for attack in _attacks(models) if attack in chosen or not (chosen or merged)]
    if len(attacks) > len(DASHES):
        yield from ([model] for model in models)
    elif merged:  # If one panel cannot hold them all, each compares the runs on one model.
        twins = grouped(models, lambda model: (model.cell.model, model.training)).values()
        if len(models) > MAX_MODELS and len(twins) <= len(models) / 2:
            yield from (chunk for group in twins for chunk in _chunks(group))
        else:
            yield from _chunks(models)
    elif len(models) <= MAX_WITH_ATTACKS or len(families) == len(models):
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


def _methods(group: list[ModelCurves], chosen: Sequence[str]) -> list[list[str]]:
    """Those of each of the group's panels, with the one that gets the heavy line first."""
    if chosen:
        had = [method for method in dict.fromkeys(chosen) if any(method in model.accuracy for model in group)]
        return [sorted(had, key=lambda method: method != "worst")]
    if len(group) > MAX_WITH_ATTACKS:  # Two curves for each of so many models cannot be told apart in grey.
        band = any("certified" in model.accuracy and not model.exact for model in group)
        return [["worst"], ["certified"]] if band else [["worst"]]
    attacks = _attacks(group)
    if len(group) > 1 and len(attacks) > len(DASHES):
        return [["worst", "certified"]]
    return [["worst", *attacks[:MAX_ATTACKS], "certified"]]


def _styles(group: list[ModelCurves], methods: list[str], position: int | None) -> dict[str, Style]:
    """By method, for the model at `position` or for the legend. A curve that lies under the heavy one is left out."""
    colour = series_style(position) if position is not None and len(group) > 1 else {"color": INK}
    fine = colour | {"linewidth": 1.1, "markersize": 3.5, "markerfacecolor": "white", "markeredgewidth": 0.7}
    heavy, *others = methods
    styles = {heavy: colour | OUTLINED | {"linewidth": 1.9 if len(group) <= MAX_WITH_ATTACKS else 1.4}}
    hidden = _same_as_heavy(group, methods)
    for at, attack in enumerate(method for method in others if method != "certified"):
        own_colour = series_style(at) if len(group) == 1 else {}
        if attack not in hidden:
            styles[attack] = fine | own_colour | {"linestyle": DASHES[at % len(DASHES)], "zorder": 3}
    drawn = group if position is None else [group[position]]
    proved = [model for model in drawn if "certified" in model.accuracy and not (heavy == "worst" and model.exact)]
    if "certified" in others and proved:
        styles["certified"] = fine | {"linestyle": (0, (4, 2))}
    return styles


def _same_as_heavy(group: list[ModelCurves], methods: list[str]) -> list[str]:
    heavy, *others = methods
    attacks = [method for method in others if method != "certified"]
    return [each for each in attacks if all(model.accuracy.get(each) == model.accuracy.get(heavy) for model in group)]


def _legend(group: list[ModelCurves], labels: list[str], methods: list[str]) -> Legend:
    heavy, styles = methods[0], _styles(group, methods, None)
    band = heavy == "worst" and "certified" in styles and len(group) <= MAX_WITH_ATTACKS
    legend = []
    if len(group) > 1:
        for position, label in enumerate(labels):
            remark = " (exact)" if band and group[position].exact else ""
            legend.append((label + remark, _styles(group, methods, position)[heavy]))
    name = "exact" if heavy == "worst" and all(model.exact for model in group) else heavy
    legend.append((" = ".join([name, *_same_as_heavy(group, methods)]), styles.pop(heavy)))
    legend += styles.items()
    if band:
        legend.append(("undecided", BAND | {"alpha": UNDECIDED_OPACITY}))
    if any(model.accuracy[each].varies for model in group for each in methods if each in model.accuracy):
        legend.append(("range of seeds", BAND | {"alpha": SEEDS_OPACITY}))
    if heavy == "worst" and (unequal := [model for model in group if model.unequal_classes]):
        weakest = ", ".join(dict.fromkeys(model.weakest_class for model in unequal))
        commonest = ", ".join(dict.fromkeys(model.commonest_class for model in unequal))
        legend.append((f"weakest class ({weakest})", WEAKEST | {"color": INK}))
        legend.append((f"base rate (always {commonest})", BASE_RATE))
    return legend


def _draw(group: list[ModelCurves], methods: list[str], axes: Axes) -> None:
    heavy = methods[0]
    for position, model in enumerate(group):
        styles = _styles(group, methods, position)
        colour = styles[heavy]["color"]
        grid = evenly_spaced(model.grid, MAX_POINTS)
        curves = {method: curve for method, curve in model.accuracy.items() if method in styles}
        means = {method: [100 * curve.mean(epsilon) for epsilon in grid] for method, curve in curves.items()}
        for method, curve in curves.items():
            marked = evenly_spaced(range(len(grid)), 13 if method == heavy else 6)
            if method != heavy and heavy in means and len(group) > 1:
                marked = [at for at in marked if abs(means[method][at] - means[heavy][at]) >= MARKER_HEIGHT]
            axes.plot(grid, means[method], markevery=marked, clip_on=False, **styles[method])
            if curve.varies and (method == heavy or styles[method]["color"] != colour):
                low, high = ([100 * end(curve.shares[epsilon]) for epsilon in grid] for end in (min, max))
                axes.fill_between(grid, low, high, color=styles[method]["color"], alpha=SEEDS_OPACITY, linewidth=0)
        if {"certified", "worst"} <= means.keys() and len(group) <= MAX_WITH_ATTACKS:
            axes.fill_between(grid, means["certified"], means["worst"], color=colour, alpha=UNDECIDED_OPACITY, lw=0)
        if heavy == "worst" and model.unequal_classes:
            weakest = model.classes[model.weakest_class]
            marker: Style = {"marker": styles[heavy].get("marker"), "markevery": evenly_spaced(range(len(grid)), 6)}
            shares = [100 * weakest.worst(epsilon) for epsilon in grid]
            axes.plot(grid, shares, color=colour, clip_on=False, **WEAKEST | marker)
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
