"""Invent loan applicants, fit an ordinary scikit-learn pipeline to most, and save the rest as the test table."""

from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

rng, count, here = np.random.default_rng(0), 4000, Path(__file__).parent
table = pd.DataFrame(
    {
        "age": rng.integers(21, 70, count),
        "income": rng.integers(150, 900, count) * 100,
        "savings": rng.integers(0, 300, count) * 100.0,
        "debt": rng.integers(0, 250, count) * 100,
        "amount": rng.integers(5, 400, count) * 100,
        "years_employed": rng.integers(0, 20, count),
        "late_payments": rng.integers(0, 4, count),
        "housing": rng.choice(["own", "rent", "family"], count),
    }
)
means = (table.income + table.savings - 1.5 * table.debt - table.amount) / 12000
standing = 0.08 * table.years_employed - 0.7 * table.late_payments + 0.6 * (table.housing == "own")
outcome = np.where(means + standing - 1.5 + rng.logistic(size=count) > 0, "repaid", "defaulted")
table.loc[rng.random(count) < 0.03, "savings"] = np.nan

numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["housing"]), remainder=numbers)
pipeline = make_pipeline(columns, LogisticRegression()).fit(table[:3000], outcome[:3000])
table.assign(outcome=outcome)[3000:].to_csv(here / "applicants.csv", index=False)
skops.io.dump(pipeline, here / "model.skops")
