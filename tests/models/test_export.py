import os
from itertools import pairwise

import joblib
import numpy as np
import onnx
import onnxruntime
import pytest
import skops.io
from model_samples import dataset_of, numbers, people, predictions_of, scores_of

from advcli.errors import Fault, InputError
from advcli.models.encoding import Model, encode, fit_encoding
from advcli.models.export import export_model
from advcli.models.load import load_model
from advcli.models.network import Layer, Network
from advcli.models.npz import to_npz
from advcli.spec.model import FileSpec


def saved(folder, dataset, activation=None):
    """A random model whose classes all occur."""
    encoding, random = fit_encoding(dataset), np.random.default_rng(0)
    x, layers = encode(encoding, dataset, "train").x, []
    widths = [x.shape[1], *[7, 6] * bool(activation), len(dataset.classes)]
    for depth, shape in enumerate(pairwise(widths), 2):
        weight = random.normal(size=shape) / (x.std(axis=0)[:, None] + 0.1)
        layers.append(Layer(weight, -x.mean(axis=0) @ weight, activation if depth < len(widths) else None))
        x = Network((layers[-1],)).scores(x)
    model = Model(encoding, Network(tuple(layers)))
    (folder / "m.npz").write_bytes(to_npz(model))
    return model


def predict(path, x):
    if path.suffix != ".onnx":
        assert b"advcli" not in path.read_bytes()
        return (skops.io.load(path, ["numpy.dtype"]) if path.suffix == ".skops" else joblib.load(path)).predict(x)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    if len(session.get_inputs()) == 1:
        return session.run(["label"], {"x": np.asarray(x, float)})[0]
    feeds = {
        each.name: x[[each.name]].to_numpy(float if "double" in each.type else object) for each in session.get_inputs()
    }
    return session.run(["label"], feeds)[0]


@pytest.mark.filterwarnings("ignore:Found unknown categories", "error:.*feature names")
@pytest.mark.parametrize("ending", [".onnx", ".skops", ".joblib"])
@pytest.mark.parametrize(
    ("data", "activation", "labels"),
    [
        ("array", None, [10, 2]),
        ("array", "relu", ["b", "c", "a"]),
        ("numeric", "sigmoid", [True, False]),
        ("text", None, [10, -1, 2]),
        ("text", "tanh", ["yes", "no"]),
    ],
)
def test_exports_predict_the_same_and_load_again(tmp_path, ending, data, activation, labels):
    x, new = ((numbers if data == "array" else people)(seed=seed)[0] for seed in (0, 1))
    if data == "numeric":
        x, new = x.select_dtypes("number"), new.select_dtypes("number")
    if data == "text":
        new = new.replace({"color": {"aqua": "unheard of"}})[new.columns[::-1]].assign(label=0)
    dataset = dataset_of(x, np.resize(labels, 90))
    model = saved(tmp_path, dataset, activation)
    export_model(tmp_path / "m.npz", out := tmp_path / f"out{ending}")
    predicted = predict(out, new).tolist()
    assert list(map(str, predicted)) == predictions_of(model, new)
    assert set(predicted) == set(labels)
    for path in (out, tmp_path / "m.npz"):
        again = load_model(FileSpec(path=path), dataset, trust_pickle=ending == ".joblib").model
        order = [again.encoding.classes.index(label) for label in model.encoding.classes]
        np.testing.assert_allclose(np.diff(scores_of(again, new)[:, order]), np.diff(scores_of(model, new)), atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_text_columns_as_pandas_reads_them(tmp_path):
    frame, y = people()
    frame["owner"] = frame.owner == "yes"
    model = saved(tmp_path, dataset_of(frame.astype({"rooms": str}), y))
    export_model(tmp_path / "m.npz", tmp_path / "out.joblib")
    assert predict(tmp_path / "out.joblib", frame.assign(color=" " + frame.color)).tolist() == predictions_of(
        model, frame
    )
    assert load_model(
        FileSpec(path=tmp_path / "out.joblib"), dataset_of(frame, y), trust_pickle=True
    ).model.network.linear


@pytest.mark.parametrize("links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept(tmp_path, monkeypatch, links):
    def no_links(*_):
        raise PermissionError

    saved(tmp_path, dataset_of(*numbers()))
    if not links:
        monkeypatch.setattr(os, "link", no_links)
    export_model(tmp_path / "m.npz", tmp_path / "first.onnx")
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "second.onnx").write_text("mine"))
    for name in ("first.onnx", "second.onnx"):
        with pytest.raises(InputError, match="will not replace"):
            export_model(tmp_path / "m.npz", tmp_path / name)
    assert (tmp_path / "second.onnx").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first.onnx", "m.npz", "second.onnx"]


def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    saved(tmp_path, dataset_of(*numbers()))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Fault, match="No space"):
        export_model(tmp_path / "m.npz", tmp_path / "out.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["m.npz"]


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [("m.npz", "out.pt", "must end in"), ("m.npz", "no/out.onnx", "folder"), ("no.npz", "out.onnx", "no such model")],
)
def test_bad_names(tmp_path, source, out, message):
    with pytest.raises(InputError, match=message):
        export_model(tmp_path / source, tmp_path / out)


@pytest.mark.parametrize("activation", ["leaky_relu", "gelu"])
def test_what_scikit_learn_lacks_is_exported_only_as_onnx(activation, tmp_path):
    x, y = numbers()
    model = saved(tmp_path, dataset_of(x, y), activation)
    export_model(tmp_path / "m.npz", tmp_path / "m.onnx")
    assert list(map(str, predict(tmp_path / "m.onnx", x))) == predictions_of(model, x)
    again = load_model(FileSpec(path=tmp_path / "m.onnx"), dataset_of(x, y), trust_pickle=False).model
    assert len(again.network.layers) == 3
    np.testing.assert_allclose(scores_of(again, 9 * x), scores_of(model, 9 * x))
    with pytest.raises(InputError, match=rf"no `{activation}` activation(?s:.*)\.onnx"):
        export_model(tmp_path / "m.npz", tmp_path / "m.skops")
