"""`model.threshold`, against the original's own probabilities."""

import numpy as np
import onnx
import pytest
import skops.io
from model_samples import dataset_of, graph, numbers, predictions_of
from onnx import TensorProto
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from advcli.errors import InputError
from advcli.models.load import load_model
from advcli.spec.loader import parse_spec

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
X, Y = numbers(2, spread=2)
X, Y = (X - X.mean(axis=0)) / X.std(axis=0), np.array(["ham", "spam"])[Y]


@pytest.fixture
def load(tmp_path):
    def load(model, threshold, dataset=None, **keys):
        path = tmp_path / ("m.onnx" if isinstance(model, onnx.ModelProto) else "m.skops")
        (onnx.save if path.suffix == ".onnx" else skops.io.dump)(model, path)
        entry = {"path": path, "threshold": threshold, **keys}
        (spec,) = parse_spec({"dataset": {"name": "iris", "test": "all"}, "model": entry, "epsilon": 1}).model
        return load_model(spec, dataset or dataset_of(X, Y), trust_pickle=False)

    return load


def flagged(loaded):
    return np.array(predictions_of(loaded.model, X)) == "spam"


@pytest.mark.parametrize(
    ("estimator", "as_onnx"),
    [
        (LogisticRegression(), True),
        (MLPClassifier(4, max_iter=20, learning_rate_init=0.05, random_state=0), True),
        (CalibratedClassifierCV(LinearSVC(), cv=2), False),
        (FixedThresholdClassifier(CalibratedClassifierCV(LinearSVC(), cv=2, ensemble=False), threshold=0.8), False),
    ],
)
def test_a_probability(load, estimator, as_onnx):
    wanted = estimator.fit(X, Y).predict_proba(X)[:, 1] > 0.35
    assert wanted.sum() > (estimator.predict(X) == "spam").sum()
    for model in [estimator, *([to_onnx(estimator, X[:1].astype(np.float32))] if as_onnx else [])]:
        assert (flagged(load(model, "35%")) == wanted).all()


@pytest.mark.parametrize(
    ("tail", "result"),
    [
        ([], TensorProto.FLOAT),
        ([("Greater", ..., 1.0)], TensorProto.BOOL),
        ([("Sigmoid",), ("Greater", ..., 0.9)], TensorProto.BOOL),
        ([("Mul", ..., [-0.25, 0.75]), ("LogSoftmax",)], TensorProto.FLOAT),
    ],
)
def test_the_probability_of_an_onnx_logit(load, tail, result):
    proto = graph(("MatMul", ..., np.ones((5, 1))), *tail, shape=("n", 5), result=result)
    assert (flagged(load(proto, 0.2, classes=["ham", "spam"])) == (expit(X.sum(axis=1)) > 0.2)).all()


@pytest.mark.parametrize(("share", "count"), [(0, 0), ("10%", 4), (0.2, 9)])
@pytest.mark.parametrize("positive", ["spam", "ham"])
def test_false_positives(load, positive, share, count):
    estimator = LinearSVC().fit(X, Y)
    loaded = load(estimator, {"class": positive, "false_positives": share})
    scores = estimator.decision_function(X) * (1 if positive == "spam" else -1)
    assert ((flagged(loaded) == (positive == "spam")) == (scores > np.sort(scores[positive != Y])[-1 - count])).all()
    assert loaded.test.notices[-1].startswith(f"{count} of the 45 training rows")


def test_refusals(load):
    svm, rate = LinearSVC().fit(X, Y), {"class": "spam", "false_positives": 0.1}
    calibrated = CalibratedClassifierCV(LinearSVC(), cv=2).fit(X, Y)
    for arguments, message in [
        ((svm, 0.3), "this model gives none"),
        ((to_onnx(svm, X[:1].astype(np.float32)), 0.3), "this model gives none"),
        ((to_onnx(calibrated, X[:1].astype(np.float32)), 0.3), "this model gives none"),
        ((svm, rate | {"class": "eggs"}), "names the class `eggs`"),
        ((svm, rate, dataset_of(X, Y, x_train=X[:0], y_train=np.zeros(0, int))), "and there are none"),
        ((LinearSVC().fit(*numbers()), rate, dataset_of(*numbers())), "is for two classes"),
        ((svm, 1), "above 0 and below 1"),
        ((svm, 30), "for 30% write `0.3`"),
        ((svm, {"class": "spam"}), r"`model.threshold.false_positives` is missing"),
    ]:
        with pytest.raises(InputError, match=message):
            load(*arguments)
    with pytest.raises(InputError, match=r"`model.lowest_wins` is only for an ONNX model"):
        load(svm, None, lowest_wins=True)
