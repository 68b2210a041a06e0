"""Random pipelines on tables with categories, against trying every allowed row through the estimator itself."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import real_tables
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import ATTACKS, ORDER

import advcli

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ROWS = 16
CLASSES = np.array(["bad", "fair", "good"])
LEVELS = ["none", "little", "some", "rich"]
TOWNS = ["Ayr", "Bath", "Cork", "Only in training"]
HOMES = ["home_own", "home_rent"]
NUMBERS = ["count_a", "count_b"]


class Case:
    """Two whole numbers from 1 to 6, a column with an order, one without, a code, and dummies with a baseline."""

    def __init__(self, seed, norm, linear):
        rng, self.norm, count = np.random.default_rng(seed), norm, 200
        x = pd.DataFrame({name: rng.integers(1, 7, count).astype(float) for name in NUMBERS})
        x["level"], x["town"], x["code"] = (
            rng.choice(LEVELS, count),
            rng.choice(TOWNS, count),
            rng.choice([5, 7], count),
        )
        x[HOMES] = np.eye(3)[rng.integers(3, size=count), :2]
        x.loc[:ROWS, "town"] = x["town"][: ROWS + 1].replace(TOWNS[-1], "Only in testing")
        x.loc[:1, NUMBERS], x.loc[:3, "level"], x.loc[0, HOMES], x.loc[0, "town"] = [[1, 6], [6, 1]], LEVELS, 0, "Ayr"
        x.loc[[5, 50], "level"], x.loc[[6, 60], "town"], x.loc[[7, 70], "count_b"] = np.nan, np.nan, np.nan
        z = pd.get_dummies(x.astype({"code": str})).fillna(0).to_numpy(float)
        z = (z - z.mean(axis=0)) / z.std(axis=0)
        self.y = CLASSES[np.sin(z @ rng.normal(size=(z.shape[1], 3)) / 4).argmax(axis=1)]
        encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=[None, 3][seed % 2])
        numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        columns = make_column_transformer((encoder, ["level", "town", "code"]), remainder=numbers)
        activation, hidden = [("relu", [8]), ("relu", [6, 4]), ("tanh", [6])][seed % 3]
        network = MLPClassifier(hidden, activation, solver="lbfgs", max_iter=40, alpha=1, random_state=seed)
        self.model = make_pipeline(columns, LogisticRegression() if linear else network)
        self.model.fit(x[ROWS + 1 :], self.y[ROWS + 1 :])
        self.x, self.y, self.fill = x[:ROWS], self.y[:ROWS], x["count_b"][ROWS + 1 :].median()

        self.costs = dict(zip(["level", "town", "code", "home"], rng.choice([0.5, 1, 1, 1.5], 4).tolist(), strict=True))
        self.attackers, self.rivals = [(CLASSES, CLASSES), (["bad", "fair"], CLASSES), (CLASSES, ["good"])][
            rng.integers(3)
        ]
        self.free = [name for name in [*NUMBERS, *self.costs] if rng.random() < 0.75 or name == "town"]
        self.rises, self.reach = rng.random() < 0.5, [None, 2, "50%"][rng.integers(3)]
        self.epsilons = [1, 2, 3] if norm == "l0" else [0.5, 1, 1.5, 2]

    def threat(self):
        categories = {name: {} if self.norm == "l0" else {"cost": cost} for name, cost in self.costs.items()}
        categories["level"]["order"], categories["home"]["columns"] = LEVELS, "home_*"
        return {
            "from": list(self.attackers),
            "to": list(self.rivals),
            "only": self.free,
            "units": None if self.norm == "l0" else 2,
            "bounds": {"count_*": [1, 6]},
            "integer": "count_*",
            "reach": self.reach,
            "categories": categories,
            "increase_only": ["level", "count_a"] if self.rises else [],
        }

    def options(self, name, row):
        """What a column may become, as (cells, length)."""
        own = tuple(row[HOMES]) if name == "home" else (row[name],)
        if name not in self.free:
            return [(own, 0)]
        if name in NUMBERS:
            start = self.fill if np.isnan(own[0]) else own[0]
            reach = {None: 9, 2: 2, "50%": start / 2}[self.reach]
            values = [v for v in range(1, 7) if 0 < abs(v - start) <= reach]
            found = [((v,), abs(v - start) / 2) for v in values if v > start or not self.rises or name != "count_a"]
        elif name == "level" and own[0] in LEVELS:
            steps = {level: at - LEVELS.index(own[0]) for at, level in enumerate(LEVELS)}
            found = [((v,), abs(n) * self.costs[name]) for v, n in steps.items() if n > 0 or (n and not self.rises)]
        else:
            towns = {*TOWNS, *self.x["town"].dropna()}
            values = {"level": zip(LEVELS), "town": zip(towns), "code": [(5,), (7,)], "home": [(0, 0), (0, 1), (1, 0)]}
            found = [(value, self.costs[name]) for value in values[name] if value != own]
        return [(own, 0), *found]

    def allowed(self, row):
        """Every row that this one may become, and its distance."""
        names = [*NUMBERS, *self.costs]
        choices = list(product(*(self.options(name, self.x.iloc[row]) for name in names)))
        points = pd.DataFrame([sum((cells for cells, _ in each), ()) for each in choices], columns=self.x.columns)
        points = points.astype(self.x.dtypes)
        lengths = np.array([[length for _, length in each] for each in choices])
        return points, np.linalg.norm(lengths, ORDER.get(self.norm, 0), axis=1)

    def fooled(self, points, label):
        chances = self.model.predict_proba(points)
        rivals = np.isin(CLASSES, self.rivals) & (label != CLASSES) & (label in self.attackers)
        return (chances[:, rivals] >= chances[:, label == CLASSES]).any(axis=1)


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr("advcli.report.files.render", lambda *arguments: {})  # It would take most of the time.


def key(frame):
    return [str([float(v) if not isinstance(v, str) else v for v in row]) for row in frame.to_numpy()]


@pytest.mark.parametrize("linear", [True, False], ids=["linear", "mlp"])
@pytest.mark.parametrize(("seed", "norm"), list(enumerate(["l0", "linf", "l2", "l1"] * 3)))
def test_curves_equal_enumeration_and_examples_fool_the_pipeline(seed, norm, linear, tmp_path):
    case = Case(seed, norm, linear)
    settings = {"norm": norm, "epsilon": case.epsilons, "threat": case.threat(), "attack": ATTACKS}
    run = advcli.evaluate(case.model, case.x, case.y, **settings, out=tmp_path, save_examples=True, jobs=1)
    (saved,) = (
        pd.read_csv(path, index_col="row", dtype={"level": str, "town": str})
        for path in tmp_path.glob("examples/*.csv")
    )
    right = case.model.predict(case.x) == case.y
    for row, found in enumerate(run.rows):
        points, distances = case.allowed(row)
        least = distances[case.fooled(points, case.y[row])].min(initial=np.inf) if right[row] else 0
        assert found["broken_at"] == next((each for each in [0, *case.epsilons] if each >= least - 1e-9), None)
        assert found["certified_to"] == max((each for each in [0, *case.epsilons] if each < least - 1e-9), default=None)
        assert (row in saved.index) == bool(found["broken_at"])
        if found["broken_at"]:
            example = saved.loc[[row], case.x.columns]
            assert distances[key(points).index(*key(example))] <= found["broken_at"] + 1e-9
            assert case.model.predict(example)[0] != saved["label"][row] == case.y[row]
            assert case.fooled(example, case.y[row])[0] and saved["predicted"][row] in case.rivals
    curves = pd.DataFrame(run.records).pivot(index="epsilon", columns="method", values="correct")
    assert (curves.loc[0] == right.sum()).all() and (curves.min(axis=1) == curves["worst"]).all()


@pytest.mark.parametrize("kind", ["logistic", "mlp"])
@pytest.mark.parametrize(("name", "number"), [("german", "c7"), ("adult", "c4"), ("bank", "previous")])
def test_real_tables(name, number, kind, tmp_path):
    if not (folder := Path(os.environ.get("ADVCLI_DATA", "absent"), "tables")).is_dir():
        pytest.skip("needs tables in $ADVCLI_DATA")
    x_train, y_train, x, y = real_tables.table(folder, name)
    x_train, x, y = x_train[:1500], x[:30], y[:30]
    model = real_tables.fit(kind, x_train, y_train[:1500])
    values = real_tables.categories(x_train, x) | {number: range(x[number].min(), x[number].max() + 1)}
    threat = {"only": list(values), "integer": number}
    run = advcli.evaluate(model, x, y, norm="l0", epsilon=[1, 2], **threat, out=tmp_path, save_examples=True, jobs=1)
    assert real_tables.radii(run).tolist() == real_tables.fewest_changes(model, x, y, values, 2).tolist()
    assert run.accuracy(2, "certified") == run.accuracy(2) < run.accuracy(0)
    saved = pd.read_csv(*tmp_path.glob("examples/*.csv"))
    assert (model.predict(saved[x.columns]) != saved["label"]).all()
    assert ((saved[x.columns] != x.iloc[saved["row"]].to_numpy()).sum(axis=1) == saved["epsilon"]).all()
