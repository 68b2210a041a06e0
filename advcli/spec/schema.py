"""The spec's keys. Each is declared once, with its type, its default and what it means.

Those of `model`, `train` and `threat` have files of their own.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationInfo, field_validator

from advcli.errors import Problem
from advcli.spec import limits
from advcli.spec.forms import (
    AnyNumberOf,
    Form,
    Many,
    Problems,
    Section,
    Word,
    any_case,
    any_of,
    either,
    key,
    many,
    refusal,
)
from advcli.spec.model import MODELS, ModelEntry
from advcli.spec.scalars import (
    DECIMAL,
    DELIMITER,
    TEST_ROWS,
    WHOLE,
    Count,
    File,
    Flag,
    FolderName,
    Name,
    Positive,
    Seed,
    Share,
    Steps,
    Text,
    read_path,
)
from advcli.spec.sweep import ByNorm, Epsilon, NormName, NormWord, Sweep
from advcli.spec.threat import Column, Columns, ThreatSpec
from advcli.spec.train import TrainingAttack, TrainSpec
from advcli.spec.tree import Node

DatasetName = Literal["digits", "breast_cancer", "wine", "iris", "moons", "mnist", "fashion_mnist"]
AttackKind = Literal["noise", "fgsm", "bim", "pgd", "auto"]
CurveName = Literal["worst", "certified"]
DATASETS, ATTACK_KINDS, CURVES = get_args(DatasetName), get_args(AttackKind), get_args(CurveName)

ATTACK_SETTINGS: dict[str, dict[str, Any]] = {
    "fgsm": {"target": None},
    "bim": {"target": None, "steps": 40, "step_size": "auto"},
    "pgd": {"target": None, "steps": 40, "step_size": "auto", "restarts": 1},
}
"""The settings that a kind of attack takes, if any, with their defaults."""

Restarts = Annotated[int, Field(ge=1, le=limits.RESTARTS), WHOLE]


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


class AttackSpec(Section):
    kind: Word[AttackKind] = key(..., f"The attack: {either(ATTACK_KINDS)}.")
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


class GateSpec(Section):
    epsilon: Epsilon = key(..., "The ε to judge at, which must be in the sweep, as in `{epsilon: 0.1, min: 0.6}`.")
    min: Share = key(..., "The least accuracy that passes, from 0 to 1, as in `{epsilon: 0.1, min: 0.6}`.")
    model: Text | None = key(None, "Only the model of this name.")
    norm: NormWord | None = key(None, "Only this norm.")
    alpha: Share | None = key(None, "Only this α.")
    train_epsilon: Epsilon | None = key(None, "Only this training ε.")
    train_attack: TrainingAttack | None = key(None, "Only this entry of `train.attack`, where that lists several.")
    seed: Seed | None = key(None, "Only this seed.")
    method: Word[Literal[CurveName, AttackKind] | Text] = key("worst", "worst, certified or an attack's name.")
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
    return {"name": node.word} if node.word in DATASETS else {"path": read_path(node, DATASETS)}


def _kind_or_mapping(kinds: Sequence[str]) -> Form:
    def read(node: Node) -> Node:
        return node if isinstance(node.value, dict) else node.holding({node.holding("kind"): node})

    return Form(read, lambda schema: any_of({"enum": kinds}, any_case(kinds), schema))


DatasetEntry = Annotated[
    DatasetSpec, Form(_dataset, lambda schema: any_of({"enum": DATASETS}, {"type": "string"}, schema))
]
AttackEntry = Annotated[AttackSpec, _kind_or_mapping(ATTACK_KINDS)]
CertifyEntry = Annotated[CertifySpec, _kind_or_mapping(CERTIFY_KINDS)]


class Spec(Section):
    name: FolderName = key("experiment", "Names the output folder. Default: the spec file's stem.")
    dataset: DatasetEntry = key(..., "A built-in data set, a file or a mapping, as in `dataset: digits`.")
    model: Annotated[tuple[ModelEntry, ...], many(most=limits.CELLS, repeats=True)] = key(
        ..., "The models to train or load, as in `model: [logistic, mlp]`."
    )
    norm: Many[NormWord] = key(("linf",), "The norms of the attacker's budget.")
    epsilon: ByNorm[Sweep] = key(..., "The attacker's budgets, as in `epsilon: [0.1, 0.2]`, `{stop: 0.2}` or `auto`.")
    alpha: Many[Share] = key((1.0,), "The weight of the clean loss in training. 1 is ordinary training.")
    train: TrainSpec = key(TrainSpec(), "How models are trained.")
    attack: Annotated[tuple[AttackEntry, ...], many(most=limits.ATTACKS, repeats=True)] = key(
        (AttackSpec(kind="fgsm"), AttackSpec(kind="auto")), "The attacks to report."
    )
    certify: CertifyEntry = key(CertifySpec(), "How rows are proved robust.")
    distances: Flag = key(False, "Find each row's smallest breaking ε, off the sweep.")
    transfer: Text | None = key(None, "The attack whose examples on each model are tried on every other.")
    threat: ThreatSpec = key(ThreatSpec(), "What the attacker may change.")
    seed: Many[Seed] = key((0,), "Drives training and attacks, but not the split.")
    expect: AnyNumberOf[GateSpec] = key((), "Gates: the run fails unless every matching result reaches `min`.")

    @property
    def training_norms(self) -> tuple[NormName, ...]:
        return (self.train.norm,) if self.train.norm else self.norm

    @field_validator("*")
    @classmethod
    def _keep(cls, value: Any, info: ValidationInfo) -> Any:
        """Leave each valid key in the context, so that those can be checked together even if another is refused."""
        if info.context is not None:
            info.context[info.field_name] = value
        return value
