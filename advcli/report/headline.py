"""The result in a few sentences."""

from collections.abc import Sequence

from advcli.report import successes
from advcli.report.allowance import allowance
from advcli.report.curves import ModelCurves, by_norm, comparison_epsilon
from advcli.report.text import count, number, percent, plain
from advcli.results import Results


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
    if any("certified" in model.accuracy and not model.exact for model in models):
        notes.append("The truth lies between worst (what no attack broke) and certified (proved).")
        notes.append("To narrow that band, use `certify: exact`, or raise its `effort`.")
    if any("certified" not in model.accuracy for model in models):
        notes.append("Where nothing was certified, the truth may lie below worst (what no attack broke).")
    return notes


def answers(results: Results, models: Sequence[ModelCurves]) -> list[str]:
    """For each norm, paragraphs on what the attackers win, on how the models do at one ε, and on what that ε allows."""
    differences = [key for key in results.varying if key.split(".")[0] in ("dataset", "threat", "unit", "run")]
    if len({record["dataset"] for record in results.records}) > 1:
        differences.insert(0, "dataset")
    if keys := plain(", ".join(differences)):
        return [f"The runs may not share one task (they differ in {keys}), so their curves are shown but not ranked."]
    paragraphs = []
    for norm, group in by_norm(models).items():
        epsilon = comparison_epsilon(group)
        if epsilon is None:
            clean = percent(max(model.clean for model in group))
            paragraphs.append(f"No {norm} ε above 0 was tried on every model. The highest clean accuracy is {clean}%.")
        else:
            name = group[0].cell.norm
            paragraphs += successes.paragraphs(results, group)
            at = f"At {norm} ε = {number(epsilon)} (in {plain(results.unit_of(name))})"
            paragraphs.append(f"{at}, {_ranking(group, epsilon)}")
            paragraphs.append(allowance(results.l0_columns if name == "l0" else results.columns, name, epsilon))
    return [paragraph for paragraph in paragraphs if paragraph]


def _ranking(group: list[ModelCurves], epsilon: float) -> str:
    unranked = [model for model in group if model.given_up is not None and len(group) > 1]
    ranked = [model for model in group if model.given_up is None or len(group) == 1]
    if not ranked:
        return f"none of the {len(group):,} models is ranked, since each has given up a class."
    best = max(ranked, key=lambda model: (model.worst(epsilon), model.certified(epsilon) or 0))
    if len(ranked) == 1:
        text = f"the accuracy of {best.name_in_sentence} is {_accuracy(best, epsilon)}."
    else:
        tied = sum(model.worst(epsilon) == best.worst(epsilon) for model in ranked) > 1
        rank = f"{'joint best' if tied else 'best'} of the {len(ranked):,} models"
        text = f"{best.name_in_sentence} does {rank} under attack: its accuracy is {_accuracy(best, epsilon)}."
    if best.unequal_classes:
        weakest = best.weakest_class
        share = percent(best.classes[weakest].worst(epsilon))
        which = "the attacking" if len(best.attackers) == 1 else "its weakest"
        text += f" On {which} class, {plain(weakest)}, it is {'' if best.exact else 'at most '}{share}%."
        text += f" Always answering {plain(best.commonest_class)} scores {percent(best.base_rate)}%."
    ordinary = [model for model in ranked if model.cell.training is None and model.family == best.family]
    if ordinary and best.cell.training:
        text += f" With ordinary training the accuracy is {_accuracy(ordinary[0], epsilon)}."
    if len(unranked) == 1:
        text += (
            f" {unranked[0].name_in_sentence} is not ranked, since it has given up class {plain(unranked[0].given_up)}."
        )
    elif unranked:
        text += f" {len(unranked):,} more are not ranked, since each has given up a class."
    return text


def _accuracy(model: ModelCurves, epsilon: float) -> str:
    certified, worst = model.certified(epsilon), model.worst(epsilon)
    if certified is None:
        found = f"at most {percent(worst)}% (nothing was proved)"
    elif certified == worst:
        found = f"exactly {percent(worst)}%"
    else:
        found = f"at least {percent(certified)}% (proved) and at most {percent(worst)}%"
    seeds = f" (the mean over {len(model.cells)} seeds)" if len(model.cells) > 1 else ""
    return f"{found}, against {percent(model.clean)}% on clean rows{seeds}"
