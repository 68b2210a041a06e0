"""The steps that are not affine: monotone ones, and ordinal and target encoders."""

from functools import partial
from typing import Any

import numpy as np

from advcli.arrays import Floats
from advcli.models.sklearn.opaque import look_up, run_steps
from advcli.models.sklearn.steps import kind_of, name_of
from advcli.models.tracing import monotone
from advcli.models.tracing.affine import AffineMap, side_by_side
from advcli.models.tracing.encoders import codes
from advcli.models.tracing.preprocessing import Preprocessing
from advcli.threat.curves import Curve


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
    encoded = run_steps([step], rows).reshape(len(rows), len(known), -1)
    unseen = step.target_mean_ if kind_of(step) == "TargetEncoder" else step.unknown_value
    outputs = []
    for place, categories in enumerate(known):
        positions = codes(x.take([place]), categories, unseen is None, kind_of(step), preprocessing)
        for values in np.vstack([encoded[: len(categories), place], np.full(encoded.shape[2], unseen, float)]).T:
            outputs.append(preprocessing.derive(positions, name_of(step), Curve((partial(look_up, values),))))
    return side_by_side(outputs)
