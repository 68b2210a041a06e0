"""Bringing in a model that was trained elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError, require
from advcli.models.encoding import Model, encode
from advcli.models.limits import check_bytes, explained, located
from advcli.models.matching import key, match_classes
from advcli.models.normalize import Normalization
from advcli.models.npz import check_model, from_npz
from advcli.models.saved import open_pickle, open_skops
from advcli.models.verify import Source, verify
from advcli.spec.schema import FileSpec, NormalizeSpec


def load_model(spec: FileSpec, dataset: Dataset, *, trust_pickle: bool) -> Model:
    """The name's ending chooses the reader. Only `open_pickle` ever unpickles, so no name gets a pickle run."""
    path = spec.path
    with located(str(path)):
        match path.suffix.lower():
            case ".npz":
                model = _relabelled(read_npz(path), spec.classes)
                if spec.normalize:
                    count = len(model.encoding.columns)
                    model = Normalization.of(spec.normalize, count, dataset.image_shape).fold_into(model)
                encode(model.encoding, dataset, "test")  # For its errors, which belong under this file's name.
                return model
            case ".onnx":
                _check_file(path)
                require("onnx", "onnx")
                from advcli.models.from_onnx import read_onnx

                return _checked(read_onnx(path, dataset), dataset, spec.classes, spec.normalize)
            case ending:
                _check_file(path)
                opener = open_skops if ending == ".skops" else open_pickle
                return adopt(opener(path, trust_pickle), dataset, spec.classes, spec.normalize)


def adopt(
    estimator: Any, dataset: Dataset, classes: Sequence[object] | None = None, normalize: NormalizeSpec | None = None
) -> Model:
    """Read a fitted scikit-learn estimator. `classes` renames its labels, in the order of its `classes_`."""
    from advcli.models.from_sklearn import read_estimator

    return _checked(read_estimator(estimator), dataset, classes, normalize)


def read_npz(path: Path) -> Model:
    _check_file(path)
    return from_npz(path.read_bytes())


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("there is no such model file", tip="a model is `logistic`, `mlp` or the path of a file")
    with explained("the file cannot be read"), path.open("rb"):
        check_bytes(path.stat().st_size)


def _checked(
    source: Source, dataset: Dataset, classes: Sequence[object] | None, normalize: NormalizeSpec | None
) -> Model:
    if normalize:
        source = _normalised(source, normalize, dataset)
    model = _relabelled(source.model, classes, source.labelled)
    check_model(model)
    # Every label counts, not only the test rows': among 1 and 2, output 1 of two is surely not class 1.
    if classes is None and not source.labelled and np.any(match_classes(model.encoding.classes, dataset) < 0):
        raise InputError(
            f"the model does not say which of the labels {listed(dataset.classes)} "
            f"each of its {model.network.outputs} classes is",
            tip="list the labels in the order of its outputs: `model: {path: ..., classes: [...]}`",
        )
    verify(replace(source, model=model), dataset)
    return model


def _normalised(source: Source, spec: NormalizeSpec, dataset: Dataset) -> Source:
    """Our reading takes the rows as they are, and the model itself is given normalised ones."""
    normalization = Normalization.of(spec, len(source.model.encoding.columns), dataset.image_shape or source.shape)
    return replace(
        source,
        model=normalization.fold_into(source.model),
        predict=lambda table: source.predict(replace(table, numbers=normalization.apply(table.numbers))),
    )


def _relabelled(model: Model, classes: Sequence[object] | None, labelled: bool = True) -> Model:
    if classes is None:
        return model
    own, given = model.encoding.classes, tuple(map(str, classes))
    own_keys, keys = [key(name) for name in own], [key(name) for name in given]
    if len(given) != len(own) or len(set(keys)) != len(own):
        raise InputError(f"`classes` must give {len(own)} different labels, one for each of the model's classes")
    if labelled and keys != own_keys and set(keys) == set(own_keys):
        raise InputError(
            f"`classes` contradicts the model, whose own labels are in the order {listed(own)}", tip="leave it out"
        )
    return replace(model, encoding=replace(model.encoding, classes=given))
