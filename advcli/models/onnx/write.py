"""A trained model as an ONNX graph, in float64: a folded scaler loses a large column's digits in float32."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from advcli.models.activations.relu import LeakyRelu
from advcli.models.encoding import ColumnEncoding, Model
from advcli.models.spellings import gap_category, known_spellings, parsed_labels, parsed_values

OPSETS = {"": 17, "ai.onnx.ml": 1}
IR_VERSION = 8  # The one that came with opset 17, so that older runtimes read the file.


@dataclass
class GraphBuilder:
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)

    def input(self, name: str, kind: int, width: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"advcli/constant_{len(self.constants)}"))
        return str(self.constants[-1].name)

    def apply(self, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"advcli/{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output


def to_onnx(model: Model) -> onnx.ModelProto:
    """One input `x`, or one for each column if any holds text. The outputs are `label` and `scores`."""
    graph = GraphBuilder()
    encoding = model.encoding
    columns = encoding.columns
    outputs = ["label", "scores"]
    if all(column.number for column in columns):
        x = _numbers(graph, "x", columns)
    else:
        parts = [_numbers(graph, each.name, [each]) if each.number else _indicators(graph, each) for each in columns]
        x = graph.apply("Concat", *filter(None, parts), axis=1)
        while {column.name for column in columns}.intersection(outputs):
            outputs = [f"output_{name}" for name in outputs]
    for depth, layer in enumerate(model.network.astype(np.float64).layers):
        weight = layer.weight if depth else layer.weight[_first_layer_rows(columns)]
        x = graph.apply("Gemm", x, graph.constant(weight), graph.constant(layer.bias))
        if layer.activation:
            x = _activation(graph, str(layer.activation), x)
    graph.apply("Identity", x, output=outputs[1])
    labels = parsed_labels(encoding.classes)
    if labels.dtype.kind == "f":  # A reader knows the label from the scores by its type.
        labels = labels.astype(int) if np.all(labels % 1 == 0) else np.array(encoding.classes, object)
    graph.apply("Gather", graph.constant(labels), graph.apply("ArgMax", x, axis=1, keepdims=0), output=outputs[0])
    results = [
        helper.make_tensor_value_info(outputs[0], helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
        helper.make_tensor_value_info(outputs[1], TensorProto.DOUBLE, ["rows", len(labels)]),
    ]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "advcli", graph.inputs, results, graph.constants),
        producer_name="advcli",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(domain, version) for domain, version in OPSETS.items()],
    )
    names = [column.name for column in columns] if encoding.named else None
    helper.set_model_props(proto, {"advcli.columns": json.dumps(names)})
    return proto


def _activation(graph: GraphBuilder, name: str, x: str) -> str:
    """Older releases of onnxruntime have neither LeakyRelu nor Erf in float64."""
    if name == "leaky_relu":
        return graph.apply("Max", x, graph.apply("Mul", x, graph.constant(LeakyRelu().leak)))
    if name == "gelu":
        single = graph.apply("Cast", graph.apply("Mul", x, graph.constant(0.5**0.5)), to=TensorProto.FLOAT)
        erf = graph.apply("Cast", graph.apply("Erf", single), to=TensorProto.DOUBLE)
        half = graph.apply("Mul", x, graph.constant(0.5))
        return graph.apply("Mul", half, graph.apply("Add", erf, graph.constant(1.0)))
    return graph.apply(name.capitalize(), x)


def _numbers(graph: GraphBuilder, name: str, columns: Sequence[ColumnEncoding]) -> str:
    x = graph.input(name, TensorProto.DOUBLE, len(columns))
    if any(column.fill is None for column in columns):
        return x
    return graph.apply("Where", graph.apply("IsNaN", x), graph.constant(np.array([c.fill for c in columns], float)), x)


def _indicators(graph: GraphBuilder, column: ColumnEncoding) -> str:
    text = graph.input(column.name, TensorProto.STRING, 1)
    if not column.categories:
        return ""
    flags = graph.apply("OneHotEncoder", text, domain="ai.onnx.ml", cats_strings=list(_strings(column)), zeros=1)
    return graph.apply("Cast", graph.apply("Flatten", flags), to=TensorProto.DOUBLE)


def _strings(column: ColumnEncoding) -> dict[str, int]:
    """The category of each string that a cell may arrive as: as written, or as what pandas made of it."""
    strings = {}
    for value, position in parsed_values(column).items():
        strings[str(value)] = strings[str(float(value))] = position
    if (gap := gap_category(column)) is not None:
        strings["nan"] = gap
    return strings | known_spellings(column)


def _first_layer_rows(columns: Sequence[ColumnEncoding]) -> list[int]:
    """The network's input for each of the graph's, which has one for every string of a category."""
    rows, start = [], 0
    for column in columns:
        rows += [start] if column.number else [start + position for position in _strings(column).values()]
        start += len(column.features)
    return rows
