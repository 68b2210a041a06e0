"""The files that make up a model."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from advcli.errors import InputError
from advcli.models.limits import MAX_BYTES, explained

if TYPE_CHECKING:
    from onnx import GraphProto, TensorProto


def model_files(path: Path) -> tuple[Path, ...]:
    """The file, then the side files that hold its weights. What is wrong with a file is left for its loader to say."""
    if path.suffix.lower() == ".onnx":
        with suppress(InputError), explained("unreadable"):
            # A tensor names its side file under the key "location", so a file without that word has none.
            if path.stat().st_size <= MAX_BYTES and b"location" in (data := path.read_bytes()):
                import onnx

                return (path, *side_files(onnx.load_from_string(data).graph, path.parent))
    return (path,)


def side_files(graph: "GraphProto", folder: Path) -> list[Path]:
    names = {entry.value for tensor in tensors(graph) for entry in tensor.external_data if entry.key == "location"}
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"the model's weights are in `{name}`, outside its own folder")
        if not (folder / name).is_file():
            raise InputError(f"the model's weights are in `{name}`, which is missing", tip="copy it beside the model")
    return [folder / name for name in sorted(names)]


def tensors(graph: "GraphProto") -> Iterator["TensorProto"]:
    yield from graph.initializer
    yield from (attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t"))
