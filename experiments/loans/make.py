"""Invent loan applicants, and fit an ordinary scikit-learn pipeline to most of them. The rest are held out.

Writes applicants.csv, holdout.csv and model.skops beside this file, or into the folder that is given.
"""

import sys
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
ROWS = 4000
TRAINING_ROWS = 3000

rng = np.random.default_rng(0)
table = pd.DataFrame(
    {
        "age": rng.integers(21, 70, ROWS),
        "income": rng.integers(150, 900, ROWS) * 100,
        "debt": rng.integers(0, 250, ROWS) * 100.0,
        "amount": rng.integers(5, 400, ROWS) * 100,
        "months_employed": rng.integers(0, 240, ROWS),
        "months_at_address": rng.integers(0, 240, ROWS),
        "late_payments": rng.integers(0, 4, ROWS),
    }
    | {column: rng.choice(list(effects), ROWS) for column, effects in EFFECTS.items()}
)
affordability = (table.income - 1.5 * table.debt - table.amount) / 15000
history = 0.006 * table.months_employed + 0.003 * table.months_at_address - 0.9 * table.late_payments
log_odds = 0.8 + affordability + history + sum(table[column].map(effects) for column, effects in EFFECTS.items())
table.loc[rng.random(ROWS) < 0.03, "debt"] = np.nan
outcome = np.where(log_odds + rng.logistic(size=ROWS) > 0, "good", "bad")

numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), list(EFFECTS)), remainder=numbers)
pipeline = make_pipeline(columns, LogisticRegression()).fit(table[:TRAINING_ROWS], outcome[:TRAINING_ROWS])

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
folder.mkdir(parents=True, exist_ok=True)
table["outcome"] = outcome
table[:TRAINING_ROWS].to_csv(folder / "applicants.csv", index=False)
table[TRAINING_ROWS:].to_csv(folder / "holdout.csv", index=False)
skops.io.dump(pipeline, folder / "model.skops")
