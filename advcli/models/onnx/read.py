"""Reading an ONNX chain of dense layers."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError
from advcli.models.limits import check_bytes, check_weights, explained, unsupported
from advcli.models.onnx.ending import implied_choice, logits_of
from advcli.models.onnx.files import side_files, tensors
from advcli.models.onnx.inputs import GraphInput, column_names, graph_inputs
from advcli.models.onnx.operators import Attributes, apply_operator
from advcli.models.onnx.runtime import evaluate_constant, runner
from advcli.models.onnx.values import Choice, Tensor
from advcli.models.preprocessing import Preprocessing
from advcli.models.verify import DOUBLE_PRECISION, SINGLE_PRECISION, ImportedModel, NativeRows

LABEL_TYPES = (TensorProto.INT32, TensorProto.INT64, TensorProto.STRING, TensorProto.BOOL)
FLOAT32_OPERATORS = ("Scaler", "LinearClassifier", "Imputer")


def read_onnx(path: Path, dataset: Dataset) -> ImportedModel:
    with explained("this is not a whole ONNX model"):
        proto = _open(path)
        output = _prediction(proto.graph)
        nodes = _ancestors(proto.graph, output)
        inputs = graph_inputs(proto.graph, dataset)
        preprocessing = Preprocessing(inputs[-1].stop, column_names(proto, inputs, dataset))
        value = _trace(proto, nodes, inputs, preprocessing)[output]
        choice = value if isinstance(value, Choice) else implied_choice(value)
        logits = logits_of(choice)
        model = preprocessing.model(logits.layers, [str(label) for label in choice.labels])
        run = runner(proto, nodes, inputs, [output, logits.name, choice.scores.name])

    def predict(rows: NativeRows) -> tuple[Flags, Floats]:
        last, scores, ranked = run(rows)
        width = logits.layers[-1].affine.width
        scores = logits.sign * (scores[:, -width:].astype(float) - logits.shift)
        if isinstance(value, Choice):
            chosen = last == choice.labels
            if ranked.shape == chosen.shape:  # ArgMax hides a tie, by taking the first.
                chosen |= ranked == np.take_along_axis(ranked, chosen.argmax(axis=1, keepdims=True), axis=1)
            return chosen, scores
        if last.shape[1] == 1:
            last = np.c_[np.full(len(last), choice.threshold), last]
        return last == last.max(axis=1, keepdims=True), scores

    precision = _precision(nodes, inputs)
    return ImportedModel(
        model, predict, preprocessing.native_values, precision, labelled=choice.labelled, shape=inputs[0].shape
    )


def _open(path: Path) -> onnx.ModelProto:
    proto = onnx.load_from_string(path.read_bytes())
    if not proto.graph.node:
        raise InputError("this is not an ONNX model: it has no operators")
    # Only matrices count: a model at the limit has its biases besides.
    check_weights(sum(math.prod(tensor.dims) for tensor in tensors(proto.graph) if len(tensor.dims) > 1))
    check_bytes(sum(file.stat().st_size for file in side_files(proto.graph, path.parent)))
    onnx.load_external_data_for_model(proto, str(path.parent))
    return proto


def _prediction(graph: onnx.GraphProto) -> str:
    """The output that decides the class: the label if there is one."""
    outputs = [each.name for each in graph.output if each.type.tensor_type.elem_type in LABEL_TYPES]
    outputs = outputs or [each.name for each in graph.output]
    if len(outputs) != 1:
        raise InputError(f"it is unclear which of the outputs {listed(outputs)} is the prediction", tip="export one")
    return str(outputs[0])


def _ancestors(graph: onnx.GraphProto, output: str) -> list[onnx.NodeProto]:
    """The nodes that the output depends on, in order. No other can change a prediction."""
    needed, nodes = {output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


def _trace(
    proto: onnx.ModelProto, nodes: list[onnx.NodeProto], inputs: list[GraphInput], preprocessing: Preprocessing
) -> dict[str, Any]:
    """What each name in the graph stands for: a constant, or one of the values in values.py."""
    values: dict[str, Any] = {"": None} | {each.name: numpy_helper.to_array(each) for each in proto.graph.initializer}
    columns = preprocessing.raw_columns()
    for each in inputs:
        if helper.tensor_dtype_to_np_dtype(each.type).kind in "iub":
            preprocessing.integer_columns.update(range(each.start, each.stop))
        values[each.name] = Tensor(columns.take(range(each.start, each.stop)), (1, *each.shape), name=each.name)
    for node in nodes:
        op, value = node.op_type, None
        if node.domain in ("", "ai.onnx", "ai.onnx.ml") and all(name in values for name in node.input):
            operands = [values[name] for name in node.input]
            if all(each is None or isinstance(each, np.ndarray) for each in operands):
                value = evaluate_constant(proto, node, operands)
            else:
                with explained(f"advcli cannot follow the operator {op}"), np.errstate(all="ignore"):
                    value = apply_operator(op, operands, _attributes(node), preprocessing, inputs[0].batch)
        if value is None:
            raise unsupported(f"advcli cannot handle the operator {op} that gives `{node.output[0]}`")
        values[node.output[0]] = replace(value, name=node.output[0]) if isinstance(value, Tensor) else value
    return values


def _attributes(node: onnx.NodeProto) -> Attributes:
    attributes: Attributes = {"outputs": list(node.output)}
    for each in node.attribute:
        attributes[each.name] = [text.decode() for text in each.strings] or helper.get_attribute_value(each)
    return attributes


def _precision(nodes: list[onnx.NodeProto], inputs: list[GraphInput]) -> float:
    types = {each.type for each in inputs} | {_attributes(node)["to"] for node in nodes if node.op_type == "Cast"}
    single = TensorProto.FLOAT in types or any(node.op_type in FLOAT32_OPERATORS for node in nodes)
    return SINGLE_PRECISION if single else DOUBLE_PRECISION
