"""Load what a spec names, and find everything that is wrong with it before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from advcli.attacks.settings import Attack
from advcli.certify import PROOFS, STAGES
from advcli.data.dataset import Dataset, find_class, listed
from advcli.data.load import load_dataset
from advcli.data.rules import ResolvedThreat, resolve_threat
from advcli.errors import InputError
from advcli.models.encoding import Encoded, Encoding, Model, encode, fit_encoding
from advcli.models.limits import check_weights, located
from advcli.models.load import load_estimator, load_model
from advcli.models.matching import match_classes, match_labels
from advcli.models.usage import column_use, misfits
from advcli.runner.fingerprints import array_digest
from advcli.runner.plan import Plan
from advcli.spec.schema import AttackSpec, FileSpec, MlpSpec
from advcli.threat.norms import NORMS
from advcli.threat.rules import ColumnRules
from advcli.threat.threat import Threat

FROM_FILE = object()


@dataclass(frozen=True)
class Frame:
    """The test rows and the threat, as one encoding's networks see them."""

    encoding: Encoding
    test: Encoded
    threats: Mapping[str, Threat]
    attacks: Mapping[str, Attack]

    @cached_property
    def rules_digest(self) -> str:
        threat = self.threats["linf"]
        return array_digest(threat.movable, threat.missing_flags, *vars(threat.rules).values())


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    threat: ResolvedThreat
    loaded: Mapping[str, Model]
    frames: Mapping[str, Frame]  # By model name. The models that we train share one.
    misfits: tuple[str, ...]  # Self-checks, where the rows are far from what a model was fitted on.

    @property
    def rules(self) -> ColumnRules:
        return self.threat.rules

    @property
    def notices(self) -> list[str]:
        own = (
            f"{name}: {notice}" if name in self.loaded else notice
            for name, frame in self.frames.items()
            for notice in frame.test.notices
        )
        return list(dict.fromkeys([*self.dataset.notices, *self.threat.notices, *own]))


def load_inputs(plan: Plan, trust_pickle: bool, dataset: Dataset | None = None, estimator: Any = FROM_FILE) -> Inputs:
    """`dataset` and `estimator` stand in for the spec's files."""
    spec, models = plan.spec, {cell.model: model for cell, model in plan.cells.items()}
    files = {name: model for name, model in models.items() if isinstance(model, FileSpec)}
    trained = [name for name in models if name not in files]
    dataset = dataset or load_dataset(spec.dataset, needs_training=bool(trained), loaded_model=bool(files))
    if estimator is FROM_FILE:
        opened = {name: load_model(file, dataset, trust_pickle=trust_pickle) for name, file in files.items()}
    else:
        opened = {
            name: load_estimator(estimator, dataset, file.classes, file.normalize) for name, file in files.items()
        }
    loaded = {name: each.model for name, each in opened.items()}
    threat = resolve_threat(spec.threat, dataset, column_use(dataset, loaded.values(), trains=bool(trained)))
    rules, frames = threat.rules, {}
    for name, model in loaded.items():
        with located(name):
            frames[name] = frame = _frame(plan, model.encoding, opened[name].test, dataset, rules)
            _check_proofs(
                plan, frame, [layer.activation or "" for layer in model.network.without_last_activation().layers[:-1]]
            )
    if trained:
        encoding = fit_encoding(dataset)
        frame = _frame(plan, encoding, encode(encoding, dataset, "test"), dataset, rules)
        frames |= dict.fromkeys(trained, frame)
        for name in trained:
            hidden = each.hidden if isinstance(each := models[name], MlpSpec) else ()
            with located(name):
                check_weights(sum(a * b for a, b in pairwise([frame.test.x.shape[1], *hidden, len(dataset.classes)])))
                _check_proofs(plan, frame, [each.activation] if isinstance(each, MlpSpec) else [])
    sentences = tuple(sentence for name, model in loaded.items() for sentence in misfits(name, model, dataset))
    return Inputs(dataset, threat, loaded, frames, sentences)


def _frame(plan: Plan, encoding: Encoding, test: Encoded, dataset: Dataset, rules: ColumnRules) -> Frame:
    movable = np.flatnonzero((test.source >= 0) & rules.moves[test.source])
    if not len(movable):
        raise InputError("nothing can move: the model reads only frozen or one-hot columns", tip="free one of them")
    own = rules.take(test.source[movable]), encoding.missing_flags[movable]
    attacks = {name: _attack(attack, encoding, dataset) for name, attack in plan.attacks.items()}
    return Frame(encoding, test, {name: Threat(norm, movable, *own) for name, norm in NORMS.items()}, attacks)


def _attack(spec: AttackSpec, encoding: Encoding, dataset: Dataset) -> Attack:
    step_size = spec.step_size if isinstance(spec.step_size, float) else None
    return Attack(spec.kind, spec.steps or 1, step_size, spec.restarts or 1, _target(spec.target, encoding, dataset))


def _target(label: str | None, encoding: Encoding, dataset: Dataset) -> int | Literal["least_likely", "random"] | None:
    match label:
        case None | "least_likely" | "random":
            return label
    known = find_class(dataset, label)
    output = int(
        match_labels(encoding.classes, [label])[0] if known is None else match_classes(encoding.classes, dataset)[known]
    )
    if output < 0:
        tip = f"a target is `least_likely`, `random` or one of {listed(encoding.classes, 12)}"
        raise InputError(f"there is no class `{label}` to aim at", "attack.target", tip)
    return output


def _check_proofs(plan: Plan, frame: Frame, activations: list[str]) -> None:
    for stage in PROOFS[plan.spec.certify] if activations else ():
        for norm in plan.spec.norm:
            if obstacle := STAGES[stage].obstacle(activations, frame.threats[norm]):
                tip = "it takes linear models and ReLU networks under linf and l1; `certify: bounds` takes all"
                raise InputError(f"`certify: exact` cannot decide a model {obstacle}", tip=tip)
