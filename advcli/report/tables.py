"""The tables as rows of text, which the terminal, Markdown and the page each lay out in their own way."""

import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from advcli.report.curves import ModelCurves, SweepCurve, by_grid, by_norm
from advcli.report.text import count, evenly_spaced, feature, joined, left_out, number, numbers, percent, plain, shorten
from advcli.results import NORM_NAMES, Gate, Results

# What a reader can still take in. The CSV files hold everything.
MAX_TABLES = 24
MAX_ROWS = 250
MAX_EPSILONS = 21
MAX_IN_FULL = 24  # With more models than this, a table has one line for each.

_SUMMARY_COLUMNS = {
    "median ε": "Median ε is the first at which half the rows are wrong.",
    "area %": "Area is the mean accuracy under attack, from ε = 0 to the last.",
    "undecided": "Undecided is the most rows, at any one ε, that no attack broke and no proof covers.",
    "sensitivity": "Sensitivity is how far ε = 1 can cut the right class's lead in a linear model's scores.",
}
_NUMERIC = re.compile(r"[-+−±–<>\d.,%e]*")

TextRow = tuple[str, ...]


@dataclass(frozen=True)
class TextTable:
    """A row of one cell is a heading for the rows below it."""

    title: str
    header: TextRow
    rows: Sequence[TextRow]
    notes: Sequence[str] = ()

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold only numbers. They are set flush right and never wrapped."""
        full = [row for row in self.rows if len(row) == len(self.header)]
        return [all(_NUMERIC.fullmatch(row[column]) for row in full) for column in range(len(self.header))]


def plain_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> TextTable:
    return TextTable(plain(title), tuple(map(plain, header)), [tuple(map(plain, row)) for row in rows])


def sweep_tables(
    results: Results, models: Sequence[ModelCurves], fits: Callable[[TextTable], bool] = lambda table: True
) -> list[TextTable]:
    """Accuracy against ε, and then the targets hit: a table for each norm and grid, with as many ε as fit."""
    targeted = [model for model in models if model.target_hits]
    tables = []
    for quantity, own, build in (("accuracy", models, _accuracy_rows), ("targets hit", targeted, _target_rows)):
        groups = by_grid(own)
        for position, (_, group) in enumerate(groups[:MAX_TABLES], 1):
            title = _sweep_title(results, group, quantity)
            more = left_out(position, len(groups), "tables") if position == MAX_TABLES else []
            grid = group[0].grid
            for most in range(max(min(len(grid), MAX_EPSILONS), 2), 1, -1):
                shown = evenly_spaced(grid, most)
                rows, notes = build(group[:MAX_ROWS], shown)
                notes += _models_notes(group) + more
                if len(shown) < len(grid):
                    notes.append(f"Showing {len(shown)} of {len(grid):,} ε; results.csv has them all.")
                table = TextTable(title, ("ε", *numbers(shown)), rows, notes)
                if fits(table):
                    break
            tables.append(table)
    return tables


def method_table(
    results: Results, group: list[ModelCurves], epsilons: list[float], methods: Sequence[str]
) -> TextTable:
    """Models of one grid, with a line for each of `methods`, or else the lines of their sweep table."""
    if methods:
        blocks = ([(model.label,), *_lines(model.named_curves(methods), epsilons)] for model in group[:MAX_ROWS])
        rows, notes = [row for block in blocks for row in block], list[str]()
    else:
        rows, notes = _accuracy_rows(group[:MAX_ROWS], epsilons)
    notes += _models_notes(group)
    return TextTable(_sweep_title(results, group, "accuracy"), ("ε", *numbers(epsilons)), rows, notes)


def _sweep_title(results: Results, group: list[ModelCurves], quantity: str) -> str:
    norm = group[0].cell.norm
    return f"{NORM_NAMES[norm]} {quantity} (%) against ε, in {plain(results.units[norm])}"


def _models_notes(group: list[ModelCurves]) -> list[str]:
    seeds = _seeds_note(group, ", with the standard deviation below it where they differ")
    return left_out(MAX_ROWS, len(group), "models") + seeds


def _accuracy_rows(group: list[ModelCurves], epsilons: list[float]) -> tuple[list[TextRow], list[str]]:
    """The rows, and notes on them."""
    rows: list[TextRow] = []
    shown = "the exact curves" if all(model.exact for model in group) else "worst, the upper curve"
    notes = [f"Showing only {shown}; results.csv has every method."] if len(group) > MAX_IN_FULL else []
    base_rates = {}
    run_on_all = [attack for attack in group[0].attacks if all(attack in model.accuracy for model in group)]
    folded: dict[tuple[str, str], None] = {}
    for model in group:
        if len(group) > MAX_IN_FULL:
            rows += _lines({model.label: model.accuracy["worst"]}, epsilons)
        else:
            repeats = [attack for attack in run_on_all if model.accuracy[attack] == model.accuracy["worst"]]
            folded |= {(attack, "exact" if model.exact else "worst"): None for attack in repeats}
            methods = [method for method in model.accuracy if method not in repeats]
            rows += [(model.label,), *_lines(model.named_curves(methods), epsilons)]
        if model.unequal_classes:
            weakest = model.weakest_class
            rows += _lines({f"class {weakest}": model.classes[weakest].accuracy["worst"]}, epsilons)
            base_rates[model.commonest_class, model.base_rate] = [percent(model.base_rate)] * len(epsilons)
    if folded:
        attacks, curves = (joined(list(dict.fromkeys(map(plain, names))), "or") for names in zip(*folded, strict=True))
        notes.append(f"Where {attacks} has no line, it equals {curves}.")
    if base_rates:
        rows.append(("base rate",))
        rows += [(f"always {shorten(plain(name), 100)}", *cells) for (name, _), cells in base_rates.items()]
        notes.append("The classes are unequal. A class line is the model's weakest class under attack.")
    return rows, notes


def _target_rows(group: list[ModelCurves], epsilons: list[float]) -> tuple[list[TextRow], list[str]]:
    rows = [row for model in group for row in [(model.label,), *_lines(model.target_hits, epsilons)]]
    return rows, ["The share predicted as the target, among the rows of other classes."]


def _lines(curves: Mapping[str, SweepCurve], epsilons: list[float]) -> Iterator[TextRow]:
    for name, curve in curves.items():
        yield (shorten(plain(name), 200), *(percent(curve.mean(epsilon)) for epsilon in epsilons))
        if curve.varies:
            yield ("± sd", *(f"{100 * statistics.stdev(curve.shares[epsilon]):.1f}" for epsilon in epsilons))


def _seeds_note(models: Sequence[ModelCurves], detail: str) -> list[str]:
    counts = {len(model.cells) for model in models}
    up_to = "up to " if len(counts) > 1 else ""
    return [f"The mean over {up_to}{max(counts)} seeds{detail}."] if max(counts) > 1 else []


def summary_tables(models: Sequence[ModelCurves]) -> list[TextTable]:
    """For each norm, a line for each model."""
    tables = []
    for norm, group in by_norm(model for model in models if model.summaries).items():
        lines = [_summary(model) for model in group[:MAX_ROWS]]
        header = tuple(column for column in lines[0] if any(line[column] for line in lines))
        rows = [tuple(line[column] for column in header) for line in lines]
        notes = [" ".join(_SUMMARY_COLUMNS[column] for column in header if column in _SUMMARY_COLUMNS)]
        if len({model.grid for model in group}) > 1:
            notes.append("The runs tried different ε, so their median ε and areas do not compare.")
        notes += _seeds_note(group, "; the range of median ε" if "median ε" in header else "")
        notes += left_out(MAX_ROWS, len(group), "models")
        tables.append(TextTable(f"{norm} summary", header, rows, notes))
    return tables


def _summary(model: ModelCurves) -> dict[str, str]:
    seeds = model.summaries
    dual_norms = [seed.dual_norm for seed in seeds if seed.dual_norm is not None]
    return {
        "model": model.label,
        "clean %": percent(model.clean),
        "median ε": _median_epsilon(model),
        "area %": percent(statistics.fmean(seed.area for seed in seeds)),
        "undecided": str(max((seed.open_rows for seed in seeds if seed.open_rows), default="")),
        "sensitivity": number(statistics.fmean(dual_norms), 3) if dual_norms else "",
    }


def _median_epsilon(model: ModelCurves) -> str:
    """Its range over the seeds. Where some rows never attack, half of all rows is no landmark, so it is left out."""
    if model.attackers:
        return ""
    medians = [seed.median_epsilon for seed in model.summaries]
    ends = [number(median, 3) for median in sorted(median for median in medians if median is not None)]
    if None in medians:
        ends.append(f">{number(model.grid[-1], 3)}")
    return ends[0] if ends[0] == ends[-1] else f"{ends[0]}–{ends[-1]}"


def feature_tables(models: Sequence[ModelCurves]) -> list[TextTable]:
    """The linear models' most sensitive features, for the first seed."""
    tables = []
    for norm, group in by_norm(model for model in models if model.sensitive_features).items():
        rows = [(model.label, _largest(model.sensitive_features)) for model in group[:MAX_IN_FULL]]
        header = ("model", "features (share of the sensitivity)")
        notes = left_out(MAX_IN_FULL, len(group), "models")
        tables.append(TextTable(f"{norm} most sensitive features", header, rows, notes))
    return tables


def _largest(shares: Sequence[tuple[str, float]]) -> str:
    named = [(shorten(feature(name), 40), share) for name, share in shares[:3] if share > shares[0][1] / 100]
    return ", ".join(f"{name} ({share:.0%})" if share >= 0.01 else f"{name} ({share:.2%})" for name, share in named)


def gate_tables(gates: Sequence[Gate]) -> list[TextTable]:
    """One table, or none without gates. The failures come first, so that none is left out for a pass."""
    if not gates:
        return []
    rows = [
        ("pass" if gate.passed else "FAIL", plain(gate.name), plain(gate.detail))
        for gate in sorted(gates, key=lambda gate: gate.passed)[:MAX_ROWS]
    ]
    failed = sum(not gate.passed for gate in gates)
    title = f"{failed} of {count(len(gates), 'gate')} failed" if failed else f"{count(len(gates), 'gate')} passed"
    return [TextTable(title, ("verdict", "gate", "detail"), rows, left_out(MAX_ROWS, len(gates), "gates"))]
