"""advcli's own model file: arrays and one JSON description, with no pickle."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.arrays import Floats
from advcli.digests import digest
from advcli.errors import InputError
from advcli.models.activations import ACTIVATIONS
from advcli.models.encoding import ColumnEncoding, Encoding, Model
from advcli.models.limits import check_archive, check_weights, explained
from advcli.models.network import Layer, Network

MODEL_FORMAT = 2


def to_npz(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    layers = model.network.layers
    description = {
        "columns": [asdict(column) for column in model.encoding.columns],
        "classes": model.encoding.classes,
        "named": model.encoding.named,
        "activations": [layer.activation for layer in layers],
    }
    text = json.dumps(description, default=_settings)
    arrays = {"format": np.array(MODEL_FORMAT), "description": np.frombuffer(text.encode(), np.uint8)}
    for depth, layer in enumerate(layers):
        arrays[f"weight_{depth}"] = np.ascontiguousarray(layer.weight)
        arrays[f"bias_{depth}"] = np.ascontiguousarray(layer.bias)
    return pack(arrays)


def model_digest(model: Model, x: Floats) -> str:
    """A step that advcli only runs is known by what it gives on `x`, the test rows, to float32's precision."""
    parts: list[str | bytes] = [to_npz(model)]
    for each in model.encoding.derived:
        function = x[:, each.inputs].astype(np.float32) if each.opaque else each.function
        parts.append(json.dumps([each.reads, each.weight, each.bias, function], default=_settings))
    return digest(*parts)


def _settings(part: Any) -> Any:
    """A loaded model's own functions and their parts, for its digest. No such model is saved."""
    if hasattr(part, "toarray"):
        return part.toarray()
    if isinstance(part, np.ndarray | np.generic):
        return part.tolist()
    if isinstance(part, partial):
        return [part.func, part.args]
    return getattr(part, "__name__", None) or getattr(part, "__dict__", None) or str(part)


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """An .npz file whose bytes depend only on the arrays."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # A bare ZipInfo is dated 1980, so the clock leaves no trace.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=array.nbytes > 1 << 30) as member:
                np.save(member, array, allow_pickle=False)
    return file.getvalue()


def from_npz(data: bytes) -> Model:
    with explained("this is not a whole .npz model", "an .npz model is a file from a result folder's models/"):
        check_archive(file := io.BytesIO(data))
        with np.load(file, allow_pickle=False) as arrays:
            if int(arrays["format"]) > MODEL_FORMAT:
                raise InputError(
                    f"this model has format {int(arrays['format'])}, and this advcli reads up to format {MODEL_FORMAT}",
                    tip="upgrade advcli, or train the model again",
                )
            description = json.loads(arrays["description"].tobytes())
            layers = tuple(
                Layer(arrays[f"weight_{depth}"], arrays[f"bias_{depth}"], activation)
                for depth, activation in enumerate(description["activations"])
            )
        columns = tuple(map(_restored, description["columns"]))
        model = Model(Encoding(columns, tuple(description["classes"]), description["named"]), Network(layers))
        check_model(model)
    return model


def _restored(stored: Mapping[str, Any]) -> ColumnEncoding:
    """Format 1 has no `spellings`, and its name for `case_sensitive` is `fussy`."""
    fields = {"case_sensitive" if name == "fussy" else name: value for name, value in stored.items()}
    fields["categories"] = tuple(fields["categories"])
    fields["spellings"] = tuple(fields.get("spellings", ()))
    return ColumnEncoding(**fields)


def check_model(model: Model) -> None:
    """Refuse a model that is too large, whose parts do not fit together, or that holds a NaN."""
    encoding, layers = model.encoding, model.network.layers
    check_weights(model.network.size)
    widths = [len(encoding.features), *(layer.bias.size for layer in layers)]
    names = [*encoding.classes]
    for column in encoding.columns:
        names += [column.name, *column.categories, *column.spellings]
    shapes_fit = all(
        layer.weight.shape == (inputs, outputs) and layer.bias.shape == (outputs,)
        for layer, (inputs, outputs) in zip(layers, pairwise(widths), strict=True)
    )
    types_fit = all(layer.weight.dtype.kind == layer.bias.dtype.kind == "f" for layer in layers)
    *hidden, last = (layer.activation for layer in layers)
    activations_fit = all(map(_is_activation, hidden)) and (last is None or _is_activation(last))
    labels_fit = widths[-1] == len(encoding.classes) >= 2 and all(isinstance(name, str) for name in names)
    if not (shapes_fit and types_fit and activations_fit and labels_fit):
        raise InputError("the model's layers, columns and labels do not fit together")
    fills = [column.fill for column in encoding.columns if column.fill is not None]
    if not all(np.isfinite(array).all() for layer in layers for array in (layer.weight, layer.bias, fills)):
        raise InputError("the model holds a NaN or an infinity", tip="its training may have diverged")


def _is_activation(activation: object) -> bool:
    return activation in ACTIVATIONS if isinstance(activation, str) else hasattr(activation, "lines")
