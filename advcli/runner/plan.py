"""What a spec asks for, worked out without touching the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from advcli.results import Cell
from advcli.runner.gates import check_gates
from advcli.spec.loader import load_draft
from advcli.spec.model import FileSpec, ModelSpec
from advcli.spec.names import attack_names, model_names, transfer_name
from advcli.spec.schema import ATTACK_SETTINGS, AttackSpec, GateSpec, Spec

STRONGEST_ATTACK = "auto"
"""The attack without which `worst` cannot be trusted. On a linear model it is exact."""


@dataclass(frozen=True)
class Plan:
    spec: Spec
    cells: dict[Cell, ModelSpec]
    attacks: dict[str, AttackSpec]
    transfer: str | None = None  # The name of one of the attacks.

    @property
    def certifies(self) -> bool:
        return self.spec.certify.kind != "none"

    @property
    def methods(self) -> tuple[str, ...]:
        return (*self.attacks, "worst", "certified") if self.certifies else (*self.attacks, "worst")

    @property
    def builtin_data(self) -> bool:
        return self.spec.dataset.name is not None and not isinstance(self.spec.dataset.test, Path)


def load_plan(source: Path, overrides: Sequence[str] = ()) -> Plan:
    draft = load_draft(source, overrides)
    return make_plan(draft.spec, partial(draft.where, "expect"))


def make_plan(spec: Spec, place_of: Callable[[GateSpec], str | None] = lambda gate: None) -> Plan:
    models = zip(model_names(spec), spec.model, strict=True)
    cells = {cell: model for name, model in models for cell in _cells(spec, name, model)}
    attacks = dict(zip(attack_names(spec), spec.attack, strict=True))
    # A gate on `worst` must not pass only because the attacks were weak.
    if any(gate.method == "worst" for gate in spec.expect) and all(a.kind != STRONGEST_ATTACK for a in spec.attack):
        attacks[STRONGEST_ATTACK] = AttackSpec.model_construct(kind=STRONGEST_ATTACK)
    if transfer := transfer_name(spec):
        attacks.setdefault(transfer, AttackSpec.model_construct(kind=transfer, **ATTACK_SETTINGS.get(transfer, {})))
    plan = Plan(spec, {cell: cells[cell] for cell in sorted(cells, key=_order)}, attacks, transfer)
    curves = [vars(cell) | {"method": method} for cell in plan.cells for method in plan.methods]
    check_gates(spec, curves, place_of)
    return plan


def _cells(spec: Spec, name: str, model: ModelSpec) -> Iterator[Cell]:
    for norm, alpha, seed in product(spec.norm, spec.alpha, spec.seed):
        if alpha == 1 or isinstance(model, FileSpec):
            yield Cell(name, norm, 1.0, None, None, seed)
        else:
            train_norm = spec.train.norm or norm
            attacks = spec.train.attack if len(spec.train.attack) > 1 else [None]
            for epsilon, attack in product(spec.train.epsilon[train_norm], attacks):
                yield Cell(name, norm, alpha, train_norm, epsilon, seed, attack)


def _order(cell: Cell) -> tuple[str, str, float, str, float, int, str]:
    training = -cell.alpha, cell.train_norm or "", cell.train_epsilon or 0.0
    return cell.model, cell.norm, *training, cell.seed, cell.train_attack or ""
