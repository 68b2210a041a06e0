"""Reading an ONNX chain of dense layers."""

import json
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from advcli.arrays import Flags, Floats
from advcli.data.dataset import Dataset, fold, listed
from advcli.errors import InputError
from advcli.models.activations import ACTIVATIONS
from advcli.models.affine import Sheet, Stage, blank_sheet, unsupported
from advcli.models.files import side_files, tensors
from advcli.models.limits import check_bytes, check_weights, explained
from advcli.models.onnx_ops import follow
from advcli.models.onnx_run import Port, evaluate_constant, runner
from advcli.models.onnx_values import Choice, Ranking, Tensor
from advcli.models.verify import Source, Table

LABELS = (TensorProto.INT32, TensorProto.INT64, TensorProto.STRING, TensorProto.BOOL)
SINGLE_PRECISION = ("Scaler", "LinearClassifier", "Imputer")


@dataclass(frozen=True)
class Logits:
    """The stages that give a model's logits, which are `sign` * (the graph's tensor `name` - `shift`)."""

    stages: tuple[Stage, ...]
    name: str
    sign: float = 1.0
    shift: float = 0.0


def read_onnx(path: Path, dataset: Dataset) -> Source:
    with explained("this is not a whole ONNX model"):
        proto = _open(path)
        output = _prediction(proto.graph)
        nodes = _ancestors(proto.graph, output)
        ports, sheet = _ports(proto, dataset)
        value = _trace(proto, nodes, ports, sheet)[output]
        choice = value if isinstance(value, Choice) else _highest(value)
        logits = _logits(choice)
        model = sheet.model(logits.stages, [str(label) for label in choice.labels])
        run = runner(proto, nodes, ports, [output, logits.name, choice.scores.name])

    def predict(table: Table) -> tuple[Flags, Floats]:
        last, scores, ranked = run(table)
        scores = logits.sign * (scores[:, -logits.stages[-1][0].width :].astype(float) - logits.shift)
        if isinstance(value, Choice):
            chosen = last == choice.labels
            if ranked.shape == chosen.shape:  # ArgMax hides a tie, by taking the first.
                chosen |= ranked == np.take_along_axis(ranked, chosen.argmax(axis=1, keepdims=True), axis=1)
            return chosen, scores
        if last.shape[1] == 1:
            last = np.c_[np.full(len(last), choice.threshold), last]
        return last == last.max(axis=1, keepdims=True), scores

    precision = _precision(nodes, ports)
    return Source(model, predict, sheet.spellings, precision, labelled=choice.labelled, shape=ports[0].sizes)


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
    outputs = [each.name for each in graph.output if each.type.tensor_type.elem_type in LABELS]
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


def _ports(proto: onnx.ModelProto, dataset: Dataset) -> tuple[list[Port], Sheet]:
    constants = {tensor.name for tensor in proto.graph.initializer}
    ports: list[Port] = []
    for each in proto.graph.input:
        if each.name not in constants:
            batch, *sizes = [size.dim_value for size in each.type.tensor_type.shape.dim] or [0, 0]
            if sizes == [0]:
                sizes = [len(dataset.columns)]
            if min(sizes, default=1) < 1:
                raise InputError(f"the input `{each.name}` has no fixed size", tip="only its first axis may vary")
            start = ports[-1].stop if ports else 0
            ports.append(Port(each.name, each.type.tensor_type.elem_type, max(batch, 0), tuple(sizes), start))
    count = ports[-1].stop
    ours, theirs = ([size for size in shape if size > 1] for shape in (dataset.image_shape or (), ports[0].sizes))
    if len(ours) > 1 and len(theirs) > 1 and ours != theirs:
        raise InputError(
            f"the model takes images of shape {ports[0].sizes}, but the data's have shape {dataset.image_shape}",
            tip="save the data with its axes in the model's order",
        )
    stated = {entry.key: entry.value for entry in proto.metadata_props}
    if "advcli.columns" in stated:
        return ports, blank_sheet(count, json.loads(stated["advcli.columns"]))
    if len(ports) == 1:
        return ports, blank_sheet(count, None)
    if count != len(ports):
        raise unsupported("the model has several inputs, and they are not one for each column")
    # skl2onnx turns a column's name into an identifier.
    plain = {fold(name) for name in dataset.columns}
    spelt = {_identifier(name): name for name in dataset.columns}
    names = [port.name if fold(port.name) in plain else spelt.get(_identifier(port.name), port.name) for port in ports]
    return ports, blank_sheet(count, names)


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name.strip()).strip("_").casefold()


def _trace(proto: onnx.ModelProto, nodes: list[onnx.NodeProto], ports: list[Port], sheet: Sheet) -> dict[str, Any]:
    values: dict[str, Any] = {"": None} | {each.name: numpy_helper.to_array(each) for each in proto.graph.initializer}
    start = sheet.start()
    for port in ports:
        if helper.tensor_dtype_to_np_dtype(port.type).kind in "iub":
            sheet.integer_columns.update(range(port.start, port.stop))
        values[port.name] = Tensor(start.take(range(port.start, port.stop)), (1, *port.sizes), name=port.name)
    for node in nodes:
        op, value = node.op_type, None
        if node.domain in ("", "ai.onnx", "ai.onnx.ml") and all(name in values for name in node.input):
            inputs = [values[name] for name in node.input]
            if all(each is None or isinstance(each, np.ndarray) for each in inputs):
                value = evaluate_constant(proto, node, inputs)
            else:
                with explained(f"advcli cannot follow the operator {op}"), np.errstate(all="ignore"):
                    value = follow(op, inputs, _options(node), sheet, ports[0].batch)
        if value is None:
            raise unsupported(f"advcli cannot handle the operator {op} that gives `{node.output[0]}`")
        values[node.output[0]] = replace(value, name=node.output[0]) if isinstance(value, Tensor) else value
    return values


def _options(node: onnx.NodeProto) -> dict[str, Any]:
    options: dict[str, Any] = {"outputs": list(node.output)}
    for each in node.attribute:
        options[each.name] = [text.decode() for text in each.strings] or helper.get_attribute_value(each)
    return options


def _highest(value: Any) -> Choice:
    """The choice that an output of scores implies. One output must be plainly a logit or plainly its sigmoid."""
    scores = value.scores if isinstance(value, Ranking) else value
    if not isinstance(scores, Tensor) or scores.rounded:
        raise unsupported("the model's output is neither scores nor a label")
    if scores.mix.width > 1:
        return Choice(scores, np.arange(scores.mix.width))
    if not scores.stages:
        return Choice(scores, np.arange(2))
    before, activation = scores.stages[-1]
    if scores.fresh and activation == "sigmoid":
        return Choice(scores, np.arange(2), threshold=0.5)
    # A logit takes both signs. A probability read as one would look like a model that never changes its mind.
    ends = scores.mix.dense(before.width) * ACTIVATIONS[activation or ""].forward(np.array([-1e100, 1e100]))
    if before.width > 1 and ends.min(axis=1).sum() < -scores.mix.bias[0] < ends.max(axis=1).sum():
        return Choice(scores, np.arange(2))
    raise InputError(
        "the model has one output that is neither a logit nor its sigmoid, so where its classes part is unknown",
        tip="export it with the logit as its output",
    )


def _logits(choice: Choice) -> Logits:
    """Leave out a last sigmoid: it changes no prediction, but would saturate and hide that a model is linear."""
    scores = choice.scores
    mix, stages = scores.mix, scores.stages
    if stages and stages[-1][1] == "sigmoid":
        before = stages[-1][0]
        if scores.fresh and mix.width > 1:
            return Logits((*stages[:-1], (before, None)), scores.activated)
        if before.width == 1 and mix.width <= 2:
            # The second class wins where slope * sigmoid(z) + offset > 0.
            contrast = [-1.0, 1.0][-mix.width :]
            slope, offset = float(mix.dense(1)[0] @ contrast), float(mix.bias @ contrast) - choice.threshold
            if slope and 0 < (level := -offset / slope) < 1:
                sign, shift = math.copysign(1, slope), math.log(level / (1 - level))
                return Logits((*stages[:-1], (before.plus(-shift).times(sign), None)), scores.activated, sign, shift)
    if scores.fresh and mix.width > 1:
        return Logits(stages, scores.name)
    return Logits((*stages, (mix.plus(-choice.threshold), None)), scores.name, shift=choice.threshold)


def _precision(nodes: list[onnx.NodeProto], ports: list[Port]) -> float:
    types = {port.type for port in ports} | {_options(node)["to"] for node in nodes if node.op_type == "Cast"}
    single = TensorProto.FLOAT in types or any(node.op_type in SINGLE_PRECISION for node in nodes)
    return float(np.finfo(np.float32).eps) if single else 1e-13
