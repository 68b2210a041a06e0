"""The result in a sentence or two."""

from collections.abc import Sequence

from advcli.report.curves import Subject, by_norm, focus
from advcli.report.tables import seeds_note
from advcli.report.text import number, percent, plain
from advcli.results import Results


def answers(results: Results, subjects: Sequence[Subject], varying: Sequence[str] = ()) -> list[str]:
    """One answer for each norm."""
    if keys := plain(", ".join(unlike(results, varying))):
        return [f"The runs may not share one task (they differ in {keys}), so their curves are shown but not ranked."]
    return [_answer(norm, plain(results.unit), group) for norm, group in by_norm(subjects).items()]


def unlike(results: Results, varying: Sequence[str]) -> list[str]:
    """The differences between merged runs that may make it unfair to compare them."""
    keys = [key for key in varying if key.split(".")[0] in ("dataset", "threat", "unit", "run")]
    several = len({record["dataset"] for record in results.records}) > 1
    return list(dict.fromkeys(["dataset"] * several + keys))


def _answer(norm: str, unit: str, group: list[Subject]) -> str:
    epsilon = focus(group)
    if epsilon is None:
        clean = percent(max(subject.clean for subject in group))
        return f"No {norm} ε above 0 was tried on every model. The best clean accuracy is {clean}%."
    best = max(group, key=lambda subject: (subject.bracket(epsilon)[1], subject.bracket(epsilon)[0] or 0))
    where = f"At {norm} ε = {number(epsilon)} (in {unit})"
    seeds = f" ({seeds_note([best]).lower()})" if len(best.cells) > 1 else ""
    if len(group) == 1:
        return f"{where}, the accuracy of {_name(best)} is {_accuracy(best, epsilon)}{seeds}."
    tied = sum(subject.bracket(epsilon)[1] == best.bracket(epsilon)[1] for subject in group) > 1
    rank = f"{'joint ' * tied}best of the {len(group):,} models"
    lead = f"{where}, {_name(best)} does {rank} under attack: its accuracy is {_accuracy(best, epsilon)}{seeds}."
    for other in group:
        if best.cell.alpha < 1 and other.cell.alpha == 1 and other.family == best.family:
            return f"{lead} With ordinary training it is {_accuracy(other, epsilon)}."
    return lead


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
    return f"{found}, against {percent(subject.clean)}% on clean rows"
