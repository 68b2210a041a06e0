"""Encoders of categories, as maps of the indicators that they add to a model's inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from advcli.arrays import Flags, Floats
from advcli.errors import InputError
from advcli.models.obstacles import unsupported
from advcli.models.tracing.affine import AffineMap, identity, is_missing
from advcli.models.tracing.preprocessing import Preprocessing

NO_OUTPUT = -1


def one_hot(
    x: AffineMap,
    outputs: Sequence[tuple[Any, int]],
    unseen: int | None,
    width: int,
    step: str,
    preprocessing: Preprocessing,
) -> AffineMap:
    """Encode the one output of `x`. `outputs` pairs each category with the output that it sets, or NO_OUTPUT.

    `unseen` is the output for any other value, or None if that is an error.
    """
    (origin,) = x.origins
    if origin is None or origin.input is not None or x.weight.sum() != 1 or x.bias[0] != 0:
        if origin is None or origin.arithmetic is None:  # Only the original's own arithmetic hits its categories.
            raise unsupported(f"{step} is applied to computed values, not to a column as it stands")
        encode = partial(_one_hot_numbers, outputs, unseen, width)
        return preprocessing.apply(x, step, encode, width=width, rises=False)
    if unseen is None:
        preprocessing.strict.add(origin.column)
        unseen = NO_OUTPUT
    by_value = {_value_key(value): (value, output) for value, output in outputs}
    for old, new in reversed(origin.swaps):
        _, output = by_value.get(_value_key(new), (new, unseen))
        by_value[_value_key(old)] = (old, output)
    output_of = {
        _indicator(origin.column, value, preprocessing): output
        for value, output in by_value.values()
        if _can_occur(origin.column, value, preprocessing)
    }
    entries = [(1, indicator, output) for indicator, output in output_of.items() if output != NO_OUTPUT]
    bias = np.zeros(width)
    if unseen != NO_OUTPUT:
        # An unseen value sets no indicator, so its output is in the bias, and every known value takes it out again.
        bias[unseen] = 1
        entries += [(-1, indicator, unseen) for indicator in output_of]
    signs, rows, columns = np.array(entries, int).reshape(-1, 3).T
    weight = sparse.csc_array((signs.astype(float), (rows, columns)), shape=(preprocessing.inputs, width))
    return AffineMap(weight, bias, (None,) * width)


def codes(x: AffineMap, categories: Sequence[Any], strict: bool, step: str, preprocessing: Preprocessing) -> AffineMap:
    """The position of the one output of `x` among these categories. Any other value comes after them."""
    count = len(categories)
    pairs = list(zip(categories, range(count), strict=True))
    indicators = one_hot(x, pairs, None if strict else count, count + 1, step, preprocessing)
    return indicators.then(replace(identity(1), weight=sparse.csc_array(np.arange(count + 1.0)[:, None])))


def missing_flag(x: AffineMap, marker: Any, step: str, preprocessing: Preprocessing) -> AffineMap:
    """1 where the one output of `x` equals `marker`."""
    (origin,) = x.origins
    # A cell is missing whether or not it was rescaled, or went through a curve.
    if origin and is_missing(marker) and (origin.input is None or preprocessing.derived[origin.input].monotone):
        cells = identity(len(preprocessing.names)).take([origin.column])
        x = replace(cells, origins=(replace(origin, input=None),))
    return one_hot(x, [(marker, 0)], NO_OUTPUT, 1, step, preprocessing)


def _one_hot_numbers(outputs: Sequence[tuple[Any, int]], unseen: int | None, width: int, x: Floats) -> Floats:
    """`one_hot` for computed numbers. A value that would be an error gives NaN."""
    chosen = np.full(x.shape, np.nan if unseen is None else unseen)
    for value, output in outputs:
        chosen[np.isnan(x) if is_missing(value) else x == value] = output
    is_chosen: Flags = chosen == np.arange(width)
    return np.where(np.isnan(chosen), np.nan, is_chosen)


def _can_occur(column: int, value: Any, preprocessing: Preprocessing) -> bool:
    """False for None where the data's gaps are NaN, and the reverse: a rule for one does not touch the other."""
    markers = preprocessing.gap_markers.get(column)
    if not (markers and is_missing(value)):
        return True
    if len(markers) > 1:
        raise InputError(
            f"`{preprocessing.names[column]}` holds both None and NaN, which the model treats differently",
            tip="mark all of its gaps in the way that the model was fitted on",
        )
    return _marker(value) in markers


def _indicator(column: int, value: Any, preprocessing: Preprocessing) -> int:
    """The input that is 1 where the column holds this value."""
    category = column, None if is_missing(value) else _text(value)
    preprocessing.native_values[category] = value
    if category not in preprocessing.indicators:
        preprocessing.indicators[category] = preprocessing.inputs
        preprocessing.inputs += 1
    return preprocessing.indicators[category]


def _marker(gap: Any) -> str:
    return "None" if gap is None else "NaN"


def _value_key(value: Any) -> tuple[bool, str]:
    return (True, _marker(value)) if is_missing(value) else (False, _text(value))


def _text(value: Any) -> str:
    # An imputer holds as 3.0 the category that an encoder holds as 3.
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)
