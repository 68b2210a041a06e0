"""Steps that advcli cannot read. It runs them on the rows as they stand, so their columns must be frozen."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from advcli.arrays import Floats
from advcli.errors import require
from advcli.models.matching import match_key
from advcli.models.sklearn.steps import all_steps, unread_in
from advcli.models.tracing.affine import AffineMap, side_by_side
from advcli.models.tracing.encoders import codes, missing_flag
from advcli.models.tracing.preprocessing import Preprocessing
from advcli.threat.curves import CurveStage


class Opaque(NamedTuple):
    steps: Sequence[Any]
    names: Sequence[str] | None  # Of their columns, if they take a data frame.
    flat: bool = False  # They take one column with no second axis, as a text vectoriser does.
    width: int | None = None  # Of their output, if that is known.


def read_opaque(opaque: Opaque, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    inner = [step for outer in opaque.steps for step, _ in all_steps(outer, classifies=False)]
    known = [value for step in inner for categories in getattr(step, "categories_", ()) for value in categories]
    spellings = {match_key(str(value)): value for value in known}
    pairs = [_as_numbers(x.take([output]), spellings, preprocessing) for output in range(x.width)]
    arguments = [argument for argument, _ in pairs]
    ends = np.cumsum([each.width for each in arguments])[:-1]

    def run(values: Floats) -> Floats:
        columns = [to_cells(part) for (_, to_cells), part in zip(pairs, np.split(values, ends, axis=1), strict=True)]
        if opaque.names is None:
            return run_steps(opaque.steps, columns[0] if opaque.flat else np.column_stack(columns))
        frame = require("pandas", "skops").DataFrame(dict(zip(opaque.names, columns, strict=True)))
        return run_steps(opaque.steps, frame.iloc[:, 0] if opaque.flat else frame)

    whole, width = side_by_side(arguments), opaque.width
    if width is None and hasattr(opaque.steps[-1], "get_feature_names_out"):
        width = len(opaque.steps[-1].get_feature_names_out())
    if width is None:
        width = run(np.ones((1, whole.width))).shape[1]
    return preprocessing.derive(whole, " and ".join(unread_in(opaque.steps)), run, width, opaque=True)


def _as_numbers(x: AffineMap, spellings: dict[str, Any], preprocessing: Preprocessing) -> tuple[AffineMap, CurveStage]:
    """One column as numbers, and the function that turns those back into its cells."""
    (origin,) = x.origins
    if origin and origin.input is None and (texts := preprocessing.texts.get(origin.column)):
        own = [text if text in spellings.values() else spellings.get(match_key(text), text) for text in texts]
        fills = [new for _, new in origin.swaps]
        gap = preprocessing.native_values.get((origin.column, None), np.nan)
        categories = [*dict.fromkeys([*own, *fills]), gap]
        cells = np.array([*categories, gap], object)  # The last is the code of any other value.
        return codes(x, categories, False, "a step", preprocessing), lambda found: look_up(cells, found[:, 0])
    if origin and not origin.filled and origin.column in preprocessing.with_gaps:
        both = side_by_side([x, missing_flag(x, np.nan, "a step", preprocessing)])
        return both, lambda pairs: np.where(pairs[:, 1] == 1, np.nan, pairs[:, 0])
    return x, lambda values: values[:, 0]


def look_up(table: Any, positions: Floats) -> Any:
    return table[positions.astype(np.intp)]


def run_steps(steps: Sequence[Any], rows: Any) -> Floats:
    outputs = rows
    with warnings.catch_warnings(action="ignore"):  # About names and unseen categories.
        for step in steps:
            outputs = step.transform(outputs)
    return np.asarray(outputs.toarray() if sparse.issparse(outputs) else outputs, float).reshape(len(rows), -1)
