"""Bringing in a model that was trained elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError, require
from advcli.models.encoding import Encoded, Model, encode
from advcli.models.limits import check_bytes, explained, located
from advcli.models.matching import match_classes, match_key
from advcli.models.normalize import Normalization
from advcli.models.npz import check_model, from_npz
from advcli.models.sklearn.files import open_pickle, open_skops
from advcli.models.verify import ImportedModel, verify
from advcli.spec.model import FileSpec, NormalizeSpec


@dataclass(frozen=True)
class LoadedModel:
    """A model that is known to fit the data, and the test rows as it takes them."""

    model: Model
    test: Encoded


def load_model(spec: FileSpec, dataset: Dataset, *, trust_pickle: bool) -> LoadedModel:
    """The name's ending chooses the reader. Only `open_pickle` ever unpickles, so no name gets a pickle run."""
    path = spec.path
    with located(str(path)):
        _check_file(path)
        match path.suffix.lower():
            case ".npz":
                model = _relabelled(from_npz(path.read_bytes()), spec.classes, labelled=True)
                if spec.normalize:
                    count = len(model.encoding.columns)
                    model = Normalization.of(spec.normalize, count, dataset.image_shape).fold_into(model)
                return LoadedModel(model, encode(model.encoding, dataset, "test"))
            case ".onnx":
                require("onnx", "onnx")
                from advcli.models.onnx.read import read_onnx

                return _verified(read_onnx(path, dataset), dataset, spec.classes, spec.normalize)
            case ".skops":
                estimator = open_skops(path, trust_pickle)
            case _:
                estimator = open_pickle(path, trust_pickle)
        return load_estimator(estimator, dataset, spec.classes, spec.normalize)


def load_estimator(
    estimator: Any, dataset: Dataset, classes: Sequence[object] | None = None, normalize: NormalizeSpec | None = None
) -> LoadedModel:
    """Read a fitted scikit-learn estimator. `classes` renames its labels, in the order of its `classes_`."""
    from advcli.models.sklearn.read import read_estimator

    return _verified(read_estimator(estimator, dataset), dataset, classes, normalize)


def read_npz(path: Path) -> Model:
    _check_file(path)
    return from_npz(path.read_bytes())


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("there is no such model file", tip="a model is `logistic`, `mlp` or the path of a file")
    with explained("the file cannot be read"), path.open("rb"):
        check_bytes(path.stat().st_size)


def _verified(
    imported: ImportedModel, dataset: Dataset, classes: Sequence[object] | None, normalize: NormalizeSpec | None
) -> LoadedModel:
    if normalize:
        imported = _normalised(imported, normalize, dataset)
    model = _relabelled(imported.model, classes, labelled=imported.labelled)
    check_model(model)
    # Every label counts, not only the test rows': among 1 and 2, output 1 of two is surely not class 1.
    if classes is None and not imported.labelled and np.any(match_classes(model.encoding.classes, dataset) < 0):
        raise InputError(
            f"the model does not say which of the labels {listed(dataset.classes)} "
            f"each of its {model.network.outputs} classes is",
            tip="list the labels in the order of its outputs: `model: {path: ..., classes: [...]}`",
        )
    test = encode(model.encoding, dataset, "test")
    verify(imported, dataset, test.x)
    return LoadedModel(model, test)


def _normalised(imported: ImportedModel, spec: NormalizeSpec, dataset: Dataset) -> ImportedModel:
    """Our reading takes the rows as they are, and the original is given normalised ones."""
    normalization = Normalization.of(spec, len(imported.model.encoding.columns), dataset.image_shape or imported.shape)
    return replace(
        imported,
        model=normalization.fold_into(imported.model),
        predict=lambda rows: imported.predict(replace(rows, numbers=normalization.apply(rows.numbers))),
    )


def _relabelled(model: Model, classes: Sequence[object] | None, *, labelled: bool) -> Model:
    if classes is None:
        return model
    own, given = model.encoding.classes, tuple(map(str, classes))
    own_keys, keys = list(map(match_key, own)), list(map(match_key, given))
    if len(given) != len(own) or len(set(keys)) != len(own):
        raise InputError(f"`classes` must give {len(own)} different labels, one for each of the model's classes")
    if labelled and keys != own_keys and set(keys) == set(own_keys):
        raise InputError(
            f"`classes` contradicts the model, whose own labels are in the order {listed(own)}", tip="leave it out"
        )
    return replace(model, encoding=replace(model.encoding, classes=given))
