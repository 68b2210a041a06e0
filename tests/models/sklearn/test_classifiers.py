"""Thresholds, calibration and other wrappers, against the original estimators."""

from itertools import product

import numpy as np
import pytest
import skops.io
from model_samples import dataset_of, numbers, predictions_of
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV as Calibrated
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import observe

from advcli.errors import InputError
from advcli.models.load import load_estimator

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
LABELS = np.array(["no", "yes", "maybe"])
LINEAR = make_pipeline(StandardScaler(), LogisticRegression())
SVM = make_pipeline(StandardScaler(), LinearSVC(random_state=0))
MLP = make_pipeline(StandardScaler(), MLPClassifier(4, max_iter=15, learning_rate_init=0.05, random_state=0))
HUBER = make_pipeline(StandardScaler(), SGDClassifier("modified_huber", alpha=0.1, random_state=0))
UNITS = np.array([1, 10, 0.1, 3, 1])
CORNERS = np.array(list(product([-1, 1], repeat=5))) * UNITS

STILL_LINEAR = {
    "fixed": (Fixed(LINEAR, threshold=0.2), 2),
    "fixed on the first class": (Fixed(HUBER, threshold=0.7, pos_label="no"), 2),
    "fixed on a score": (Fixed(SVM, threshold=-0.4, pos_label="no"), 2),
    "tuned": (Tuned(LINEAR, scoring=make_scorer(f1_score, pos_label="no"), cv=2, thresholds=9), 2),
    "sigmoid": (Calibrated(SVM, cv=2, ensemble=False), 2),
    "isotonic": (Fixed(Calibrated(SVM, method="isotonic", cv=2, ensemble=False), threshold=0.3), 2),
    "three sigmoids": (Calibrated(SVM, cv=2, ensemble=False), 3),
    "temperature": (Calibrated(LINEAR, method="temperature", cv=2, ensemble=False), 3),
    "one against the rest": (OneVsRestClassifier(SVM), 3),
    "one against the other": (Fixed(OneVsRestClassifier(LINEAR), threshold=0.8), 2),
}
NETWORKS = {
    "tuned network": (Tuned(MLP, cv=2, thresholds=9), 2),
    "network's temperature": (Fixed(Calibrated(MLP, method="temperature", cv=2, ensemble=False), threshold=0.7), 2),
    "mean of sigmoids": (Fixed(Calibrated(SVM, cv=3), threshold=0.3), 2),
    "mean of temperatures": (Calibrated(LINEAR, method="temperature", cv=2), 2),
    "mean of isotonics": (Calibrated(LINEAR, method="isotonic", cv=3), 2),
    "mean of networks": (Calibrated(MLP, cv=2), 2),
    "mean of three sigmoids": (Calibrated(SVM, cv=3), 3),
    "mean of three temperatures": (Calibrated(LINEAR, method="temperature", cv=2), 3),
    "mean of networks' temperatures": (Calibrated(MLP, method="temperature", cv=2), 2),
    "mean of networks' three temperatures": (Calibrated(MLP, method="temperature", cv=2), 3),
    "network's three sigmoids": (Calibrated(MLP, cv=2, ensemble=False), 3),
    "network's one temperature": (Calibrated(MLP, method="temperature", cv=2, ensemble=False), 3),
    "networks against the rest": (OneVsRestClassifier(MLP), 3),
}


@pytest.mark.parametrize("name", [*STILL_LINEAR, *NETWORKS])
def test_the_original_agrees_with_predictions_examples_and_proofs(name, tmp_path):
    estimator, classes = (STILL_LINEAR | NETWORKS)[name]
    x, y = numbers(classes, spread=1.5)
    estimator, (x, y) = clone(estimator).fit(x, LABELS[y]), numbers(classes, seed=1)
    x, y, far = x[:30], LABELS[y[:30]], numbers(seed=2, spread=4)[0]
    model = load_estimator(estimator, dataset_of(x, y)).model
    assert predictions_of(model, far) == list(estimator.predict(far))
    assert model.network.linear == (name in STILL_LINEAR)

    skops.io.dump(estimator, path := tmp_path / "m.skops")
    certify = {"kind": "auto", "effort": 0.02}
    seen = observe(path, x, y, 0.4, units=dict(enumerate(UNITS.tolist())), attack="auto", certify=certify)
    corners = estimator.predict((x[:, None] + 0.4 * CORNERS).reshape(-1, 5)).reshape(len(x), -1)
    holds = (corners == y[:, None]).all(axis=1)
    assert (estimator.predict(np.array(list(seen.examples.values()))) != y[list(seen.examples)]).all()
    assert holds[seen.broken_at > 0.4].all()
    assert holds.sum() >= seen.curve("certified")[1] >= holds.sum() - (name in NETWORKS) * 2 > 0


def test_a_calibrator_that_reverses_a_frozen_model():
    x, y = numbers(2)
    estimator = Calibrated(FrozenEstimator(clone(SVM).fit(x, 1 - y))).fit(x, y)
    assert predictions_of(load_estimator(estimator, dataset_of(x, y)).model, x) == list(map(str, estimator.predict(x)))


def test_members_that_fill_gaps_differently():
    x, y = numbers(2)
    x[::3, :2] = np.nan
    estimator = Calibrated(make_pipeline(SimpleImputer(), SVM), cv=3).fit(x, y)
    scores = load_estimator(estimator, dataset_of(x, y))
    leads = np.diff(scores.model.network.scores(scores.test.x))[:, 0]
    np.testing.assert_allclose(leads + 0.5, estimator.predict_proba(x)[:, 1])


def test_samplers_take_no_part_in_a_prediction(tmp_path):
    pipeline, samplers = pytest.importorskip("imblearn.pipeline"), pytest.importorskip("imblearn.combine")
    x, y = numbers(3)
    estimator = pipeline.make_pipeline(StandardScaler(), samplers.SMOTETomek(random_state=0), LogisticRegression())
    skops.io.dump(estimator.fit(x, y == 0), path := tmp_path / "m.skops")
    assert observe(path, x, y == 0, 0.1, units="std").curve("worst")[0] == (estimator.predict(x) == (y == 0)).sum()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Calibrated(Calibrated(SVM, cv=2), cv=2), "calibration on top of"),
        (Calibrated(SVM, method="isotonic", cv=2, ensemble=False), "isotonic calibration of 3 classes"),
        (OneVsRestClassifier(Calibrated(SVM, cv=2)), "members are calibrated"),
    ],
)
def test_what_is_no_network_is_refused(estimator, message):
    x, y = numbers(3)
    with pytest.raises(InputError, match=message):
        load_estimator(estimator.fit(x, y), dataset_of(x, y))
