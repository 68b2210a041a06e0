"""What a spec asks for, worked out without touching the data."""

from dataclasses import dataclass
from itertools import product

from advcli.results import Cell
from advcli.spec.names import attack_names, model_names
from advcli.spec.schema import AttackSpec, FileSpec, ModelSpec, Spec


@dataclass(frozen=True)
class Plan:
    spec: Spec
    cells: dict[Cell, ModelSpec]
    attacks: dict[str, AttackSpec]

    @property
    def methods(self) -> tuple[str, ...]:
        return (*self.attacks, "worst", *(("certified",) if self.spec.certify != "none" else ()))


def make_plan(spec: Spec) -> Plan:
    cells = {}
    for name, model in zip(model_names(spec), spec.model, strict=True):
        for norm, alpha, seed in product(spec.norm, (1.0,) if isinstance(model, FileSpec) else spec.alpha, spec.seed):
            train_norm = None if alpha == 1 else spec.train.norm or norm
            for budget in spec.train.epsilon[train_norm] if train_norm else (None,):
                cells[Cell(name, norm, alpha, train_norm, budget, seed)] = model
    attacks = dict(zip(attack_names(spec), spec.attack, strict=True))
    # A gate on `worst` must not pass only because the attacks were weak.
    if any(gate.method == "worst" for gate in spec.expect) and all(each.kind != "auto" for each in spec.attack):
        attacks["auto"] = AttackSpec.model_construct(kind="auto")
    return Plan(spec, dict(sorted(cells.items(), key=lambda item: _order(item[0]))), attacks)


def _order(cell: Cell) -> tuple[str, str, float, str, float, int]:
    return cell.model, cell.norm, -cell.alpha, cell.train_norm or "", cell.train_epsilon or 0.0, cell.seed
