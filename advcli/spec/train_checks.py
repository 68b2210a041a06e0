"""What is wrong with `alpha`, `train` and `model` taken together."""

from collections.abc import Iterator

from advcli.errors import Problem
from advcli.spec.draft import Draft
from advcli.spec.model import FileSpec, LogisticSpec, MlpSpec
from advcli.spec.train import ADAM_SETTINGS, TrainSpec


def training_conflicts(draft: Draft) -> Iterator[Problem]:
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
    if train.attack == ("fgsm",) and train.steps not in (None, 1):
        tip = "remove `train.steps`, or use `train.attack: pgd`"
        yield Problem("`train.attack: fgsm` takes one step", draft.where("train", setting="steps"), tip)
    if train.attack == ("interval",) and train.steps is not None:
        tip = "remove `train.steps`, or use `train.attack: auto`"
        yield Problem("`train.attack: interval` takes no steps", draft.where("train", setting="steps"), tip)
    if "trades" in train.attack and 0 in spec.alpha:
        tip = "`trades` learns the labels from its clean loss alone; the paper's β = 6 is `alpha: 1/7`"
        yield Problem("`train.attack: trades` needs an `alpha` above 0", draft.where("alpha"), tip)
    if not draft.typed.train.epsilon:
        tip = "add the ε to train against, as in `train: {epsilon: 0.1}`; `alpha` is not a step size"
        yield Problem("an `alpha` below 1 needs `train.epsilon`", draft.where("alpha"), tip)
        return
    for norm in spec.training_norms:
        if norm not in train.epsilon:
            tip = "add one, or train in one norm with `train.norm`"
            yield Problem(f"`train.epsilon` has no value for {norm}", draft.where("train", setting="epsilon"), tip)


def _unused_settings(draft: Draft) -> Iterator[Problem]:
    """The adversary's settings may stay at α = 1, where it has no weight, so that a shell loop over α can include 1."""
    spec, train = draft.spec, draft.spec.train
    discrete = spec.threat.categories is not None or "l0" in train.epsilon
    logistic_by_adam = discrete or not {"auto", "interval"}.issuperset(train.attack)
    uses_adam = logistic_by_adam or any(isinstance(model, MlpSpec) for model in spec.model)
    for setting in ADAM_SETTINGS:
        if getattr(train, setting) is not None and not uses_adam:
            reason = "only logistic regression is trained here, and a convex solver fits it"
            tip = "remove it, or add `mlp` to `model`; the penalty of `logistic` is `model.C`"
            yield Problem(f"`train.{setting}` has no effect: {reason}", draft.where("train", setting=setting), tip)
    if logistic_by_adam and 1 not in spec.alpha and train.weight_decay is not None:
        for model in spec.model:
            if isinstance(model, LogisticSpec) and model.C != LogisticSpec().C:
                message = "`model.C` has no effect: `train.weight_decay` takes its place"
                yield Problem(message, draft.where("model", model, "c"), "keep one of them")
