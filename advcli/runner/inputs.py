"""Load what a spec names, and find everything that is wrong with it before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

from advcli.arrays import Flags, Ints
from advcli.attacks.settings import Attack
from advcli.data.dataset import Dataset, find_class, listed, require_class
from advcli.data.load import load_dataset
from advcli.data.rules import ResolvedThreat, resolve_threat
from advcli.data.usage import ColumnUse
from advcli.errors import InputError, located
from advcli.models.encoding import Encoded, Encoding, Model, encode, fit_encoding
from advcli.models.limits import check_weights
from advcli.models.load import LoadedModel, load_estimator, load_model
from advcli.models.lookup import Lookup, check_order, held_in, lookups
from advcli.models.matching import find_output
from advcli.models.moving import obstacles_to, with_curves_as_layer
from advcli.models.obstacles import cannot_handle
from advcli.models.threshold import check_threshold
from advcli.models.usage import column_use, misfits
from advcli.runner.blas import one_blas_thread
from advcli.runner.gates import check_provable
from advcli.runner.options import Options
from advcli.runner.plan import Plan
from advcli.runner.rivals import resolve_rivals
from advcli.runner.threats import encode_threat
from advcli.spec.model import FileSpec, MlpSpec, ModelSpec
from advcli.spec.schema import AttackSpec, Spec
from advcli.threat.threat import Threat

FROM_FILE = object()
"""In place of an estimator. None would not do, since a user may pass it by mistake."""


@dataclass(frozen=True)
class EncodedInputs:
    """The test rows, the threat under each norm, and the attacks, as one encoding's networks see them."""

    encoding: Encoding
    test: Encoded
    threats: Mapping[str, Threat]
    lookups: Mapping[str, tuple[Lookup, ...]]  # One for each of a threat's `categories`.
    held: Mapping[str, Ints | None]  # The test rows' categories in those columns.
    attacks: Mapping[str, Attack]


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    threats: Mapping[str, ResolvedThreat]  # By norm.
    loaded: Mapping[str, Model]
    encoded: Mapping[str, EncodedInputs]  # By model name. The models that we train share one.
    gate_classes: Mapping[str, str]  # The data's own name for each class that a gate names.
    misfits: tuple[str, ...]  # Self-checks, where the rows are far from what a model was fitted on.

    def loaded_model(self, name: str, norm: str) -> Model:
        """As the attacks and proofs under this norm take it."""
        encoded = self.encoded[name]
        return with_curves_as_layer(self.loaded[name], encoded.threats[norm], norm, encoded.test)

    @property
    def notices(self) -> list[str]:
        notices = list(self.dataset.notices)
        for norm, threat in self.threats.items():
            for notice in threat.notices:
                general = all(notice in each.notices for each in self.threats.values())
                notices.append(notice if general else f"{'under' if norm == 'l0' else 'except under'} l0, {notice}")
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
    unprovable = [cell for cell in plan.cells if cell.model in loaded and not loaded[cell.model].network.provable]
    check_provable(spec.expect, unprovable)
    threats = _resolve_threats(spec, dataset, column_use(dataset, loaded.values(), trains=bool(to_train)))
    for rule in dict.fromkeys(rule for threat in threats.values() for rule in threat.categories):
        check_order(rule, [model.encoding for model in loaded.values()], dataset)

    encoded = {}
    for name, model in loaded.items():
        with located(name):
            measured: dict[str, ResolvedThreat] = {norm: threats[norm] for norm in spec.norm}
            found = [each for norm in measured for each in obstacles_to(threats[norm], norm, model.encoding, dataset)]
            if found:
                raise cannot_handle(found)
            encoded[name] = _encode_inputs(plan, model.encoding, opened[name].test, dataset, measured)
    if to_train:
        encoding = fit_encoding(dataset)
        shared = _encode_inputs(plan, encoding, encode(encoding, dataset, "test"), dataset, threats)
        for name in to_train:
            encoded[name] = shared
            with located(name):
                _check_architecture(shared, models[name])
                if (threshold := models[name].threshold) is not None:
                    check_threshold(threshold, encoding.classes, dataset)
        if isinstance(spec.train.class_weight, dict):
            for label in spec.train.class_weight:
                require_class(dataset, label, "train.class_weight")
    gate_classes = {gate.class_: _gate_class(gate.class_, dataset) for gate in spec.expect if gate.class_ is not None}
    sentences = tuple(sentence for name, model in loaded.items() for sentence in misfits(name, model, dataset))
    return Inputs(dataset, threats, loaded, encoded, gate_classes, sentences)


def _open_model(file: FileSpec, estimator: Any, dataset: Dataset, options: Options) -> LoadedModel:
    if estimator is FROM_FILE:
        return load_model(file, dataset, trust_pickle=options.trust_pickle)
    return load_estimator(estimator, dataset, file)


def _resolve_threats(spec: Spec, dataset: Dataset, use: ColumnUse) -> dict[str, ResolvedThreat]:
    """For each norm that is measured or trained against. All but L0 share one."""
    norms = [*spec.norm, *spec.train.epsilon]
    kinds = {l0: resolve_threat(spec.threat, dataset, use, l0) for l0 in sorted({norm == "l0" for norm in norms})}
    typed = {"units": spec.threat.units, "cost": any(each.cost for each in (spec.threat.categories or {}).values())}
    if set(norms) == {"l0"} and (idle := [key for key, value in typed.items() if value]):
        notice = f"l0 counts every changed column once, so the threat's {listed(idle)} can have no effect"
        kinds[True] = replace(kinds[True], notices=(*kinds[True].notices, notice))
    return {norm: kinds[norm == "l0"] for norm in norms}


def _encode_inputs(
    plan: Plan, encoding: Encoding, test: Encoded, data: Dataset, resolved: Mapping[str, ResolvedThreat]
) -> EncodedInputs:
    largest: dict[str, float] = {norm: max(grid, default=1) for norm, grid in plan.spec.epsilon.items()}
    rivals = resolve_rivals(plan.spec.threat, encoding, test, data)
    tables = {norm: lookups(each.categories, encoding, data, l0=norm == "l0") for norm, each in resolved.items()}
    threats = {
        norm: encode_threat(norm, each.rules, tables[norm], rivals, encoding, test, data, largest.get(norm, 0))
        for norm, each in resolved.items()
    }
    held = {norm: held_in(each, data.x_test) for norm, each in tables.items()}
    attacks = {name: _attack(attack, encoding, data, rivals) for name, attack in plan.attacks.items()}
    return EncodedInputs(encoding, test, threats, tables, held, attacks)


def _attack(spec: AttackSpec, encoding: Encoding, dataset: Dataset, rivals: Flags | None) -> Attack:
    step_size = spec.step_size if isinstance(spec.step_size, float) else None
    target = _target(spec.target, encoding, dataset)
    if isinstance(target, int) and rivals is not None and not rivals[:, target].any():
        message = f"under `threat.from` and `threat.to`, no row aims at the target `{spec.target}`"
        raise InputError(message, "attack.target", "name a class that those rows can be taken for")
    return Attack(spec.kind, spec.steps or 1, step_size, spec.restarts or 1, target)


def _target(label: str | None, encoding: Encoding, dataset: Dataset) -> int | Literal["least_likely", "random"] | None:
    match label:
        case None | "least_likely" | "random":
            return label
    if (output := find_output(label, encoding.classes, dataset)) < 0:
        tip = f"a target is `least_likely`, `random` or one of {listed(encoding.classes, 12)}"
        raise InputError(f"there is no class `{label}` to aim at", "attack.target", tip)
    return output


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
