"""Reading an ONNX network of dense layers."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset
from advcli.models.limits import explained
from advcli.models.obstacles import Obstacle, cannot_handle, unsupported
from advcli.models.onnx.ending import implied_choice, logits_of
from advcli.models.onnx.files import open_onnx
from advcli.models.onnx.formulas import unfinished_steps
from advcli.models.onnx.inputs import GraphInput, column_names, graph_inputs
from advcli.models.onnx.obstacles import half_precision, obstacle_at
from advcli.models.onnx.operators import OPERATORS, apply_operator
from advcli.models.onnx.outputs import ancestors, deciding_output, negated
from advcli.models.onnx.runtime import ON_CONSTANTS, evaluate_constant, runner
from advcli.models.onnx.values import Attributes, Choice, Ranking, Tensor
from advcli.models.tracing.assembly import assemble
from advcli.models.tracing.preprocessing import Preprocessing
from advcli.models.verify import DOUBLE_PRECISION, SINGLE_PRECISION, ImportedModel, NativeRows
from advcli.spec.model import FileSpec

DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
FLOAT32_OPERATORS = ("Scaler", "LinearClassifier", "SVMClassifier", "Imputer")


def read_onnx(spec: FileSpec, dataset: Dataset) -> ImportedModel:
    with explained("this is not a whole ONNX model"):
        proto = open_onnx(spec.path)
        _replace_erfc(proto.graph)
        deciding = deciding_output(proto.graph, spec.output)
        output = negated(proto.graph, deciding) if spec.lowest_wins else deciding.name
        nodes = ancestors(proto.graph, output)
        inputs = graph_inputs(proto.graph, dataset)
        preprocessing = Preprocessing(inputs[-1].stop, column_names(proto, inputs, dataset))
        value = _trace(proto, nodes, inputs, preprocessing).get(output)
        choice = _choice(value)
        logits = logits_of(choice)
        model = assemble(preprocessing, logits.layers, [str(label) for label in choice.labels])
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

    return ImportedModel(
        model,
        predict,
        preprocessing.native_values,
        _precision(nodes, inputs) * choice.cancellation,
        probability=logits.probability,
        labelled=choice.labelled,
        shape=inputs[0].shape,
    )


def _replace_erfc(graph: onnx.GraphProto) -> None:
    """For Keras's GELU, tf2onnx leaves TensorFlow's Erfc in the graph, which is no ONNX operator. It is 1 − Erf."""
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Erfc":
            result = node.output[0]
            graph.initializer.append(numpy_helper.from_array(np.array(1, np.float32), f"{result}/one"))
            node.op_type, node.output[0] = "Erf", f"{result}/erf"
            graph.node.insert(place + 1, helper.make_node("Sub", [f"{result}/one", node.output[0]], [result]))


def _trace(
    proto: onnx.ModelProto, nodes: list[onnx.NodeProto], inputs: list[GraphInput], preprocessing: Preprocessing
) -> dict[str, Any]:
    """What each name in the graph stands for: a constant, or one of the values in values.py."""
    values: dict[str, Any] = {"": None} | {each.name: numpy_helper.to_array(each) for each in proto.graph.initializer}
    columns = preprocessing.raw_columns()
    for each in inputs:
        if helper.tensor_dtype_to_np_dtype(each.type).kind in "iub":
            preprocessing.integer_columns.update(range(each.start, each.stop))
        shape = (1, *each.shape) if each.batched else each.shape
        values[each.name] = Tensor(columns.take(range(each.start, each.stop)), shape=shape, name=each.name)
    opset = max((each.version for each in proto.opset_import if each.domain in DOMAINS[:2]), default=0)
    obstacles = list(half_precision(proto.graph, nodes))
    for node in nodes:
        op, value = node.op_type, None
        known = node.domain in DOMAINS and (op in OPERATORS or op in ON_CONSTANTS)
        operands = [values.get(name, ...) for name in node.input]
        if known and any(each is ... for each in operands):
            # Behind an obstacle, only constants can tell of another.
            if obstacles and not _refused_anywhere(op, operands, _attributes(node)):
                continue
        elif known and all(each is None or isinstance(each, np.ndarray) for each in operands):
            value = evaluate_constant(proto, node, operands)
        elif known:
            attributes = _attributes(node) | {"opset": opset, "batch": inputs[0].batch}
            with explained(f"advcli cannot follow the operator {op}"), np.errstate(all="ignore"):
                value = apply_operator(op, operands, attributes, preprocessing)
        if value is None:
            obstacles.append(obstacle_at(node, known=known))
            continue
        values[node.output[0]] = replace(value, name=node.output[0]) if isinstance(value, Tensor) else value
        if op == "LinearClassifier" and _attributes(node).get("post_transform", b"NONE") == b"NONE":
            values[node.output[1]] = values[node.output[0]].scores
    if obstacles:
        raise cannot_handle(obstacles)
    return values


def _refused_anywhere(op: str, operands: list[Any], attributes: Attributes) -> bool:
    match op, operands:
        case "Conv", [_, np.ndarray() as kernels, *_]:
            return bool(kernels[0, 0].size > 1)
        case "Dropout", [_, _, np.ndarray() as training]:
            return bool(training)
    return bool(attributes.get("training_mode")) or attributes.get("kernel_type", b"LINEAR") != b"LINEAR"


def _choice(value: Any) -> Choice:
    scores = value.scores if isinstance(value, Choice | Ranking) else value
    if not isinstance(scores, Tensor) or scores.cast_to_integers:
        raise unsupported("the model's output is neither scores nor a label")
    if steps := list(unfinished_steps(scores)):
        raise cannot_handle(
            [Obstacle(f"the operator {step} outside an activation that it knows") for step in steps[::-1]]
        )
    return value if isinstance(value, Choice) else implied_choice(scores)


def _attributes(node: onnx.NodeProto) -> Attributes:
    attributes: Attributes = {"outputs": list(node.output)}
    for each in node.attribute:
        attributes[each.name] = [text.decode() for text in each.strings] or helper.get_attribute_value(each)
    return attributes


def _precision(nodes: list[onnx.NodeProto], inputs: list[GraphInput]) -> float:
    types = {each.type for each in inputs} | {_attributes(node)["to"] for node in nodes if node.op_type == "Cast"}
    single = TensorProto.FLOAT in types or any(node.op_type in FLOAT32_OPERATORS for node in nodes)
    return SINGLE_PRECISION if single else DOUBLE_PRECISION
