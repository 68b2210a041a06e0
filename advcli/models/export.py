"""Handing a trained model back in a format that other programs read."""

import io
import os
import tempfile
from pathlib import Path
from typing import get_args

from advcli.errors import Fault, InputError, located, require
from advcli.models.encoding import Model
from advcli.models.load import read_npz_model
from advcli.spec.model import TrainableActivation
from advcli.store.swap import write_new


def export_model(source: Path, out: Path) -> None:
    """Write the .npz model `source` as the .onnx, .skops or .joblib file `out`, whole or not at all."""
    if out.suffix.lower() not in (".onnx", ".skops", ".joblib"):
        raise InputError("the name must end in .onnx, .skops or .joblib", str(out))
    if os.path.lexists(out):
        raise _exists(out)
    if not out.parent.is_dir():
        raise InputError("its folder does not exist", str(out))
    with located(str(source)):
        model = read_npz_model(source)
        _check_trained_here(model)
        data = _serialised(model, out.suffix.lower())
    try:
        with tempfile.TemporaryDirectory(prefix=".advcli-", dir=out.parent) as folder:
            draft = Path(folder) / out.name
            write_new(draft, data)
            _publish(draft, out)
    except FileExistsError as error:
        raise _exists(out) from error
    except PermissionError as error:
        raise InputError("its folder cannot be written to", str(out)) from error
    except OSError as error:
        raise Fault(f"{out}: could not be written ({error.strerror})") from error


def _publish(draft: Path, out: Path) -> None:
    try:
        os.link(draft, out)  # Unlike a rename, it fails if the name has been taken meanwhile.
    except OSError:
        # FAT and some shared folders have no links. Claiming the name first is as safe for other files.
        out.touch(exist_ok=False)
        draft.replace(out)


def _exists(out: Path) -> InputError:
    return InputError("this file exists, and advcli will not replace it", str(out), "remove it, or choose another name")


def _check_trained_here(model: Model) -> None:
    *hidden, last = model.network.layers
    columns = model.encoding.columns
    plain = all(not (each.flag or each.strict or (each.number and each.categories)) for each in columns)
    activations = {layer.activation for layer in hidden}
    if not plain or last.activation or len(activations) > 1 or not activations <= set(get_args(TrainableActivation)):
        raise InputError("only models that advcli trained can be exported", tip="they are in a result folder's models/")


def _serialised(model: Model, ending: str) -> bytes:
    if ending == ".onnx":
        require("onnx", "onnx")
        from advcli.models.onnx.write import to_onnx

        return bytes(to_onnx(model).SerializeToString())
    from advcli.models.sklearn.write import to_estimator

    if ending == ".skops":
        return bytes(require("skops.io", "skops").dumps(to_estimator(model)))
    import joblib

    file = io.BytesIO()
    joblib.dump(to_estimator(model), file)
    return file.getvalue()
