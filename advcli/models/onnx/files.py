"""The files that make up a model."""

import gzip
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from advcli.errors import InputError
from advcli.models.limits import check_bytes, check_stream, check_weights, explained
from advcli.spec.model import ONNX_ENDINGS

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, TensorProto

STORED_WEIGHTS = re.compile(r".*\.onnx[._]data|(.*--)?[0-9a-f]{30,}(\..*)?")
"""Where a link may lead out of the model's folder: to a side file, or to a file that DVC, git-annex or Hugging Face's
cache has named by its hash. Otherwise a stranger's model could take any of the user's files for its weights."""


def is_onnx(path: Path) -> bool:
    return path.name.lower().endswith(ONNX_ENDINGS)


def model_files(path: Path) -> tuple[Path, ...]:
    """The file, then the side files that hold its weights. What is wrong with a file is left for its loader to say."""
    if is_onnx(path):
        with suppress(InputError), explained("unreadable"):
            # A tensor names its side file under the key "location", so a file without that word has none.
            if b"location" in (data := _unpacked(path)):
                import onnx

                return (path, *_side_files(onnx.load_from_string(data).graph, path.parent))
    return (path,)


def open_onnx(path: Path) -> ModelProto:
    """The model with all of its weights."""
    import onnx

    proto = onnx.load_from_string(_unpacked(path))
    if not proto.graph.node:
        raise InputError("this is not an ONNX model: it has no operators")
    # Only matrices count: a model at the limit has its biases besides.
    check_weights(sum(math.prod(tensor.dims) for tensor in _tensors(proto.graph) if len(tensor.dims) > 1))
    check_bytes(sum(file.stat().st_size for file in _side_files(proto.graph, path.parent)))
    outside = [tensor for tensor in _tensors(proto.graph) if tensor.data_location == onnx.TensorProto.EXTERNAL]
    sizes = [math.prod(each.dims) * onnx.helper.tensor_dtype_to_np_dtype(each.data_type).itemsize for each in outside]
    check_bytes(sum(map(abs, sizes)))
    for tensor, size in zip(outside, sizes, strict=True):
        place = {entry.key: entry.value for entry in tensor.external_data}
        with (path.parent / place["location"]).open("rb") as file:
            file.seek(int(place.get("offset", 0)))
            tensor.raw_data = file.read(abs(size))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return proto


def _unpacked(path: Path) -> bytes:
    check_bytes(path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as stream:
        check_stream(stream)
        stream.seek(0)
        return stream.read()


def _side_files(graph: GraphProto, folder: Path) -> list[Path]:
    names = {entry.value for tensor in _tensors(graph) for entry in tensor.external_data if entry.key == "location"}
    for name in names:
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"the model's weights are in `{name}`, outside its own folder")
        if not (folder / name).is_file():
            raise InputError(f"the model's weights are in `{name}`, which is missing", tip="copy it beside the model")
        target = (folder / name).resolve()
        if not (target.is_relative_to(folder.resolve()) or STORED_WEIGHTS.fullmatch(target.name)):
            message = f"the model's weights are in `{name}`, a link to `{target}`, outside its own folder"
            raise InputError(message, tip="if that file holds them, put a copy in the link's place")
    return [folder / name for name in sorted(names)]


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    yield from (attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t"))
