"""`model.threshold` on the models that advcli trains."""

import numpy as np
import pytest

import advcli
from advcli.errors import InputError
from advcli.models.load import read_npz_model


def test_plain_and_hardened_models_are_saved_at_one_false_positive_rate(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    x = rng.normal(size=(200, 3)) + y[:, None]
    np.savez(tmp_path / "d.npz", x_train=x, y_train=y, x_test=x[:20], y_test=y[:20])
    models = [{"kind": kind, "threshold": {"class": 1, "false_positives": "5%"}} for kind in ("logistic", "mlp")]
    spec = {"dataset": tmp_path / "d.npz", "epsilon": 0.1, "threat": {"units": "raw"}, "certify": "none"}
    advcli.run(spec | {"model": models, "alpha": [1, 0.5], "train": {"epsilon": 0.3, "epochs": 5}}, out=tmp_path / "o")
    saved = [read_npz_model(path).network for path in (tmp_path / "o/models").iterdir()]
    assert [network.scores(x[y == 0]).argmax(axis=1).sum() for network in saved] == [5] * 4


def test_a_threshold_needs_two_classes():
    with pytest.raises(InputError, match="logistic: `threshold` is for two classes"):
        advcli.run({"dataset": "iris", "model": {"kind": "logistic", "threshold": 0.3}, "epsilon": 0.1})
