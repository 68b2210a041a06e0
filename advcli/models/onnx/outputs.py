"""Which of a graph's outputs decides the class, and the nodes that it depends on."""

import onnx
from onnx import TensorProto, helper

from advcli.data.dataset import listed
from advcli.errors import InputError

LABEL_TYPES = (TensorProto.INT32, TensorProto.INT64, TensorProto.STRING, TensorProto.BOOL)
KEEPS_THE_ORDER = ("Identity", "Softmax", "LogSoftmax", "Sigmoid")


def deciding_output(graph: onnx.GraphProto, wanted: str | None) -> onnx.ValueInfoProto:
    """The `wanted` one, or else the label, or else the scores. Their softmax beside them is no second choice."""
    outputs: list[onnx.ValueInfoProto] = list(graph.output)
    names = [each.name for each in outputs]
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"the model has no output `{wanted}`", tip=f"its outputs are {listed(names)}")
        return outputs[names.index(wanted)]
    inputs = {each.name for each in graph.input} - {each.name for each in graph.initializer}
    # skl2onnx can add the list of classes, which is a constant.
    outputs = [each for each in outputs if any(inputs & {*node.input} for node in ancestors(graph, each.name))]
    outputs = [each for each in outputs if is_label(each)] or outputs
    makers = {node.output[0]: node for node in graph.node if node.op_type in KEEPS_THE_ORDER}
    scores = {each.name for each in outputs}
    outputs = [each for each in outputs if not (each.name in makers and makers[each.name].input[0] in scores)]
    if len(outputs) != 1:
        raise InputError(
            f"it is unclear which of the outputs {listed([each.name for each in outputs] or names)} is the prediction",
            tip="name the one that holds the scores: `model: {path: ..., output: ...}`",
        )
    return outputs[0]


def is_label(output: onnx.ValueInfoProto) -> bool:
    return output.type.tensor_type.elem_type in LABEL_TYPES


def negated(graph: onnx.GraphProto, output: onnx.ValueInfoProto) -> str:
    """Add the output's negative to the graph, and give its name."""
    if is_label(output):
        raise InputError(
            f"`lowest_wins` is for scores, and the output `{output.name}` is already a label",
            tip="leave it out, or name the scores with `output`",
        )
    graph.node.append(helper.make_node("Neg", [output.name], [name := f"lowest_wins({output.name})"]))
    return name


def ancestors(graph: onnx.GraphProto, output: str) -> list[onnx.NodeProto]:
    """The nodes that the output depends on, in order. No other can change a prediction."""
    needed, nodes = {output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]
