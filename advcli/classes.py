"""What a model's accuracy on each class says about it, which its overall accuracy can hide."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from advcli.results import Cell, Record, SelfCheck, cell_of, describe, grouped

FEWEST_ROWS = 5  # Missing every row of a smaller class can be bad luck.


@dataclass(frozen=True)
class ClassCount:
    """A class's test rows, and how many of them a model gets right when nothing is changed."""

    name: str
    rows: int
    correct: int


def clean_counts(class_records: Iterable[Record]) -> dict[Cell, list[ClassCount]]:
    clean = (record for record in class_records if record["method"] == "worst" and record["epsilon"] == 0)
    return {
        cell: [ClassCount(record["class"], record["rows"], record["correct"]) for record in records]
        for cell, records in grouped(clean, cell_of).items()
    }


def one_class_only(counts: Sequence[ClassCount]) -> str | None:
    """If the rows have several classes and the model is right on at most one of them, the words that say so."""
    right = [count for count in counts if count.correct]
    if len(counts) < 2 or len(right) > 1:
        return None
    if not right:
        return "gets no test row right"
    if right[0].correct == right[0].rows:
        return f"in effect predicts only `{right[0].name}`"
    return f"gets no test row right outside class `{right[0].name}`"


def given_up(counts: Sequence[ClassCount]) -> ClassCount | None:
    """The weakest class on which the model does less than a quarter as well as a guess at random would."""
    if len(counts) < 2:
        return None
    judged = counts if one_class_only(counts) else [count for count in counts if count.rows >= FEWEST_ROWS]
    lost = [count for count in judged if 4 * len(counts) * count.correct < count.rows]
    return min(lost, key=lambda count: count.correct / count.rows, default=None)


def class_checks(class_records: Iterable[Record]) -> list[SelfCheck]:
    """The self-checks that need only the counts. Each kind is spelled out for the first model that it concerns."""
    found = [check for cell, counts in clean_counts(class_records).items() for check in _checks(describe(cell), counts)]
    checks = []
    for (_, first), *others in grouped(found, lambda check: check[0]).values():
        checks.append(first.likewise(len(others)))
    return checks


def _checks(model: str, counts: Sequence[ClassCount]) -> Iterator[tuple[str, SelfCheck]]:
    rows = sum(count.rows for count in counts)
    correct = sum(count.correct for count in counts)
    commonest = max(counts, key=lambda count: count.rows)
    advice = "Look at each class, and check that the model fits the data: its columns, their scale, and its outputs."
    if correct and (fault := one_class_only(counts)):
        yield "one class", SelfCheck(f"{model} {fault}, which looks robust and is of no use.", undermines=True)
    if len(counts) == 1 and not correct:
        yield "none right", SelfCheck(f"{model} gets no test row right. {advice}", undermines=True)
    if len(counts) > 1 and correct <= commonest.rows:
        text = (
            f"For {model}, clean accuracy is no better than always answering the commonest class: "
            f"{correct / rows:.1%} against {commonest.rows / rows:.1%} for `{commonest.name}`. {advice}"
        )
        yield "base rate", SelfCheck(text, undermines=True)
    if not one_class_only(counts) and (lost := given_up(counts)):
        text = f"{model} has given up class `{lost.name}`: it gets {lost.correct} of its {lost.rows} clean rows right."
        yield "given up", SelfCheck(text)
