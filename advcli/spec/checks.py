"""What is wrong with a spec's keys taken together, as far as that can be told without the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from advcli.errors import Problem
from advcli.spec import limits
from advcli.spec.forms import Section
from advcli.spec.names import attack_names, model_names
from advcli.spec.schema import ATTACKS, CURVES, FileSpec, LogisticSpec, MlpSpec, Spec, TrainSpec
from advcli.spec.tree import Node


@dataclass(frozen=True)
class Draft:
    """A resolved spec, beside what was typed for it: as values, repeated entries included, and as text."""

    spec: Spec
    typed: Spec
    root: Node

    def where(self, key: str, entry: Section | None = None, setting: str = "") -> str | None:
        """The place of a key, or of an entry in its list, or of a setting in either."""
        node = self.root.at(key)
        if entry is not None and self.root.get(key):
            node = node.items[getattr(self.typed, key).index(entry)]
        return node.at(setting).where


def _sweeps(draft: Draft) -> Iterator[Problem]:
    for norm in draft.spec.norm:
        if norm not in draft.spec.epsilon:
            tip = f"write `epsilon: {{{norm}: [...]}}`, with an entry for each norm"
            yield Problem(f"`epsilon` has no values for {norm}", draft.where("epsilon"), tip)


def _gates(draft: Draft) -> Iterator[Problem]:
    """With its gates lost, as to a wrong indent or an unset variable, a run would pass whatever it found."""
    for name, value in draft.root.pairs.items():
        if name.word == "expect" and value.null:
            tip = "add a gate, as in `expect: [{epsilon: 0.1, min: 60%}]`, or remove the key"
            yield Problem("`expect` is empty, so no result could fail", value.where, tip)


def _training(draft: Draft) -> Iterator[Problem]:
    spec, train = draft.spec, draft.spec.train
    if all(isinstance(model, FileSpec) for model in spec.model):
        reason = "has no effect: every model here is loaded from a file, and advcli does not retrain those"
        tip = "remove it, or add `logistic` or `mlp` to `model` to compare with a model that advcli trains"
        if min(spec.alpha) < 1:
            yield Problem(f"an `alpha` below 1 {reason}", draft.where("alpha"), tip)
        if train != TrainSpec():
            yield Problem(f"`train` {reason}", draft.where("train"), tip)
        return
    yield from _unused_settings(draft)
    if min(spec.alpha) == 1:
        return
    if train.attack == "fgsm" and train.steps not in (None, 1):
        tip = "remove `train.steps`, or use `train.attack: pgd`"
        yield Problem("`train.attack: fgsm` takes one step", draft.where("train", setting="steps"), tip)
    if not draft.typed.train.epsilon:
        tip = "add the ε to train against, as in `train: {epsilon: 0.1}`; `alpha` is not a step size"
        yield Problem("an `alpha` below 1 needs `train.epsilon`", draft.where("alpha"), tip)
        return
    for norm in [train.norm] if train.norm else spec.norm:
        if norm not in train.epsilon:
            tip = "add one, or train in one norm with `train.norm`"
            yield Problem(f"`train.epsilon` has no value for {norm}", draft.where("train", setting="epsilon"), tip)


def _unused_settings(draft: Draft) -> Iterator[Problem]:
    """The adversary's settings may stay at α = 1, where it has no weight, so that a shell loop over α can include 1."""
    spec, train = draft.spec, draft.spec.train
    logistic_by_adam = train.attack != "auto"
    uses_adam = logistic_by_adam or any(isinstance(model, MlpSpec) for model in spec.model)
    for setting, value in train:
        if value == TrainSpec.model_fields[setting].default:
            continue
        if setting in ("steps", "epochs", "batch_size", "learning_rate", "weight_decay") and not uses_adam:
            reason = "only logistic regression is trained here, and a convex solver fits it"
            tip = "remove it, or add `mlp` to `model`; the penalty of `logistic` is `model.C`"
            yield Problem(f"`train.{setting}` has no effect: {reason}", draft.where("train", setting=setting), tip)
    if logistic_by_adam and 1 not in spec.alpha and train.weight_decay is not None:
        for model in spec.model:
            if isinstance(model, LogisticSpec) and model.C != LogisticSpec().C:
                message = "`model.C` has no effect: `train.weight_decay` takes its place"
                yield Problem(message, draft.where("model", model, "c"), "keep one of them")


def _reach(draft: Draft) -> Iterator[Problem]:
    """Steps that cannot reach the edge of the ball would pass a weak attack off as robustness."""
    largest = max((grid[-1] for grid in draft.spec.epsilon.values()), default=0.0)
    for attack in draft.spec.attack:
        if attack.steps and isinstance(attack.step_size, float):
            reach = attack.steps * attack.step_size
            if reach < largest * (1 - 1e-9):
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
        if attack.name and attack.name.casefold() in {*CURVES, *ATTACKS} - {attack.kind}:
            where = draft.where("attack", attack, "name")
            yield Problem(f"the name `{attack.name}` belongs to another method", where, "choose a different `name`")
    yield from _clashes(draft, "attack", draft.spec.attack, attack_names(draft.spec))


def _size(draft: Draft) -> Iterator[Problem]:
    spec = draft.spec
    loaded = sum(isinstance(model, FileSpec) for model in spec.model)
    cells = rows = 0
    for norm in spec.norm:
        budgets = spec.train.epsilon.get(spec.train.norm or norm, ())
        trainings = sum(1 if alpha == 1 else len(budgets) for alpha in spec.alpha)
        count = (loaded + (len(spec.model) - loaded) * trainings) * len(spec.seed)
        cells += count
        rows += count * len(spec.epsilon.get(norm, ())) * (len(spec.attack) + len(CURVES))
    tip = "split the sweep into several runs; `advcli report` merges their results"
    if cells > limits.CELLS:
        message = f"models × norms × α × training ε × seeds is {cells:,}, and the limit is {limits.CELLS:,}"
        yield Problem(message, draft.where("model"), tip)
    elif rows > limits.RESULT_ROWS:
        message = f"the results would have {rows:,} rows, and the limit is {limits.RESULT_ROWS:,}"
        yield Problem(message, draft.where("epsilon"), tip)


_CHECKS: dict[Callable[[Draft], Iterator[Problem]], set[str]] = {
    _sweeps: {"norm", "epsilon"},
    _gates: set(),
    _training: {"model", "norm", "alpha", "train"},
    _reach: {"norm", "epsilon", "attack"},
    _model_names: {"model"},
    _attack_names: {"attack"},
    _size: {"model", "norm", "epsilon", "alpha", "train", "attack", "seed"},
}


def conflicts(draft: Draft, refused: set[str | None]) -> Iterator[Problem]:
    """The problems found by every check whose keys are valid."""
    for check, keys in _CHECKS.items():
        if not keys & refused:
            yield from check(draft)
