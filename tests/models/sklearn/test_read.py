import pickle
import tracemalloc
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn.base
import skops.io
from model_samples import dataset_of, numbers, people, predictions_of, scores_of
from scipy.sparse import csr_matrix
from scipy.special import softmax
from scipy.stats import loguniform
from sklearn import feature_selection as selection
from sklearn import linear_model as linear
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import advcli
from advcli.errors import InputError
from advcli.models import limits
from advcli.models.encoding import encode
from advcli.models.load import load_estimator, load_model
from advcli.models.network import Network
from advcli.models.sklearn.read import read_estimator
from advcli.models.verify import verify
from advcli.spec.model import FileSpec

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")


def renaming(*classes):
    return FileSpec(path=Path(), classes=tuple(map(str, classes)))


def logistic(*steps):
    return make_pipeline(*steps, LogisticRegression(max_iter=20))


def mlp(activation="relu"):
    return MLPClassifier((6, 4), activation, max_iter=10, learning_rate_init=0.05, random_state=0)


def assert_same(model, estimator, x):
    ours = scores_of(model, x)
    assert predictions_of(model, x) == list(map(str, estimator.predict(x)))
    if hasattr(estimator, "decision_function"):
        theirs = estimator.decision_function(x)
        np.testing.assert_allclose(ours if theirs.ndim == 2 else ours[:, 1] - ours[:, 0], theirs, atol=1e-7)
    else:
        np.testing.assert_allclose(softmax(ours, axis=1), estimator.predict_proba(x), atol=1e-9)


ESTIMATORS = [
    linear.LogisticRegressionCV(Cs=2, cv=2, max_iter=10),
    linear.RidgeClassifier(fit_intercept=False),
    linear.RidgeClassifierCV(),
    linear.SGDClassifier(random_state=0),
    linear.Perceptron(),
    LinearSVC(),
    LinearDiscriminantAnalysis(),
    *(make_pipeline(pre.StandardScaler(), mlp(each)) for each in ("relu", "tanh", "logistic", "identity")),
    logistic(pre.StandardScaler(with_mean=False), "passthrough", pre.MinMaxScaler((-2, 3), copy=False)),
    logistic(pre.RobustScaler(), make_pipeline(pre.MaxAbsScaler(), PCA(3, whiten=True))),
    logistic(make_union(TruncatedSVD(2, random_state=0), selection.SelectKBest(k=2))),
    logistic(selection.VarianceThreshold(0.5), selection.SelectFromModel(LinearSVC())),
    selection.RFE(LinearDiscriminantAnalysis(), n_features_to_select=3),
    GridSearchCV(logistic(PCA()), {"pca__n_components": [2, 3]}, cv=StratifiedKFold(2), scoring="f1_macro"),
    RandomizedSearchCV(LinearSVC(), {"C": [1, 2]}, n_iter=1, cv=2, random_state=0),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_estimators_agree_far_from_the_test_rows(estimator, tmp_path):
    for classes in (2, 3):
        x, y = numbers(classes)
        fitted = clone(estimator).fit(x.copy(), y)
        model = load_estimator(fitted, dataset_of(x, y)).model
        if "copy=False" in repr(fitted):
            fitted.set_params(minmaxscaler__copy=True)
        assert_same(model, fitted, numbers(seed=1, spread=20)[0])
    skops.io.dump(fitted, path := tmp_path / "model.skops")
    assert load_model(FileSpec(path=path), dataset_of(x, y), trust_pickle=False).model.encoding == model.encoding


ENCODERS = [
    pre.OneHotEncoder(handle_unknown="ignore"),
    pre.OneHotEncoder(handle_unknown="ignore", drop="first"),
    pre.OneHotEncoder(handle_unknown="ignore", min_frequency=5, drop="if_binary"),
    pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=5, drop="first"),
    pre.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3, sparse_output=False),
    make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")),
    make_pipeline(SimpleImputer(strategy="constant"), pre.OneHotEncoder(handle_unknown="ignore"), pre.MaxAbsScaler()),
]


@pytest.mark.parametrize("encoder", ENCODERS)
def test_column_transformers_agree_on_new_rows(encoder, tmp_path):
    frame, y = people(3)
    columns = make_column_transformer(
        (make_pipeline(pre.StandardScaler(), SimpleImputer(strategy="median", add_indicator=True)), ["age", "debt"]),
        (encoder, make_column_selector(dtype_exclude="number")),
        (pre.OneHotEncoder(), ["rooms"]),
        remainder="passthrough",
        sparse_threshold=1,
    )
    estimator = logistic(columns).fit(frame, y)
    skops.io.dump(estimator, path := tmp_path / "model.skops")
    new = people(seed=1, spread=20)[0].replace({"color": {"aqua": "unheard of"}})
    model = load_model(FileSpec(path=path), dataset_of(new[new.columns[::-1]], y), trust_pickle=False).model
    assert_same(model, estimator, new)


@pytest.mark.parametrize("fitted_on", [[None], [np.nan], [None, np.nan], ["red"]])
@pytest.mark.parametrize("steps", [[], [SimpleImputer(strategy="most_frequent")], [SimpleImputer(strategy="constant")]])
def test_none_and_nan_are_different_gaps(fitted_on, steps):
    def with_gaps(gaps):
        colors = np.where(y == 0, "red", "blue").astype(object)
        colors[y == 2] = np.resize(np.array(gaps, object), 30)
        return pd.DataFrame({"x": x[:, 4], "color": pd.Series(colors, dtype=object)})

    x, y = numbers()
    encoder = make_pipeline(*map(clone, steps), pre.OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((encoder, ["color"]), remainder="passthrough")
    estimator = logistic(columns).fit(with_gaps(fitted_on), y)
    for gap in (None, np.nan):
        frame = with_gaps([gap])
        run = advcli.evaluate(estimator, frame, y, epsilon=0, jobs=1)
        assert run.accuracy(0) == estimator.score(frame, y)
    if steps or fitted_on != ["red"]:
        with pytest.raises(InputError, match="both None and NaN"):
            advcli.evaluate(estimator, with_gaps([None, np.nan]), y, epsilon=0, jobs=1)


def test_what_the_attacker_can_move():
    frame, y = people()
    columns = make_column_transformer(
        (SimpleImputer(add_indicator=True), ["age"]),
        (pre.StandardScaler(), ["age", "rooms"]),
        (pre.OneHotEncoder(), ["rooms"]),
        (pre.StandardScaler(), ["debt"]),
    )
    estimator = logistic(columns, SimpleImputer(strategy="constant", fill_value=1)).fit(frame, y)
    with pytest.raises(InputError, match="`age` is imputed in two different ways"):
        load_estimator(estimator, dataset_of(frame, y))
    columns.transformers[1][2][0] = "debt"
    dataset = dataset_of(frame.drop(columns="color"), y)
    model = load_estimator(estimator.fit(frame, y), dataset).model
    encoded = encode(model.encoding, dataset, "test")
    moves = {name: place for name, place in zip(encoded.features, encoded.source, strict=True) if place >= 0}
    assert moves == {"age": 0, "debt": 3}
    assert_same(model, estimator, frame)


def test_a_file_read_raw_by_pandas():
    frame, y = people()
    frame = frame.dropna(subset="age").assign(owner=lambda each: each.owner == "yes")
    raw, y = frame.assign(color=" " + frame.color.fillna("?")), y[frame.index]
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder())
    estimator = logistic(make_column_transformer((encoder, ["color"]), remainder="passthrough")).fit(raw, y)
    marked = frame.fillna({"color": "?"})
    model = load_estimator(estimator, dataset_of(marked, y)).model
    np.testing.assert_allclose(scores_of(model, marked)[:, 1], estimator.decision_function(raw))
    frame = frame.assign(color=marked.color.where(marked.color != "?"))  # As after read_csv(na_values="?").
    model = load_estimator(estimator.fit(frame, y), dataset_of(marked, y)).model
    np.testing.assert_allclose(scores_of(model, marked)[:, 1], estimator.decision_function(frame))
    with pytest.raises(InputError, match="unseen category in `color`, which the model rejects"):
        load_estimator(estimator, dataset_of(frame.assign(color="pink"), y))
    untidy = frame.replace({"color": {"teal": "Red"}})
    assert_same(load_estimator(estimator.fit(untidy, y), dataset_of(untidy, y)).model, estimator, untidy)
    with pytest.raises(InputError, match="tells `Red`, `red` apart"):
        load_estimator(estimator, dataset_of(frame.assign(color="red"), y))


@pytest.mark.parametrize(("mean", "deviation", "x", "logit"), [(-100, 1, -101, -1), (10, 2, 9, -0.5)])
def test_inputs_are_in_the_files_own_units(mean, deviation, x, logit):
    rows = np.array([[mean - deviation], [mean + deviation]], float)
    estimator = logistic(pre.StandardScaler()).fit(rows, [0, 1])
    estimator[-1].coef_[:], estimator[-1].intercept_[:] = 1, 0
    assert load_estimator(estimator, dataset_of(rows, [0, 1])).model.network.scores(np.array([[x]])).tolist() == [
        [0, logit]
    ]


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("yes", "no"), (True, False), (2.0, 10.0)])
def test_any_labels(labels):
    x, y = numbers(2)
    estimator, dataset = logistic().fit(x, np.array(labels)[y]), dataset_of(x, np.array(labels)[y])
    model = load_estimator(estimator, dataset).model
    right = model.network.scores(x).argmax(axis=1) == encode(model.encoding, dataset, "test").y
    assert right.mean() == estimator.score(x, np.array(labels)[y]) > 0.8


def test_classes_rename_but_never_contradict():
    x, y = numbers(2)
    estimator = logistic().fit(x, y)
    assert load_estimator(estimator, dataset_of(x, y + 1), renaming(1, 2)).model.encoding.classes == ("1", "2")
    for classes, message in [([1, 0], "contradicts"), ([0, 1, 2], "2 different labels"), (["a", "A"], "different")]:
        with pytest.raises(InputError, match=message):
            load_estimator(estimator, dataset_of(x, y), renaming(*classes))


class StandardScaler(pre.StandardScaler):
    def transform(self, x):
        return super().transform(x).clip(-50, 50)


class Cautious(LogisticRegression):
    def predict(self, x):
        return np.where(np.abs(x).max(axis=1) > 1000, 0, super().predict(x))


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (logistic(StandardScaler()), r"test_read\.StandardScaler"),
        (Cautious(), "Cautious"),
        (logistic(SimpleImputer(missing_values=-999)), "replaces the value -999"),
        (logistic(pre.FunctionTransformer(np.abs)), "FunctionTransformer"),
        (logistic(TruncatedSVD(), pre.OneHotEncoder()), "OneHotEncoder is applied to computed"),
        (logistic(pre.Normalizer()), "Normalizer"),
        (DecisionTreeClassifier(), "DecisionTreeClassifier"),
        (SVC(kernel="linear"), "an SVC with a kernel, or with three classes"),
    ],
)
def test_what_is_not_affine_is_named(estimator, name):
    x, y = numbers()
    with pytest.raises(InputError, match=name):
        load_estimator(estimator.fit(x, y), dataset_of(x, y))


def test_unfitted_patched_and_foreign_objects():
    x, y = numbers()
    patched = LinearSVC().fit(x, y)
    patched.predict = patched.predict
    for estimator, message in [(logistic(), "not fitted"), (patched, "has been replaced"), ({"model": 1}, "dict")]:
        with pytest.raises(InputError, match=message):
            load_estimator(estimator, dataset_of(x, y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classifier", [LogisticRegression(), mlp()])
def test_the_check_allows_rounding_and_nothing_more(classifier, dtype):
    x, y = numbers()
    estimator = make_pipeline(PCA(whiten=True), classifier).fit(x.astype(dtype), y)
    imported = read_estimator(estimator, dataset_of(x, y))
    verify(imported, dataset_of(x, y), x)
    *hidden, last = imported.model.network.layers
    network = Network((*hidden, replace(last, bias=last.bias + np.array([0.003, 0, 0]))))
    with pytest.raises(InputError, match="gives other scores"):
        verify(replace(imported, model=replace(imported.model, network=network)), dataset_of(x, y), x)


def test_ten_thousand_columns_need_no_square_matrix():
    x, y = np.random.default_rng(0).normal(size=(8, 10_000)), np.arange(8) % 2
    estimator = logistic(SimpleImputer(), pre.StandardScaler(), pre.MinMaxScaler()).fit(x, y)
    dataset = replace(dataset_of(x[:, :1], y), columns=tuple(map(str, range(10_000))), x_train=x, x_test=x)
    tracemalloc.start()
    model = load_estimator(estimator, dataset).model
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.network.inputs == 10_000
    assert peak < 50e6


class Marks:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["m.pkl", "m.joblib", "m.skops", "m.onnx", "m.npz", "m"])
def test_no_name_gets_a_pickle_run(name, tmp_path):
    (path := tmp_path / name).write_bytes(pickle.dumps(Marks(tmp_path / "ran")))
    with pytest.raises(InputError) as error:
        load_model(FileSpec(path=path), dataset_of(*numbers()), trust_pickle=False)
    assert error.value.problems[0].where == str(path)
    assert not (tmp_path / "ran").exists()


def own_score(x, y):
    return np.arange(x.shape[1])


def through_skops(estimator, x, y, folder):
    skops.io.dump(estimator, folder / "m.skops")
    return load_model(FileSpec(path=folder / "m.skops"), dataset_of(x, y), trust_pickle=False)


def test_what_only_fitting_needed_is_never_built(tmp_path):
    x, y = numbers(2)
    frame, distribution = pd.DataFrame(x, columns=list("abcde")), loguniform(0.1, 1)
    columns = make_column_transformer((pre.StandardScaler(), make_column_selector(dtype_exclude=object)))
    steps = logistic(columns, selection.SelectKBest(selection.f_regression, k=4), selection.SelectKBest(own_score, k=3))
    search = RandomizedSearchCV(steps, {"logisticregression__C": distribution}, n_iter=1, cv=2).fit(frame, y)
    distribution.dist._parse_arg_template = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert_same(through_skops(search, frame, y, tmp_path).model, search, frame)
    assert not (tmp_path / "ran").exists()


def test_a_sparse_svc(tmp_path, monkeypatch):
    x, y = numbers(2)
    estimator = SVC(kernel="linear").fit(csr_matrix(x), y)
    assert_same(through_skops(estimator, x, y, tmp_path).model, estimator, x)
    estimator.dual_coef_.indices[0] = 10**6
    with pytest.raises(InputError, match=r"not a whole \.skops file \(.*ind"):
        through_skops(estimator, x, y, tmp_path)
    estimator.dual_coef_ = csr_matrix(np.ones((1, 50_000)))
    monkeypatch.setattr(limits, "MAX_BYTES", 300_000)
    with pytest.raises(InputError, match="bytes unpacked"):
        through_skops(estimator, x, y, tmp_path)


def test_a_package_that_the_model_needs_is_named(tmp_path):
    (path := tmp_path / "m.pkl").write_bytes(b"\x80\x02cabsent_package.inner\nModel\n.")
    with pytest.raises(InputError, match="needs the package absent_package, which is not installed"):
        load_model(FileSpec(path=path), dataset_of(*numbers()), trust_pickle=True)


def test_skops_with_unknown_types_needs_trust(tmp_path):
    x, y = numbers()
    estimator = LinearSVC().fit(x, y)
    estimator.note_ = own_score
    with pytest.raises(InputError, match="own_score, which could run code") as error:
        through_skops(estimator, x, y, tmp_path)
    assert "--trust-pickle" not in str(error.value)
    assert load_model(FileSpec(path=tmp_path / "m.skops"), dataset_of(x, y), trust_pickle=True).model.network.linear


@pytest.mark.parametrize("saved", [False, True])
def test_a_refusal_names_every_obstacle(saved, tmp_path):
    x, y = numbers()
    columns = make_column_transformer((pre.SplineTransformer(), [0]), (pre.Normalizer(), [1, 2]))
    estimator = make_pipeline(columns, RandomForestClassifier(2)).fit(x, y)
    with pytest.raises(InputError) as error:
        through_skops(estimator, x, y, tmp_path) if saved else load_estimator(estimator, dataset_of(x, y))
    assert [problem.message for problem in error.value.problems] == [
        "advcli cannot handle a spline (SplineTransformer) on a column that moves "
        "or the step Normalizer on a column that moves",
        "advcli cannot handle a tree ensemble (RandomForestClassifier)",
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["m.skops", "m.joblib"])
def test_another_version_of_scikit_learn_is_named(name, tmp_path, monkeypatch):
    (x, y), spec = numbers(), FileSpec(path=tmp_path / name)
    estimator = make_pipeline(SimpleImputer(), LinearDiscriminantAnalysis()).fit(x, y)

    def load():
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", "1.2.2")
            (skops.io.dump if name == "m.skops" else joblib.dump)(estimator, spec.path)
        return load_model(spec, dataset_of(x, y), trust_pickle=True)

    both = f"saved by scikit-learn 1.2.2, and this is {sklearn.__version__}"
    assert both in load().test.notices[-1]
    del estimator[0].keep_empty_features
    with pytest.raises(InputError, match=f"{both}(?s:.*)scikit-learn==1.2.2"):
        load()


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("m.pt", b"PK\3\4", "a PyTorch file(?s:.*)torch.onnx.export"),
        ("m.pth", pickle.dumps(0x1950A86A20F9469CFC6C, 2), "a PyTorch file"),
        ("m.h5", b"\x89HDF", 'a Keras file(?s:.*)format="onnx"'),
        ("m.keras", b"PK\3\4", "a Keras file"),
        ("m.nnet", b"// A network", "an NNet file(?s:.*)nnet2onnx"),
        ("m.txt", b"xyz", "no kind of model file|not a whole pickle"),
    ],
)
def test_only_a_pickle_is_told_to_be_trusted(name, contents, words, trust, tmp_path):
    (path := tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=words) as error:
        load_model(FileSpec(path=path), dataset_of(*numbers()), trust_pickle=trust)
    assert "--trust-pickle" not in str(error.value)


@pytest.mark.parametrize("name", ["m.skops", "m.joblib", "m.z", "m.gz", "m.bz2", "m.xz", "m.lzma"])
def test_whole_truncated_and_oversized_files(name, tmp_path, monkeypatch):
    x, y = numbers()
    estimator, spec = LinearSVC().fit(pd.DataFrame(x), y), FileSpec(path=tmp_path / name)
    estimator.padding_ = np.zeros(20_000)
    skops.io.dump(estimator, spec.path, compression=8) if name == "m.skops" else joblib.dump(estimator, spec.path)
    assert_same(load_model(spec, dataset_of(x, y), trust_pickle=True).model, estimator, x)
    if name != "m.skops":
        with pytest.raises(InputError, match="--trust-pickle"):
            load_model(spec, dataset_of(x, y), trust_pickle=False)
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="bytes unpacked"):
        load_model(spec, dataset_of(x, y), trust_pickle=True)
    spec.path.write_bytes(spec.path.read_bytes()[:300])
    with pytest.raises(InputError, match=f"{name}: this is not a whole"):
        load_model(spec, dataset_of(x, y), trust_pickle=True)
