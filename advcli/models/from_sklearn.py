"""Reading a fitted scikit-learn estimator.

Steps are known by their exact class. A subclass may do anything away from the test rows, so it is refused.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.errors import InputError, require
from advcli.models.affine import Mix, Sheet, Stage, blank_sheet, identity, is_missing, join, unsupported
from advcli.models.limits import check_weights, explained
from advcli.models.verify import Source, Table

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


def read_estimator(estimator: Any) -> Source:
    with explained("advcli cannot read this estimator", "is it fitted, and by this version of scikit-learn?"):
        steps = _steps(estimator)
        while _kind(steps[-1]) in ("RFE", "RFECV"):  # At the end, it selects and then classifies.
            steps += _steps(steps[-1].estimator_)
        classifier = steps.pop()
        _check_classifier(classifier)
        first = next(step for step in (*steps, classifier) if hasattr(step, "n_features_in_"))
        sheet = blank_sheet(first.n_features_in_, getattr(first, "feature_names_in_", None))
        seen = [classifier]
        mix = sheet.start()
        for step in steps:
            mix = _transform(step, mix, sheet, seen)
        model = sheet.model(list(_stages(classifier, mix)), [str(label) for label in classifier.classes_])
    probabilities = _kind(classifier) == "MLPClassifier"
    by_name = sheet.named and any(_kind(step) == "ColumnTransformer" for step in seen)
    pandas = require("pandas", "skops") if by_name else None

    def predict(table: Table) -> tuple[Flags, Floats]:
        if pandas:
            rows = pandas.DataFrame(dict(zip(sheet.names, _columns(table), strict=True)))
        else:
            rows = table.columns(0, len(sheet.names))
        with warnings.catch_warnings(action="ignore"):  # About names and unseen categories, which `encode` reports.
            # A step with copy=False writes into its input.
            labels = estimator.predict(rows.copy())
            scores = estimator.predict_proba(rows) if probabilities else estimator.decision_function(rows)
        return np.reshape(labels, (len(rows), 1)) == classifier.classes_, np.reshape(scores, (len(rows), -1))

    return Source(model, predict, sheet.spellings, _precision(seen), probabilities)


def _columns(table: Table) -> Iterator[Any]:
    import pandas

    for place, numbers in enumerate(table.numbers.T):
        yield pandas.Series(table.categories[place], dtype=object) if place in table.categories else numbers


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


def _stages(classifier: Any, mix: Mix) -> Iterator[Stage]:
    if _kind(classifier) != "MLPClassifier":
        weight = classifier.coef_.toarray() if hasattr(classifier.coef_, "toarray") else classifier.coef_
        yield mix.dot(np.atleast_2d(weight).T).plus(classifier.intercept_), None
        return
    check_weights(sum(weight.size for weight in classifier.coefs_))
    for weight, bias in zip(classifier.coefs_[:-1], classifier.intercepts_[:-1], strict=True):
        yield mix.dot(weight).plus(bias), ACTIVATIONS[classifier.activation]
        mix = identity(len(bias))
    yield mix.dot(classifier.coefs_[-1]).plus(classifier.intercepts_[-1]), None


def _transform(step: Any, mix: Mix, sheet: Sheet, seen: list[Any]) -> Mix:
    """Apply one step. `seen` collects the steps met on the way."""
    seen.append(step)
    match kind := _kind(step):
        case "MinMaxScaler" | "MaxAbsScaler" if getattr(step, "clip", False):
            raise unsupported(f"{kind}(clip=True) is not affine outside the range that it was fitted on")
        case "MinMaxScaler":
            sheet.record_scaler(mix, "range", step.data_min_ + step.data_range_ / 2, step.data_range_)
            return mix.times(step.scale_).plus(step.min_)
        case "MaxAbsScaler":
            return mix.over(step.scale_)
        case "StandardScaler":
            if step.with_std:
                sheet.record_scaler(mix, "standard", step.mean_, step.scale_)
            return mix.plus(-step.mean_ if step.with_mean else 0).over(step.scale_ if step.with_std else 1)
        case "RobustScaler":
            plain = tuple(step.quantile_range) == (25, 75) and not step.unit_variance
            if plain and step.with_centering and step.with_scaling:
                sheet.record_scaler(mix, "robust", step.center_, step.scale_)
            return mix.plus(-step.center_ if step.with_centering else 0).over(step.scale_ if step.with_scaling else 1)
        case "PCA" | "IncrementalPCA":
            deviation = np.sqrt(step.explained_variance_)
            floored = np.maximum(deviation, np.finfo(deviation.dtype).eps)
            return mix.plus(-step.mean_).dot(step.components_.T).over(floored if step.whiten else 1)
        case "TruncatedSVD":
            return mix.dot(step.components_.T)
        case "FunctionTransformer" if step.func is None:
            return mix
        case "SimpleImputer":
            return _impute(step, mix, sheet)
        case "OneHotEncoder":
            return join([_one_hot(step, output, mix, sheet) for output in range(mix.width)])
        case "ColumnTransformer":
            places = step._transformer_to_input_indices  # No public attribute resolves names, masks and selectors.
            branches = [(name, each, mix.take(places[name])) for name, each, _ in step.transformers_]
        case "FeatureUnion":
            branches = [(name, each, mix) for name, each in step.transformer_list]
        case _ if kind in SELECTORS:
            return mix.take(step.get_support(indices=True))
        case _:
            raise unsupported(f"advcli cannot handle the step {kind}")
    outputs = []
    for name, branch, part in branches:
        if part.width and branch != "drop":
            for inner in _steps(branch):
                part = _transform(inner, part, sheet, seen)
            outputs.append(part.times((step.transformer_weights or {}).get(name, 1)))
    return join(outputs)


def _impute(step: Any, mix: Mix, sheet: Sheet) -> Mix:
    marker = step.missing_values
    # It drops a column that was empty in training, and fills in the type of its training rows.
    kept = [output for output, value in enumerate(step.statistics_) if not is_missing(value)]
    values = step.statistics_[kept].astype(getattr(step, "_fill_dtype", step.statistics_.dtype))
    flags = sheet.flags(mix.take(step.indicator_.features_), marker, "SimpleImputer") if step.add_indicator else []
    return join([sheet.impute(mix.take(kept), marker, list(values), "SimpleImputer"), *flags])


def _one_hot(step: Any, place: int, mix: Mix, sheet: Sheet) -> Mix:
    """The outputs are the frequent categories in order, then one for all the infrequent, less the dropped one."""
    categories = step.categories_[place]
    infrequent = step.infrequent_categories_[place] if hasattr(step, "infrequent_categories_") else None
    rare_names = set() if infrequent is None else set(map(repr, infrequent))
    rare = np.array([repr(category) in rare_names for category in categories])
    outputs = np.where(rare, (~rare).sum(), np.cumsum(~rare) - 1)
    if step.drop_idx_ is not None and step.drop_idx_[place] is not None:
        dropped = outputs[step.drop_idx_[place]]
        outputs = np.where(outputs == dropped, -1, outputs - (outputs > dropped))
    pooled = int(outputs[rare][0]) if rare.any() else -1
    unseen = {"error": None, "ignore": -1, "infrequent_if_exist": pooled, "warn": pooled}[step.handle_unknown]
    pairs = list(zip(categories, outputs.tolist(), strict=True))
    return sheet.one_hot(mix.take([place]), pairs, unseen, int(outputs.max()) + 1, "OneHotEncoder")


def _precision(steps: list[Any]) -> float:
    """A step fitted on float32 works out some of its terms in float32, whatever it is given."""
    values = (value for step in steps for value in vars(step).values())
    single = any(getattr(value, "dtype", None) == np.dtype(np.float32) for value in values)
    return float(np.finfo(np.float32).eps) if single else 1e-13
