"""The steps before a classifier, as affine maps of its columns and of what is derived from them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from advcli.arrays import Floats
from advcli.models.sklearn.nonlinear import read_encoder, read_monotone
from advcli.models.sklearn.opaque import Opaque, read_opaque
from advcli.models.sklearn.steps import ENCODERS, MONOTONE, SELECTORS, kind_of, obstacle_in, steps_of, unread_in
from advcli.models.tracing.affine import AffineMap, is_missing, side_by_side
from advcli.models.tracing.encoders import NO_OUTPUT, missing_flag, one_hot
from advcli.models.tracing.preprocessing import Preprocessing


def transform(step: Any, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    """Apply one step, in which `obstacle_in` has found nothing."""
    match kind := kind_of(step):
        case "MinMaxScaler":
            preprocessing.record_scaler(x, "range", step.data_min_ + step.data_range_ / 2, step.data_range_)
            x = x.times(step.scale_).plus(step.min_)
            return read_monotone(step, x, preprocessing) if step.clip else x
        case "MaxAbsScaler":
            x = x.over(step.scale_)
            return read_monotone(step, x, preprocessing) if getattr(step, "clip", False) else x
        case "StandardScaler":
            if step.with_std:
                preprocessing.record_scaler(x, "standard", step.mean_, step.scale_)
            centred = x.plus(-step.mean_) if step.with_mean else x
            return centred.over(step.scale_) if step.with_std else centred
        case "RobustScaler":
            plain = tuple(step.quantile_range) == (25, 75) and not step.unit_variance
            if plain and step.with_centering and step.with_scaling:
                preprocessing.record_scaler(x, "robust", step.center_, step.scale_)
            centred = x.plus(-step.center_) if step.with_centering else x
            return centred.over(step.scale_) if step.with_scaling else centred
        case "PCA" | "IncrementalPCA":
            deviation = np.sqrt(step.explained_variance_)
            floored = np.maximum(deviation, np.finfo(deviation.dtype).eps)
            return x.plus(-step.mean_).dot(step.components_.T).over(floored if step.whiten else 1)
        case "TruncatedSVD":
            return x.dot(step.components_.T)
        case "FunctionTransformer":
            return x if step.func is None else read_monotone(step, x, preprocessing)
        case "PowerTransformer" if step.standardize:
            return read_monotone(step, x, preprocessing).plus(-step._scaler.mean_).over(step._scaler.scale_)
        case _ if kind in MONOTONE:
            return read_monotone(step, x, preprocessing)
        case _ if kind in ENCODERS:
            return read_encoder(step, x, preprocessing)
        case "SimpleImputer":
            return _impute(step, x, preprocessing)
        case "OneHotEncoder":
            return side_by_side([_one_hot(step, output, x, preprocessing) for output in range(x.width)])
        case "ColumnTransformer":
            return side_by_side(list(_column_branches(step, x, preprocessing)))
        case "FeatureUnion":
            return side_by_side(list(_union_branches(step, x, preprocessing)))
    assert kind in SELECTORS
    return x.take(step.get_support(indices=True))


def _column_branches(parent: Any, x: AffineMap, preprocessing: Preprocessing) -> Iterator[AffineMap]:
    """A branch that holds a step which we cannot read is run whole, on its columns as the parent hands them over."""
    for name, branch, selection in parent.transformers_:
        places = parent._transformer_to_input_indices[name]  # No public attribute resolves names, masks and selectors.
        if branch == "drop" or not len(places):
            continue
        part, steps = x.take(places), steps_of(branch)
        if unread_in(steps):
            names = parent.feature_names_in_[places] if hasattr(parent, "feature_names_in_") else None
            outputs = parent.output_indices_[name]
            opaque = Opaque(steps, names, flat=np.isscalar(selection), width=outputs.stop - outputs.start)
            part, steps = read_opaque(opaque, part, preprocessing), []
        for step in steps:
            part = transform(step, part, preprocessing)
        yield part.times((parent.transformer_weights or {}).get(name, 1))


def _union_branches(parent: Any, x: AffineMap, preprocessing: Preprocessing) -> Iterator[AffineMap]:
    """Each branch is given every column. It is read as far as it can be, since its first steps may pick a few."""
    for name, branch in parent.transformer_list:
        if branch == "drop":
            continue
        part, steps = x, steps_of(branch)
        while steps and not obstacle_in(steps[0], classifies=False):
            part = transform(steps.pop(0), part, preprocessing)
        if steps:
            part = read_opaque(Opaque(steps, getattr(steps[0], "feature_names_in_", None)), part, preprocessing)
        yield part.times((parent.transformer_weights or {}).get(name, 1))


def _impute(step: Any, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    def flag(output: int) -> AffineMap:
        return missing_flag(x.take([output]), marker, "SimpleImputer", preprocessing)

    marker = step.missing_values
    flags = [flag(output) for output in step.indicator_.features_] if step.add_indicator else []
    # It drops a column that was empty in training, and fills in the type of its training rows.
    kept = [output for output, value in enumerate(step.statistics_) if value is None or not is_missing(value)]
    values = step.statistics_[kept].astype(getattr(step, "_fill_dtype", step.statistics_.dtype))
    x = x.take(kept)
    if step.strategy not in ("mean", "median") or not is_missing(marker):
        return side_by_side([preprocessing.impute(x, marker, list(values), "SimpleImputer"), *flags])
    # Each member of an ensemble has a mean of its own. The column keeps the first, and its flag makes up the rest.
    first = _known_fills(x, values, preprocessing)
    filled = preprocessing.impute(x, marker, list(first), "SimpleImputer")
    with_gaps = np.array([origin is not None and origin.column in preprocessing.with_gaps for origin in x.origins])
    if (changes := (values - first) * with_gaps).any():
        outputs = [filled.take([output]) for output in range(x.width)]
        for output in np.flatnonzero(changes).tolist():
            outputs[output] = preprocessing.refill(outputs[output], flag(output), changes[output])
        filled = side_by_side(outputs)
    return side_by_side([filled, *flags])


def _known_fills(x: AffineMap, values: Floats, preprocessing: Preprocessing) -> Floats:
    """For each output, what another branch has already filled its column with, or else its one of `values`."""
    fills, factors = values.astype(float), x.weight.sum(axis=0)
    for output, origin in enumerate(x.origins):
        if origin and origin.input is None and not origin.filled and origin.column in preprocessing.fills:
            known = preprocessing.fills[origin.column] * factors[output] + x.bias[output]
            fills[output] = fills[output] if math.isclose(known, fills[output], rel_tol=1e-12) else known
    return fills


def _one_hot(step: Any, place: int, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    """The outputs are the frequent categories in order, then one for all the infrequent, less the dropped one."""
    categories = step.categories_[place]
    infrequent = step.infrequent_categories_[place] if hasattr(step, "infrequent_categories_") else None
    rare_names = set() if infrequent is None else set(map(repr, infrequent))
    rare = np.array([repr(category) in rare_names for category in categories])
    frequent = ~rare
    outputs = np.where(frequent, np.cumsum(frequent) - 1, frequent.sum())
    if step.drop_idx_ is not None and step.drop_idx_[place] is not None:
        dropped = outputs[step.drop_idx_[place]]
        outputs = np.where(outputs == dropped, NO_OUTPUT, outputs - (outputs > dropped))
    pooled = int(outputs[rare][0]) if rare.any() else NO_OUTPUT
    unseen = {"error": None, "ignore": NO_OUTPUT, "infrequent_if_exist": pooled, "warn": pooled}[step.handle_unknown]
    pairs = list(zip(categories, outputs.tolist(), strict=True))
    return one_hot(x.take([place]), pairs, unseen, int(outputs.max()) + 1, "OneHotEncoder", preprocessing)
