"""The spec's keys. Each is declared once, with its type, its default and what it means."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationInfo, field_validator

from advcli.errors import Problem
from advcli.spec import limits
from advcli.spec.forms import (
    AnyNumberOf,
    Form,
    Many,
    OrAuto,
    Problems,
    Section,
    Word,
    any_case,
    any_of,
    choose,
    either,
    key,
    many,
    refusal,
)
from advcli.spec.scalars import (
    COLUMN,
    DECIMAL,
    DELIMITER,
    TEST_ROWS,
    WHOLE,
    Count,
    File,
    Flag,
    FolderName,
    Interval,
    Name,
    NotNegative,
    Number,
    Positive,
    Seed,
    Share,
    Text,
    read_column,
    read_file,
)
from advcli.spec.sweep import Budgets, ByNorm, Epsilon, Norm, Sweep
from advcli.spec.tree import Node

DatasetName = Literal["digits", "breast_cancer", "wine", "iris", "moons", "mnist", "fashion_mnist"]
AttackKind = Literal["noise", "fgsm", "bim", "pgd", "auto"]
Curve = Literal["worst", "certified"]
DATASETS, ATTACKS, CURVES = get_args(DatasetName), get_args(AttackKind), get_args(Curve)

ATTACK_SETTINGS: dict[str, dict[str, Any]] = {
    "fgsm": {"target": None},
    "bim": {"target": None, "steps": 40, "step_size": "auto"},
    "pgd": {"target": None, "steps": 40, "step_size": "auto", "restarts": 1},
}
"""The settings that a kind of attack takes, if any, with their defaults."""

Column = Annotated[str | int, COLUMN]
Columns = AnyNumberOf[Column]
Steps = Annotated[int, Field(ge=1, le=limits.STEPS), WHOLE]
Restarts = Annotated[int, Field(ge=1, le=limits.RESTARTS), WHOLE]
Epochs = Annotated[int, Field(ge=1, le=limits.EPOCHS), WHOLE]
Width = Annotated[int, Field(ge=1, le=limits.WIDTH), WHOLE]
Widths = Annotated[tuple[Width, ...], many(most=limits.LAYERS, repeats=True)]
Unit = Word[Literal["raw", "std", "range"] | Positive]
BY_COLUMN = Form(read_key=read_column)


class DatasetSpec(Section):
    name: Word[DatasetName] | None = key(None, "A built-in data set.")
    path: File | None = key(None, "A table or an .npz file.")
    test: Annotated[Path | Literal["all"] | float, TEST_ROWS] | None = key(
        None, "A file of test rows, `all`, or the share to hold out. Default: the data's own test set, else 0.25."
    )
    label: Column | None = key(None, "The label's column, by name or by position from 0. Default: the last.")
    classes: Annotated[tuple[Text, ...], many(least=2)] | None = key(None, "Keep only the rows of these classes.")
    drop: Columns = key((), "Columns to leave out.")
    limit: Count | None = key(None, "Evaluate only this many test rows.")
    split_seed: Seed = key(0, "Drives the split.")
    header: Flag | None = key(None, "Whether the first row names the columns.")
    skip: Annotated[int, Field(ge=0), WHOLE] | None = key(None, "How many lines lie above the table.")
    delimiter: Annotated[str, DELIMITER] | None = key(None, "The character between cells, `tab` or `space`.")
    decimal: Annotated[Literal[".", ","], DECIMAL] | None = key(None, "The decimal mark.")
    sheet: Text | None = key(None, "The worksheet of an xlsx file.")
    text: Columns = key((), "Columns that hold categories, even where they look like numbers.")
    missing: AnyNumberOf[Text] = key((), "Further words or numbers that mean a missing cell.")

    def checked(self, node: Node) -> Self:
        if (self.name is None) == (self.path is None):
            tip = f"`path` is a file; `name` is {either(DATASETS)}"
            raise refusal(node, "needs exactly one of `name` and `path`", tip)
        return self


class LogisticSpec(Section):
    kind: Word[Literal["logistic"]] = key("logistic", "Logistic regression.")
    name: Name | None = key(None, "The model's name in the results.")
    C: Positive = key(1.0, "The inverse of the L2 penalty's weight, as in scikit-learn.")


class MlpSpec(Section):
    kind: Word[Literal["mlp"]] = key("mlp", "A multilayer perceptron.")
    name: Name | None = key(None, "The model's name in the results.")
    hidden: Widths = key((64,), "The width of each hidden layer.")
    activation: Word[Literal["relu", "tanh", "sigmoid"]] = key("relu", "The hidden layers' activation.")

    def checked(self, node: Node) -> Self:
        weights = sum(left * right for left, right in pairwise(self.hidden))
        if weights > limits.WEIGHTS:
            raise refusal(node.at("hidden"), f"makes {weights:,} weights", f"the limit is {limits.WEIGHTS:,}")
        return self


class NormalizeSpec(Section):
    mean: Annotated[tuple[Number, ...], many(repeats=True)] = key((0.0,), "One, or one for each column or channel.")
    std: Annotated[tuple[Positive, ...], many(repeats=True)] = key((1.0,), "One, or one for each column or channel.")


class FileSpec(Section):
    path: File = key(..., "A saved model: .onnx, .skops, .npz, or a pickle with --trust-pickle.")
    name: Name | None = key(None, "The model's name in the results.")
    classes: Annotated[tuple[Text, ...], many(least=2, repeats=True)] | None = key(None, "Each output's class.")
    normalize: NormalizeSpec | None = key(None, "What your code does to a row for the model: (x − mean) / std.")

    def checked(self, node: Node) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise refusal(node.at("classes"), "repeats a class", "name each output's class once, in order")
        return self


ModelSpec = LogisticSpec | MlpSpec | FileSpec
MODELS: dict[str, type[ModelSpec]] = {"logistic": LogisticSpec, "mlp": MlpSpec}


class TrainSpec(Section):
    epsilon: ByNorm[Budgets] = key({}, "The ε to train against: one, a list, or either for each norm.")
    norm: OrAuto[Norm] = key(None, "The norm to train against. Default: the norm being evaluated.")
    attack: Word[Literal["auto", "pgd", "fgsm"]] = key("auto", "What makes the training examples.")
    steps: OrAuto[Steps] = key(None, "The training attack's steps. Default: `auto`.")
    epochs: OrAuto[Epochs] = key(None, "Passes over the training rows. Default: `auto`, chosen from the data.")
    batch_size: OrAuto[Count] = key(None, "Rows for each update. Default: `auto`, chosen from the data.")
    learning_rate: OrAuto[Positive] = key(None, "The optimiser's step. Default: `auto`, chosen from the model.")
    weight_decay: OrAuto[NotNegative] = key(None, "The L2 penalty's weight. Default: `auto`, chosen from the data.")


class AttackSpec(Section):
    kind: Word[AttackKind] = key(..., f"The attack: {either(ATTACKS)}.")
    name: Name | None = key(None, "The attack's name in the results.")
    steps: Steps | None = key(None, "For bim and pgd: how many steps. Default: 40.")
    step_size: Word[Literal["auto"] | Positive] | None = key(None, "For bim and pgd. Default: 2.5 ε / steps.")
    restarts: Restarts | None = key(None, "For pgd: how many random starts. Default: 1.")
    target: Word[Literal["least_likely", "random"] | Text] | None = key(None, "For fgsm, bim and pgd: what to aim at.")

    def checked(self, node: Node) -> Self:
        defaults = ATTACK_SETTINGS.get(self.kind, {})
        typed = {setting: value for setting, value in self if value is not None}
        problems = Problems()
        for setting in sorted(typed.keys() - {"kind", "name", *defaults}):
            kinds = [kind for kind, settings in ATTACK_SETTINGS.items() if setting in settings]
            tip = f"remove it, or use {either(kinds)}"
            problems.append(Problem(f"`{self.kind}` takes no `{setting}`", node.at(setting).where, tip))
        problems.raise_any()
        return self.model_copy(update=defaults | typed)


class ThreatSpec(Section):
    units: Annotated[Unit | dict[Column, Unit], BY_COLUMN] | None = key(
        None, "The unit of ε: raw, std, range, a number, or one for each column. Default: std for tables, else raw."
    )
    bounds: Annotated[Word[Literal["none", "data"] | Interval] | dict[Column, Interval], BY_COLUMN] | None = key(
        None, "none, data, [low, high], or a pair for each column. Default: [0, 1] for built-in images, else none."
    )
    frozen: Columns = key((), "Columns that cannot change.")
    increase_only: Columns = key((), "Columns that can only rise.")
    decrease_only: Columns = key((), "Columns that can only fall.")
    integer: Columns = key((), "Columns that change by whole numbers.")


class GateSpec(Section):
    epsilon: Epsilon = key(..., "The ε to judge at, which must be in the sweep, as in `{epsilon: 0.1, min: 0.6}`.")
    min: Share = key(..., "The least accuracy that passes, from 0 to 1, as in `{epsilon: 0.1, min: 0.6}`.")
    model: Text | None = key(None, "Only the model of this name.")
    norm: Norm | None = key(None, "Only this norm.")
    alpha: Share | None = key(None, "Only this α.")
    train_epsilon: Epsilon | None = key(None, "Only this training ε.")
    seed: Seed | None = key(None, "Only this seed.")
    method: Word[Literal[Curve, AttackKind] | Text] = key("worst", "worst, certified or an attack's name.")
    class_: Text | None = key(None, "Judge only the rows of this class.", alias="class")


CertifyKind = Literal["none", "bounds", "auto", "exact"]
CERTIFY_KINDS = list(get_args(CertifyKind))


class CertifySpec(Section):
    kind: Word[CertifyKind] = key("auto", "`bounds` are quick, `auto` adds a search, and `exact` a far longer one.")
    effort: Positive = key(1.0, "For `auto` and `exact`: the search's budget is multiplied by this.")

    def checked(self, node: Node) -> Self:
        if self.effort != 1 and self.kind in ("none", "bounds"):
            raise refusal(node.at("effort"), f"has no effect on `{self.kind}`", "remove it, or use `auto` or `exact`")
        return self


def short_key(section: str, node: Node) -> str:
    """The key that a bare value stands for: `model: mlp` is `model: {kind: mlp}`."""
    if section == "dataset":
        return "name" if node.word in DATASETS else "path"
    return "kind" if section != "model" or node.word in MODELS else "path"


def _dataset(node: Node) -> Any:
    if isinstance(node.value, dict):
        return node
    return {"name": node.word} if node.word in DATASETS else {"path": read_file(node, DATASETS)}


def _model(node: Node) -> ModelSpec:
    if not isinstance(node.value, dict):
        return MODELS[node.word]() if node.word in MODELS else FileSpec(path=read_file(node, list(MODELS)))
    if bool(node.get("kind")) == bool(node.get("path")):
        tip = "write `{kind: logistic}`, `{kind: mlp, hidden: [64]}` or `{path: model.onnx}`"
        raise refusal(node, "needs exactly one of `kind` and `path`", tip)
    section = MODELS[choose(node.at("kind"), list(MODELS))] if node.get("kind") else FileSpec
    return section.model_validate(node)


def _model_schema(schema: dict[str, Any]) -> dict[str, Any]:
    mapping = schema | {"oneOf": [{"required": ["kind"]}, {"required": ["path"]}]}
    return any_of({"enum": list(MODELS)}, {"type": "string"}, mapping)


def _kind_or_mapping(kinds: Sequence[str]) -> Form:
    def read(node: Node) -> Node:
        return node if isinstance(node.value, dict) else node.holding({node.holding("kind"): node})

    return Form(read, lambda schema: any_of({"enum": kinds}, any_case(kinds), schema))


Dataset = Annotated[DatasetSpec, Form(_dataset, lambda schema: any_of({"enum": DATASETS}, {"type": "string"}, schema))]
Model = Annotated[ModelSpec, Form(_model, _model_schema)]
Attack = Annotated[AttackSpec, _kind_or_mapping(ATTACKS)]
Certify = Annotated[CertifySpec, _kind_or_mapping(CERTIFY_KINDS)]


class Spec(Section):
    name: FolderName = key("experiment", "Names the output folder. Default: the spec file's stem.")
    dataset: Dataset = key(..., "A built-in data set, a file or a mapping, as in `dataset: digits`.")
    model: Annotated[tuple[Model, ...], many(most=limits.CELLS, repeats=True)] = key(
        ..., "The models to train or load, as in `model: [logistic, mlp]`."
    )
    norm: Many[Norm] = key(("linf",), "The norms of the attacker's budget.")
    epsilon: ByNorm[Sweep] = key(..., "The attacker's budgets, as in `epsilon: [0.1, 0.2]` or `epsilon: {stop: 0.2}`.")
    alpha: Many[Share] = key((1.0,), "The weight of the clean loss in training. 1 is ordinary training.")
    train: TrainSpec = key(TrainSpec(), "How models are trained.")
    attack: Annotated[tuple[Attack, ...], many(most=limits.ATTACKS, repeats=True)] = key(
        (AttackSpec(kind="fgsm"), AttackSpec(kind="auto")), "The attacks to report."
    )
    certify: Certify = key(CertifySpec(), "How rows are proved robust.")
    threat: ThreatSpec = key(ThreatSpec(), "What the attacker may change.")
    seed: Many[Seed] = key((0,), "Drives training and attacks, but not the split.")
    expect: AnyNumberOf[GateSpec] = key((), "Gates: the run fails unless every matching result reaches `min`.")

    @field_validator("*")
    @classmethod
    def _keep(cls, value: Any, info: ValidationInfo) -> Any:
        """Leave each valid key in the context, so that those can be checked together even if another is refused."""
        if info.context is not None:
            info.context[info.field_name] = value
        return value
