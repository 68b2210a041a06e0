"""advcli's own model file: arrays and one JSON description, with no pickle."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advcli.errors import InputError
from advcli.models.activations import ACTIVATIONS
from advcli.models.encoding import Column, Encoding, Model
from advcli.models.limits import check_archive, check_weights, explained
from advcli.models.network import Layer, Network

FORMAT = 1


def to_npz(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    layers = model.network.layers
    description = asdict(model.encoding) | {"activations": [layer.activation for layer in layers]}
    arrays = {"format": np.array(FORMAT), "description": np.frombuffer(json.dumps(description).encode(), np.uint8)}
    for depth, layer in enumerate(layers):
        arrays[f"weight_{depth}"] = np.ascontiguousarray(layer.weight)
        arrays[f"bias_{depth}"] = np.ascontiguousarray(layer.bias)
    return pack(arrays)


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
            if int(arrays["format"]) != FORMAT:
                raise InputError(
                    f"this model has format {int(arrays['format'])}, and this advcli reads format {FORMAT}",
                    tip="use the version of advcli that wrote it, or train it again",
                )
            description = json.loads(arrays["description"].tobytes())
            layers = tuple(
                Layer(arrays[f"weight_{depth}"], arrays[f"bias_{depth}"], activation)
                for depth, activation in enumerate(description["activations"])
            )
        columns = tuple(
            Column(**each | {key: tuple(each.get(key, ())) for key in ("categories", "spellings")})
            for each in description["columns"]
        )
        model = Model(Encoding(columns, tuple(description["classes"]), description["named"]), Network(layers))
        check_model(model)
    return model


def check_model(model: Model) -> None:
    """Refuse a model that is too large, whose parts do not fit together, or that holds a NaN."""
    encoding, layers = model.encoding, model.network.layers
    check_weights(model.network.size)
    widths = [len(encoding.features), *(layer.bias.size for layer in layers)]
    names = [*encoding.classes]
    for column in encoding.columns:
        names += [column.name, *column.categories, *column.spellings]
    fitting = all(
        (layer.weight.shape, layer.bias.shape) == ((inputs, outputs), (outputs,))
        and layer.weight.dtype.kind == layer.bias.dtype.kind == "f"
        and (layer.activation in ACTIVATIONS or (layer.activation is None and layer is layers[-1]))
        for layer, inputs, outputs in zip(layers, widths, widths[1:], strict=False)
    )
    if not (fitting and widths[-1] == len(encoding.classes) >= 2 and all(isinstance(name, str) for name in names)):
        raise InputError("the model's layers, columns and labels do not fit together")
    fills = [column.fill for column in encoding.columns if column.fill is not None]
    if not all(np.isfinite(array).all() for layer in layers for array in (layer.weight, layer.bias, fills)):
        raise InputError("the model holds a NaN or an infinity", tip="its training may have diverged")
