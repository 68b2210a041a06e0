"""An export, given its training file as pandas reads it, scores as advcli did."""

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sample_table import load

from advcli.models.encoding import Model, encode, fit_encoding
from advcli.models.export import export_model
from advcli.models.load import load_model
from advcli.models.network import Layer, Network
from advcli.models.npz import to_npz
from advcli.spec.model import FileSpec


def margins(path, frame):
    if path.suffix == ".joblib":
        return joblib.load(path).decision_function(frame)
    feeds = {"v": frame[["v"]].to_numpy(float), "c": np.array([[str(cell)] for cell in frame.c], object)}
    return np.diff(onnxruntime.InferenceSession(path).run(["scores"], feeds)[0])[:, 0]


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("ending", [".joblib", ".onnx"])
@pytest.mark.parametrize(
    ("cells", "text"),
    [
        (["Lyon", "LYON", "lYon.", "Nice ", " Nice", "Paris"], ()),
        (["None", "some", "all"], ()),
        (["", "some", "all"], ()),
        (["007", "010", "2"], ("c",)),
        (["1", "2", "NA"], ("c",)),
        (["1", "2", ""], ("c",)),
        (["a", "A", "b"], ("c",)),
    ],
    ids=str,
)
def test_every_spelling_in_the_file_is_known(tmp_path, ending, cells, text):
    rows = [f"{i / 7},{cell},{i % 2}\n" for i, cell in enumerate(cells * 4)]
    (path := tmp_path / "t.csv").write_text("v,c,y\n" + "".join(rows))
    dataset = load(path, text=text)
    encoding = fit_encoding(dataset)
    weight = np.random.default_rng(0).normal(size=(len(encoding.features), 2))
    model = Model(encoding, Network((Layer(weight, np.zeros(2), None),)))
    (tmp_path / "m.npz").write_bytes(to_npz(model))
    export_model(tmp_path / "m.npz", out := tmp_path / f"m{ending}")
    expected = np.diff(encode(encoding, dataset, "test").x @ weight)[:, 0]
    np.testing.assert_allclose(margins(out, pd.read_csv(path)), expected, atol=1e-9)
    again = load_model(FileSpec(path=out), dataset, trust_pickle=True).model
    encoded = encode(again.encoding, dataset, "test")
    assert not any("does not know" in notice for notice in encoded.notices)
    scores = again.network.scores(encoded.x)
    np.testing.assert_allclose(np.diff(scores)[:, 0], expected, atol=1e-9)
