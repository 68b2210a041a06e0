"""The result in a few sentences."""

from collections.abc import Iterator, Sequence

from advcli.report import successes
from advcli.report.allowance import allowance
from advcli.report.curves import ModelCurves, by_norm, comparison_epsilon
from advcli.report.text import class_name, count, joined, number, percent, percents, plain
from advcli.results import NORM_NAMES, Results


def title(results: Results) -> str:
    """The run's name and its data."""
    data = {(record["dataset"], record["rows"]) for record in results.records}
    if len(data) != 1:
        return plain(results.name)
    dataset, rows = data.pop()
    source = "" if dataset == results.name else f"{dataset}, "
    return plain(f"{results.name}: {source}{count(rows, 'test row')}")


def warnings(results: Results) -> list[str]:
    """The self-checks that undermine the result, which go before it."""
    return [check.text for check in results.self_checks if check.undermines]


def other_checks(results: Results) -> list[str]:
    return [check.text for check in results.self_checks if not check.undermines]


def how_to_read(models: Sequence[ModelCurves]) -> list[str]:
    """What to make of the curves that are not exact."""
    notes = []
    if banded := [model for model in models if "certified" in model.accuracy and not model.exact]:
        notes.append("The truth lies between worst (what no attack broke) and certified (proved).")
        stuck = [model for model in banded if not all(seed.searchable for seed in model.summaries)]
        if len(stuck) < len(banded):
            notes.append("To narrow that band, use `certify: exact`, or raise its `effort`.")
        if names := list(dict.fromkeys(model.family[0] for model in stuck)):
            notes.append(
                f"For {joined(names, 'and')}, advcli has no stronger proof, so a longer search would not help."
            )
    if any("certified" not in model.accuracy for model in models):
        notes.append("Where nothing was certified, the truth may lie below worst (what no attack broke).")
    return notes


def answers(results: Results, models: Sequence[ModelCurves]) -> list[str]:
    """The headline, which is one sentence, and then paragraphs for each norm."""
    norms = by_norm(models).values()
    differences = [key for key in results.varying if key.split(".")[0] in ("dataset", "threat", "unit", "run")]
    if len({record["dataset"] for record in results.records}) > 1:
        differences.insert(0, "dataset")
    if keys := plain(", ".join(differences)):
        lead = f"The runs may not share one task (they differ in {keys}), so their curves are shown but not ranked."
        paragraphs = [[lead], *(told for group in norms for told in successes.sentences(group))]
    else:
        paragraphs = [paragraph for group in norms for paragraph in _paragraphs(results, group)]
        if len(norms) > 1:
            paragraphs.insert(0, [_across_norms(models)])
    (lead, *rest), *others = paragraphs
    return [text for text in (lead, *map(" ".join, [rest, *others])) if text]


def _paragraphs(results: Results, group: list[ModelCurves]) -> list[list[str]]:
    """For one norm, sentences on how the models do at one ε, on what the attackers win, and on what that ε allows."""
    norm, epsilon = group[0].cell.norm, comparison_epsilon(group)
    if epsilon is None:
        clean = f"The highest clean accuracy is {percent(max(model.clean for model in group))}%."
        return [[f"No {NORM_NAMES[norm]} ε above 0 was tried on every model.", clean]]
    at = f"At {NORM_NAMES[norm]} ε = {number(epsilon)} (in {plain(results.units[norm])})"
    allowed = allowance(results.columns.get(norm, ()), norm, epsilon)
    return [[*_ranking(group, epsilon, at), *_not_ranked(group)], *successes.sentences(group), [allowed]]


def _across_norms(models: Sequence[ModelCurves]) -> str:
    clauses, leaders = [], []
    for norm, group in by_norm(models).items():
        epsilon, ranked = comparison_epsilon(group), _ranked(group)
        if epsilon is not None and ranked:
            leaders.append(best := _best(ranked, epsilon))
            weakest = _on_weakest_class(best, epsilon)
            clauses.append(f"{_under_attack(best, epsilon)} at {norm} ε = {number(epsilon)}{weakest}")
    if not leaders:
        return "No model is ranked under any norm."
    subject = "the best model under each norm"
    if len({model.label for model in leaders}) == 1:
        alone = len(models) == len(by_norm(models))
        subject = leaders[0].name_in_sentence + ("" if alone else f", {subject},")
    clean = "–".join(dict.fromkeys(percent(end(model.clean for model in leaders)) for end in (min, max)))
    against = f"against {clean}% on clean rows{_seeds(leaders[0])}"
    return f"Under attack, the accuracy of {subject} is {joined(clauses, 'and')}, {against}."


def _ranked(group: list[ModelCurves]) -> list[ModelCurves]:
    return [model for model in group if model.given_up is None or len(group) == 1]


def _best(ranked: list[ModelCurves], epsilon: float) -> ModelCurves:
    return max(ranked, key=lambda model: (model.worst(epsilon), model.certified(epsilon) or 0))


def _ranking(group: list[ModelCurves], epsilon: float, at: str) -> Iterator[str]:
    if not (ranked := _ranked(group)):
        yield f"{at}, none of the {len(group):,} models is ranked, since each has given up a class."
        return
    best = _best(ranked, epsilon)
    found = _accuracy(best, epsilon)
    if len(ranked) == 1:
        yield f"{at}, the accuracy of {best.name_in_sentence} is {found}."
    elif best.worst(epsilon) == 0:
        yield f"{at}, all {len(ranked):,} models fall to an accuracy of 0, so none is best."
        return
    else:
        tied = sum(model.worst(epsilon) == best.worst(epsilon) for model in ranked) > 1
        rank = f"{'joint best' if tied else 'best'} of the {len(ranked):,} models"
        yield f"{at}, {best.name_in_sentence} does {rank} under attack: its accuracy is {found}."
    if best.unequal_classes:
        yield f"Always answering {class_name(best.commonest_class)} scores {percent(best.base_rate)}%."
    ordinary = [model for model in ranked if model.cell.training is None and model.family == best.family]
    if ordinary and best.cell.training:
        yield f"With ordinary training the accuracy is {_accuracy(ordinary[0], epsilon)}."


def _not_ranked(group: list[ModelCurves]) -> list[str]:
    """Said only where some other model is ranked."""
    unranked = [(model, model.given_up) for model in group if model.given_up is not None]
    if len(unranked) in (0, len(group)):
        return []
    if len(unranked) > 1:
        return [f"{len(unranked):,} more are not ranked, since each has given up a class."]
    model, lost = unranked[0]
    return [f"{model.name_in_sentence} is not ranked, since it has given up class {class_name(lost)}."]


def _on_weakest_class(model: ModelCurves, epsilon: float) -> str:
    """In brackets. Empty unless the overall accuracy can hide a class: a small one, or one that alone attacks."""
    if not (model.unequal_classes or (model.attackers and model.classes)):
        return ""
    weakest = model.weakest_class
    share = f"{'' if model.exact else 'at most '}{percent(model.classes[weakest].worst(epsilon))}%"
    which = {0: "its weakest", 1: "the attacking"}.get(len(model.attackers), "its weakest attacking")
    return f" ({share} on {which} class, {class_name(weakest)})"


def _under_attack(model: ModelCurves, epsilon: float) -> str:
    certified, worst = model.certified(epsilon), model.worst(epsilon)
    if worst in (0, certified):
        return f"exactly {percent(worst)}%"
    if certified is None:
        return f"at most {percent(worst)}% (nothing was proved)"
    low, high = percents(certified, worst)
    return f"at least {low}% (proved) and at most {high}%"


def _accuracy(model: ModelCurves, epsilon: float) -> str:
    found = _under_attack(model, epsilon) + _on_weakest_class(model, epsilon)
    return f"{found}, against {percent(model.clean)}% on clean rows{_seeds(model)}"


def _seeds(model: ModelCurves) -> str:
    return f" (the mean over {len(model.cells)} seeds)" if len(model.cells) > 1 else ""
