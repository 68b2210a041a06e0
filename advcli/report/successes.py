"""What the attackers win, in words for a committee and as tables."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from advcli.report.curves import ModelCurves, by_grid, by_norm
from advcli.report.tables import MAX_IN_FULL, TextTable
from advcli.report.text import class_name, evenly_spaced, feature, joined, left_out, number, numbers, plain, shorten
from advcli.results import NORM_NAMES, ColumnChange, Results, Successes

MAX_TOLD = 6  # Models, in each norm, that get a paragraph and a table of changes.
MAX_NAMED = 3  # Columns, and further ε, in a paragraph.
MAX_EPSILONS = 6
COUNTS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def _of_first_seeds(models: Sequence[ModelCurves]) -> list[tuple[ModelCurves, Successes]]:
    return [(model, model.successes) for model in models if model.successes]


def sentences(models: Sequence[ModelCurves]) -> list[list[str]]:
    """Those of a paragraph for each of a few models of one norm."""
    return [list(_sentences(model, won)) for model, won in evenly_spaced(_of_first_seeds(models), MAX_TOLD)]


def _sentences(model: ModelCurves, won: Successes) -> Iterator[str]:
    """Of the 70 `bad` rows that logistic gets right, 50 (71%) are taken for `good` after changing one column."""
    name = model.name_in_sentence + (f" under seed {model.cell.seed}" if len(model.cells) > 1 else "")
    kind = f"{_classes(model.attackers, 'and')} " if model.attackers else ""
    if not won.rows:
        yield f"{name} gets none of the {kind}rows right, so they need no attack."
        return
    right = f"{won.rows:,} {kind}{'row' if won.rows == 1 else 'rows'} that {name} gets right"
    broken = f"{_broken(won, won.epsilon)} {'is' if won.unproved[won.epsilon] <= 1 else 'are'}"
    rival = _classes(won.rivals, "or") if won.rivals else "another class"
    yield f"Of the {right}, {broken} taken for {rival} {_effort(model.run, won, won.epsilon)}."
    if used := [f"{_name(change)} ({change.rows:,})" for change in won.changes[:MAX_NAMED]]:
        yield f"The most used {'is' if len(used) == 1 else 'are'} {joined(used, 'and')}."
    steps = pairwise(epsilon for epsilon in won.broken if epsilon >= won.epsilon and won.cell.norm == "l0")
    if more := [f"with {_count(to)}, {_broken(won, to)}" for at, to in steps if won.broken[at] < won.rows]:
        yield f"{'; '.join(more[: MAX_NAMED - 1]).capitalize()}."


def _classes(names: Sequence[str], word: str) -> str:
    shown = [class_name(name) for name in names[:MAX_NAMED]]
    return joined([*shown, f"{len(names) - MAX_NAMED:,} more"] if len(names) > MAX_NAMED else shown, word)


def _broken(won: Successes, epsilon: float) -> str:
    broken, most = won.broken[epsilon], won.unproved[epsilon]
    if most == broken:
        return f"{broken:,} ({_rate(broken, won.rows)}%)" if broken else "none"
    if most == won.rows:  # Nothing was proved.
        return f"at least {broken:,} ({_rate(broken, won.rows)}%)"
    return f"between {broken:,} and {most:,} ({_rate(broken, won.rows)}–{_rate(most, won.rows)}%)"


def _rate(broken: int, rows: int) -> str:
    """Only none reads 0, and only all 100."""
    share = 100 * broken / rows
    if 0 < share < 0.5:
        return "<1"
    return ">99" if 99.5 <= share < 100 else f"{share:.0f}"


def _count(epsilon: float) -> str:
    return COUNTS[int(epsilon)] if epsilon < len(COUNTS) else f"{epsilon:,.0f}"


def _effort(results: Results, won: Successes, epsilon: float) -> str:
    if won.cell.norm != "l0":
        return f"within {NORM_NAMES[won.cell.norm]} ε = {number(epsilon)}"
    things = results.units["l0"].removeprefix("changed ")
    return f"after changing {'one ' + things[:-1] if epsilon == 1 else f'up to {_count(epsilon)} {things}'}"


def _name(change: ColumnChange) -> str:
    return shorten(feature(change.name), 40)


def rate_tables(results: Results, models: Sequence[ModelCurves]) -> list[TextTable]:
    """For each norm, the success rate against ε."""
    tables = []
    for norm, group in by_grid(models):
        if found := [(model, won) for model, won in _of_first_seeds(group) if won.rows]:
            epsilons = evenly_spaced(found[0][0].grid, MAX_EPSILONS + 1)[1:]
            rows = [
                (model.label, f"{won.rows:,}", *(_rates(won, epsilon) for epsilon in epsilons))
                for model, won in found[:MAX_IN_FULL]
            ]
            notes = ["Among the rows that attack and are right when clean."]
            if any(won.broken != won.unproved for _, won in found):
                notes.append("A range runs from what was found to what was not ruled out.")
            notes += ["For the first seed."] if len(found[0][0].cells) > 1 else []
            notes += left_out(MAX_IN_FULL, len(found), "models")
            title = f"{norm} success rate (%) against ε, in {plain(results.units[group[0].cell.norm])}"
            tables.append(TextTable(title, ("model", "rows", *numbers(epsilons)), rows, notes))
    return tables


def _rates(won: Successes, epsilon: float) -> str:
    ends = (_rate(counts[epsilon], won.rows) for counts in (won.broken, won.unproved))
    return "–".join(dict.fromkeys(ends))


def change_tables(models: Sequence[ModelCurves]) -> list[TextTable]:
    """For a few models of each norm, the columns that the examples use and how."""
    tables = []
    for group in by_norm(models).values():
        for model, won in evenly_spaced(_of_first_seeds(group), MAX_TOLD):
            rows = [(_name(change), f"{change.rows:,}", _typical(change)) for change in won.changes]
            title = f"Changes that fool {model.first_seed_label}, at ε = {number(won.epsilon)}"
            if rows:
                tables.append(TextTable(title, ("column", "rows", "typical change"), rows))
    return tables


def _typical(change: ColumnChange) -> str:
    if change.typical is None:
        text = "to a rare category"
    elif isinstance(change.typical, str):
        text = f"to {shorten(plain(change.typical), 40) or 'another category'}"
    else:
        text = f"{'up' if change.typical > 0 else 'down'} by {abs(change.typical):,.12g}"
    return text if change.typical_rows == change.rows else f"{text} ({change.typical_rows:,} of them)"
