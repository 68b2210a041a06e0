"""Scalers, imputers and one-hot encoders, whichever library they come from."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from advcli.arrays import Floats
from advcli.data.scalers import ScalerKind, ScalerRecord
from advcli.errors import InputError
from advcli.models.affine import AffineMap, Origin, TracedLayer, identity, is_missing
from advcli.models.encoding import ColumnEncoding, Encoding, Model
from advcli.models.limits import MAX_INPUTS, unsupported
from advcli.models.matching import match_key
from advcli.models.network import Layer, chain

NO_OUTPUT = -1
Category = tuple[int, str | None]
"""A column, and one of its values as text, or None for a missing cell."""


class Preprocessing:
    """What a model's steps have shown so far about its columns.

    The inputs of its AffineMaps are every column's number, and then an indicator for each category met on the way.
    """

    def __init__(self, count: int, names: Sequence[str] | None) -> None:
        if count > MAX_INPUTS:
            raise InputError(f"the model has {count:,} inputs; advcli takes up to {MAX_INPUTS:,}")
        self.named = names is not None
        self.names = [str(name) for name in (range(count) if names is None else names)]
        self.indicators: dict[Category, int] = {}
        self.native_values: dict[Category, Any] = {}  # Each category as the model holds it, such as 3.0 or True.
        self.gap_markers: dict[int, frozenset[str]] = {}  # As in Dataset, for the columns where it is known.
        self.fills: dict[int, float] = {}
        self.strict: set[int] = set()
        self.integer_columns: set[int] = set()
        self.scalers: list[ScalerRecord] = []
        self.not_affine: dict[int, str] = {}  # The reason, which matters only if the column is read as a number.

    @property
    def inputs(self) -> int:
        return len(self.names) + len(self.indicators)

    def raw_columns(self) -> AffineMap:
        return replace(identity(len(self.names)), origins=tuple(map(Origin, range(len(self.names)))))

    def record_scaler(self, x: AffineMap, kind: ScalerKind, centre: ArrayLike, scale: ArrayLike) -> None:
        """Keep what a scaler saw in the outputs of `x`, for those that are still one column each."""
        centres = np.broadcast_to(np.asarray(centre, float), x.width)
        scales = np.broadcast_to(np.asarray(scale, float), x.width)
        factors = x.weight.sum(axis=0)
        # scikit-learn scales by 1 where it saw no spread.
        informative = (scales > 0) & ((scales != 1) | (kind == "range")) & (factors != 0)
        origins = {output: origin for output, origin in enumerate(x.origins) if origin and informative[output]}
        kept = list(origins)
        columns = np.array([each.column for each in origins.values()], int)
        fills = np.array([self.fills.get(each.column, np.nan) if each.filled else np.nan for each in origins.values()])
        record = ScalerRecord(kind, columns, centres[kept], scales[kept], np.full(len(kept), np.nan))
        self.scalers.append(replace(record.rescaled(1 / factors[kept], -x.bias[kept] / factors[kept]), fill=fills))

    def impute(self, x: AffineMap, marker: Any, values: Sequence[Any], step: str) -> AffineMap:
        """Each output takes its one of `values` where it equals `marker`."""
        origins = list(x.origins)
        factors = x.weight.sum(axis=0)
        jump = f"{step} replaces the value {marker} in a numeric column, so the model jumps there"
        for output, (origin, value) in enumerate(zip(x.origins, values, strict=True)):
            if origin is None and not is_missing(marker):
                raise unsupported(jump)
            if origin is None or (origin.filled and is_missing(marker)):
                continue
            origins[output] = replace(origin, swaps=(*origin.swaps, (marker, value)))
            if not is_missing(marker):
                self.not_affine[origin.column] = jump
            elif isinstance(value, Real | np.bool_):
                fill = float((float(value) - x.bias[output]) / factors[output])
                if not math.isclose(self.fills.setdefault(origin.column, fill), fill, rel_tol=1e-12):
                    self.not_affine[origin.column] = f"`{self.names[origin.column]}` is imputed in two different ways"
        return replace(x, origins=tuple(origins))

    def one_hot(
        self, x: AffineMap, outputs: Sequence[tuple[Any, int]], unseen: int | None, width: int, step: str
    ) -> AffineMap:
        """Encode the one output of `x`. `outputs` pairs each category with the output that it sets, or NO_OUTPUT.

        `unseen` is the output for any other value, or None if that is an error.
        """
        (origin,) = x.origins
        if origin is None or x.weight.sum() != 1 or x.bias[0] != 0:
            raise unsupported(f"{step} is applied to computed values, not to a column as it stands")
        if unseen is None:
            self.strict.add(origin.column)
            unseen = NO_OUTPUT
        by_value = {_value_key(value): (value, output) for value, output in outputs}
        for old, new in reversed(origin.swaps):
            _, output = by_value.get(_value_key(new), (new, unseen))
            by_value[_value_key(old)] = (old, output)
        output_of = {
            self._indicator(origin.column, value): output
            for value, output in by_value.values()
            if self._can_occur(origin.column, value)
        }
        entries = [(1, indicator, output) for indicator, output in output_of.items() if output != NO_OUTPUT]
        bias = np.zeros(width)
        if unseen != NO_OUTPUT:
            # An unseen value sets no indicator, so its output is in the bias, and every known value takes it out again.
            bias[unseen] = 1
            entries += [(-1, indicator, unseen) for indicator in output_of]
        signs, rows, columns = np.array(entries, int).reshape(-1, 3).T
        weight = sparse.csc_array((signs.astype(float), (rows, columns)), shape=(self.inputs, width))
        return AffineMap(weight, bias, (None,) * width)

    def missing_flags(self, x: AffineMap, marker: Any, step: str) -> list[AffineMap]:
        """For each output, 1 where it equals `marker`."""
        raw, flags = self.raw_columns(), []
        for output, origin in enumerate(x.origins):
            column = x.take([output])
            if origin and is_missing(marker):  # A cell is missing whether or not it was rescaled.
                column = replace(raw.take([origin.column]), origins=(origin,))
            flags.append(self.one_hot(column, [(marker, 0)], NO_OUTPUT, 1, step))
        return flags

    def model(self, traced: Sequence[TracedLayer], classes: Sequence[str]) -> Model:
        """The model whose first layer takes the inputs in the order of its encoding, column by column."""
        first, *later = traced
        numbers = first.affine.reads
        weight = first.affine.dense(self.inputs)
        case_sensitive = self._case_sensitive(weight)
        categories: dict[int, list[str]] = defaultdict(list)
        for place, category in self.indicators:
            if category is not None:
                categories[place].append(category)
        columns, order = [], []
        for place, name in enumerate(self.names):
            column = ColumnEncoding(
                name,
                number=place in numbers,
                fill=self.fills.get(place) if place in numbers else None,
                categories=tuple(categories[place]),
                flag=(place, None) in self.indicators,
                strict=place in self.strict,
                case_sensitive=place in case_sensitive,
            )
            columns.append(column)
            if column.number:
                if place in self.not_affine:
                    raise unsupported(self.not_affine[place])
                order.append(place)
            order += [self.indicators[place, category] for category in column.categories]
            if column.flag:
                order.append(self.indicators[place, None])
        layers = [Layer(weight[order], first.affine.bias, first.activation)]
        for each in later:
            layers.append(Layer(each.affine.dense(each.affine.weight.shape[0]), each.affine.bias, each.activation))
        encoding = Encoding(tuple(columns), tuple(classes), self.named)
        return Model(encoding, chain(layers), tuple(self.scalers), frozenset(self.integer_columns))

    def _case_sensitive(self, weight: Floats) -> set[int]:
        """The columns in which two spellings of one category have different weights."""
        first_spelling: dict[Category, int] = {}
        columns = set()
        for (place, category), indicator in self.indicators.items():
            if category is not None:
                first = first_spelling.setdefault((place, match_key(category)), indicator)
                if (weight[first] != weight[indicator]).any():
                    columns.add(place)
        return columns

    def _can_occur(self, column: int, value: Any) -> bool:
        """False for None where the data's gaps are NaN, and the reverse: a rule for one does not touch the other."""
        markers = self.gap_markers.get(column)
        if not (markers and is_missing(value)):
            return True
        if len(markers) > 1:
            raise InputError(
                f"`{self.names[column]}` holds both None and NaN, which the model treats differently",
                tip="mark all of its gaps in the way that the model was fitted on",
            )
        return _marker(value) in markers

    def _indicator(self, column: int, value: Any) -> int:
        category = _category(column, value)
        self.native_values[category] = value
        return self.indicators.setdefault(category, self.inputs)


def _marker(gap: Any) -> str:
    return "None" if gap is None else "NaN"


def _value_key(value: Any) -> tuple[bool, str]:
    return (True, _marker(value)) if is_missing(value) else (False, _text(value))


def _category(column: int, value: Any) -> Category:
    return column, None if is_missing(value) else _text(value)


def _text(value: Any) -> str:
    # An imputer holds as 3.0 the category that an encoder holds as 3.
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)
