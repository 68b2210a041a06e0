"""The page's words, explained for a reader who has not seen the manual."""

from collections.abc import Iterator, Sequence

from advcli.report.curves import ModelCurves, by_norm
from advcli.results import Results

_NORMS = {
    "L∞": "Every value of a row may change by up to ε.",
    "L2": "The changes to a row's values, taken as a straight-line distance, may come to ε.",
    "L1": "The sizes of the changes to a row's values may add up to ε.",
    "L0": "Up to ε of a row's values may change.",
}


def glossary(results: Results, models: Sequence[ModelCurves]) -> Iterator[tuple[str, str]]:
    """Only the words that these results use. Gates and self-checks say `worst` and `certified` of exact curves too."""
    verdicts = " ".join([*results.checks, *(gate.name for gate in results.gates)])
    yield "ε", "The attacker's budget: how much each test row may be changed. At 0 the rows are clean, or unchanged."
    yield from ((norm, _NORMS[norm]) for norm in by_norm(models))
    yield "broken", "A row is broken when a change within ε makes the model get it wrong."
    if attacks := list(dict.fromkeys(attack for model in models for attack in model.attacks)):
        named = ", ".join(attacks[:3]) + (", …" if attacks[3:] else "")
        yield (
            named,
            "An attack is one way to look for such a change. It can miss some, so its accuracy may be too high.",
        )
    if any(model.exact for model in models):
        yield "exact", "The true accuracy within ε: each row was either broken, or proved to be unbreakable."
    if "worst" in verdicts or not all(model.exact for model in models):
        yield "worst", "The share of rows that no attack broke. The true accuracy is no higher."
    band = any("certified" in model.accuracy and not model.exact for model in models)
    if band or "certified" in verdicts:
        yield (
            "certified",
            "The share of rows that are proved to be unbreakable within ε. The true accuracy is no lower.",
        )
    if band:
        yield "undecided", "Rows that were neither broken nor proved."
    if any(model.cell.training for model in models):
        yield "α", "The weight of clean rows in training; the rest goes to attacked rows. 1 is ordinary training."
        yield "train ε", "The attacker's budget during that training."
    if any(model.unequal_classes for model in models):
        yield "base rate", "The accuracy of always answering the commonest class, which no attack can lower."
