"""The steps that are not affine: monotone ones, ordinal and target encoders, and any other on frozen columns."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from advcli.arrays import Floats
from advcli.errors import require
from advcli.models import monotone
from advcli.models.affine import AffineMap, side_by_side
from advcli.models.matching import match_key
from advcli.models.preprocessing import Preprocessing
from advcli.models.sklearn.steps import all_steps, kind_of, name_of
from advcli.threat.curves import Curve, Stage


def read_monotone(step: Any, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    """Apply a step that takes each output of `x` through a function that never falls."""
    outputs = [_monotone(step, place, x.take([place]), preprocessing) for place in range(x.width)]
    return side_by_side(outputs)


def _monotone(step: Any, place: int, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    apply = partial(preprocessing.apply, x, name_of(step))
    match kind_of(step):
        case "FunctionTransformer":
            return apply(step.func)
        case "MinMaxScaler" | "MaxAbsScaler":
            return apply(partial(monotone.clip, *getattr(step, "feature_range", (-1, 1))))
        case "PowerTransformer":
            function = monotone.box_cox if step.method == "box-cox" else monotone.yeo_johnson
            return apply(partial(function, float(step.lambdas_[place])))
        case "QuantileTransformer":
            quantile = monotone.normal_quantile if step.output_distribution == "normal" else monotone.uniform_quantile
            quantiles = step.quantiles_[:, place].astype(float)
            return apply(partial(quantile, quantiles, step.references_), jumps=True, rises=_is_sorted(quantiles))
        case "Binarizer":
            edges = np.nextafter([float(step.threshold)], np.inf)
        case _:
            edges = step.bin_edges_[place][1:-1].astype(float)
    bin_of = partial(monotone.bin_of, edges, getattr(step, "dtype", None) or float)
    bins = apply(bin_of, jumps=True, rises=_is_sorted(edges), bins=len(edges) + 1)
    if getattr(step, "encode", "ordinal") == "ordinal":
        return bins
    return preprocessing.apply(
        bins, name_of(step), partial(np.equal, np.arange(len(edges) + 1)), width=len(edges) + 1, rises=False
    )


def _is_sorted(values: Floats) -> bool:
    return bool((np.diff(values) >= 0).all())


def read_encoder(step: Any, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    """An OrdinalEncoder or TargetEncoder. It is run on each of its categories, which gives a table for each column."""
    known = step.categories_
    rows = np.array([np.resize(each, max(map(len, known))).astype(object) for each in known]).T
    encoded = _numbers(step, rows).reshape(len(rows), len(known), -1)
    unseen = step.target_mean_ if kind_of(step) == "TargetEncoder" else step.unknown_value
    outputs = []
    for place, categories in enumerate(known):
        codes = preprocessing.codes(x.take([place]), categories, unseen is None, kind_of(step))
        for values in np.vstack([encoded[: len(categories), place], np.full(encoded.shape[2], unseen, float)]).T:
            outputs.append(preprocessing.derive(codes, name_of(step), Curve((partial(look_up, values),))))
    return side_by_side(outputs)


def look_up(table: Any, codes: Floats) -> Any:
    return table[codes.astype(np.intp)]


def read_opaque(parent: Any, name: str, what: str, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    """A branch of a ColumnTransformer that is simply run, on its columns as the `parent` would hand them over."""
    branch, selection = next(each[1:] for each in parent.transformers_ if each[0] == name)
    flat, outputs = np.isscalar(selection), parent.output_indices_[name]
    names = getattr(parent, "feature_names_in_", None)
    encoders = [step for step, _ in all_steps(branch, classifies=False) if hasattr(step, "categories_")]
    spellings = {match_key(str(value)): value for step in encoders for each in step.categories_ for value in each}
    arguments, decoders = zip(
        *(_argument(x.take([at]), spellings, preprocessing) for at in range(x.width)), strict=True
    )
    ends = np.cumsum([each.width for each in arguments])[:-1]

    def run(values: Floats) -> Floats:
        columns = [decode(part) for decode, part in zip(decoders, np.split(values, ends, axis=1), strict=True)]
        if names is None:
            return _numbers(branch, columns[0] if flat else np.column_stack(columns))
        own = names[parent._transformer_to_input_indices[name]]
        frame = require("pandas", "skops").DataFrame(dict(zip(own, columns, strict=True)))
        return _numbers(branch, frame.iloc[:, 0] if flat else frame)

    return preprocessing.derive(side_by_side(arguments), what, run, outputs.stop - outputs.start, opaque=True)


def _argument(x: AffineMap, spellings: dict[str, Any], preprocessing: Preprocessing) -> tuple[AffineMap, Stage]:
    """One column of an opaque branch as numbers, and the function that turns those back into its cells."""
    (origin,) = x.origins
    if origin and origin.input is None and (texts := preprocessing.texts.get(origin.column)):
        own = [text if text in spellings.values() else spellings.get(match_key(text), text) for text in texts]
        gap = preprocessing.native_values.get((origin.column, None), np.nan)
        cells = np.array([*dict.fromkeys([*own, *(new for _, new in origin.swaps)]), gap, gap], object)
        return preprocessing.codes(x, list(cells[:-1]), False, "a step"), lambda codes: look_up(cells, codes[:, 0])
    if origin and not origin.filled and origin.column in preprocessing.with_gaps:
        both = side_by_side([x, *preprocessing.missing_flags(x, np.nan, "a step")])
        return both, lambda pairs: np.where(pairs[:, 1] == 1, np.nan, pairs[:, 0])
    return x, lambda values: values[:, 0]


def _numbers(step: Any, rows: Any) -> Floats:
    with warnings.catch_warnings(action="ignore"):  # About names and unseen categories.
        outputs = step.transform(rows)
    return np.asarray(outputs.toarray() if sparse.issparse(outputs) else outputs, float).reshape(len(rows), -1)
