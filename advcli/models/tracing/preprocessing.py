"""Scalers, imputers and functions of a column, whichever library they come from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from advcli.arrays import Floats
from advcli.data.scalers import ScalerKind, ScalerRecord
from advcli.errors import InputError
from advcli.models.derived import Derived
from advcli.models.limits import MAX_INPUTS
from advcli.models.obstacles import unsupported
from advcli.models.tracing.affine import AffineMap, Origin, Swaps, identity, is_missing, side_by_side
from advcli.threat.curves import LARGEST, Curve, CurveStage

Category = tuple[int, str | None]
"""A column, and one of its values as text, or None for a missing cell."""


class Preprocessing:
    """What a model's steps have shown so far about its columns.

    The inputs of its AffineMaps are every column's number, and then the indicators and derived inputs, as they are met.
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
        self.derived: dict[int, Derived] = {}  # By its first input.
        self.inputs = count
        self.texts: dict[int, tuple[str, ...]] = {}  # The data's categories in each column of text.
        self.with_gaps: set[int] = set()  # The columns in which the data lack some cell.

    def raw_columns(self, keep_arithmetic: bool = False) -> AffineMap:
        origins = (Origin(column, arithmetic=() if keep_arithmetic else None) for column in range(len(self.names)))
        return replace(identity(len(self.names)), origins=tuple(origins))

    def record_scaler(self, x: AffineMap, kind: ScalerKind, centre: ArrayLike, scale: ArrayLike) -> None:
        """Keep what a scaler saw in the outputs of `x`, for those that are still one column each."""
        centres = np.broadcast_to(np.asarray(centre, float), x.width)
        scales = np.broadcast_to(np.asarray(scale, float), x.width)
        factors = x.weight.sum(axis=0)
        # scikit-learn scales by 1 where it saw no spread.
        informative = (scales > 0) & ((scales != 1) | (kind == "range")) & (factors != 0)
        origins = {
            output: origin
            for output, origin in enumerate(x.origins)
            if origin and origin.input is None and informative[output]
        }
        kept = list(origins)
        columns = np.array([each.column for each in origins.values()], int)
        fills = np.array([self.fills.get(each.column, np.nan) if each.filled else np.nan for each in origins.values()])
        record = ScalerRecord(kind, columns, centres[kept], scales[kept], np.full(len(kept), np.nan))
        self.scalers.append(replace(record.rescaled(1 / factors[kept], -x.bias[kept] / factors[kept]), fill=fills))

    def impute(self, x: AffineMap, marker: Any, values: Sequence[Any], step: str) -> AffineMap:
        """Each output takes its one of `values` where it equals `marker`."""
        if is_missing(marker) and any(origin and origin.input is not None for origin in x.origins):
            x = side_by_side([self._fill_derived(x.take([at]), value, step) for at, value in enumerate(values)])
        origins = list(x.origins)
        factors = x.weight.sum(axis=0)
        jump = f"{step} replaces the value {marker} in a numeric column, so the model jumps there"
        for output, (origin, value) in enumerate(zip(x.origins, values, strict=True)):
            if (origin is None or origin.input is not None) and not is_missing(marker):
                raise unsupported(jump)
            if origin is None or (origin.filled and is_missing(marker)):
                continue
            origins[output] = replace(origin, swaps=(*origin.swaps, (marker, value)))
            if not is_missing(marker):
                self.not_affine[origin.column] = jump
            elif isinstance(value, Real | np.bool_):
                self._note_fill(origin.column, float((float(value) - x.bias[output]) / factors[output]))
        return replace(x, origins=tuple(origins))

    def _note_fill(self, column: int, fill: float) -> None:
        if not math.isclose(self.fills.setdefault(column, fill), fill, rel_tol=1e-12):
            self.not_affine[column] = f"`{self.names[column]}` is imputed in two different ways"

    def _fill_derived(self, x: AffineMap, value: Any, step: str) -> AffineMap:
        """Behind a curve, a gap takes the number that the curve turns into `value`."""
        (origin,) = x.origins
        if origin is None or origin.input is None or origin.filled:
            return x
        source = self._source(origin)
        if source.monotone:
            assert isinstance(source.function, Curve)
            fill = source.function.first_reaching(np.array([float(value)]))
            if fill[0] > -LARGEST / 2 and math.isclose(source.function(fill)[0], value, rel_tol=1e-9, abs_tol=1e-12):
                self._note_fill(origin.column, float(fill[0]))
            elif origin.column in self.with_gaps:
                name = self.names[origin.column]
                message = f"{step} fills `{name}` with a value that {source.step} gives for no one number"
                raise InputError(message, tip="put the imputer first")
        else:
            x = self.apply(x, source.step, partial(_filled, float(value)))
        return replace(x, origins=tuple(each and replace(each, swaps=((np.nan, value),)) for each in x.origins))

    def derive(
        self, x: AffineMap, step: str, function: Callable[[Floats], Floats], width: int = 1, opaque: bool = False
    ) -> AffineMap:
        """New inputs, which are a function of the outputs of `x`."""
        weight = sparse.csr_array(x.weight)
        reads = np.unique(weight.nonzero()[0])
        columns_of = {indicator: frozenset([column]) for (column, _), indicator in self.indicators.items()}
        columns_of |= {place: each.columns for each in self.derived.values() for place in each.inputs}
        columns = frozenset(column for place in reads.tolist() for column in columns_of.get(place, [place]))
        # A function of nothing but one number's bins is itself constant between their edges.
        edges_of = {place: each.edges for each in self.derived.values() for place in each.inputs}
        cuts = [edges for place in reads.tolist() if (edges := edges_of.get(place)) is not None]
        edges = np.unique(np.concatenate(cuts)) if len(cuts) == len(reads) and len(columns) == 1 else None
        return self._add(
            Derived(step, columns, reads, weight[reads], x.bias, function, width, edges=edges, opaque=opaque)
        )

    def apply(
        self,
        x: AffineMap,
        step: str,
        stage: CurveStage,
        *,
        width: int = 1,
        jumps: bool = False,
        rises: bool = True,
        bins: int = 0,
    ) -> AffineMap:
        """Take the one output of `x` through a function. One that cuts it into `bins` gives 0, 1 and so on.

        Where that output is one number, rescaled or behind a curve, the function becomes the next stage of its curve.
        """
        (origin,) = x.origins
        if origin is None or origin.arithmetic is None:
            # Unless it is a plain indicator, the argument may round to the other side of a jump than in the original.
            unscaled = np.isin(np.append(x.dense(self.inputs), x.bias), (-1, 0, 1)).all()
            plain = unscaled and x.reads <= set(self.indicators.values())
            return self.derive(x, step, stage, width, opaque=jumps and not plain)
        source = self._source(origin)
        assert isinstance(source.function, Curve)
        curve, edges = source.function.then(stage), source.edges
        monotone = source.monotone and rises and width == 1
        if bins and monotone and edges is None:
            edges = curve.first_reaching(np.arange(1.0, bins))
        if source.step:
            step = source.step if step in source.step else f"{source.step} and {step}"
        derived = replace(source, step=step, function=curve, width=width, monotone=monotone, edges=edges)
        return self._add(derived, origin.swaps)

    def _source(self, origin: Origin) -> Derived:
        """The function that gives an output of this origin, from its column's own inputs."""
        own = [origin.column]
        number = Derived("", frozenset(own), np.array(own), np.ones((1, 1)), np.zeros(1), Curve(), monotone=True)
        source = number if origin.input is None else self.derived[origin.input]
        assert isinstance(source.function, Curve)
        assert origin.arithmetic is not None
        monotone = source.monotone and all(each.rises for each in origin.arithmetic)
        return replace(source, function=source.function.then(*origin.arithmetic), monotone=monotone)

    def refill(self, x: AffineMap, flag: AffineMap, change: float) -> AffineMap:
        """The one output of `x`, which is a column's number rescaled, with `change` added where `flag` is 1."""
        (origin,) = x.origins
        if origin is None or origin.arithmetic is None or not flag.reads:
            return x.add(flag.times(change))
        # A curve may follow, and it takes a single number. So the change goes in before all of the arithmetic.
        reads, weight = np.array([origin.column, *flag.reads]), np.array([[1], [change / x.weight.sum()]])
        return self._add(replace(self._source(origin), reads=reads, weight=weight), origin.swaps)

    def _add(self, derived: Derived, swaps: Swaps = ()) -> AffineMap:
        """Give it inputs. Members of an ensemble that take the same curve of a number share one."""
        start = next((at for at, each in self.derived.items() if each.same_curve(derived)), self.inputs)
        width = derived.width
        if start == self.inputs:
            self.derived[start] = replace(derived, start=start)
            self.inputs += width
        is_curve = isinstance(derived.function, Curve) and width == len(derived.columns) == 1
        origin = Origin(min(derived.columns), swaps, input=start, arithmetic=()) if is_curve else None
        return AffineMap(
            sparse.eye_array(self.inputs, width, k=-start, format="csc"), np.zeros(width), (origin,) * width
        )


def _filled(value: float, x: Floats) -> Floats:
    return np.where(np.isnan(x), value, x)
