"""The headline: the result in a few sentences."""

from collections.abc import Sequence

from advcli.report.allowance import allowance
from advcli.report.curves import Subject, by_norm, focus
from advcli.report.tables import seeds_note
from advcli.report.text import number, percent, plain
from advcli.results import NORM_NAMES, Results


def warnings(results: Results) -> list[str]:
    """The self-checks that undermine the result, which go before it."""
    return [check.text for check in results.self_checks if check.undermines]


def other_checks(results: Results) -> list[str]:
    return [check.text for check in results.self_checks if not check.undermines]


def answers(results: Results, subjects: Sequence[Subject]) -> list[str]:
    """One answer for each norm."""
    if keys := plain(", ".join(unlike(results))):
        return [f"The runs may not share one task (they differ in {keys}), so their curves are shown but not ranked."]
    return [_answer(results, group) for group in by_norm(subjects).values()]


def unlike(results: Results) -> list[str]:
    """The differences between merged runs that may make it unfair to compare them."""
    keys = [key for key in results.varying if key.split(".")[0] in ("dataset", "threat", "unit", "run")]
    if len({record["dataset"] for record in results.records}) > 1 and "dataset" not in keys:
        return ["dataset", *keys]
    return keys


def _answer(results: Results, group: list[Subject]) -> str:
    norm = group[0].cell.norm
    epsilon = focus(group)
    if epsilon is None:
        clean = percent(max(subject.clean for subject in group))
        return f"No {NORM_NAMES[norm]} ε above 0 was tried on every model. The highest clean accuracy is {clean}%."
    where = f"At {NORM_NAMES[norm]} ε = {number(epsilon)} (in {plain(results.unit)})"
    sentences = [f"{where}, {_ranking(group, epsilon)}", allowance(results.columns, norm, epsilon)]
    return " ".join(filter(None, sentences))


def _ranking(group: list[Subject], epsilon: float) -> str:
    if len(group) == 1:
        return f"the accuracy of {_name(group[0])} is {_accuracy(group[0], epsilon)}.{_weakest(group[0], epsilon)}"
    ranked = [subject for subject in group if subject.given_up is None]
    unranked = [subject for subject in group if subject.given_up is not None]
    if not ranked:
        return f"none of the {len(group):,} models is ranked, since each has given up a class."

    best = max(ranked, key=lambda subject: (subject.bracket(epsilon)[1], subject.bracket(epsilon)[0] or 0))
    tied = sum(subject.bracket(epsilon)[1] == best.bracket(epsilon)[1] for subject in ranked) > 1
    if len(ranked) == 1:
        text = f"the accuracy of {_name(best)} is {_accuracy(best, epsilon)}."
    else:
        rank = f"{'joint best' if tied else 'best'} of the {len(ranked):,} models"
        text = f"{_name(best)} does {rank} under attack: its accuracy is {_accuracy(best, epsilon)}."
    text += _weakest(best, epsilon)
    for other in ranked:
        if best.cell.alpha < 1 and other.cell.alpha == 1 and other.family == best.family:
            text += f" With ordinary training the accuracy is {_accuracy(other, epsilon)}."
            break
    if len(unranked) == 1:
        text += f" {_name(unranked[0])} is not ranked, since it has given up class {plain(unranked[0].given_up)}."
    elif unranked:
        text += f" {len(unranked):,} more are not ranked, since each has given up a class."
    return text


def _name(subject: Subject) -> str:
    model, *settings = subject.parts
    return f"{model} ({', '.join(settings)})" if settings else model


def _accuracy(subject: Subject, epsilon: float) -> str:
    proved, left = subject.bracket(epsilon)
    if proved is None:
        found = f"at most {percent(left)}% (nothing was proved)"
    elif proved == left:
        found = f"exactly {percent(left)}%"
    else:
        found = f"at least {percent(proved)}% (proved) and at most {percent(left)}%"
    seeds = f" ({seeds_note([subject]).lower()})" if len(subject.cells) > 1 else ""
    return f"{found}, against {percent(subject.clean)}% on clean rows{seeds}"


def _weakest(subject: Subject, epsilon: float) -> str:
    if not subject.unequal_classes:
        return ""
    weakest = subject.weakest_class
    left = weakest.worst.mean(subject.grid.index(epsilon))
    return (
        f" On its weakest class, {plain(weakest.name)}, it is at most {percent(left)}%."
        f" Always answering {plain(subject.commonest_class.name)} scores {percent(subject.base_rate)}%."
    )
