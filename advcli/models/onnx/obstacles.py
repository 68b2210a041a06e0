"""What an operator that advcli cannot follow means to the user."""

import re
from collections.abc import Iterator, Sequence

import onnx
from onnx import TensorProto

from advcli.models.obstacles import DENSE_ONLY, FOR_DEEP_LEARNING, FOR_TREES, Obstacle

IN_FULL = "export the model in float32, as it was before it was quantised or halved"
TRAINING_MODE = "call `model.eval()` before you export it"
KINDS = {
    r"(Deform|Fused)?Conv(Transpose)?": ("a convolution", FOR_DEEP_LEARNING),
    r".*Pool": ("pooling", FOR_DEEP_LEARNING),
    r"LSTM|GRU|RNN": ("a recurrent layer", FOR_DEEP_LEARNING),
    r".*Attention": ("attention", FOR_DEEP_LEARNING),
    r"Mul": ("a product of computed values outside an activation that it knows", DENSE_ONLY),
    r"If|Loop|Scan": ("control flow", DENSE_ONLY),
    r"TreeEnsemble.*": ("a tree ensemble", FOR_TREES),
    r"SVMClassifier": ("an SVM with a kernel, or with three classes or more", "a LinearSVC would load"),
    r"(Linear|SVM)Regressor": ("a regressor", "advcli tests classifiers"),
    r".*(Quantize|QLinear|Integer|NBits).*": ("quantised weights", IN_FULL),
    r"Dropout|BatchNormalization": ("a model that was exported in training mode", TRAINING_MODE),
}
HALVES = {TensorProto.FLOAT16: "float16", TensorProto.BFLOAT16: "bfloat16"}


def obstacle_at(node: onnx.NodeProto, *, known: bool) -> Obstacle:
    """`known` says that advcli follows other uses of its operator."""
    op = node.op_type
    for pattern, (kind, tip) in KINDS.items():
        if re.fullmatch(pattern, op):
            return Obstacle(f"{kind} ({op})", tip)
    return Obstacle(f"the operator {op} where it gives `{node.output[0]}`" if known else f"the operator {op}")


def half_precision(graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto]) -> Iterator[Obstacle]:
    """Its rounding is coarse enough to change predictions, which would void a proof."""
    types = {each.type.tensor_type.elem_type for each in graph.input}
    types |= {each.i for node in nodes if node.op_type == "Cast" for each in node.attribute if each.name == "to"}
    return (Obstacle(f"a model that computes in {name}", IN_FULL) for kind, name in HALVES.items() if kind in types)
