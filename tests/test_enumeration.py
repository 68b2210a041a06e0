"""Random pipelines and threats in two or three dimensions, against trying points through the estimator's `predict`."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from support import ORDER, observe

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ROWS = 14


class Case:
    """Values lie in [2, 9]. A column is whole or continuous, and may have bounds, one direction and missing cells."""

    def __init__(self, seed, linear):
        rng = np.random.default_rng(seed)
        count, self.norm = rng.integers(2, 4), list(ORDER)[seed % 3]
        self.names = list("abc"[:count])
        self.whole = rng.random(count) < (1 if seed % 2 else 0.5)
        self.units = [int(unit) for unit in rng.choice([3, 6, 7, 9], count)]
        self.bounded = rng.random(count) < 0.6
        self.direction = rng.choice([0, 0, 1, -1], count)
        steps = rng.choice(np.arange(1, 5), 3, replace=False)
        self.epsilons = sorted(Fraction(int(step), self.units[0]) for step in steps)

        x = rng.uniform(2, 9, (120, count))
        x = np.where(self.whole, np.rint(x), x)
        y = (np.sin(x @ rng.normal(size=(count, 3)) / 3) + 0.2 * rng.normal(size=(120, 3))).argmax(axis=1)
        x[rng.random(x.shape) < 0.15] = np.nan
        strategy = rng.choice(["mean", "median", "constant"])  # Off the steps, perhaps on one, and outside the bounds.
        self.imputer = SimpleImputer(strategy=strategy, fill_value=0.5, add_indicator=bool(rng.random() < 0.25))
        scaler = [StandardScaler(), MinMaxScaler(), RobustScaler(), PCA(whiten=True)][rng.integers(4)]
        activation = ["relu", "relu", "tanh"][rng.integers(3)]
        network = MLPClassifier([6, 4], activation, solver="lbfgs", max_iter=60, random_state=seed)
        self.x, self.y = pd.DataFrame(x, columns=self.names), y
        self.model = make_pipeline(self.imputer, scaler, LogisticRegression(C=10) if linear else network).fit(self.x, y)

    def threat(self):
        def among(flags):
            return [name for name, flag in zip(self.names, flags, strict=True) if flag]

        return {
            "units": dict(zip(self.names, self.units, strict=True)),
            "bounds": dict.fromkeys(among(self.bounded), (2, 9)) or "none",
            "integer": among(self.whole),
            "increase_only": among(self.direction > 0),
            "decrease_only": among(self.direction < 0),
        }

    def values(self, column, cell, epsilon):
        """The values that a cell may take, and the size of each move in units. Continuous ones are on a fine grid."""
        if np.isnan(cell) and self.imputer.add_indicator:
            return [(cell, 0)]
        start = self.imputer.statistics_[column] if np.isnan(cell) else cell
        reach = epsilon * self.units[column]
        if self.whole[column]:
            values = [value for value in range(-15, 25) if abs(value - Fraction(start)) <= reach]
        else:
            values = [*(start + float(reach) * (1 - 1e-9) * np.linspace(-1, 1, 13)), 2, 9]
        return [(cell, 0)] + [
            (value, abs(value - start) / self.units[column])
            for value in values
            if (value - start) * self.direction[column] >= 0 and (2 <= value <= 9 or not self.bounded[column])
        ]

    def smallest_break(self, row):
        for epsilon in [0, *self.epsilons]:
            cells = np.array(list(product(*(self.values(*each, epsilon) for each in enumerate(self.x.iloc[row])))))
            inside = np.linalg.norm(cells[:, :, 1], ORDER[self.norm], axis=1) <= float(epsilon) * (1 + 1e-14)
            if (self.model.predict(pd.DataFrame(cells[inside, :, 0], columns=self.names)) != self.y[row]).any():
                return float(f"{float(epsilon):.12g}")
        return np.inf

    def assert_allowed_and_fooling(self, row, example, epsilon):
        cells, start = self.x.iloc[row].to_numpy(), self.imputer.transform(self.x.iloc[[row]])[0, : len(self.names)]
        values = example[:: 1 + self.imputer.add_indicator]
        moved = ~np.isclose(values, start, rtol=1e-12, atol=0)
        assert np.linalg.norm((values - start) / self.units, ORDER[self.norm]) <= epsilon * (1 + 1e-10) + 1e-12
        assert ((values - start) * self.direction >= 0)[moved].all()
        assert ((values >= 2) & (values <= 9))[moved & self.bounded].all()
        assert (values % 1 == 0)[moved & self.whole].all()
        point = pd.DataFrame([np.where(moved, values, cells)], columns=self.names)
        assert self.model.predict(point)[0] != self.y[row]


@pytest.mark.parametrize("linear", [True, False], ids=["linear", "mlp"])
@pytest.mark.parametrize("seed", range(18))
def test_worst_and_certified_equal_enumeration(seed, linear):
    case = Case(seed, linear)
    epsilons = [f"{each.numerator}/{each.denominator}" for each in case.epsilons]
    seen = observe(case.model, case.x[:ROWS], case.y[:ROWS], epsilons, norm=case.norm, threat=case.threat())
    enumerated = np.array([case.smallest_break(row) for row in range(ROWS)])
    assert (seen.certified_to < enumerated).all()
    for row, example in seen.examples.items():
        case.assert_allowed_and_fooling(row, example, seen.broken_at[row])
    assert (seen.broken_at <= enumerated).all()
    assert seen.curve("worst") == seen.curve("certified")
    assert not case.whole.all() or seen.broken_at.tolist() == enumerated.tolist()
