"""What is wrong with a spec's keys taken together, as far as that can be told without the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from advcli.errors import Problem
from advcli.spec import limits
from advcli.spec.entries import ATTACK_DEFAULTS
from advcli.spec.forms import Json
from advcli.spec.keys import CURVES
from advcli.spec.names import attack_names, model_names
from advcli.spec.schema import FileSpec, MlpSpec, Section, Spec, TrainSpec
from advcli.spec.tree import Node


@dataclass(frozen=True)
class Draft:
    """A spec, with what was typed for it and the values that were read from that, repeats included."""

    spec: Spec
    root: Node
    values: Json

    def where(self, key: str, entry: Section | None = None, setting: str = "") -> str | None:
        """The place of a key, or of an entry in its list, or of a setting in either."""
        node = self.root.get(key) or self.root
        if entry is not None and key in self.values:
            node = node.items[self.values[key].index(entry)]
        return (node.get(setting) or node).where


def _sweeps(draft: Draft) -> Iterator[Problem]:
    for norm in draft.spec.norm:
        if norm not in draft.spec.epsilon:
            tip = f"write `epsilon: {{{norm}: [...]}}`, with an entry for each norm"
            yield Problem(f"`epsilon` has no values for {norm}", draft.where("epsilon"), tip)


def _training(draft: Draft) -> Iterator[Problem]:
    spec, train = draft.spec, draft.spec.train
    if all(isinstance(model, FileSpec) for model in spec.model):
        reason = "has no effect: every model here is loaded from a file, and advcli does not retrain those"
        tip = "remove it, or add `logistic` or `mlp` to `model` to compare with a model that advcli trains"
        if min(spec.alpha) < 1:
            yield Problem(f"an `alpha` below 1 {reason}", draft.where("alpha"), tip)
        if train != TrainSpec.model_construct():
            yield Problem(f"`train` {reason}", draft.where("train"), tip)
        return
    if train.attack == "fgsm" and train.steps not in (None, 1):
        tip = "remove `train.steps`, or use `train.attack: pgd`"
        yield Problem("`train.attack: fgsm` takes one step", draft.where("train", setting="steps"), tip)
    if min(spec.alpha) == 1:
        return
    if not draft.values.get("train", {}).get("epsilon"):
        tip = "add the ε to train against, as in `train: {epsilon: 0.1}`; `alpha` is not a step size"
        yield Problem("an `alpha` below 1 needs `train.epsilon`", draft.where("alpha"), tip)
        return
    for norm in [train.norm] if train.norm else spec.norm:
        if norm not in train.epsilon:
            tip = "add one, or train in one norm with `train.norm`"
            yield Problem(f"`train.epsilon` has no value for {norm}", draft.where("train", setting="epsilon"), tip)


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


def _exact(draft: Draft) -> Iterator[Problem]:
    networks = [model for model in draft.spec.model if isinstance(model, MlpSpec)]
    obstacles = {model.activation for model in networks} - {"relu"} | {"l2"} & set(draft.spec.norm)
    for obstacle in sorted(obstacles) if networks and draft.spec.certify == "exact" else ():
        yield Problem(
            f"`certify: exact` cannot decide an MLP {'under' if obstacle == 'l2' else 'with'} {obstacle}",
            draft.where("certify"),
            "it takes ReLU networks under linf and l1; `certify: bounds` takes all, and is exact for logistic",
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
        if attack.name and attack.name.casefold() in {*CURVES, *ATTACK_DEFAULTS} - {attack.kind}:
            where = draft.where("attack", attack, "name")
            yield Problem(f"the name `{attack.name}` belongs to another method", where, "choose a different `name`")
    yield from _clashes(draft, "attack", draft.spec.attack, attack_names(draft.spec))


def _size(draft: Draft) -> Iterator[Problem]:
    spec = draft.spec
    loaded = sum(isinstance(model, FileSpec) for model in spec.model)
    hardened = sum(alpha < 1 for alpha in spec.alpha)
    cells = rows = 0
    for norm in spec.norm:
        trainings = (1 in spec.alpha) + hardened * len(spec.train.epsilon.get(spec.train.norm or norm, ()))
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
    _training: {"model", "norm", "alpha", "train"},
    _reach: {"norm", "epsilon", "attack"},
    _exact: {"model", "norm", "certify"},
    _model_names: {"model"},
    _attack_names: {"attack"},
    _size: {"model", "norm", "epsilon", "alpha", "train", "attack", "seed"},
}


def conflicts(draft: Draft, unread: set[str]) -> Iterator[Problem]:
    """The problems found by every check whose keys could be read."""
    for check, keys in _CHECKS.items():
        if not keys & unread:
            yield from check(draft)
