import gzip
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from model_samples import dataset_of, graph, numbers, people, predictions_of, scores_of
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn import linear_model as linear
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from advcli.errors import InputError
from advcli.models import limits
from advcli.models.encoding import encode
from advcli.models.load import load_model
from advcli.models.onnx.files import model_files
from advcli.spec.model import FileSpec

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(41, 6))
W, V, U = (RANDOM.normal(size=shape).astype(np.float32) for shape in [(6, 4), (4, 3), (6, 1)])


@pytest.fixture
def load(tmp_path):
    def load(proto, dataset=None, classes=None, keys=None, **saving):
        onnx.save(proto, tmp_path / "m.onnx", **saving)
        spec = FileSpec(path=tmp_path / "m.onnx", classes=classes, **keys or {})
        return load_model(spec, dataset or dataset_of(X, np.arange(41) % 2), trust_pickle=False).model

    return load


@pytest.mark.parametrize("batch", ["n", 1, 3])
def test_a_network_as_torch_writes_it(load, batch, tmp_path):
    gain, shift, mean, variance = RANDOM.uniform(0.5, 2, size=(4, 4))
    proto = graph(
        ("Shape",),
        ("Gather", ..., 0),
        ("Unsqueeze", ..., [0]),
        ("Concat", ..., [-1], {"axis": 0}),
        ("Sub", "0", 0.25),
        ("Div", ..., [[[2.0]], [[4.0]]]),
        ("Reshape", ..., "4" if batch == "n" else [batch, 6]),
        ("Gemm", ..., W.T, shift, {"transB": 1, "alpha": 2.0, "beta": 0.5}),
        ("Relu",),
        ("BatchNormalization", ..., gain, shift, mean, variance),
        ("Dropout",),
        ("MatMul", ..., V),
        ("LogSoftmax",),
        shape=(batch, 2, 1, 3),
    )
    model = load(proto, save_as_external_data=True, location="m.onnx.data", size_threshold=80)
    hidden = np.maximum((9 * X - 0.25) / [2, 2, 2, 4, 4, 4] @ W * 2 + shift / 2, 0)
    expected = ((hidden - mean) / np.sqrt(variance + 1e-5) * gain + shift) @ V
    np.testing.assert_allclose(model.network.scores(9 * X), expected, atol=1e-4)
    assert model_files(tmp_path / "m.onnx") == (tmp_path / "m.onnx", tmp_path / "m.onnx.data")
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(InputError, match=r"m\.onnx\.data`, which is missing"):
        load_model(FileSpec(path=tmp_path / "m.onnx"), dataset_of(X, [0] * 41), trust_pickle=False)


@pytest.mark.parametrize(
    ("tail", "result", "logit"),
    [
        ([], TensorProto.FLOAT, X @ U),
        ([("Mul", ..., -100.0), ("Sigmoid",), ("Squeeze", ..., [1])], TensorProto.FLOAT, -100 * X @ U),
        ([("Sigmoid",), ("Round",)], TensorProto.FLOAT, X @ U),
        ([("Sigmoid",), ("Greater", ..., 0.75)], TensorProto.BOOL, X @ U - np.log(3)),
        ([("Sigmoid",), ("Sub", 1.0, ...), ("Concat", "2", "3", {"axis": 1})], TensorProto.FLOAT, -X @ U),
    ],
)
def test_one_output_is_one_logit(load, tail, result, logit):
    network = load(graph(("MatMul", ..., U), *tail, result=result)).network
    assert network.linear
    np.testing.assert_allclose(network.scores(X), np.c_[np.zeros(41), logit], atol=1e-9)


def test_one_logit_after_a_hidden_layer(load):
    network = load(graph(("MatMul", ..., W), ("Relu",), ("MatMul", ..., [1.0, -1.0, 0.0, 2.0]))).network
    np.testing.assert_allclose(network.scores(X)[:, 1], np.maximum(X @ W, 0) @ [1, -1, 0, 2])


@pytest.mark.parametrize(("op", "kept"), [("Relu", "relu"), ("Sigmoid", None), ("Softmax", None)])
def test_only_an_ending_that_keeps_the_order_is_dropped(load, op, kept):
    (layer,) = load(graph(("MatMul", ..., W), (op,))).network.layers
    assert layer.activation == kept


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([("Sin",), ("MatMul", ..., W), ("Softsign",)], "the operator Sin or the operator Softsign"),
        ([("Erf",), ("MatMul", ..., W)], "operator Erf outside an activation"),
        ([("Tanh",), ("Mul", ..., "0"), ("MatMul", ..., W)], "product of computed values"),
        (
            [("Div", ..., 1.4142), ("Erf",), ("Add", ..., 0.9), ("Mul", ..., "0"), ("MatMul", ..., W)],
            "product of computed values",
        ),
        ([("Add", ..., 0.001), ("Sigmoid",), ("Mul", ..., "0"), ("MatMul", ..., W)], "product of computed values"),
        ([("Softplus",), ("Greater", "0", 9.0), ("Where", ..., "0", "1"), ("MatMul", ..., W)], "operator Where"),
        ([("ReduceMean", {"axes": [0]}), ("Sub", "0", ...), ("MatMul", ..., W)], "operator ReduceMean"),
        ([("MatMul", ..., W), ("Greater", ..., 0.0), ("Cast", {"to": 1})], "operator Greater outside"),
        ([("MatMul", ..., U), ("Clip", ..., 0.0, 1.0)], "neither a logit nor"),
        ([("Cast", {"to": 10}), ("Cast", {"to": 1}), ("MatMul", ..., W)], "float16"),
        ([("Cast", {"to": 7}), ("Cast", {"to": 1}), ("MatMul", ..., W)], "operator Cast"),
        ([("MatMul", ..., W), ("Softmax",), ("MatMul", ..., V)], "operator MatMul"),
        ([("MatMul", ..., W), ("Softmax", {"axis": 0})], "operator Softmax"),
        ([("MatMul", ..., U), ("Softmax",)], "operator Softmax"),
        ([("MatMul", ..., U), ("Relu",)], "neither a logit nor"),
        ([("MatMul", ..., U), ("Sigmoid",), ("Mul", ..., 100.0)], "neither a logit nor"),
        ([("MatMul", ..., W), ("Sigmoid",), ("Gather", ..., 1, {"axis": 1})], "neither a logit nor"),
        ([("MatMul", ..., W), ("Sigmoid",), ("MatMul", ..., [0.25] * 4)], "neither a logit nor"),
        (
            [("MatMul", ..., U), ("Sigmoid",), ("Tanh", "0"), ("MatMul", ..., U), ("Sigmoid",), ("Add", ..., "2")],
            "neither a logit nor",
        ),
        ([("Div", ..., 0.0), ("MatMul", ..., W)], "NaN or an infinity"),
    ],
)
def test_what_is_not_a_dense_network_is_named(load, steps, message):
    with pytest.raises(InputError, match=message):
        load(graph(*steps))


def test_output_i_is_class_i_only_where_that_is_plain(load):
    two, four = graph(("MatMul", ..., U)), graph(("MatMul", ..., W))
    dataset = dataset_of(X, [3] + [1] * 40)
    assert encode(load(four, dataset).encoding, dataset, "test").y[:2].tolist() == [3, 1]
    for labels in [("1", "2"), ("1", "-1"), ("no", "yes")]:
        dataset = replace(dataset_of(X, [0] * 41), classes=labels)
        with pytest.raises(InputError, match="does not say which of the labels"):
            load(two, dataset)
        assert load(two, dataset, labels[::-1]).encoding.classes == labels[::-1]


def test_images_with_their_axes_in_another_order(load):
    with pytest.raises(InputError, match="images of shape"):
        load(graph(("Flatten",), ("MatMul", ..., W), shape=(1, 2, 3)), dataset_of(X, [0] * 41, image_shape=(3, 2)))


def test_stated_sizes_are_judged_before_anything_is_allocated(load):
    proto = graph(("MatMul", ..., W))
    proto.graph.initializer[0].dims[:] = [10**6, 10**6]
    with pytest.raises(InputError, match="weights; advcli takes up to"):
        load(proto)
    with pytest.raises(InputError, match="inputs; advcli takes up to"):
        load(graph(("Relu",), shape=(1, 10**11)))


def test_every_truncation_is_an_input_error(tmp_path):
    data, spec = graph(("MatMul", ..., W)).SerializeToString(), FileSpec(path=tmp_path / "m.onnx")
    for length in range(0, len(data), 7):
        spec.path.write_bytes(data[:length])
        assert model_files(spec.path) == (spec.path,)
        with pytest.raises(InputError, match=r"m\.onnx: "):
            load_model(spec, dataset_of(X, [0] * 41), trust_pickle=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "steps",
    [
        (pre.StandardScaler(), pre.MinMaxScaler(), PCA(4, whiten=True), SelectKBest(k=3), linear.LogisticRegression()),
        (pre.RobustScaler(), MLPClassifier(5, "logistic", max_iter=9, random_state=0)),
        (pre.MaxAbsScaler(), MLPClassifier(5, max_iter=9, random_state=0)),
        (linear.SGDClassifier(random_state=0),),
    ],
    ids=lambda steps: type(steps[-1]).__name__,
)
def test_skl2onnx(load, steps, dtype):
    for labels in (np.array([3, 7]), np.array(["c", "a", "b"])):
        x, y = numbers(len(labels))
        estimator = clone(make_pipeline(*steps)).fit(x, labels[y])
        model = load(to_onnx(estimator, x[:1].astype(dtype)), dataset_of(x, labels[y]))
        far = numbers(seed=1, spread=20)[0]
        assert predictions_of(model, far) == list(map(str, estimator.predict(far)))
        assert model.network.linear != isinstance(steps[-1], MLPClassifier)


@pytest.mark.parametrize("estimator", [linear.RidgeClassifier(), LinearSVC(), OneVsRestClassifier(LinearSVC())])
@pytest.mark.parametrize("classes", [2, 3])
def test_skl2onnx_without_probabilities(load, estimator, classes):
    x, y = numbers(classes)
    model = load(to_onnx(estimator.fit(x, y), x[:1].astype(np.float32)), dataset_of(x, y))
    assert predictions_of(model, 9 * x) == list(map(str, estimator.predict(9 * x)))


def test_skl2onnx_with_an_input_for_each_column(load):
    frame, y = people(3)
    text = SimpleImputer(missing_values="", strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), pre.StandardScaler()), ["age", "net income"]),
        (make_pipeline(*text), ["color"]),
        (pre.OneHotEncoder(drop="first"), ["rooms", "owner"]),
    )
    raw = frame.fillna({"color": ""}).astype({"age": "f4", "net income": "f4", "color": object, "owner": object})
    estimator = make_pipeline(columns, linear.LogisticRegression()).fit(raw, y)
    new = people(seed=1, spread=9)[0].replace({"color": {"aqua": "unheard of"}})
    model = load(to_onnx(estimator, raw[:1]), dataset_of(new[new.columns[::-1]].drop(columns="debt"), y))
    np.testing.assert_allclose(scores_of(model, new), estimator.decision_function(new.fillna({"color": ""})), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "correct"),
    {
        "mnist-net_256x2": 978,
        "mnist-net_256x4": 974,
        "mnist-net_256x6": 965,
        "eran_6x100": 960,
        "eran_6x200": 972,
        "mnist_relu_9_200": 950,
        "ffnnSIGMOID__Point_6x200": 971,
        "mnist5x20_leaky_relu": 945,
    }.items(),
)
def test_published_networks(name, correct):
    folder = Path(os.environ.get("ADVCLI_DATA", "absent"))
    files = [folder / "mnist" / f"t10k-{part}-ubyte.gz" for part in ("images-idx3", "labels-idx1")]
    if not all(file.exists() for file in [*files, folder / "networks" / f"{name}.onnx"]):
        pytest.skip("needs mnist/ and networks/ in $ADVCLI_DATA")
    x, y = (np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8) for file in files)
    rows = 2300 if "SIGMOID" in name else 1000  # Its row 2291 shows the error of onnxruntime's sigmoid.
    dataset = dataset_of(x[16:].reshape(-1, 784)[:rows] / 255, y[8:][:rows], image_shape=(28, 28))
    model = load_model(FileSpec(path=folder / "networks" / f"{name}.onnx"), dataset, trust_pickle=False).model
    encoded = encode(model.encoding, dataset, "test")
    scores = model.network.scores(encoded.x)
    assert encoded.x is dataset.x_test
    assert (scores.argmax(axis=1) == encoded.y)[:1000].sum() == correct


@pytest.mark.parametrize(
    ("tail", "result"),
    [
        ([("Add", ..., 20.0), ("Sigmoid",)], TensorProto.FLOAT),
        ([("Add", ..., 14.0), ("Tanh",)], TensorProto.FLOAT),
        ([("Add", ..., 20.0), ("Sigmoid",), ("Mul", ..., 100.0)], TensorProto.FLOAT),
        ([("Add", ..., 20.0), ("Sigmoid",), ("ArgMax", ..., {"axis": 1})], TensorProto.INT64),
        ([("Mul", ..., 1e-9), ("Softmax",)], TensorProto.FLOAT),
    ],
)
def test_outputs_that_round_to_a_tie_are_refused(load, tail, result):
    with pytest.raises(InputError, match=r"round to a tie(?s:.*)export it with the logits"):
        load(graph(("MatMul", ..., W[:, :2] / 4), *tail, result=result))


@pytest.mark.parametrize("tail", [[("Sigmoid",)], [("Tanh",)], [("Softmax",)], [("Sub", ..., 50.0), ("Relu",)]])
def test_outputs_that_tie_only_where_ours_do_are_taken(load, tail):
    assert load(graph(("MatMul", ..., W[:, :2] / 4), *tail)).network.outputs == 2
    assert load(graph(("MatMul", ..., W[:, [0, 0]]), *tail)).network.outputs == 2


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (SVC(kernel="linear"), None),
        (linear.LogisticRegression(), {"zipmap": False, "output_class_labels": True}),
        (CalibratedClassifierCV(LinearSVC(), cv=2), None),
    ],
)
def test_more_of_skl2onnx(load, estimator, options):
    x, y = numbers(2)
    proto = to_onnx(estimator.fit(x, y + 4), x[:1].astype(np.float32), options=options)
    far = numbers(seed=1, spread=3)[0]
    assert predictions_of(load(proto, dataset_of(x, y + 4)), far) == list(map(str, estimator.predict(far)))


def test_skl2onnx_with_booleans_beside_integers(load):
    x, y = numbers(2)
    frame = pd.DataFrame({"count": x[:, 1].astype(np.int64), "owner": x[:, 0] > 1})
    scaled = make_column_transformer((pre.StandardScaler(), ["count", "owner"]))
    estimator = make_pipeline(scaled, linear.LogisticRegression()).fit(frame, y)
    model = load(to_onnx(estimator, frame[:1]), dataset_of(frame, y))
    assert model.integer_columns == {0, 1}
    assert predictions_of(model, frame) == list(map(str, estimator.predict(frame)))


@pytest.mark.parametrize(
    ("steps", "shape", "opset"),
    [
        ([("MatMul", ..., W), ("Relu",), ("MatMul", ..., V), ("Softmax",)], (6,), 13),
        ([("MatMul", W.T, ...), ("Relu",), ("MatMul", V.T, ...)], (6, 1), 13),
        (
            [
                ("Conv", ..., W.T.reshape(4, 1, 2, 3)),
                ("Relu",),
                ("Conv", ..., V.T[:, :, None, None], np.zeros(3)),
                ("Softmax",),
            ],
            (1, 1, 2, 3),
            8,
        ),
        (
            [
                *[("Shape",), ("Gather", ..., 0), ("Unsqueeze", {"axes": [0]}), ("Concat", ..., [-1], {"axis": 0})],
                *[("Reshape", "0", ...), ("Slice", {"starts": [0], "ends": [6], "axes": [1]})],
                *[("MatMul", ..., W), ("Clip", {"min": 0.0}), ("MatMul", ..., V)],
            ],
            ("n", 2, 3),
            9,
        ),
    ],
    ids=["no batch axis", "a column", "MATLAB", "opset 9"],
)
def test_other_ways_to_write_dense_layers(load, steps, shape, opset):
    network = load(graph(*steps, shape=shape, opset=opset)).network
    assert [layer.activation for layer in network.layers] == ["relu", None]
    np.testing.assert_allclose(network.scores(X), np.maximum(X @ W, 0) @ V)


def test_a_refusal_names_every_obstacle(load):
    steps = [("Conv", ..., np.ones((1, 1, 2, 2))), ("MaxPool", {"kernel_shape": [1, 2]}), ("Dropout", ..., 0.5, 1)]
    with pytest.raises(InputError) as error:
        load(graph(*steps, ("Flatten",), ("Sin",), shape=("n", 1, 2, 3)))
    assert [problem.message for problem in error.value.problems] == [
        "advcli cannot handle a convolution (Conv) or pooling (MaxPool)",
        "advcli cannot handle a model that was exported in training mode (Dropout)",
        "advcli cannot handle the operator Sin",
    ]
    x, y = numbers(2)
    for estimator, kind in [(RandomForestClassifier(2), "a tree ensemble"), (SVC(), "an SVM with a kernel")]:
        with pytest.raises(InputError, match=kind):
            load(to_onnx(estimator.fit(x, y), x[:1].astype(np.float32)), dataset_of(x, y))


def test_several_outputs(load):
    proto = graph(("MatMul", ..., W), ("MatMul", ..., V), ("Softmax",))
    proto.graph.output.append(helper.make_tensor_value_info("2", TensorProto.FLOAT, None))
    assert load(proto).network.outputs == 3
    proto.graph.output.append(helper.make_tensor_value_info("1", TensorProto.FLOAT, None))
    with pytest.raises(InputError, match=r"outputs `2`, `1` is the prediction(?s:.*)output: "):
        load(proto)
    assert [load(proto, keys={"output": name}).network.outputs for name in "123"] == [4, 3, 3]
    with pytest.raises(InputError, match=r"no output `scores`(?s:.*)`3`, `2`, `1`"):
        load(proto, keys={"output": "scores"})


def test_the_lowest_score_wins(load):
    lowest = list(map(str, (X @ W).argmin(axis=1)))
    assert predictions_of(load(graph(("MatMul", ..., W)), keys={"lowest_wins": True}), X) == lowest
    labelled = graph(("MatMul", ..., W), ("ArgMin", {"axis": 1}), result=TensorProto.INT64)
    assert predictions_of(load(labelled), X) == lowest
    with pytest.raises(InputError, match="already a label"):
        load(labelled, keys={"lowest_wins": True})


@pytest.mark.parametrize("name", ["m.onnx.data", "0123456789abcdef" * 4, "notes.txt"])
def test_a_link_leaves_the_folder_only_for_stored_weights(name, load, tmp_path, tmp_path_factory):
    load(graph(("MatMul", ..., W)), save_as_external_data=True, location="m.data", size_threshold=0)
    (tmp_path / "m.data").symlink_to((tmp_path / "m.data").rename(tmp_path_factory.mktemp("elsewhere") / name))
    spec, dataset = FileSpec(path=tmp_path / "m.onnx"), dataset_of(X, [0] * 41)
    if name == "notes.txt":
        with pytest.raises(InputError, match=r"a link to .*notes\.txt`, outside its own folder"):
            load_model(spec, dataset, trust_pickle=False)
    else:
        network = load_model(spec, dataset, trust_pickle=False).model.network
        np.testing.assert_allclose(network.scores(X), X @ W, atol=1e-5)


def test_a_packed_file_with_a_linked_side_file(load, tmp_path, monkeypatch):
    model = load(graph(("MatMul", ..., W)), save_as_external_data=True, location="m.data", size_threshold=0)
    (tmp_path / "m.data").symlink_to((tmp_path / "m.data").rename(tmp_path / "blob"))
    spec, dataset = FileSpec(path=tmp_path / "m.onnx.gz"), dataset_of(X, [0] * 41)
    spec.path.write_bytes(gzip.compress((tmp_path / "m.onnx").read_bytes()))
    assert (load_model(spec, dataset, trust_pickle=False).model.network.scores(X) == model.network.scores(X)).all()
    assert model_files(spec.path) == (spec.path, tmp_path / "m.data")
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    spec.path.write_bytes(gzip.compress(bytes(100_000)))
    with pytest.raises(InputError, match="bytes unpacked"):
        load_model(spec, dataset, trust_pickle=False)
