"""The spec's `expect` entries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import Any

from advcli.classes import clean_counts, one_class_only
from advcli.errors import InputError, Problem
from advcli.results import Cell, Gate, Record, cell_of, describe
from advcli.spec.schema import GateSpec, Spec
from advcli.spec.sweep import AUTO

NARROWING = ("model", "norm", "alpha", "train_epsilon", "train_attack", "seed", "method")


def check_gates(spec: Spec, curves: Sequence[Record], place_of: Callable[[GateSpec], str | None]) -> None:
    """Refuse, before any work, a gate that could pass without having judged all that it names."""
    if problems := [problem for gate in spec.expect for problem in _problems(gate, spec, curves, place_of(gate))]:
        raise InputError.of(problems)


def check_provable(gates: Sequence[GateSpec], cells: Sequence[Cell]) -> None:
    """Refuse a gate on the `certified` curve of one of these cells, whose models have no proof."""
    for gate, cell in product(gates, cells):
        if _matches(gate, vars(cell) | {"method": "certified"}):
            raise InputError(
                f"the gate `{_name(gate)}` needs a proof, and advcli has none for the LayerNorm in {cell.model}",
                "expect",
                "gate this model on `worst`; a gate's `model` says which one it is for",
            )


def judge(
    gates: Sequence[GateSpec], records: Sequence[Record], class_records: Sequence[Record], classes: Mapping[str, str]
) -> tuple[Gate, ...]:
    """`classes` has the data's own name for each class that a gate names."""
    useless = {cell: fault for cell, counts in clean_counts(class_records).items() if (fault := one_class_only(counts))}
    verdicts = []
    for gate in gates:
        judged = records
        if gate.class_ is not None:
            judged = [record for record in class_records if record["class"] == classes[gate.class_]]
        verdicts.append(_verdict(gate, judged, useless))
    return tuple(verdicts)


def _problems(gate: GateSpec, spec: Spec, curves: Sequence[Record], where: str | None) -> Iterator[Problem]:
    if gate.class_ is not None and gate.method not in ("worst", "certified"):
        tip = "classes are counted for `worst` and `certified`; set `method` to one of them"
        yield Problem(f"a gate on a class cannot judge `{gate.method}`", where, tip)
        return
    matched = [curve for curve in curves if _matches(gate, curve)]
    if not matched:
        tip = "no curve has all of these together"
        for key in NARROWING:
            if not any(_agree(getattr(gate, key), curve[key]) for curve in curves):
                known = list(dict.fromkeys(str(curve[key]) for curve in curves if curve[key] is not None))
                tip = f"in this run `{key}` is {', '.join(known[:12]) or 'not set'}"
        yield Problem(f"the gate `{_name(gate)}` matches nothing", where, tip)
    for norm in spec.norm:
        grid = spec.epsilon[norm]
        if gate.epsilon in (0, *grid) or not any(curve["norm"] == norm for curve in matched):
            continue
        if grid == AUTO:
            message = f"a gate at ε = {gate.epsilon:.12g} cannot go with `epsilon: auto`, whose values can drift"
            yield Problem(message, where, "list the values; the spec.yaml of a run without the gate has those it chose")
        else:
            nearest = min(grid, key=lambda epsilon: abs(epsilon - gate.epsilon))
            tip = f"add it to `epsilon`, or gate at {nearest:.12g}"
            if len(spec.norm) > 1:
                tip += ", or name a `norm`"
            yield Problem(f"a gate is at ε = {gate.epsilon:.12g}, which is not in the sweep under {norm}", where, tip)


def _agree(wanted: Any, found: Any) -> bool:
    return wanted is None or wanted == found or (isinstance(wanted, str) and wanted.casefold() == str(found).casefold())


def _matches(gate: GateSpec, curve: Record) -> bool:
    return all(_agree(getattr(gate, key), curve[key]) for key in NARROWING)


def _name(gate: GateSpec) -> str:
    narrowed = ", ".join(f"{key}: {value}" for key in NARROWING[:-1] if (value := getattr(gate, key)) is not None)
    curve = gate.method if gate.class_ is None else f"{gate.method} on class {gate.class_}"
    return f"{curve} ≥ {gate.min:.12g} at ε = {gate.epsilon:.12g}" + (f" ({narrowed})" if narrowed else "")


def _verdict(gate: GateSpec, records: Sequence[Record], useless: Mapping[Cell, str]) -> Gate:
    """`useless` has the models that fail whatever their accuracy is, each with the reason."""
    matched = [record for record in records if record["epsilon"] == gate.epsilon and _matches(gate, record)]
    several_seeds = len({record["seed"] for record in records}) > 1
    for cell in map(cell_of, matched):
        if cell in useless:
            return Gate(_name(gate), False, f"{describe(cell, several_seeds)} {useless[cell]}, which fails every gate")
    floor = Fraction(str(gate.min))  # The decimal that was typed, so that a run exactly on it passes.
    failed = sum(record["correct"] < floor * record["rows"] for record in matched)
    lowest = min(matched, key=lambda record: record["correct"])
    who = describe(cell_of(lowest), several_seeds)
    detail = f"{lowest['accuracy']:.4f} ({lowest['correct']} of {lowest['rows']} rows) for {who}"
    if len(matched) > 1:
        detail += f"; the lowest of {len(matched)} curves" + (f", of which {failed} fall short" if failed > 1 else "")
    return Gate(_name(gate), not failed, detail)
