"""Load what a spec names, and find everything that is wrong with it before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from advcli.attacks.settings import Attack
from advcli.data.dataset import Dataset, find_class, listed
from advcli.data.load import load_dataset
from advcli.data.rules import ResolvedThreat, resolve_threat
from advcli.errors import InputError
from advcli.models.encoding import Encoded, Encoding, Model, encode, fit_encoding
from advcli.models.limits import check_weights, located
from advcli.models.load import LoadedModel, load_estimator, load_model
from advcli.models.matching import match_classes, match_labels
from advcli.models.usage import column_use, misfits
from advcli.runner.blas import one_blas_thread
from advcli.runner.options import Options
from advcli.runner.plan import Plan
from advcli.spec.model import FileSpec, MlpSpec, ModelSpec
from advcli.spec.schema import AttackSpec
from advcli.threat.norms import NORMS
from advcli.threat.rules import ColumnRules
from advcli.threat.threat import Threat

FROM_FILE = object()
"""In place of an estimator. None would not do, since a user may pass it by mistake."""


@dataclass(frozen=True)
class EncodedInputs:
    """The test rows, the threat under each norm, and the attacks, as one encoding's networks see them."""

    encoding: Encoding
    test: Encoded
    threats: Mapping[str, Threat]
    attacks: Mapping[str, Attack]


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    threat: ResolvedThreat
    loaded: Mapping[str, Model]
    encoded: Mapping[str, EncodedInputs]  # By model name. The models that we train share one.
    gate_classes: Mapping[str, str]  # The data's own name for each class that a gate names.
    misfits: tuple[str, ...]  # Self-checks, where the rows are far from what a model was fitted on.

    @property
    def notices(self) -> list[str]:
        notices = [*self.dataset.notices, *self.threat.notices]
        for name, encoded in self.encoded.items():
            notices += [f"{name}: {notice}" if name in self.loaded else notice for notice in encoded.test.notices]
        return list(dict.fromkeys(notices))


@one_blas_thread()
def load_inputs(plan: Plan, options: Options, dataset: Dataset | None = None, estimator: Any = FROM_FILE) -> Inputs:
    """`dataset` and `estimator` stand in for the spec's files."""
    spec = plan.spec
    models = {cell.model: model for cell, model in plan.cells.items()}
    files = {name: model for name, model in models.items() if isinstance(model, FileSpec)}
    to_train = [name for name in models if name not in files]
    if dataset is None:
        dataset = load_dataset(spec.dataset, needs_training=bool(to_train), loaded_model=bool(files), jobs=options.jobs)
    opened = {name: _open_model(file, estimator, dataset, options) for name, file in files.items()}
    loaded = {name: each.model for name, each in opened.items()}
    threat = resolve_threat(spec.threat, dataset, column_use(dataset, loaded.values(), trains=bool(to_train)))

    encoded = {}
    for name, model in loaded.items():
        with located(name):
            encoded[name] = _encode_inputs(plan, model.encoding, opened[name].test, dataset, threat.rules)
    if to_train:
        encoding = fit_encoding(dataset)
        shared = _encode_inputs(plan, encoding, encode(encoding, dataset, "test"), dataset, threat.rules)
        for name in to_train:
            encoded[name] = shared
            with located(name):
                _check_architecture(shared, models[name])
    gate_classes = {gate.class_: _gate_class(gate.class_, dataset) for gate in spec.expect if gate.class_ is not None}
    sentences = tuple(sentence for name, model in loaded.items() for sentence in misfits(name, model, dataset))
    return Inputs(dataset, threat, loaded, encoded, gate_classes, sentences)


def _open_model(file: FileSpec, estimator: Any, dataset: Dataset, options: Options) -> LoadedModel:
    if estimator is FROM_FILE:
        return load_model(file, dataset, trust_pickle=options.trust_pickle)
    return load_estimator(estimator, dataset, file.classes, file.normalize)


def _encode_inputs(plan: Plan, encoding: Encoding, test: Encoded, data: Dataset, rules: ColumnRules) -> EncodedInputs:
    movable = np.flatnonzero((test.source >= 0) & rules.moves[test.source])
    if not len(movable):
        raise InputError("nothing can move: the model reads only frozen or one-hot columns", tip="free one of them")
    rules = rules.take(test.source[movable])
    threats = {name: Threat(norm, movable, rules, encoding.missing_flags[movable]) for name, norm in NORMS.items()}
    attacks = {name: _attack(attack, encoding, data) for name, attack in plan.attacks.items()}
    return EncodedInputs(encoding, test, threats, attacks)


def _attack(spec: AttackSpec, encoding: Encoding, dataset: Dataset) -> Attack:
    step_size = spec.step_size if isinstance(spec.step_size, float) else None
    return Attack(spec.kind, spec.steps or 1, step_size, spec.restarts or 1, _target(spec.target, encoding, dataset))


def _target(label: str | None, encoding: Encoding, dataset: Dataset) -> int | Literal["least_likely", "random"] | None:
    match label:
        case None | "least_likely" | "random":
            return label
    if (known := find_class(dataset, label)) is None:
        output = match_labels(encoding.classes, [label])[0]
    else:
        output = match_classes(encoding.classes, dataset)[known]
    if output < 0:
        tip = f"a target is `least_likely`, `random` or one of {listed(encoding.classes, 12)}"
        raise InputError(f"there is no class `{label}` to aim at", "attack.target", tip)
    return int(output)


def _gate_class(name: str, dataset: Dataset) -> str:
    label = find_class(dataset, name)
    if label is None:
        tip = f"the classes are {listed(dataset.classes, 12)}"
        raise InputError(f"a gate is on the class `{name}`, which the data lack", "expect", tip)
    if not (dataset.y_test == label).any():
        tip = "test on rows that include it, or raise `dataset.limit`"
        raise InputError(f"a gate is on the class `{name}`, which has no test row", "expect", tip)
    return dataset.classes[label]


def _check_architecture(encoded: EncodedInputs, model: ModelSpec) -> None:
    hidden = model.hidden if isinstance(model, MlpSpec) else ()
    widths = [encoded.test.x.shape[1], *hidden, len(encoded.encoding.classes)]
    check_weights(sum(inputs * outputs for inputs, outputs in pairwise(widths)))
