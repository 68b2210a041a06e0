"""A trained model as an ordinary scikit-learn estimator.

Each part is fitted on a few made-up rows, so that it has all its usual attributes, and is then given our weights.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from advcli.arrays import Floats, Ints
from advcli.errors import InputError
from advcli.models.encoding import ColumnEncoding, Encoding, Model
from advcli.models.network import Network
from advcli.models.spellings import gap_category, known_spellings, parsed_labels, parsed_values

NO_INPUT = -1


def to_estimator(model: Model) -> Any:
    encoding = model.encoding
    if not encoding.named and all(column.number and column.fill is None for column in encoding.columns):
        return _classifier(model.network, np.arange(model.network.inputs), encoding)
    columns, order = _column_transformer(encoding)
    return Pipeline([("columns", columns), ("classifier", _classifier(model.network, order, encoding))])


def _column_transformer(encoding: Encoding) -> tuple[Any, Ints]:
    """The transformer, and the network's input for each of its outputs."""
    columns = encoding.columns
    starts = np.array(encoding.starts)
    filled = [place for place, column in enumerate(columns) if column.number and column.fill is not None]
    plain = [place for place, column in enumerate(columns) if column.number and column.fill is None]
    branches = [("filled", SimpleImputer(strategy="median"), filled), ("plain", "passthrough", plain)]
    order = [*starts[filled], *starts[plain]]
    row: list[Any] = [column.fill or 0.0 for column in columns]  # The median of one row is that row.
    for place, column in enumerate(columns):
        if column.categories:
            values, positions = _encoder_categories(column)
            inputs = np.where(positions == NO_INPUT, NO_INPUT, starts[place] + positions)
            encoder = OneHotEncoder(categories=[values], handle_unknown="warn", sparse_output=False)
            branches.append((f"text_{place}", encoder, [place]))
            order += list(inputs)
            row[place] = values[0]
    transformer = ColumnTransformer([branch for branch in branches if branch[2]]).fit(np.array([row], object))
    for _, part, _ in transformer.transformers_:
        if isinstance(part, OneHotEncoder):
            part.categories_ = part.categories  # Fitting on a mixed row made objects of numeric categories.
    if encoding.named:
        # With names it picks a data frame's columns by name, and still takes an array by position.
        transformer.feature_names_in_ = np.array([column.name for column in columns], object)
        for _, part, places in transformer.transformers_:
            if not isinstance(part, str):
                part.feature_names_in_ = transformer.feature_names_in_[places]
    return transformer, np.array(order)


def _encoder_categories(column: ColumnEncoding) -> tuple[NDArray[Any], Ints]:
    """The values that pandas makes of the column's cells, and the category of each."""
    values = parsed_values(column)
    gap = gap_category(column)
    if values:
        values = dict(sorted(values.items()))
        if gap is not None:
            values[np.nan] = gap
        return np.array(list(values)), np.array(list(values.values()))
    spellings = known_spellings(column)
    return np.array([*spellings, np.nan], object), np.array([*spellings.values(), NO_INPUT if gap is None else gap])


def _classifier(network: Network, order: Ints, encoding: Encoding) -> Any:
    labels = parsed_labels(encoding.classes)
    ascending = np.argsort(labels)  # scikit-learn keeps its classes sorted.
    layers = network.astype(np.float64).layers
    weights, biases = [layer.weight for layer in layers], [layer.bias for layer in layers]
    weights[0] = np.where(order[:, None] == NO_INPUT, 0, weights[0][order])
    weights[-1], biases[-1] = _outputs(weights[-1], ascending), _outputs(biases[-1], ascending)
    if network.linear:
        linear = LogisticRegression()
        linear.coef_, linear.intercept_ = weights[0].T.copy(), biases[0]
        linear.n_features_in_ = len(order)
        linear.classes_ = labels[ascending]
        linear.n_iter_ = np.zeros(1, np.int32)
        return linear
    activation = {"relu": "relu", "tanh": "tanh", "sigmoid": "logistic"}.get(str(layers[0].activation))
    if activation is None:
        raise InputError(f"scikit-learn has no `{layers[0].activation}` activation", tip="export the model as .onnx")
    # L-BFGS leaves no optimiser in the estimator, so skops loads it with no type to trust.
    mlp = MLPClassifier([1] * (len(layers) - 1), activation, solver="lbfgs", max_iter=1, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        mlp.fit(np.zeros((len(labels), 1)), np.arange(len(labels)))
    mlp.set_params(hidden_layer_sizes=tuple(map(len, biases[:-1])), max_iter=MLPClassifier().max_iter)
    mlp.coefs_, mlp.intercepts_ = weights, biases
    mlp.n_features_in_ = len(order)
    mlp.classes_ = mlp._label_binarizer.classes_ = labels[ascending]
    return mlp


def _outputs(array: Floats, ascending: Ints) -> Floats:
    """The classes along the last axis in scikit-learn's order; two become one logit."""
    array = array[..., ascending]
    return np.diff(array) if len(ascending) == 2 else array
