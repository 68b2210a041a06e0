"""Pipelines on German credit, adult and bank marketing, and enumeration through their own `predict`."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

BATCH_ROWS = 200_000


def table(folder, name):
    """Training rows and labels, and then test rows and labels."""
    if name == "adult":
        files = (folder / f"adult.{part}" for part in ("data", "test"))
        train, test = (pd.read_csv(file, header=None, skipinitialspace=True).add_prefix("c") for file in files)
        test["c14"] = test["c14"].str.rstrip(".")
    else:
        if name == "german":
            rows = pd.read_csv(folder / "german.csv", header=None).add_prefix("c")
        else:
            rows = pd.read_csv(folder / "bank-additional.csv", sep=";")
        test, train = rows[::4], rows.drop(rows.index[::4])
    return train.iloc[:, :-1], train.iloc[:, -1], test.iloc[:, :-1].reset_index(drop=True), test.iloc[:, -1].to_numpy()


def text_columns(x):
    return list(x.select_dtypes(exclude="number"))


def fit(kind, x, y):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, text_columns(x)), remainder=StandardScaler())
    network = MLPClassifier([64], max_iter=30, random_state=0)
    return make_pipeline(columns, LogisticRegression(max_iter=500) if kind == "logistic" else network).fit(x, y)


def categories(*frames):
    return {name: sorted({value for x in frames for value in x[name]}) for name in text_columns(frames[0])}


def fewest_changes(model, x, y, values, most):
    """For each row, the fewest columns that fool the model by taking some of their `values`, or ∞ beyond `most`.

    A row is left out as soon as it has been broken.
    """
    fewest = np.where(model.predict(x) == y, np.inf, 0)
    for count in range(1, most + 1):
        for names in combinations(values, count):
            changes = pd.DataFrame(product(*(values[name] for name in names)), columns=names)
            left = np.flatnonzero(fewest == np.inf)
            for start in range(0, len(left), step := max(1, BATCH_ROWS // len(changes))):
                rows = left[start : start + step].repeat(len(changes))
                tried = x.iloc[rows].reset_index(drop=True)
                tried[list(names)] = changes.iloc[np.arange(len(rows)) % len(changes)].reset_index(drop=True)
                fewest[rows[model.predict(tried) != y[rows]]] = count
    return fewest


def radii(run):
    return np.array([np.inf if row["broken_at"] is None else row["broken_at"] for row in run.rows])
