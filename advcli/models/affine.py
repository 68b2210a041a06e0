"""Affine functions of a table's columns, built one preprocessing step at a time.

Both importers follow a model's steps with these, so that scalers, PCA, imputers and encoders end in its first layer.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from advcli.arrays import Floats, Ints
from advcli.data.scalers import ScalerKind, ScalerRecord
from advcli.errors import InputError
from advcli.models.encoding import Column, Encoding, Model
from advcli.models.limits import MAX_INPUTS, check_weights
from advcli.models.matching import key
from advcli.models.network import Layer, chain


@dataclass(frozen=True)
class Cell:
    """An output that still depends on one column alone, with the (old, new) values that imputers swapped in it."""

    column: int
    swaps: tuple[tuple[Any, Any], ...] = ()

    @property
    def filled(self) -> bool:
        return any(is_missing(old) for old, _ in self.swaps)


@dataclass(frozen=True)
class Mix:
    """inputs @ weight + bias. The weight stays sparse until a matrix mixes the columns, so scalers cost little."""

    weight: Any
    bias: Floats
    cells: tuple[Cell | None, ...]
    mixed: frozenset[int] = frozenset()  # The inputs that went into a matrix, even one that gives them weight 0.

    @property
    def width(self) -> int:
        return len(self.bias)

    @property
    def reads(self) -> frozenset[int]:
        return self.mixed.union(self.weight.indices.tolist()) if sparse.issparse(self.weight) else self.mixed

    def times(self, scale: ArrayLike) -> "Mix":
        factors = np.broadcast_to(np.asarray(scale, float), self.width)
        return replace(self, weight=self.weight @ sparse.diags_array(factors, format="csc"), bias=self.bias * factors)

    def over(self, divisor: ArrayLike) -> "Mix":
        return self.times(1 / np.asarray(divisor, float))

    def plus(self, shift: ArrayLike) -> "Mix":
        return replace(self, bias=self.bias + np.asarray(shift, float))

    def take(self, outputs: Sequence[int] | Ints) -> "Mix":
        kept = np.asarray(outputs, int)
        return Mix(self.weight[:, kept], self.bias[kept], tuple(self.cells[i] for i in kept), self.mixed)

    def dot(self, matrix: Floats) -> "Mix":
        check_weights(max(self.weight.shape) * matrix.shape[1])
        matrix = np.asarray(matrix, float)
        return Mix(self.weight @ matrix, self.bias @ matrix, (None,) * matrix.shape[1], self.reads)

    def dense(self, inputs: int) -> Floats:
        check_weights(inputs * self.width)
        weight = self.weight.toarray() if sparse.issparse(self.weight) else self.weight
        return np.pad(weight, ((0, inputs - len(weight)), (0, 0)))


Stage = tuple[Mix, str | None]


def identity(width: int) -> Mix:
    return Mix(sparse.eye_array(width, format="csc"), np.zeros(width), (None,) * width)


def join(mixes: Sequence[Mix]) -> Mix:
    """The outputs of several mixes, side by side. A later one may know of more indicators."""
    inputs = max(mix.weight.shape[0] for mix in mixes)
    check_weights(sum(mix.weight.size for mix in mixes))
    blocks = [sparse.csc_array(mix.weight, copy=True) for mix in mixes]
    for block in blocks:
        block.resize((inputs, block.shape[1]))
    return Mix(
        sparse.hstack(blocks, format="csc"),
        np.concatenate([mix.bias for mix in mixes]),
        tuple(cell for mix in mixes for cell in mix.cells),
        frozenset().union(*(mix.mixed for mix in mixes)),
    )


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


@dataclass
class Sheet:
    """What a model's steps have shown about its columns. Its inputs are every column's number, then the indicators."""

    names: Sequence[str]
    named: bool
    # For each column and category (None for a missing cell): its indicator, and its value as the model spells it.
    indicators: dict[tuple[int, str | None], int] = field(default_factory=dict)
    spellings: dict[tuple[int, str | None], Any] = field(default_factory=dict)
    fills: dict[int, float] = field(default_factory=dict)
    strict: set[int] = field(default_factory=set)
    # Why a column is no affine input. That matters only if it is then read as a number.
    objections: dict[int, str] = field(default_factory=dict)
    scalers: list[ScalerRecord] = field(default_factory=list)
    integer_columns: set[int] = field(default_factory=set)

    @property
    def inputs(self) -> int:
        return len(self.names) + len(self.indicators)

    def start(self) -> Mix:
        return replace(identity(len(self.names)), cells=tuple(map(Cell, range(len(self.names)))))

    def record_scaler(self, mix: Mix, kind: ScalerKind, centre: ArrayLike, scale: ArrayLike) -> None:
        """Keep what a scaler saw in the outputs of `mix`, for those that are still one column each."""
        centres, scales = (np.broadcast_to(np.asarray(each, float), mix.width) for each in (centre, scale))
        factors = mix.weight.sum(axis=0)
        # scikit-learn scales by 1 where it saw no spread.
        informative = (scales > 0) & ((scales != 1) | (kind == "range")) & (factors != 0)
        cells = {output: cell for output, cell in enumerate(mix.cells) if cell and informative[output]}
        outputs = list(cells)
        columns = np.array([cell.column for cell in cells.values()], int)
        fills = np.array([self.fills.get(cell.column, np.nan) if cell.filled else np.nan for cell in cells.values()])
        centres = (centres[outputs] - mix.bias[outputs]) / factors[outputs]
        self.scalers.append(ScalerRecord(kind, columns, centres, scales[outputs] / abs(factors[outputs]), fills))

    def impute(self, mix: Mix, marker: Any, values: Sequence[Any], step: str) -> Mix:
        """Each output takes its one of `values` where it equals `marker`."""
        cells, scales = list(mix.cells), mix.weight.sum(axis=0)
        jump = f"{step} replaces the value {marker} in a numeric column, so the model jumps there"
        for output, (cell, value) in enumerate(zip(mix.cells, values, strict=True)):
            if cell is None and not is_missing(marker):
                raise unsupported(jump)
            if cell is None or (cell.filled and is_missing(marker)):
                continue
            cells[output] = replace(cell, swaps=(*cell.swaps, (marker, value)))
            if not is_missing(marker):
                self.objections[cell.column] = jump
            elif isinstance(value, Real | np.bool_):
                fill = float((float(value) - mix.bias[output]) / scales[output])
                if not math.isclose(self.fills.setdefault(cell.column, fill), fill, rel_tol=1e-12):
                    self.objections[cell.column] = f"`{self.names[cell.column]}` is imputed in two different ways"
        return replace(mix, cells=tuple(cells))

    def one_hot(self, mix: Mix, outputs: Sequence[tuple[Any, int]], unseen: int | None, width: int, step: str) -> Mix:
        """Encode the one output of `mix`: `outputs` pairs each category with the output that it sets, or -1 for none.

        `unseen` is the output for any other value, or None if that is an error.
        """
        (cell,) = mix.cells
        if cell is None or mix.weight.sum() != 1 or mix.bias[0] != 0:
            raise unsupported(f"{step} is applied to computed values, not to a column as it stands")
        if unseen is None:
            self.strict.add(cell.column)
        other = -1 if unseen is None else unseen
        sets = {self._indicator(cell.column, value): output for value, output in outputs}
        for old, new in reversed(cell.swaps):
            sets[self._indicator(cell.column, old)] = sets.get(self.indicators.get(_slot(cell.column, new), -1), other)
        # An unseen value sets no indicator, so its output is in the bias, and every known value takes it out again.
        entries = [(1.0, indicator, output) for indicator, output in sets.items() if output >= 0]
        entries += [(-1.0, indicator, other) for indicator in sets if other >= 0]
        signs, rows, columns = np.array(entries).reshape(-1, 3).T
        weight = sparse.csc_array((signs, (rows.astype(int), columns.astype(int))), shape=(self.inputs, width))
        return Mix(weight, (np.arange(width) == other).astype(float), (None,) * width)

    def flags(self, mix: Mix, marker: Any, step: str) -> list[Mix]:
        """For each output, 1 where it equals `marker`. A cell is missing whether or not it was rescaled."""
        start = self.start()
        plain = [
            replace(start.take([cell.column]), cells=(cell,)) if cell and is_missing(marker) else mix.take([output])
            for output, cell in enumerate(mix.cells)
        ]
        return [self.one_hot(each, [(marker, 0)], -1, 1, step) for each in plain]

    def model(self, stages: Sequence[Stage], classes: Sequence[str]) -> Model:
        first, activation = stages[0]
        reads, weight = first.reads, first.dense(self.inputs)
        categories: dict[int, list[str]] = defaultdict(list)
        effects: dict[tuple[int, str], Floats] = {}
        fussy = set()
        for (place, category), indicator in self.indicators.items():
            if category is not None:
                categories[place].append(category)
                if (effects.setdefault((place, key(category)), weight[indicator]) != weight[indicator]).any():
                    fussy.add(place)
        columns, order = [], []
        for place, name in enumerate(self.names):
            number, flag = place in reads, (place, None) in self.indicators
            if number and place in self.objections:
                raise unsupported(self.objections[place])
            fill = self.fills.get(place) if number else None
            known = tuple(categories[place])
            columns.append(Column(name, number, fill, known, flag, place in self.strict, place in fussy))
            order += [place] * number + [self.indicators[place, each] for each in [*known, *[None] * flag]]
        layers = [Layer(weight[order], first.bias, activation)]
        layers += [Layer(mix.dense(mix.weight.shape[0]), mix.bias, activation) for mix, activation in stages[1:]]
        encoding = Encoding(tuple(columns), tuple(classes), self.named)
        return Model(encoding, chain(layers), tuple(self.scalers), frozenset(self.integer_columns))

    def _indicator(self, column: int, value: Any) -> int:
        self.spellings[_slot(column, value)] = value
        return self.indicators.setdefault(_slot(column, value), self.inputs)


def blank_sheet(count: int, names: Sequence[str] | None) -> Sheet:
    if count > MAX_INPUTS:
        raise InputError(f"the model has {count:,} inputs; advcli takes up to {MAX_INPUTS:,}")
    return Sheet([str(name) for name in (range(count) if names is None else names)], named=names is not None)


def unsupported(message: str) -> InputError:
    return InputError(message, tip="advcli takes chains of affine steps and relu, tanh or sigmoid; see docs/models.md")


def _slot(column: int, value: Any) -> tuple[int, str | None]:
    if is_missing(value):
        return column, None
    # An imputer holds as 3.0 the category that an encoder holds as 3.
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return column, str(int(value) if whole else value)
