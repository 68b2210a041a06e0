"""A graph's inputs, and the model's columns that they take."""

import json
import math
import re
from dataclasses import dataclass

import onnx

from advcli.data.dataset import Dataset, fold, listed
from advcli.errors import InputError


@dataclass(frozen=True)
class GraphInput:
    """It takes the model's columns from `start` on, in rows of this `shape`, `batch` rows at a time (0 for any)."""

    name: str
    type: int
    batch: int
    shape: tuple[int, ...]
    start: int
    batched: bool = True  # Or it has no axis for the rows, and takes one.

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


def graph_inputs(graph: onnx.GraphProto, dataset: Dataset) -> list[GraphInput]:
    constants = {tensor.name for tensor in graph.initializer}
    inputs: list[GraphInput] = []
    fed = [each for each in graph.input if each.name not in constants]
    for each in fed:
        stated = each.type.tensor_type
        batch, *shape = [size.dim_value for size in stated.shape.dim] or [0, 0]
        if len(fed) == 1 and batch > 1 and (not shape or batch * math.prod(shape) == len(dataset.columns)):
            inputs.append(GraphInput(each.name, stated.elem_type, 1, (batch, *shape), start=0, batched=False))
            continue
        if shape == [0]:
            shape = [len(dataset.columns)]
        if min(shape, default=1) < 1:
            raise InputError(f"the input `{each.name}` has no fixed size", tip="only its first axis may vary")
        start = inputs[-1].stop if inputs else 0
        inputs.append(GraphInput(each.name, stated.elem_type, max(batch, 0), tuple(shape), start))
    model_axes = [size for size in inputs[0].shape if size > 1]
    data_axes = [size for size in dataset.image_shape or () if size > 1]
    if len(model_axes) > 1 and len(data_axes) > 1 and model_axes != data_axes:
        raise InputError(
            f"the model takes images of shape {inputs[0].shape}, but the data's have shape {dataset.image_shape}",
            tip="save the data with its axes in the model's order",
        )
    return inputs


def column_names(proto: onnx.ModelProto, inputs: list[GraphInput], dataset: Dataset) -> list[str] | None:
    """The names of the model's columns, if the file says them."""
    for entry in proto.metadata_props:
        if entry.key == "advcli.columns":
            stated: list[str] | None = json.loads(entry.value)
            return stated
    if len(inputs) == 1:
        return None
    if inputs[-1].stop != len(inputs):
        raise InputError(
            f"the model has the inputs {listed([each.name for each in inputs])}, and they are not one for each column",
            tip="export it with one input. A Keras model with a Normalization layer keeps its mean only by this route: "
            '`model.export("saved")`, then `python -m tf2onnx.convert --saved-model saved --output model.onnx`',
        )
    # skl2onnx turns a column's name into an identifier.
    plain = {fold(name) for name in dataset.columns}
    spelt = {_identifier(name): name for name in dataset.columns}
    return [each.name if fold(each.name) in plain else spelt.get(_identifier(each.name), each.name) for each in inputs]


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name.strip()).strip("_").casefold()
