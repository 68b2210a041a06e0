"""Invent loan applicants, and fit an ordinary scikit-learn pipeline to most of them. The rest are held out."""

from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# What each category adds to the log-odds of repaying.
EFFECTS = {
    "purpose": {"business": -0.6, "car": 0.5, "education": -0.3, "furniture": 0.1, "holiday": -0.9},
    "savings": {"none": -0.8, "little": -0.3, "some": 0.3, "rich": 1.0},
    "housing": {"family": 0.0, "own": 0.5, "rent": -0.2},
}

rng, count, here = np.random.default_rng(0), 4000, Path(__file__).parent
table = pd.DataFrame(
    {
        "age": rng.integers(21, 70, count),
        "income": rng.integers(150, 900, count) * 100,
        "debt": rng.integers(0, 250, count) * 100.0,
        "amount": rng.integers(5, 400, count) * 100,
        "months_employed": rng.integers(0, 240, count),
        "months_at_address": rng.integers(0, 240, count),
        "late_payments": rng.integers(0, 4, count),
    }
    | {column: rng.choice(list(effects), count) for column, effects in EFFECTS.items()}
)
means = (table.income - 1.5 * table.debt - table.amount) / 15000
standing = 0.006 * table.months_employed + 0.003 * table.months_at_address - 0.9 * table.late_payments
odds = 0.8 + means + standing + sum(table[column].map(effects) for column, effects in EFFECTS.items())
table.loc[rng.random(count) < 0.03, "debt"] = np.nan
outcome = np.where(odds + rng.logistic(size=count) > 0, "good", "bad")

numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), list(EFFECTS)), remainder=numbers)
pipeline = make_pipeline(columns, LogisticRegression()).fit(table[:3000], outcome[:3000])
table.assign(outcome=outcome)[:3000].to_csv(here / "applicants.csv", index=False)
table.assign(outcome=outcome)[3000:].to_csv(here / "holdout.csv", index=False)
skops.io.dump(pipeline, here / "model.skops")
