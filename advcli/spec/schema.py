"""The resolved spec: its keys, types and defaults. `keys.py` says what users may type for each."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

NormName = Literal["linf", "l2", "l1"]
Column = str | int
Unit = float | Literal["raw", "std", "range"]


class Section(BaseModel):
    # Building pydantic's validators would be a tenth of a short command's time, so it waits until one is called.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="constants")


class DatasetSpec(Section):
    name: str | None = None
    path: Path | None = None
    test: Path | Literal["all"] | float | None = None
    label: Column | None = None
    classes: tuple[str, ...] | None = None
    drop: tuple[Column, ...] = ()
    limit: int | None = None
    split_seed: int = 0
    header: bool | None = None
    skip: int | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    text: tuple[Column, ...] = ()
    missing: tuple[str, ...] = ()


class LogisticSpec(Section):
    kind: Literal["logistic"] = "logistic"
    name: str | None = None
    C: float = 1.0


class MlpSpec(Section):
    kind: Literal["mlp"] = "mlp"
    name: str | None = None
    hidden: tuple[int, ...] = (64,)
    activation: Literal["relu", "tanh", "sigmoid"] = "relu"


class NormalizeSpec(Section):
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)


class FileSpec(Section):
    path: Path
    name: str | None = None
    classes: tuple[str, ...] | None = None
    normalize: NormalizeSpec | None = None


ModelSpec = LogisticSpec | MlpSpec | FileSpec


class TrainSpec(Section):
    epsilon: dict[NormName, tuple[float, ...]] = {}
    norm: NormName | None = None
    attack: Literal["auto", "pgd", "fgsm"] = "auto"
    steps: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None


class AttackSpec(Section):
    kind: Literal["noise", "fgsm", "bim", "pgd", "auto"]
    name: str | None = None
    steps: int | None = None
    step_size: float | Literal["auto"] | None = None
    restarts: int | None = None
    target: str | None = None


class ThreatSpec(Section):
    units: Unit | dict[Column, Unit] | None = None
    bounds: Literal["none", "data"] | tuple[float, float] | dict[Column, tuple[float, float]] | None = None
    frozen: tuple[Column, ...] = ()
    increase_only: tuple[Column, ...] = ()
    decrease_only: tuple[Column, ...] = ()
    integer: tuple[Column, ...] = ()


class GateSpec(Section):
    epsilon: float
    min: float
    model: str | None = None
    norm: NormName | None = None
    alpha: float | None = None
    train_epsilon: float | None = None
    seed: int | None = None
    method: str = "worst"
    class_: str | None = None


class Spec(Section):
    name: str
    dataset: DatasetSpec
    model: tuple[ModelSpec, ...]
    norm: tuple[NormName, ...] = ("linf",)
    epsilon: dict[NormName, tuple[float, ...]]
    alpha: tuple[float, ...] = (1.0,)
    train: TrainSpec = TrainSpec.model_construct()
    attack: tuple[AttackSpec, ...] = (AttackSpec.model_construct(kind="fgsm"), AttackSpec.model_construct(kind="auto"))
    certify: Literal["none", "bounds", "exact"] = "bounds"
    threat: ThreatSpec = ThreatSpec.model_construct()
    seed: tuple[int, ...] = (0,)
    expect: tuple[GateSpec, ...] = ()
