"""Pipelines with steps that are not affine, against enumeration through their own `predict`."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import skops.io
from real_tables import fewest_changes, radii
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union

import advcli
from advcli.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")

MOVING = ["amount", "months"]
UNITS = {"amount": 2.0, "months": 3}
BOUNDS = {"amount": [0.25, 40], "months": [1, 24]}
THREAT = {"only": MOVING, "bounds": BOUNDS, "integer": ["months"]}
GRID = [0.1, 0.4, 1, 2.5]


def applicants(count=300):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "amount": rng.lognormal(1, 0.7, count).clip(0.5, 30),
            "months": rng.choice([1, 3, 6, 6, 7, 12, 12, 12, 18, 24], count),
            "age": rng.normal(40, 10, count),
            "job": rng.choice(["clerk", "cook", "nurse", "pilot", "vet"], count, p=[0.4, 0.3, 0.2, 0.06, 0.04]),
        }
    )
    risk = np.log(x.amount) - 1 + 0.7 * np.cos(x.months / 4) + (x.age - 40) / 8 + (x.job == "cook")
    return x, np.where(risk + rng.normal(0, 0.3, count) > 0, "bad", "good")


X, Y = applicants()
TEST, LABELS = X[:40], Y[:40]


def fitted(*branches, classifier=None, then=(), x=X, y=Y):
    columns = make_column_transformer(*branches, sparse_threshold=0)
    return make_pipeline(columns, *then, classifier or LogisticRegression(max_iter=300)).fit(x, y)


def behind(step, classifier=None, **keys):
    others = (pre.StandardScaler(), ["age"]), (pre.OneHotEncoder(), ["job"])
    return fitted((step, MOVING), *others, classifier=classifier, **keys)


def network():
    return MLPClassifier([6], solver="lbfgs", max_iter=40, alpha=1, random_state=0)


def smallest_break(model, x, y, points, jobs=False):
    """Under L∞: every whole number of months, and `points` amounts from one end of their range to the other."""
    smallest = np.where(model.predict(x) == y, np.inf, 0)
    for epsilon in GRID:
        reach = int(epsilon * UNITS["months"])
        amounts = np.linspace(-1, 1, points) * epsilon * UNITS["amount"]
        moves = np.array(list(product(amounts, range(-reach, reach + 1))))
        rows = np.arange(len(x)).repeat(len(moves))
        tried = x.iloc[rows].reset_index(drop=True)
        tried[MOVING] = np.clip(tried[MOVING] + np.tile(moves, (len(x), 1)), *np.transpose(list(BOUNDS.values())))
        for each in [tried.assign(job=job) for job in X.job.unique()] if jobs and epsilon >= 1 else [tried]:
            np.minimum.at(smallest, rows[model.predict(each) != y[rows]], epsilon)
    return smallest


def certified(run):
    return np.array([-1 if row["certified_to"] is None else row["certified_to"] for row in run.rows])


def assert_exact(run, expected, grid):
    np.testing.assert_array_equal(radii(run), expected)
    np.testing.assert_array_equal(certified(run), np.r_[-1, 0, grid][np.searchsorted([0, *grid], expected)])
    assert len(set(expected)) > 2


def evaluate(model, x=TEST, y=LABELS, epsilon=GRID, **keys):
    return advcli.evaluate(model, x, y, epsilon=epsilon, jobs=1, **keys)


def log1p():
    return pre.FunctionTransformer(np.log1p)


def scaled(*steps):
    return make_pipeline(*steps, pre.StandardScaler())


MONOTONE = {
    "log1p": scaled(log1p()),
    "log": pre.FunctionTransformer(np.log),
    "sqrt": make_pipeline(pre.MaxAbsScaler(), pre.FunctionTransformer(np.sqrt)),
    "yeo-johnson": make_pipeline(pre.StandardScaler(), pre.PowerTransformer()),
    "box-cox": pre.PowerTransformer("box-cox", standardize=False),
    "uniform": make_pipeline(pre.StandardScaler(), pre.QuantileTransformer(n_quantiles=50)),
    "normal": pre.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
    "clip": make_pipeline(pre.MinMaxScaler(clip=True), log1p()),
    "binarizer": pre.Binarizer(threshold=6),
    "ordinal bins": make_pipeline(pre.RobustScaler(), pre.KBinsDiscretizer(4, encode="ordinal"), pre.MinMaxScaler()),
}
ONE_HOT_BINS = {
    "one-hot bins": make_pipeline(log1p(), pre.KBinsDiscretizer(6)),
    "narrow bins": pre.KBinsDiscretizer(40, strategy="uniform"),
    "encoded bins": make_pipeline(pre.KBinsDiscretizer(4, encode="ordinal"), pre.OneHotEncoder(drop="first")),
    "target-encoded bins": make_pipeline(pre.KBinsDiscretizer(5, encode="ordinal"), pre.TargetEncoder()),
    "two cuts": make_union(pre.KBinsDiscretizer(3, encode="onehot-dense"), pre.Binarizer(threshold=2)),
}
STEPS = MONOTONE | ONE_HOT_BINS


@pytest.mark.parametrize("name", STEPS)
def test_a_linear_model_is_exact_under_linf(name):
    model = behind(STEPS[name])
    expected = smallest_break(model, TEST, LABELS, points=2 if name in MONOTONE else 41)
    assert_exact(evaluate(model, units=UNITS, **THREAT), expected, GRID)


@pytest.mark.parametrize("name", ["log", "uniform", "clip", "binarizer", "one-hot bins"])
def test_a_linear_model_is_exact_under_l0(name):
    model = behind(STEPS[name])
    values = {"amount": np.geomspace(0.25, 40, 30), "months": range(1, 25), "job": X.job.unique()}
    run = evaluate(model, norm="l0", epsilon=[1, 2], **THREAT | {"only": list(values)})
    assert_exact(run, fewest_changes(model, TEST, LABELS, values, 2), [1, 2])


@pytest.mark.parametrize("name", ["uniform", "one-hot bins"])
def test_a_network_is_bracketed(name):
    model = behind(STEPS[name], network())
    run = evaluate(model, units=UNITS, attack=["auto", "fgsm", "pgd", "noise"], **THREAT | {"only": [*MOVING, "job"]})
    expected = smallest_break(model, TEST, LABELS, points=9, jobs=True)
    assert (certified(run) < expected).all()
    assert (radii(run) <= expected).all()
    assert (certified(run) >= 0.4).sum() >= 0.9 * (expected > 0.4).sum() > 0


def test_a_network_is_exact_on_whole_numbers_behind_a_curve():
    """The model changes its mind only between 6 and 7 months, where no row can go."""
    model = fitted((log1p(), ["months"]), classifier=MLPClassifier([3], max_iter=1))
    model[-1].coefs_ = [np.ones((1, 3)), np.array([[1.0], [-2], [1]]) * 100]
    model[-1].intercepts_ = [-np.log1p(6.5) + np.array([0.05, 0, -0.05]), np.array([-1.0])]
    x, y = TEST.assign(months=np.arange(40) % 4 + 5), np.full(40, "bad")
    for whole, accuracy in (["months"], 1), ([], 0):
        run = evaluate(model, x, y, epsilon=[2], units="raw", integer=whole)
        assert run.accuracy(2, "certified") == run.accuracy(2) == accuracy


@pytest.mark.parametrize(("name", "classifier"), [("one-hot bins", None), ("normal", network())])
def test_each_saved_example_is_allowed_and_fools_the_original(name, classifier, tmp_path):
    model = behind(STEPS[name], classifier)
    skops.io.dump(model, tmp_path / "m.skops")
    keys = THREAT | {"only": [*MOVING, "job"], "units": UNITS, "reach": {"amount": "60%"}, "increase_only": ["months"]}
    grids = {"linf": GRID, "l0": [1, 2]}
    evaluate(tmp_path / "m.skops", epsilon=grids, norm=list(grids), out=tmp_path / "out", save_examples=True, **keys)
    for norm in grids:
        examples = pd.read_csv(tmp_path / "out" / "examples" / f"m_{norm}.csv")
        before = TEST.iloc[examples.row].reset_index(drop=True)
        moves = examples[MOVING] - before[MOVING]
        assert len(examples) > 5
        assert (model.predict(examples[list(X)]) != LABELS[examples.row]).all()
        assert ((moves.months >= 0) & (moves.months % 1 == 0) & (examples.months <= 24)).all()
        assert (moves.amount.abs() <= 0.6 * before.amount + 1e-12).all()
        changed = (moves.abs() > 1e-12).sum(axis=1) + (examples.job != before.job)
        lengths = changed if norm == "l0" else (moves.abs() / pd.Series(UNITS)).max(axis=1)
        assert (lengths <= examples.epsilon + 1e-12).all()


@pytest.mark.parametrize("steps", [(SimpleImputer(), log1p()), (pre.PowerTransformer(), SimpleImputer())])
def test_a_gap_moves_from_the_number_that_fills_it(steps):
    x = X.assign(amount=X.amount.mask(X.index % 3 == 0))
    model = behind(make_pipeline(*steps), x=x)
    first, second = model[0].transformers_[0][1]
    fill = first.statistics_ if isinstance(first, SimpleImputer) else first.inverse_transform([second.statistics_])[0]
    expected = smallest_break(model, x[:40].fillna(fill[0]), LABELS, points=2)
    assert_exact(evaluate(model, x[:40], units=UNITS, **THREAT), expected, GRID)


def test_a_gap_with_an_indicator_stays_behind_a_curve():
    x = X.assign(amount=X.amount.mask(X.index % 3 == 0))
    model = behind(make_pipeline(SimpleImputer(add_indicator=True), pre.QuantileTransformer(n_quantiles=30)), x=x)
    assert_exact(evaluate(model, x[:40], units=UNITS, **THREAT), smallest_break(model, x[:40], LABELS, points=2), GRID)


def test_a_bin_that_the_model_rejects_is_out_of_reach():
    bins = pre.KBinsDiscretizer(23, encode="ordinal", strategy="uniform")
    model = fitted((make_pipeline(bins, pre.OneHotEncoder()), ["months"]), (pre.StandardScaler(), ["age"]))
    run = evaluate(model, norm="l0", epsilon=[1], only=["months"])
    np.testing.assert_array_equal(radii(run), fewest_changes(model, TEST, LABELS, {"months": X.months.unique()}, 1))


def test_the_members_of_an_ensemble_share_a_curve():
    model = CalibratedClassifierCV(behind(scaled(log1p())), cv=2).fit(X, Y)
    assert_exact(evaluate(model, units=UNITS, **THREAT), smallest_break(model, TEST, LABELS, points=2), GRID)


def beside_itself(step):
    return make_union(pre.StandardScaler(), step)


def ensemble(step, x=X):
    return CalibratedClassifierCV(behind(step, x=x), cv=3).fit(x, Y)


def quantiles():
    return pre.QuantileTransformer(n_quantiles=30)


def with_a_hump():
    """Its lead is highest at an amount of 3 and at 9 months, so the worst point is no corner of the box."""
    model = behind(make_union(pre.FunctionTransformer(), pre.FunctionTransformer(np.log)))
    model[-1].coef_[0, :4] = [-1, -1 / 3, 3, 3]
    model[-1].intercept_[:] = -3
    return model


READ_TWICE = {
    "raw and logged": lambda: behind(beside_itself(log1p())),
    "a hump": with_a_hump,
    "two curves": lambda: behind(make_union(pre.FunctionTransformer(np.sqrt), quantiles())),
    "a network": lambda: behind(beside_itself(scaled(log1p())), network()),
    "each member's power": lambda: ensemble(pre.PowerTransformer()),
    "each member's quantiles": lambda: ensemble(quantiles()),
}


@pytest.mark.parametrize("name", READ_TWICE)
def test_a_number_that_is_read_in_several_ways(name, tmp_path):
    model = READ_TWICE[name]()
    grids, y = {"linf": GRID, "l0": [1, 2]}, model.predict(TEST)
    values = {"amount": np.geomspace(0.25, 40, 60), "months": range(1, 25)}
    expected = {"linf": smallest_break(model, TEST, y, points=21), "l0": fewest_changes(model, TEST, y, values, 2)}
    for norm, grid in grids.items():
        keys = THREAT | ({"units": UNITS} if norm == "linf" else {})
        run = evaluate(model, y=y, norm=norm, epsilon=grid, out=tmp_path / norm, save_examples=True, **keys)
        np.testing.assert_array_equal(radii(run), expected[norm])
        assert (certified(run) < expected[norm]).all()
        assert [run.accuracy(each, "certified") for each in grid] == [run.accuracy(each) for each in grid]
        examples = pd.read_csv(next((tmp_path / norm / "examples").glob("*.csv")))
        assert len(examples) > 5
        assert (model.predict(examples[list(X)]) != y[examples.row]).all()


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", ["log", "yeo-johnson", "clip"])
def test_a_curve_under_a_round_norm(name, order):
    """The model is monotone in each number, so the worst point uses all of ε. Months leave the rest to the amount."""
    model = behind(STEPS[name])
    expected = np.where(model.predict(TEST) == LABELS, np.inf, 0)
    for epsilon, months, sign in product(GRID[::-1], range(-7, 8), (-1, 1)):
        if (left := epsilon**order - abs(months / UNITS["months"]) ** order) >= 0:
            moves = [sign * left ** (1 / order) * UNITS["amount"], months]
            tried = TEST.copy()
            tried[MOVING] = np.clip(TEST[MOVING] + moves, *np.transpose(list(BOUNDS.values())))
            expected = np.where(model.predict(tried) != LABELS, np.minimum(expected, epsilon), expected)
    assert_exact(evaluate(model, norm=f"l{order}", units=UNITS, **THREAT), expected, GRID)


@pytest.mark.parametrize("step", [log1p(), pre.PowerTransformer(), pre.StandardScaler()])
def test_members_that_impute_differently_before_a_curve(step):
    """The months have no missing cell, and those of the amount stay missing."""
    x = X.assign(amount=X.amount.mask(X.index % 3 == 0))
    model = ensemble(make_pipeline(SimpleImputer(), pre.MaxAbsScaler(), step), x)
    assert_exact(evaluate(model, x[:40], units=UNITS, **THREAT), smallest_break(model, x[:40], LABELS, points=5), GRID)


@pytest.mark.parametrize("step", [pre.FunctionTransformer(np.sqrt), beside_itself(pre.FunctionTransformer(np.sqrt))])
def test_a_distance_stays_where_a_curve_has_a_value(step):
    model = fitted((step, ["amount"]), (pre.StandardScaler(), ["age"]))
    run = evaluate(model, epsilon=[0.1], distances=True, only=["amount"], units="raw")
    high = np.array([np.inf if row["distance_high"] is None else row["distance_high"] for row in run.rows])
    falls = (model.predict(TEST) == LABELS) & (LABELS == "bad")
    at_zero = model.predict(TEST.assign(amount=0.0)) != LABELS
    np.testing.assert_array_equal(high[falls] <= 1.01 * TEST.amount[falls], at_zero[falls])
    assert 0 < at_zero[falls].sum() < falls.sum()


@pytest.mark.parametrize("step", [pre.PowerTransformer(standardize=False), pre.SplineTransformer()])
def test_a_digest_tells_models_apart_by_a_step_that_is_not_affine(step, tmp_path):
    def digest_of(name, ages):
        model[0].transformers_[0][1].fit(X[["age"]] * ages)
        evaluate(model, epsilon=[0.1], only=["amount"], out=tmp_path / name)
        return json.loads((tmp_path / name / "run.json").read_text())["fingerprints"]["models"]

    model = fitted((step, ["age"]), (pre.StandardScaler(), MOVING))
    assert digest_of("first", 1) == digest_of("again", 1) != digest_of("other", 0.1)


@pytest.mark.parametrize("name", ["log1p", "one-hot bins"])
def test_a_distance_lies_between_the_same_two_radii(name):
    model = behind(STEPS[name])
    run = evaluate(model, epsilon="auto", distances=True, units=UNITS, **THREAT)
    distances = np.array([np.inf if row["distance_high"] is None else row["distance_high"] for row in run.rows])
    expected = smallest_break(model, TEST, LABELS, points=41)
    np.testing.assert_array_equal(np.r_[0, GRID, np.inf][np.searchsorted([0, *GRID], distances)], expected)


def test_examples_transfer_between_readings_of_a_column(tmp_path):
    models = {"plain": behind(pre.StandardScaler()), "curve": behind(STEPS["log1p"]), "bins": behind(STEPS["two cuts"])}
    for name, model in models.items():
        skops.io.dump(model, tmp_path / f"{name}.skops")
    TEST.assign(outcome=LABELS).to_csv(tmp_path / "rows.csv", index=False)
    spec = {
        "dataset": {"path": str(tmp_path / "rows.csv"), "test": "all"},
        "model": [str(tmp_path / f"{name}.skops") for name in models],
        "threat": {"only": ["amount"], "units": {"amount": 2}, "bounds": {"amount": [0.25, 40]}},
    }
    run = advcli.run(spec | {"epsilon": [1], "transfer": "auto"}, out=tmp_path / "out", jobs=1)
    # Each of the smooth models sends a bad row's amount down and a good row's up, as far as it can go.
    moved = TEST.assign(amount=(TEST.amount + np.where(LABELS == "bad", -2, 2)).clip(0.25, 40))
    transfers = [each for each in run.transfers if "bins" not in each.source.model]
    assert len(transfers) == 6
    for each in transfers:
        model = next(model for name, model in models.items() if name in each.target.model)
        assert each.correct[1] == ((model.predict(moved) == LABELS) & (model.predict(TEST) == LABELS)).sum()


ENCODERS = [
    pre.OrdinalEncoder(),
    pre.OrdinalEncoder(min_frequency=25, handle_unknown="use_encoded_value", unknown_value=-1),
    make_pipeline(pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan), SimpleImputer()),
    make_pipeline(SimpleImputer(strategy="most_frequent"), pre.TargetEncoder(), pre.StandardScaler()),
    make_pipeline(pre.TargetEncoder(), pre.StandardScaler(), pre.QuantileTransformer(n_quantiles=20)),
    make_pipeline(pre.OneHotEncoder(sparse_output=False), pre.PowerTransformer()),
    make_pipeline(pre.OneHotEncoder(sparse_output=False), pre.QuantileTransformer(n_quantiles=20)),
    make_pipeline(pre.OrdinalEncoder(), pre.OneHotEncoder()),
]


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_encoded_category_can_become_any_other(encoder):
    x = X.assign(months=X.months.astype(str) + "m")
    model = fitted((encoder, ["job", "months"]), (pre.StandardScaler(), ["age", "amount"]), x=x)
    test = x[:40].replace("vet", "cook")
    values = {name: list(x[name].unique()) for name in ("job", "months")}
    if encoder in ENCODERS[1:5]:
        test.loc[:4, "job"] = ["baker", "baker", np.nan, np.nan, np.nan]
        values["job"].append("baker")
    expected = fewest_changes(model, test, LABELS, values, 2)
    assert_exact(evaluate(model, test, norm="l0", epsilon=[1, 2], only=list(values)), expected, [1, 2])
    assert_exact(evaluate(model, test, norm="l1", epsilon=[1, 2], only=list(values)), expected, [1, 2])


def test_a_target_encoder_of_three_classes():
    y = np.where(X.job == "nurse", "fair", Y)
    model = fitted((pre.TargetEncoder(), ["job", "months"]), (pre.StandardScaler(), ["age", "amount"]), y=y)
    values = {name: X[name].unique() for name in ("job", "months")}
    run = evaluate(model, y=y[:40], norm="l0", epsilon=[1, 2], only=list(values))
    np.testing.assert_array_equal(radii(run), fewest_changes(model, TEST, y[:40], values, 2))


FROZEN = [
    (pre.SplineTransformer(), ["age"]),
    (make_pipeline(KNNImputer(), pre.PolynomialFeatures(), pre.StandardScaler()), ["age", "debt"]),
    (scaled(SimpleImputer(missing_values=-999)), ["age"]),
    (CountVectorizer(analyzer="char"), "job"),
    (pre.FunctionTransformer(lambda rows: np.c_[rows.age / rows.job.str.len() / 10]), ["age", "job"]),
]


@pytest.mark.parametrize("branch", FROZEN)
def test_any_step_may_read_frozen_columns(branch, tmp_path):
    x = X.assign(debt=(X.age + X.amount).mask(X.index % 4 == 0))
    model = source = fitted(branch, (pre.StandardScaler(), MOVING), x=x)
    if branch is not FROZEN[-1]:
        skops.io.dump(model, source := tmp_path / "m.skops")
    run = evaluate(source, x[:40], units=UNITS, **THREAT)
    assert_exact(run, smallest_break(model, x[:40], LABELS, points=2), GRID)
    assert not any("median" in notice for notice in run.notices)


def picked(*names):
    return make_column_transformer(("passthrough", list(names))).set_output(transform="pandas")


BESIDE_THE_MOVING = {
    "a spline": [picked("age"), pre.StandardScaler(), pre.SplineTransformer(), pre.MaxAbsScaler()],
    "a function of text": [picked("job"), pre.FunctionTransformer(lambda rows: rows + "!"), pre.OneHotEncoder()],
    "a function of unknown width": [picked("age"), pre.FunctionTransformer(lambda rows: np.c_[rows % 3, rows / 9])],
}


@pytest.mark.parametrize("name", BESIDE_THE_MOVING)
def test_a_union_may_hold_any_step_on_frozen_columns(name, tmp_path):
    union = make_union(make_pipeline(*BESIDE_THE_MOVING[name]), make_pipeline(picked(*MOVING), pre.StandardScaler()))
    model = source = make_pipeline(union, LogisticRegression(max_iter=300)).fit(X, Y)
    if name == "a spline":
        skops.io.dump(model, source := tmp_path / "m.skops")
    assert_exact(evaluate(source, units=UNITS, **THREAT), smallest_break(model, TEST, LABELS, points=2), GRID)
    with pytest.raises(InputError, match=r"on a column that moves \(`(age|job)`\)"):
        evaluate(source, categories="all")


@pytest.mark.parametrize("encoder", [pre.OneHotEncoder(), pre.OrdinalEncoder()])
def test_an_encoder_behind_a_scaler_reads_frozen_columns(encoder):
    x = X.assign(rooms=X.age // 10)
    encoded = make_column_transformer((encoder, [2]), remainder="passthrough")
    model = fitted((pre.StandardScaler(), [*MOVING, "rooms"]), then=[encoded], x=x)
    assert_exact(evaluate(model, x[:40], units=UNITS, **THREAT), smallest_break(model, x[:40], LABELS, points=2), GRID)
    with pytest.raises(InputError, match=r"Encoder on a column that moves \(`rooms`\)"):
        evaluate(model, x[:40])


def test_a_refusal_names_each_step_and_the_columns_that_move():
    model = fitted(
        (pre.SplineTransformer(), ["age"]),
        (pre.Binarizer(), MOVING),
        ("passthrough", ["months"]),
        (CountVectorizer(), "job"),
    )
    with pytest.raises(InputError) as error:
        evaluate(model, norm="l2", categories="all")
    assert [problem.message for problem in error.value.problems] == [
        "advcli cannot handle Binarizer under l2 on a column that moves (`amount`)",
        "advcli cannot handle Binarizer beside another reading of the same number on a column that moves (`months`)",
        "advcli cannot handle a spline (SplineTransformer) on a column that moves (`age`) "
        "or the step CountVectorizer on a column that moves (`job`)",
    ]
    assert all("`threat.frozen`" in problem.tip for problem in error.value.problems)


def test_a_curve_on_frozen_columns_suits_every_norm():
    model = behind(STEPS["normal"])
    margins = model.decision_function(TEST) * np.where(model.classes_[1] == LABELS, 1, -1)
    slope = abs(model[-1].coef_[0, 2]) / X.age.std(ddof=0)
    run = evaluate(model, norm="l2", epsilon=[3], only=["age"], units="raw")
    assert run.accuracy(3, "certified") == run.accuracy(3) == np.mean(margins > 3 * slope)


def test_a_move_to_where_a_step_is_undefined_is_refused():
    with pytest.raises(InputError, match=r"(?s)`amount` can move to -.*the function log has no finite.*`months`"):
        evaluate(behind(STEPS["log"]), only=MOVING, units=UNITS)
    with pytest.raises(InputError, match="the function log gives no finite value for `amount` in 40 test rows"):
        evaluate(behind(STEPS["log"]), TEST.assign(amount=0.0), only=["age"])


def test_a_stored_spline_is_checked_before_its_compiled_code_runs(tmp_path):
    model = fitted((pre.SplineTransformer(), ["age"]), (pre.StandardScaler(), MOVING))
    (spline,) = model[0].transformers_[0][1].bsplines_
    spline.c = spline.c[:2]
    skops.io.dump(model, tmp_path / "m.skops")
    with pytest.raises(InputError, match="Knots, coefficients and degree are inconsistent"):
        evaluate(tmp_path / "m.skops", only=MOVING)


def test_a_skops_file_gets_no_call_of_its_own(tmp_path):
    skops.io.dump(fitted((RandomTreesEmbedding(2), ["age"]), (pre.StandardScaler(), MOVING)), tmp_path / "m.skops")
    with pytest.raises(InputError, match="could run code"):
        evaluate(tmp_path / "m.skops", only=MOVING)
    model = fitted((pre.FunctionTransformer(np.abs), ["age"]), (pre.StandardScaler(), MOVING))
    model[0].transformers_[0][1].func = pre.StandardScaler().fit
    skops.io.dump(model, tmp_path / "m.skops")
    with pytest.raises(InputError, match="could run code"):
        evaluate(tmp_path / "m.skops", only=MOVING)
    model = fitted((CountVectorizer(), "job"), (pre.StandardScaler(), MOVING))
    model[0].transformers_[0][1].input = "filename"
    skops.io.dump(model, tmp_path / "m.skops")
    with pytest.raises(InputError, match="a CountVectorizer that opens files"):
        evaluate(tmp_path / "m.skops", only=MOVING)
