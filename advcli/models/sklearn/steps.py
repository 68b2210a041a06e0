"""The scikit-learn classes that advcli reads, and what it says of the others.

Steps are known by their exact class. A subclass may do anything away from the test rows, so it is refused.
"""

import re
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from advcli.errors import InputError
from advcli.models.obstacles import DENSE_ONLY, FOR_TREES, Obstacle, unsupported

LINEAR = {
    *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV", "SGDClassifier"),
    *("Perceptron", "PassiveAggressiveClassifier", "LinearSVC", "LinearDiscriminantAnalysis", "SVC"),
}
THRESHOLDS = {"FixedThresholdClassifier", "TunedThresholdClassifierCV"}
CLASSIFIERS = {*LINEAR, *THRESHOLDS, "MLPClassifier", "CalibratedClassifierCV", "OneVsRestClassifier"}
CALIBRATORS = {"_SigmoidCalibration", "IsotonicRegression", "_TemperatureScaling"}
SEARCHES = {"GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"}
SELECTORS = {
    *("SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr", "SelectFwe", "GenericUnivariateSelect"),
    *("VarianceThreshold", "SelectFromModel", "RFE", "RFECV", "SequentialFeatureSelector"),
}
MONOTONE = {"PowerTransformer", "QuantileTransformer", "KBinsDiscretizer", "Binarizer"}
MONOTONE_FUNCTIONS = (np.log1p, np.log, np.log2, np.log10, np.sqrt, np.cbrt, np.arcsinh)
ENCODERS = {"OrdinalEncoder", "TargetEncoder"}
TRANSFORMERS = {
    *SELECTORS,
    *MONOTONE,
    *ENCODERS,
    *("MinMaxScaler", "MaxAbsScaler", "StandardScaler", "RobustScaler", "PCA", "IncrementalPCA", "TruncatedSVD"),
    *("FunctionTransformer", "SimpleImputer", "OneHotEncoder", "ColumnTransformer", "FeatureUnion"),
}
RESAMPLING_PIPELINE = "imblearn.pipeline.Pipeline"
CONTAINERS = {*SEARCHES, "Pipeline", RESAMPLING_PIPELINE, "FrozenEstimator"}
KNOWN = {*CLASSIFIERS, *CALIBRATORS, *TRANSFORMERS, *CONTAINERS, "LabelBinarizer", "MissingIndicator"}

UNREADABLE = "advcli cannot read this estimator", "is it fitted, and by this version of scikit-learn?"
ONLY_FROZEN = (
    "such a step may read only frozen columns: give it its own in a ColumnTransformer, and list them under "
    "`threat.frozen`; docs/models.md lists the steps through which a column can move"
)
KINDS = {
    r"(Decision|Extra)TreeClassifier": ("a decision tree", FOR_TREES),
    r"(xgboost|lightgbm|catboost)\..*|.*(Forest|Trees|Boost).*Classifier": ("a tree ensemble", FOR_TREES),
    r"(Voting|Stacking|.*Bagging)Classifier": ("an ensemble", "test each of its members as a model of its own"),
    r".*Neighbors.*": ("nearest neighbours", DENSE_ONLY),
    r".*NB": ("naive Bayes", DENSE_ONLY),
    r"(?!.*Logistic).*(Regress(or|ion)|SVR)|Ridge|Lasso|ElasticNet": ("a regressor", "advcli tests classifiers"),
    r"SplineTransformer": ("a spline", ONLY_FROZEN),
    r"PolynomialFeatures": ("products of columns", ONLY_FROZEN),
}


def short_or_full_name(module: str, name: str) -> str:
    """The name of one of scikit-learn's own classes, or else a full name."""
    return name if module.startswith("sklearn.") else f"{module}.{name}"


def kind_of(step: Any) -> str:
    kind = type(step)
    if any(callable(value) and hasattr(kind, name) for name, value in getattr(step, "__dict__", {}).items()):
        raise unsupported(f"a method of this {kind.__name__} has been replaced")
    return short_or_full_name(kind.__module__, kind.__name__)


def steps_of(estimator: Any) -> list[Any]:
    """The steps in order, with pipelines and searches opened."""
    if estimator is None or (isinstance(estimator, str) and estimator in ("passthrough", "drop")):
        return []
    kind = kind_of(estimator)
    if kind in ("Pipeline", RESAMPLING_PIPELINE):
        # imbalanced-learn leaves out its samplers when it predicts.
        used = [step for _, step in estimator.steps if kind == "Pipeline" or not hasattr(step, "fit_resample")]
        return [inner for step in used for inner in steps_of(step)]
    if kind == "FrozenEstimator":
        return steps_of(estimator.estimator)
    if kind in SEARCHES:
        if not hasattr(estimator, "best_estimator_"):
            raise InputError(f"this {kind} has no best estimator", tip="fit it with refit=True")
        return steps_of(estimator.best_estimator_)
    return [estimator]


def steps_to_a_class(estimator: Any) -> list[Any]:
    """The same, where the last is to classify. There, an RFE selects and then classifies."""
    steps = steps_of(estimator)
    while kind_of(steps[-1]) in ("RFE", "RFECV"):
        steps += steps_of(steps[-1].estimator_)
    return steps


def members_of(wrapper: Any) -> list[Any]:
    """The classifiers whose scores a wrapper reads."""
    match kind_of(wrapper):
        case "CalibratedClassifierCV":
            return [each.estimator for each in wrapper.calibrated_classifiers_]
        case "OneVsRestClassifier":
            return list(wrapper.estimators_)
        case kind if kind in THRESHOLDS:
            return [getattr(wrapper, "estimator_", wrapper.estimator)]
    return []


def all_steps(estimator: Any, *, classifies: bool = True, in_branches: bool = True) -> Iterator[tuple[Any, bool]]:
    """Every step that a prediction goes through, and whether it is there to classify.

    Those in the branches of a ColumnTransformer or FeatureUnion are left out unless `in_branches`.
    """
    steps = steps_to_a_class(estimator) if classifies else steps_of(estimator)
    for place, step in enumerate(steps, start=1):
        kind, last = kind_of(step), classifies and place == len(steps)
        if last and kind in CLASSIFIERS and not hasattr(step, "classes_"):
            raise InputError(f"this {kind} is not fitted", tip="call its `fit` first")
        yield step, last
        for member in members_of(step):
            yield from all_steps(member, in_branches=in_branches)
        if in_branches:
            for branch in _branches_of(step):
                yield from all_steps(branch, classifies=False)


def _branches_of(step: Any) -> list[Any]:
    match kind_of(step):
        case "ColumnTransformer":
            return [each for name, each, _ in step.transformers_ if len(step._transformer_to_input_indices[name])]
        case "FeatureUnion":
            return [each for _, each in step.transformer_list]
    return []


def obstacles_in(estimator: Any) -> list[Obstacle]:
    """A step in a branch is no obstacle until its columns move, and is only named beside any other.

    Outside a branch, all that the classifier sees goes through it, so with its columns frozen nothing could move.
    """

    def found(in_branches: bool) -> list[Obstacle]:
        return [each for role in all_steps(estimator, in_branches=in_branches) if (each := obstacle_in(*role))]

    return found(in_branches=False) and found(in_branches=True)


def unread_in(steps: Sequence[Any]) -> list[str]:
    """The names of those among a branch's steps that advcli can only run."""
    unread = [name_of(step) for step in steps if obstacle_in(step, classifies=False)]
    if not any(hasattr(step, "categories_") for step in steps):
        markers = [step.missing_values for step in steps if kind_of(step) == "SimpleImputer"]
        unread += [
            f"an imputer of the value {each}"
            for each in markers
            if isinstance(each, Real) and not np.isnan(float(each))
        ]
    return list(dict.fromkeys(unread))


def is_affine(step: Any) -> bool:
    """Whether a transformer is among those that fold into a network's first layer."""
    kind = kind_of(step)
    plain = not getattr(step, "clip", False) and getattr(step, "func", None) is None
    return plain and kind in TRANSFORMERS and kind not in MONOTONE and kind not in ENCODERS


def name_of(step: Any) -> str:
    """A transformer, in the user's terms."""
    kind = kind_of(step)
    if kind == "FunctionTransformer":
        return f"the function {getattr(step.func, '__name__', 'in a FunctionTransformer')}"
    if kind in TRANSFORMERS:
        return f"{kind}(clip=True)" if getattr(step, "clip", False) else kind
    return _described(kind, f"the step {kind}", ONLY_FROZEN).name


def obstacle_in(step: Any, classifies: bool) -> Obstacle | None:
    kind = kind_of(step)
    if kind not in (CLASSIFIERS if classifies else TRANSFORMERS):
        return obstacle_named(kind, classifies)
    if kind == "SVC" and (step.kernel != "linear" or len(step.classes_) > 2):
        return Obstacle("an SVC with a kernel, or with three classes or more", "a LinearSVC would load")
    binarizer = getattr(step, "_label_binarizer", getattr(step, "label_binarizer_", None))
    if getattr(binarizer, "y_type_", "").startswith("multilabel"):
        return Obstacle(f"several labels for each row ({kind})", "test one label's classifier at a time")
    function = step.func if kind == "FunctionTransformer" else None
    if function is not None and (function not in MONOTONE_FUNCTIONS or step.kw_args):
        return Obstacle(f"{name_of(step)} ({kind}) on a column that moves", ONLY_FROZEN)
    return None


def obstacle_named(kind: str, classifies: bool) -> Obstacle:
    if classifies:
        return _described(kind, f"{kind} as a classifier", DENSE_ONLY)
    name, tip = _described(kind, f"the step {kind}", ONLY_FROZEN)
    return Obstacle(f"{name} on a column that moves" if tip == ONLY_FROZEN else name, tip)


def _described(kind: str, *otherwise: str) -> Obstacle:
    for pattern, (name, tip) in KINDS.items():
        if re.fullmatch(pattern, kind):
            return Obstacle(f"{name} ({kind.rpartition('.')[2]})", tip)
    return Obstacle(*otherwise)
