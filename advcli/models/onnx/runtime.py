"""Running an ONNX model as its users do, so that our reading of it can be checked."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from advcli.arrays import Ints
from advcli.errors import require
from advcli.models.limits import check_weights, explained
from advcli.models.onnx.inputs import GraphInput
from advcli.models.verify import NativeRows

# Exporters work out shapes and a few weights in the graph itself.
ON_CONSTANTS = {
    *("Constant", "Identity", "Cast", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Concat", "Gather", "Slice"),
    *("Add", "Sub", "Mul", "Div", "Neg", "Sqrt", "Reciprocal", "Shape", "LabelEncoder", "Pow", "Exp", "CastLike"),
}


def evaluate_constant(proto: onnx.ModelProto, node: onnx.NodeProto, inputs: list[Any]) -> NDArray[Any] | None:
    if node.op_type == "Constant" and node.attribute[0].name == "value":
        return numpy_helper.to_array(node.attribute[0].t)
    if node.op_type not in ON_CONSTANTS:
        return None
    if node.op_type in ("Add", "Sub", "Mul", "Div", "Pow"):
        check_weights(math.prod(np.broadcast_shapes(*(each.shape for each in inputs))))
    from onnx.reference import ReferenceEvaluator

    # Given a bare node, the evaluator would take the newest version of its operator.
    feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    fed, given = ([helper.make_empty_tensor_value_info(name) for name in names] for names in (feeds, node.output))
    alone = helper.make_model(helper.make_graph([node], "constant", fed, given), opset_imports=proto.opset_import)
    (value,) = ReferenceEvaluator(alone).run(None, feeds)
    check_weights(np.size(value))
    return np.asarray(value)


def runner(
    proto: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], inputs: Sequence[GraphInput], outputs: Sequence[str]
) -> Callable[[NativeRows], list[NDArray[Any]]]:
    """A function that gives the named tensors, with one row for each that it is given."""
    runtime = require("onnxruntime", "onnx")
    read = {name for node in nodes for name in node.input}
    inputs = [each for each in inputs if each.name in read]
    fed = {each.name for each in inputs}
    graph = helper.make_graph(
        nodes,
        "checked",
        [each for each in proto.graph.input if each.name in fed],
        [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(outputs)],
        [each for each in proto.graph.initializer if each.name in read],
    )
    # A classifier picks its label before it works out probabilities. Without these, it shows its raw scores.
    for node in graph.node:
        for attribute in [each for each in node.attribute if each.name in ("post_transform", "prob_a", "prob_b")]:
            node.attribute.remove(attribute)
    # Before version 4, every constant also had to be listed as an input.
    pruned = helper.make_model(graph, ir_version=max(proto.ir_version, 4), opset_imports=proto.opset_import)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Its errors come as exceptions too.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with explained("onnxruntime cannot run this model"):
        session = runtime.InferenceSession(pruned.SerializeToString(), options, ["CPUExecutionProvider"])

    def run(rows: NativeRows) -> list[NDArray[Any]]:
        count = len(rows.numbers)
        batch = max(each.batch for each in inputs) or count
        if batch > count:
            check_weights(batch * inputs[-1].stop)
        feeds = {}
        for each in inputs:
            cells = rows.columns(each.start, each.stop).astype(helper.tensor_dtype_to_np_dtype(each.type))
            feeds[each.name] = cells.reshape(count, *each.shape)
        # A batch of fixed size is filled up with repeats.
        batches: Ints = np.arange(math.ceil(count / batch) * batch).reshape(-1, batch) % count
        if not inputs[0].batched:
            batches = batches[:, 0]
        results = [session.run(outputs, {name: cells[each] for name, cells in feeds.items()}) for each in batches]
        return [np.reshape(parts, (batches.size, -1))[:count] for parts in zip(*results, strict=True)]

    return run
