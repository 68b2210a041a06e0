"""Activations, skip connections and LayerNorm, as exporters write them, against onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from model_samples import dataset_of, graph
from support import Rules, observe

import advcli
from advcli.errors import InputError
from advcli.models.load import load_model
from advcli.spec.model import FileSpec

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(20, 6))
W, V, SQUARE, WIDE = (RANDOM.normal(size=shape) for shape in [(6, 8), (8, 3), (8, 8), (14, 8)])
BIAS, GAIN = RANDOM.normal(size=(2, 8))
LAST_AXIS = {"axes": [-1]}

# Each takes the first layer's values, "1", to the last layer's input.
PROVABLE = {
    "leaky": [("LeakyRelu", {"alpha": 0.2})],
    "prelu": [("PRelu", ..., np.linspace(-1.75, 1.75, 8))],
    "keras prelu": [("Relu",), ("Neg", "1"), ("Relu",), ("Mul", ..., GAIN), ("Add", ..., "2")],
    "relu6": [("Mul", ..., 4.0), ("Clip", ..., 0.0, 6.0)],
    "a ceiling": [("Clip", ..., "", 0.5), ("Max", ..., -2.0), ("Min", ..., "1")],
    "hard sigmoid": [("HardSigmoid",)],
    "elu": [("Elu", {"alpha": 0.5})],
    "keras elu": [("Elu",), ("Greater", "1", 0.0), ("Mul", "2", 0.5), ("Where", "3", "2", "4")],
    "selu": [("Selu",), ("Celu", {"alpha": 2.0})],
    "gelu": [("Div", ..., 2**0.5), ("Erf",), ("Add", ..., 1.0), ("Mul", "1", ...), ("Mul", ..., 0.5)],
    "gelu by tanh": [
        *[("Mul", "1", "1"), ("Mul", "1", ...), ("Mul", ..., 0.044715), ("Add", "1", ...)],
        *[("Mul", ..., (2 / np.pi) ** 0.5), ("Tanh",), ("Add", 1.0, ...), ("Mul", 0.5, ...), ("Mul", "1", ...)],
    ],
    "gelu operators": [("Gelu",), ("Gelu", {"approximate": "tanh"})],
    "silu": [("Mul", ..., 1.7), ("Sigmoid",), ("Mul", "1", ...)],
    "mish": [("Mish",), ("Softplus",), ("Tanh",), ("Mul", "2", ...)],
    "hard swish": [("HardSwish",), ("HardSigmoid", {"alpha": 1 / 6}), ("Mul", "2", ...)],
    "keras hard swish": [("Add", ..., 3.0), ("Clip", ..., 0.0, 6.0), ("Mul", "1", ...), ("Mul", ..., 1 / 6)],
    "softplus": [("Mul", ..., 2.0), ("Softplus",), ("Div", ..., 2.0), ("Greater", "2", 20.0), ("Where", ..., "1", "4")],
    "residual": [("Relu",), ("Gemm", ..., SQUARE, "1", {"beta": 0.5}), ("Relu",), ("Sub", ..., "2")],
    "residual gelu": [("Gelu",), ("MatMul", ..., SQUARE), ("Sum", ..., "1", "2")],
    "wide and deep": [("Tanh",), ("Concat", "0", ..., {"axis": 1}), ("MatMul", ..., WIDE), ("Relu",)],
}
NORMALISED = {
    "operator": [("LayerNormalization", ..., GAIN, BIAS), ("Relu",), ("Add", ..., "1")],
    "torch": [
        *[("ReduceMean", LAST_AXIS), ("Sub", "1", ...), ("Pow", ..., 2.0), ("ReduceMean", LAST_AXIS)],
        *[("Add", ..., 1e-5), ("Sqrt",), ("Div", "3", ...), ("Mul", ..., GAIN)],
    ],
    "keras 2": [
        *[("ReduceMean", LAST_AXIS), ("Sub", "1", ...), ("Mul", "3", "3"), ("ReduceMean", LAST_AXIS)],
        *[("Add", ..., 1e-3), ("Sqrt",), ("Reciprocal",), ("Mul", ..., GAIN), ("Mul", "1", ...), ("Mul", "2", "9")],
        *[("Sub", BIAS, ...), ("Add", "10", ...)],
    ],
    "keras 3": [
        *[("ReduceMean", LAST_AXIS), ("Sub", "1", ...), ("Mul", "3", "3"), ("ReduceMean", LAST_AXIS)],
        *[("ReduceMean", "3", LAST_AXIS), ("Mul", "6", "6"), ("Sub", "5", ...), ("Max", ..., 0.0), ("Add", ..., 1e-3)],
        *[("Sqrt",), ("Reciprocal",), ("Mul", ..., GAIN), ("Mul", "3", ...)],
    ],
}


def saved(steps, path):
    """The file, and its scores by onnxruntime."""
    opset = 20 if any(step[0] in ("Gelu", "Mish") for step in steps) else 17
    onnx.save(graph(("Gemm", ..., W, BIAS), *steps, ("MatMul", ..., V), opset=opset), path)
    return path, lambda x: onnxruntime.InferenceSession(path).run(None, {"0": x.astype(np.float32)})[0]


def network_of(path):
    return load_model(FileSpec(path=path), dataset_of(X, [0] * len(X)), trust_pickle=False).model.network


def margins(scores, y):
    own = np.arange(3) == np.reshape(y, (-1, 1))
    return np.where(own, scores, 0).sum(axis=1) - np.where(own, -np.inf, scores).max(axis=1)


@pytest.mark.parametrize("name", [*PROVABLE, *NORMALISED])
def test_the_original_agrees_with_scores_examples_and_proofs(name, tmp_path):
    path, original = saved((PROVABLE | NORMALISED)[name], tmp_path / "m.onnx")
    far = np.r_[X / 10, X, X * 30]
    np.testing.assert_allclose(network_of(path).scores(far), original(far), rtol=1e-4, atol=2e-4)

    y, certify = original(X).argmax(axis=1), {"kind": "auto", "effort": 0.01}
    seen = observe(path, X, y, [0.01, 0.05, 0.2, 0.8], units="raw", attack="auto", certify=certify)
    broken = list(seen.examples)
    assert len(broken) > 10
    assert (margins(original(np.array(list(seen.examples.values()))), y[broken]) < 1e-5).all()
    if name in NORMALISED:
        assert seen.curve("certified") == []
        return
    proved = np.flatnonzero(seen.certified_to > 0)
    assert len(proved) > 10
    points = [Rules.of(6).sample(RANDOM, X[row], "linf", seen.certified_to[row], 300) for row in proved]
    assert (margins(original(np.concatenate(points)), y[proved].repeat(300)) > 0).all()


def test_the_erfc_that_tf2onnx_leaves(tmp_path):
    keras = [("Neg",), ("Mul", ..., 0.5**0.5), ("Erfc",), ("Mul", 0.5, "1"), ("Mul", ..., "4")]
    _, original = saved(PROVABLE["gelu"], tmp_path / "torch.onnx")
    np.testing.assert_allclose(network_of(saved(keras, tmp_path / "m.onnx")[0]).scores(X), original(X), atol=1e-5)


def test_residual_blocks_carry_only_their_stream(tmp_path):
    steps = []
    for _ in range(5):
        steps += [("MatMul", ..., SQUARE / 3), ("Relu",), ("Add", ..., str(len(steps) + 1))]
    assert [len(layer.bias) for layer in network_of(saved(steps, tmp_path / "m.onnx")[0]).layers] == [16] * 5 + [3]


def test_a_model_without_a_proof_beside_one_with(tmp_path):
    plain, original = saved([("Relu",)], tmp_path / "plain.onnx")
    np.savez(tmp_path / "d.npz", x_test=X, y_test=original(X).argmax(axis=1))
    models = [plain, saved(NORMALISED["operator"], tmp_path / "normed.onnx")[0]]
    spec = {"dataset": tmp_path / "d.npz", "model": models, "epsilon": 0.1, "threat": {"units": "raw"}}
    gate = {"method": "certified", "epsilon": 0.1, "min": 0}
    run = advcli.run(spec | {"expect": gate | {"model": "plain"}}, out=tmp_path / "out")
    assert {record["model"] for record in run.records if record["method"] == "certified"} == {"plain"}
    with pytest.raises(InputError, match="needs a proof, and advcli has none for the LayerNorm in normed"):
        advcli.run(spec | {"expect": gate})
