"""How a threat's numbers move through a model's steps that are not affine, or why they cannot.

| the model reads the number              | under L∞ and L0     | under L2 and L1     |
| by one curve                            | a `CurvedNumber`    | a layer of `Curves` |
| by several, or by one and as it stands  | a layer of `Curves` | a layer of `Curves` |
| by its bins alone                       | a `BinnedNumber`    | refused             |

The first and the last only change the shape of the region, so a linear model stays linear, and exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.dataset import Dataset, listed
from advcli.data.rules import ResolvedThreat
from advcli.errors import InputError, Problem
from advcli.models.activations.curves import Curves
from advcli.models.activations.passing import Passing
from advcli.models.derived import Derived, derive
from advcli.models.encoding import Encoded, Encoding, Model, place_columns
from advcli.models.network import Layer, Network
from advcli.models.obstacles import Obstacle
from advcli.threat.curves import LARGEST, BinnedNumber, Curve, CurvedNumber
from advcli.threat.lattice import EPSILON_ROUNDING
from advcli.threat.rules import ColumnRules
from advcli.threat.threat import Threat

BOX_NORMS = ("linf", "l0")
"""Under these, how far one number moves does not limit how far another can."""

FREEZE = "list those columns under `threat.frozen`, or leave them out of `threat.only`"
USE_A_BOX = f"no gradient leads an attack across a bin's edge: use `norm: linf` or `l0`; or {FREEZE}"
FREEZE_OR_REPLACE = f"{FREEZE}; docs/models.md lists the steps through which a column can move"
ONLY_BINS = f"no gradient leads an attack across a bin's edge: fit a model that reads only the bins; or {FREEZE}"
FILL_ALIKE = f"put one imputer before the ensemble, or fill with a constant; or {FREEZE}"

LEAST_COST = 1e-300
"""The length of a change of bin under L∞: more than none, and within any ε."""

SECANT_WIDTH = 1e-3
"""As a share of the column's deviation: narrow enough to follow a curve, and wide enough for float32 to see a jump."""


def obstacles_to(threat: ResolvedThreat, norm: str, encoding: Encoding, dataset: Dataset) -> Iterator[Obstacle]:
    if not encoding.derived:
        return
    changing = {place for rule in threat.categories for place in rule.places}
    found: dict[Obstacle, list[str]] = {}
    for position, place in enumerate(place_columns(encoding, dataset)):
        if place is None:
            continue
        if place in changing:
            causes = _unknown_steps(encoding.derived_from(position))
        else:
            causes = _obstacles_to_number(position, norm, encoding) if threat.rules.moves[place] else []
        for cause in dict.fromkeys(causes):
            found.setdefault(cause, []).append(dataset.columns[place])
    for (step, tip), names in found.items():
        columns = "a column that moves" if len(names) == 1 else "columns that move"
        yield Obstacle(f"{step} on {columns} ({listed(names)})", tip)


def _unknown_steps(readings: Sequence[Derived]) -> list[Obstacle]:
    return [Obstacle(each.step, FREEZE_OR_REPLACE) for each in readings if each.opaque or len(each.columns) > 1]


def _obstacles_to_number(position: int, norm: str, encoding: Encoding) -> list[Obstacle]:
    readings = _readings(position, encoding)
    if unknown := _unknown_steps(readings):
        return unknown
    bins = [each for each in readings if each.edges is not None]
    if not bins:
        return [Obstacle(each.step, FREEZE_OR_REPLACE) for each in readings if not each.monotone]
    if any(len(each.reads) > 1 for each in bins if encoding.starts[position] in each.reads):
        return [Obstacle(f"{bins[0].step} behind imputers that disagree", FILL_ALIKE)]
    if position not in encoding.only_derived or len(bins) < len(readings):
        return [Obstacle(f"{bins[0].step} beside another reading of the same number", ONLY_BINS)]
    return [] if norm in BOX_NORMS else [Obstacle(f"{bins[0].step} under {norm}", USE_A_BOX)]


def _readings(position: int, encoding: Encoding) -> list[Derived]:
    """What changes with a column's number. What is derived from its missing flag alone does not."""
    changed, readings = {encoding.starts[position]}, []
    for each in encoding.derived_from(position):
        if not changed.isdisjoint(each.reads.tolist()):
            changed.update(each.inputs)
            readings.append(each)
    return readings


def _moving_numbers(encoding: Encoding, movable: Ints) -> Iterator[tuple[int, int, list[Derived]]]:
    """For each of the `movable` inputs that has readings: its entry among them, its column's position, and those."""
    entries = {start: entry for entry, start in enumerate(movable.tolist())} if encoding.derived else {}
    for position in sorted({position for each in encoding.derived for position in each.columns}):
        entry = entries.get(encoding.starts[position])
        if entry is not None and encoding.columns[position].number and (readings := _readings(position, encoding)):
            yield entry, position, readings


def _needs_a_layer(position: int, readings: Sequence[Derived], norm: str, encoding: Encoding) -> bool:
    if readings[0].edges is not None:
        return False
    one_curve = len(readings) == len(readings[0].reads) == 1 and position in encoding.only_derived
    return not (one_curve and norm in BOX_NORMS)


def _curve(reading: Derived) -> Curve:
    assert isinstance(reading.function, Curve)
    return reading.function


def _lowest(reading: Derived) -> float:
    """The least number at which a curve has a value, or −∞ if only an overflow ends it."""
    (lowest,) = _curve(reading).first_reaching(np.array([-LARGEST]))
    return float(lowest) if lowest > -float(np.finfo(np.float32).max) else -np.inf


def within_domains(encoding: Encoding, movable: Ints, rules: ColumnRules, x: Floats, epsilon: float) -> ColumnRules:
    """The rules of the `movable` inputs, with each number kept to where its curves have a value.

    It is an error if the rows `x` can get that far within `epsilon`: the user has then forgotten a bound, and the edge
    of a logarithm would break every row. So the new bounds hold back only a search that goes beyond the spec's ε.
    """
    low, problems = rules.low.copy(), []
    for entry, position, readings in _moving_numbers(encoding, movable):
        if not (curves := [each for each in readings if each.edges is None]):
            continue
        narrowest, own = max(curves, key=_lowest), rules.take(np.array([entry]))
        lowest = np.array([_lowest(narrowest)])
        ends = own.ends(x[:, movable[entry]], np.full(len(x), epsilon), slack=EPSILON_ROUNDING)
        if (reached := ends.low.min(initial=np.inf)) < lowest:
            name = encoding.columns[position].name
            message = f"`{name}` can move to {reached:.3g}, where {narrowest.step} has no finite value"
            tip = "keep it to values that the model takes, as with `bounds: data` or a `reach`"
            problems.append(Problem(message, "threat", tip))
        if lowest > low[entry]:
            (low[entry],) = own.at_least(lowest)
    if problems:
        raise InputError.of(problems)
    return replace(rules, low=low)


def curves_and_bins(
    encoding: Encoding, movable: Ints, rules: ColumnRules, norm: str
) -> tuple[list[CurvedNumber], list[BinnedNumber]]:
    """For the `movable` inputs and their rules, in which `obstacles_to` has found nothing."""
    curves, bins = [], []
    for entry, position, readings in _moving_numbers(encoding, movable):
        first, own = readings[0], rules.take(np.array([entry]))
        if first.edges is not None:
            bins.append(_binned(readings, entry, movable[entry], len(encoding.features), own, norm == "l0"))
        elif not _needs_a_layer(position, readings, norm, encoding):
            name = encoding.columns[position].name
            curves.append(CurvedNumber(name, first.step, entry, first.start, _curve(first), own))
    return curves, bins


def _binned(
    readings: Sequence[Derived], entry: int, number: int, features: int, rules: ColumnRules, l0: bool
) -> BinnedNumber:
    """The table has a row for each bin. The last, which a table keeps for a missing cell, is never used."""
    edges = np.unique(np.concatenate([each.edges for each in readings if each.edges is not None]))
    inputs = np.concatenate([each.inputs for each in readings])
    in_first_bin = np.nextafter(edges[0], -np.inf) if len(edges) else 1
    x = np.zeros((len(edges) + 2, features))
    x[:-1, number] = np.r_[in_first_bin, edges]
    derive(readings, x[:-1])
    accepted = np.asarray(np.isfinite(x[:, inputs]).all(axis=1))
    return BinnedNumber(
        inputs,
        table=np.where(accepted[:, None], x[:, inputs], 0),
        cost=1.0 if l0 else LEAST_COST,
        places=np.arange(len(edges) + 1),
        counts_once=True,
        entry=entry,
        edges=edges,
        accepted=accepted[:-1],
        rules=rules,
    )


def with_curves_as_layer(model: Model, threat: Threat, norm: str, test: Encoded) -> Model:
    """The same model, whose network works out for itself the curves that cannot be part of the region.

    Its first layer is split in two. The lower one passes on the sums of all other inputs, beside a unit for each curve.
    """
    entries, layered = [], []
    for entry, position, readings in _moving_numbers(model.encoding, threat.movable):
        if threat.rules.moves[entry] and _needs_a_layer(position, readings, norm, model.encoding):
            entries += [entry] * len(readings)
            layered += readings
    if not layered:
        return model
    first, *later = model.network.layers
    inputs, sums = [each.start for each in layered], len(first.bias)
    arguments = np.zeros((model.network.inputs, len(layered)))
    for unit, each in enumerate(layered):
        arguments[each.reads, unit] = each.weight[:, 0]
    numbers, steps = test.x @ arguments, threat.rules.step[entries]
    curves = Curves(
        tuple(map(_curve, layered)),
        centres=np.median(test.x[:, inputs], axis=0),
        lowest=np.array([_lowest(each) for each in layered]),
        whole=(steps > 0) & (np.vstack([numbers, steps, threat.rules.anchor[entries]]) % 1 == 0).all(axis=0),
        secant_widths=SECANT_WIDTH * np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1),
    )
    others = first.weight.copy()
    others[inputs] = 0
    lower = Layer(
        np.hstack([others, arguments]),
        np.pad(first.bias + curves.centres @ first.weight[inputs], (0, len(layered))),
        Passing(curves, sums + np.arange(len(layered))),
    )
    upper = Layer(np.vstack([np.eye(sums), first.weight[inputs]]), np.zeros(sums), first.activation)
    return replace(model, network=Network((lower, upper, *later)))
