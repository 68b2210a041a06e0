"""Reading a fitted scikit-learn estimator.

Steps are known by their exact class. A subclass may do anything away from the test rows, so it is refused.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.errors import InputError, require
from advcli.models.affine import AffineMap, TracedLayer, identity, is_missing, side_by_side
from advcli.models.limits import check_weights, explained, unsupported
from advcli.models.matching import match_columns
from advcli.models.preprocessing import NO_OUTPUT, Preprocessing
from advcli.models.verify import DOUBLE_PRECISION, SINGLE_PRECISION, ImportedModel, NativeRows

LINEAR = {
    *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV", "SGDClassifier"),
    *("Perceptron", "PassiveAggressiveClassifier", "LinearSVC", "LinearDiscriminantAnalysis"),
}
SEARCHES = {"GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"}
SELECTORS = {
    *("SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr", "SelectFwe", "GenericUnivariateSelect"),
    *("VarianceThreshold", "SelectFromModel", "RFE", "RFECV", "SequentialFeatureSelector"),
}
ACTIVATIONS: dict[str, str | None] = {"relu": "relu", "tanh": "tanh", "logistic": "sigmoid", "identity": None}


def read_estimator(estimator: Any, dataset: Dataset) -> ImportedModel:
    with explained("advcli cannot read this estimator", "is it fitted, and by this version of scikit-learn?"):
        steps = _steps(estimator)
        while _kind(steps[-1]) in ("RFE", "RFECV"):  # At the end, it selects and then classifies.
            steps += _steps(steps[-1].estimator_)
        classifier = steps.pop()
        _check_classifier(classifier)
        first = next(step for step in (*steps, classifier) if hasattr(step, "n_features_in_"))
        preprocessing = Preprocessing(first.n_features_in_, getattr(first, "feature_names_in_", None))
        _note_gap_markers(preprocessing, dataset)
        seen = [classifier]
        x = preprocessing.raw_columns()
        for step in steps:
            x = _transform(step, x, preprocessing, seen)
        model = preprocessing.model(list(_layers(classifier, x)), [str(label) for label in classifier.classes_])
    probabilities = _kind(classifier) == "MLPClassifier"
    by_name = preprocessing.named and any(_kind(step) == "ColumnTransformer" for step in seen)
    pandas = require("pandas", "skops") if by_name else None

    def predict(native: NativeRows) -> tuple[Flags, Floats]:
        if pandas:
            rows = pandas.DataFrame(dict(zip(preprocessing.names, _columns(native), strict=True)))
        else:
            rows = native.columns(0, len(preprocessing.names))
        with warnings.catch_warnings(action="ignore"):  # About names and unseen categories, which `encode` reports.
            # A step with copy=False writes into its input.
            labels = estimator.predict(rows.copy())
            scores = estimator.predict_proba(rows) if probabilities else estimator.decision_function(rows)
        return np.reshape(labels, (len(rows), 1)) == classifier.classes_, np.reshape(scores, (len(rows), -1))

    return ImportedModel(model, predict, preprocessing.native_values, _precision(seen), probabilities)


def _note_gap_markers(preprocessing: Preprocessing, dataset: Dataset) -> None:
    names = preprocessing.names
    places = match_columns(names, [False] * len(names), preprocessing.named, dataset)
    for column, place in enumerate(places):
        if place is not None and (markers := dataset.gap_markers.get(place)):
            preprocessing.gap_markers[column] = markers
            preprocessing.native_values[column, None] = None if "None" in markers else np.nan


def _columns(native: NativeRows) -> Iterator[Any]:
    import pandas

    for place, numbers in enumerate(native.numbers.T):
        yield pandas.Series(native.categories[place], dtype=object) if place in native.categories else numbers


def _kind(step: Any) -> str:
    """The name of one of scikit-learn's own classes, or else a full name, which matches nothing."""
    kind = type(step)
    if any(callable(value) and hasattr(kind, name) for name, value in getattr(step, "__dict__", {}).items()):
        raise unsupported(f"a method of this {kind.__name__} has been replaced")
    return kind.__name__ if kind.__module__.startswith("sklearn.") else f"{kind.__module__}.{kind.__name__}"


def _steps(estimator: Any) -> list[Any]:
    """The steps in order, with pipelines and searches opened."""
    if estimator is None or (isinstance(estimator, str) and estimator == "passthrough"):
        return []
    kind = _kind(estimator)
    if kind == "Pipeline":
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    if kind == "FrozenEstimator":
        return _steps(estimator.estimator)
    if kind in SEARCHES:
        if not hasattr(estimator, "best_estimator_"):
            raise InputError(f"this {kind} has no best estimator", tip="fit it with refit=True")
        return _steps(estimator.best_estimator_)
    return [estimator]


def _check_classifier(classifier: Any) -> None:
    kind = _kind(classifier)
    if kind not in {*LINEAR, "MLPClassifier", "SVC"}:
        raise unsupported(f"advcli cannot handle {kind} as a classifier")
    if not hasattr(classifier, "classes_"):
        raise InputError(f"this {kind} is not fitted", tip="call its `fit` first")
    if kind == "SVC" and (classifier.kernel != "linear" or len(classifier.classes_) > 2):
        raise unsupported("advcli handles SVC only with a linear kernel and two classes")
    if getattr(getattr(classifier, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise unsupported(f"this {kind} gives several labels for each row")


def _layers(classifier: Any, x: AffineMap) -> Iterator[TracedLayer]:
    if _kind(classifier) != "MLPClassifier":
        weight = classifier.coef_.toarray() if hasattr(classifier.coef_, "toarray") else classifier.coef_
        yield TracedLayer(x.dot(np.atleast_2d(weight).T).plus(classifier.intercept_))
        return
    check_weights(sum(weight.size for weight in classifier.coefs_))
    for weight, bias in zip(classifier.coefs_[:-1], classifier.intercepts_[:-1], strict=True):
        yield TracedLayer(x.dot(weight).plus(bias), ACTIVATIONS[classifier.activation])
        x = identity(len(bias))
    yield TracedLayer(x.dot(classifier.coefs_[-1]).plus(classifier.intercepts_[-1]))


def _transform(step: Any, x: AffineMap, preprocessing: Preprocessing, seen: list[Any]) -> AffineMap:
    """Apply one step. `seen` collects the steps met on the way."""
    seen.append(step)
    match kind := _kind(step):
        case "MinMaxScaler" | "MaxAbsScaler" if getattr(step, "clip", False):
            raise unsupported(f"{kind}(clip=True) is not affine outside the range that it was fitted on")
        case "MinMaxScaler":
            preprocessing.record_scaler(x, "range", step.data_min_ + step.data_range_ / 2, step.data_range_)
            return x.times(step.scale_).plus(step.min_)
        case "MaxAbsScaler":
            return x.over(step.scale_)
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
        case "FunctionTransformer" if step.func is None:
            return x
        case "SimpleImputer":
            return _impute(step, x, preprocessing)
        case "OneHotEncoder":
            return side_by_side([_one_hot(step, output, x, preprocessing) for output in range(x.width)])
        case "ColumnTransformer":
            places = step._transformer_to_input_indices  # No public attribute resolves names, masks and selectors.
            branches = [(name, each, x.take(places[name])) for name, each, _ in step.transformers_]
        case "FeatureUnion":
            branches = [(name, each, x) for name, each in step.transformer_list]
        case _ if kind in SELECTORS:
            return x.take(step.get_support(indices=True))
        case _:
            raise unsupported(f"advcli cannot handle the step {kind}")
    outputs = []
    for name, branch, part in branches:
        if part.width and branch != "drop":
            for inner in _steps(branch):
                part = _transform(inner, part, preprocessing, seen)
            outputs.append(part.times((step.transformer_weights or {}).get(name, 1)))
    return side_by_side(outputs)


def _impute(step: Any, x: AffineMap, preprocessing: Preprocessing) -> AffineMap:
    marker = step.missing_values
    # It drops a column that was empty in training, and fills in the type of its training rows.
    kept = [output for output, value in enumerate(step.statistics_) if value is None or not is_missing(value)]
    values = step.statistics_[kept].astype(getattr(step, "_fill_dtype", step.statistics_.dtype))
    flags = []
    if step.add_indicator:
        flags = preprocessing.missing_flags(x.take(step.indicator_.features_), marker, "SimpleImputer")
    return side_by_side([preprocessing.impute(x.take(kept), marker, list(values), "SimpleImputer"), *flags])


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
    return preprocessing.one_hot(x.take([place]), pairs, unseen, int(outputs.max()) + 1, "OneHotEncoder")


def _precision(steps: list[Any]) -> float:
    """A step fitted on float32 works out some of its terms in float32, whatever it is given."""
    values = (value for step in steps for value in vars(step).values())
    single = any(getattr(value, "dtype", None) == np.dtype(np.float32) for value in values)
    return SINGLE_PRECISION if single else DOUBLE_PRECISION
