"""What is wrong with a spec's keys taken together, as far as that can be told without the data."""

from collections.abc import Callable, Iterator, Sequence

from advcli.errors import Problem
from advcli.spec import limits
from advcli.spec.draft import Draft
from advcli.spec.forms import Section, either
from advcli.spec.model import FileSpec
from advcli.spec.names import attack_names, model_names, transfer_name
from advcli.spec.schema import ATTACK_KINDS, CURVES, Spec
from advcli.spec.sweep import AUTO, AUTO_STEPS, NormName
from advcli.spec.train_checks import training_conflicts


def _sweeps(draft: Draft) -> Iterator[Problem]:
    for norm in draft.spec.norm:
        if norm not in draft.spec.epsilon:
            tip = f"write `epsilon: {{{norm}: [...]}}`, with an entry for each norm"
            yield Problem(f"`epsilon` has no values for {norm}", draft.where("epsilon"), tip)


def _whole_counts(draft: Draft) -> Iterator[Problem]:
    for key, budgets, where in (
        ("epsilon", draft.spec.epsilon, draft.root.at("epsilon")),
        ("train.epsilon", draft.spec.train.epsilon, draft.root.at("train").at("epsilon")),
    ):
        if fractions := [epsilon for epsilon in budgets.get("l0", ()) if not epsilon.is_integer()]:
            example = "[1, 2, 3]" if key == "epsilon" else "1"
            if len(draft.spec.norm) > 1:
                example = f"{{{next(norm for norm in draft.spec.norm if norm != 'l0')}: ..., l0: {example}}}"
            message = f"under l0, `{key}` counts the changed columns, so it cannot be {fractions[0]:g}"
            yield Problem(message, where.at("l0").where, f"give whole numbers, as in `epsilon: {example}`")


def _empty_expect(draft: Draft) -> Iterator[Problem]:
    """With its gates lost, as to a wrong indent or an unset variable, a run would pass whatever it found."""
    for name, value in draft.root.pairs.items():
        if name.word == "expect" and value.null:
            tip = "add a gate, as in `expect: [{epsilon: 0.1, min: 60%}]`, or remove the key"
            yield Problem("`expect` is empty, so no result could fail", value.where, tip)


def _step_sizes(draft: Draft) -> Iterator[Problem]:
    """Steps that cannot reach the edge of the ball would pass a weak attack off as robustness."""
    largest = max((grid[-1] for grid in draft.spec.epsilon.values() if grid), default=0.0)
    for attack in draft.spec.attack:
        if attack.steps and isinstance(attack.step_size, float):
            reach = attack.steps * attack.step_size
            if AUTO in draft.spec.epsilon.values():
                message = "a fixed `step_size` may not reach the values that `epsilon: auto` chooses"
                yield Problem(message, draft.where("attack", attack, "step_size"), "remove it, or list the values of ε")
            elif reach < largest * (1 - 1e-9):
                yield Problem(
                    f"{attack.steps} steps of {attack.step_size:g} reach {reach:g}, but ε goes up to {largest:g}",
                    draft.where("attack", attack, "step_size"),
                    "take more or larger steps, or remove `step_size` to fit it to each ε",
                )


def _clashes(draft: Draft, key: str, entries: Sequence[Section], names: Sequence[str]) -> Iterator[Problem]:
    seen = set()
    for entry, name in zip(entries, names, strict=True):
        if name.casefold() in seen:
            yield Problem(f"two {key}s are named `{name}`", draft.where(key, entry, "name"), "give each its own `name`")
        seen.add(name.casefold())


def _model_names(draft: Draft) -> Iterator[Problem]:
    return _clashes(draft, "model", draft.spec.model, model_names(draft.spec))


def _attack_names(draft: Draft) -> Iterator[Problem]:
    for attack in draft.spec.attack:
        if attack.name and attack.name.casefold() in {*CURVES, *ATTACK_KINDS} - {attack.kind}:
            where = draft.where("attack", attack, "name")
            yield Problem(f"the name `{attack.name}` belongs to another method", where, "choose a different `name`")
    yield from _clashes(draft, "attack", draft.spec.attack, attack_names(draft.spec))


def _models_under(norm: NormName, spec: Spec) -> tuple[int, int]:
    """How many are loaded, and how many are trained with all seeds."""
    loaded = sum(isinstance(model, FileSpec) for model in spec.model)
    budgets = spec.train.epsilon.get(spec.train.norm or norm, ())
    trainings = sum(1 if alpha == 1 else len(budgets) * len(spec.train.attack) for alpha in spec.alpha)
    return loaded, (len(spec.model) - loaded) * trainings * len(spec.seed)


def _transfer(draft: Draft) -> Iterator[Problem]:
    spec, where = draft.spec, draft.where("transfer")
    if spec.transfer is None:
        return
    if transfer_name(spec) is None:
        kinds = [kind for kind in ATTACK_KINDS if all(attack.kind != kind for attack in spec.attack)]
        tip = f"choose {either([*attack_names(spec), *kinds])}"
        yield Problem(f"`transfer` must name one attack, not `{spec.transfer}`", where, tip)
    counts = [sum(_models_under(norm, spec)) for norm in spec.norm]
    if min(counts) < 2:
        yield Problem("`transfer` needs two models or more", where, "list several under `model`, `alpha` or `seed`")
    elif max(counts) > limits.TRANSFER_MODELS:
        message = f"`transfer` would pair {max(counts):,} models, and the limit is {limits.TRANSFER_MODELS}"
        yield Problem(message, where, "list fewer under `model`, `alpha` or `seed`")


def _size(draft: Draft) -> Iterator[Problem]:
    spec = draft.spec
    cells, rows = 0, 0
    for norm in spec.norm:
        loaded, trained = _models_under(norm, spec)
        count = loaded * len(spec.seed) + trained
        cells += count
        curves = len(spec.attack) + len(CURVES) + (count if spec.transfer else 0)
        rows += count * curves * (len(spec.epsilon.get(norm, ())) or AUTO_STEPS + 1)
    tip = "split the sweep into several runs; `advcli report` merges their results"
    if cells > limits.CELLS:
        message = f"models × norms × α × training ε and attacks × seeds is {cells:,}, and the limit is {limits.CELLS:,}"
        yield Problem(message, draft.where("model"), tip)
    elif rows > limits.RESULT_ROWS:
        message = f"the results would have {rows:,} rows, and the limit is {limits.RESULT_ROWS:,}"
        yield Problem(message, draft.where("epsilon"), tip)


# Each check, with the keys that it reads.
_CHECKS: dict[Callable[[Draft], Iterator[Problem]], set[str]] = {
    _sweeps: {"norm", "epsilon"},
    _whole_counts: {"norm"},
    _empty_expect: set(),
    training_conflicts: {"model", "norm", "alpha", "train"},
    _step_sizes: {"norm", "epsilon", "attack"},
    _model_names: {"model"},
    _attack_names: {"attack"},
    _transfer: {"model", "norm", "alpha", "train", "attack", "seed", "transfer"},
    _size: {"model", "norm", "epsilon", "alpha", "train", "attack", "seed"},
}


def conflicts(draft: Draft, refused: set[str | None]) -> Iterator[Problem]:
    """The problems found by every check whose keys are valid."""
    for check, keys in _CHECKS.items():
        if not keys & refused:
            yield from check(draft)
