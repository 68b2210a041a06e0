"""The result in a sentence or two."""

from collections.abc import Sequence

from advcli.report.curves import Subject, by_norm, focus
from advcli.report.tables import seeds_note
from advcli.report.text import count, number, percent, plain
from advcli.results import Results


def answers(results: Results, subjects: Sequence[Subject], varying: Sequence[str] = ()) -> list[str]:
    """One answer for each norm."""
    unlike = [key for key in varying if key.split(".")[0] in ("dataset", "threat")]
    if len({record["dataset"] for record in results.records}) > 1:
        unlike.append("dataset")
    if unlike:
        keys = plain(", ".join(dict.fromkeys(unlike)))
        return [f"These runs differ in their data or threat ({keys}), so their curves are shown but not ranked."]
    return [_answer(norm, plain(results.unit), group) for norm, group in by_norm(subjects).items()]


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
    lead = (
        f"{where}, none of the {count(len(group), 'model')} withstands the attacks better than {_name(best)}: "
        f"its accuracy is {_accuracy(best, epsilon)}{seeds}."
    )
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
