"""Reading a fitted scikit-learn estimator."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.errors import require
from advcli.models.encoding import has_gaps
from advcli.models.limits import explained
from advcli.models.matching import match_columns
from advcli.models.obstacles import cannot_handle
from advcli.models.sklearn.classifiers import read_classifier
from advcli.models.sklearn.steps import UNREADABLE, all_steps, is_affine, kind_of, obstacles_in
from advcli.models.tracing.assembly import assemble
from advcli.models.tracing.graph import to_layers
from advcli.models.tracing.preprocessing import Preprocessing
from advcli.models.verify import DOUBLE_PRECISION, SINGLE_PRECISION, ImportedModel, NativeRows


def read_estimator(estimator: Any, dataset: Dataset) -> ImportedModel:
    with explained(*UNREADABLE):
        roles = list(all_steps(estimator))
        if obstacles := obstacles_in(estimator):
            raise cannot_handle(obstacles)
        steps = [step for step, _ in roles]
        first = next(step for step in steps if hasattr(step, "n_features_in_"))
        preprocessing = Preprocessing(first.n_features_in_, getattr(first, "feature_names_in_", None))
        _note_cells(preprocessing, dataset)
        # Listing each scaler's arithmetic is slow on a wide model, and only these steps need it.
        exact = any(not (classifies or is_affine(step)) or hasattr(step, "categories_") for step, classifies in roles)
        classifier = read_classifier(estimator, preprocessing.raw_columns(keep_arithmetic=exact), preprocessing)
        model = assemble(preprocessing, to_layers(classifier.scores), [str(label) for label in classifier.classes])
    by_name = preprocessing.named and any(kind_of(step) == "ColumnTransformer" for step in steps)
    pandas = require("pandas", "skops") if by_name else None

    def predict(native: NativeRows) -> tuple[Flags, Floats]:
        if pandas:
            rows = pandas.DataFrame(dict(zip(preprocessing.names, _columns(native), strict=True)))
        else:
            rows = native.columns(0, len(preprocessing.names))
        with warnings.catch_warnings(action="ignore"):  # About names and unseen categories, which `encode` reports.
            # A step with copy=False writes into its input.
            labels = estimator.predict(rows.copy())
            scores = (
                estimator.decision_function(rows) if classifier.decision_function else estimator.predict_proba(rows)
            )
        scores = np.reshape(scores, (len(rows), -1))
        return np.reshape(labels, (len(rows), 1)) == classifier.classes, scores[:, -1:] if binary else scores

    binary = len(classifier.classes) == 2
    return ImportedModel(
        model,
        predict,
        preprocessing.native_values,
        _precision(steps),
        link=classifier.decision_function or classifier.predict_proba,
        probability=classifier.predict_proba if binary else None,
    )


def _note_cells(preprocessing: Preprocessing, dataset: Dataset) -> None:
    names = preprocessing.names
    places = match_columns(names, [False] * len(names), preprocessing.named, dataset)
    gaps = has_gaps(dataset.x_train) | has_gaps(dataset.x_test)
    for column, place in enumerate(places):
        if place is None:
            continue
        if gaps[place]:
            preprocessing.with_gaps.add(column)
        if place in dataset.categories:
            preprocessing.texts[column] = dataset.categories[place]
        if markers := dataset.gap_markers.get(place):
            preprocessing.gap_markers[column] = markers
            preprocessing.native_values[column, None] = None if "None" in markers else np.nan


def _columns(native: NativeRows) -> Iterator[Any]:
    import pandas

    for place, numbers in enumerate(native.numbers.T):
        yield pandas.Series(native.categories[place], dtype=object) if place in native.categories else numbers


def _precision(steps: list[Any]) -> float:
    """A step fitted on float32 works out some of its terms in float32, whatever it is given.

    Temperature scaling loses as many digits, where it takes the logarithm of 1 − a probability.
    """
    if any(getattr(step, "method", None) == "temperature" for step in steps):
        return SINGLE_PRECISION
    values = (value for step in steps for value in getattr(step, "__dict__", {}).values())
    single = any(getattr(value, "dtype", None) == np.dtype(np.float32) for value in values)
    return SINGLE_PRECISION if single else DOUBLE_PRECISION
