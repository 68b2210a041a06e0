"""Exact `l0` curves on real tables, against trying every changed row through the pipeline's own `predict`."""

import time
from itertools import combinations, product

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import advcli
from benchmarks.common import data_file, report

BATCH_ROWS = 200_000


def table(name):
    """Training rows and labels, and then test rows and labels."""
    if name == "adult":
        files = (data_file(f"tables/adult.{part}") for part in ("data", "test"))
        train, test = (pd.read_csv(file, header=None, skipinitialspace=True).add_prefix("c") for file in files)
        test["c14"] = test["c14"].str.rstrip(".")
    else:
        if name == "german":
            rows = pd.read_csv(data_file("tables/german.csv"), header=None).add_prefix("c")
        else:
            rows = pd.read_csv(data_file("tables/bank-additional.csv"), sep=";")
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


def radii(run, key):
    return np.array([np.inf if row[key] is None else row[key] for row in run.rows])


def cpu_timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def lies(enumerated=200):
    """Adult's eight category columns. Enumeration would take an hour, so it is timed on some rows and scaled up."""
    x_train, y_train, x, y = table("adult")
    model, values = fit("logistic", x_train, y_train), categories(x_train, x)

    def exact():
        return advcli.evaluate(model, x, y, norm="l0", epsilon=[1, 2, 3], only=list(values), jobs=1)

    ours, run = min((cpu_timed(exact) for _ in range(3)), key=lambda each: each[0])
    theirs, fewest = cpu_timed(lambda: fewest_changes(model, x[:enumerated], y[:enumerated], values, 3))
    differ = (radii(run, "broken_at")[:enumerated] != fewest).sum()
    remark = f"CPU time; the enumeration is scaled up from {enumerated} rows, of which {differ} differ."
    report(f"{len(x):,} rows, 1 to 3 columns", ours, theirs * len(x) / enumerated, "predict", remark)
