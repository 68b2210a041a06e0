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
from advcli.models.onnx.files import is_onnx
from advcli.models.sklearn.files import opened_estimator
from advcli.models.threshold import Probability, logistic, with_threshold
from advcli.models.verify import ImportedModel, verify
from advcli.spec.model import FalsePositivesSpec, FileSpec, NormalizeSpec


@dataclass(frozen=True)
class LoadedModel:
    """A model that is known to fit the data, and the test rows as it takes them."""

    model: Model
    test: Encoded


def load_model(spec: FileSpec, dataset: Dataset, *, trust_pickle: bool) -> LoadedModel:
    """The name's ending chooses the reader. Only `opened_estimator` ever unpickles, so no name gets a pickle run."""
    path, keys = spec.path, (spec.classes, spec.normalize, spec.threshold)
    with located(str(path)):
        _check_file(path)
        if is_onnx(path):
            require("onnx", "onnx")
            from advcli.models.onnx.read import read_onnx

            return _verified(read_onnx(spec, dataset), dataset, *keys)
        if path.suffix.lower() == ".npz":
            return _from_npz(spec, dataset)
        with opened_estimator(path, trust_pickle) as (estimator, notices):
            return _with_notices(load_estimator(estimator, dataset, *keys), *notices)


def load_estimator(
    estimator: Any,
    dataset: Dataset,
    classes: Sequence[object] | None = None,
    normalize: NormalizeSpec | None = None,
    threshold: float | FalsePositivesSpec | None = None,
) -> LoadedModel:
    """Read a fitted scikit-learn estimator. `classes` renames its labels, in the order of its `classes_`."""
    from advcli.models.sklearn.read import read_estimator

    return _verified(read_estimator(estimator, dataset), dataset, classes, normalize, threshold)


def read_npz(path: Path) -> Model:
    _check_file(path)
    return from_npz(path.read_bytes())


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("there is no such model file", tip="a model is `logistic`, `mlp` or the path of a file")
    with explained("the file cannot be read"), path.open("rb"):
        check_bytes(path.stat().st_size)


def _from_npz(spec: FileSpec, dataset: Dataset) -> LoadedModel:
    model = _relabelled(from_npz(spec.path.read_bytes()), spec.classes, labelled=True)
    if spec.normalize:
        model = Normalization.of(spec.normalize, len(model.encoding.columns), dataset.image_shape).fold_into(model)
    return _at_threshold(
        LoadedModel(model, encode(model.encoding, dataset, "test")), spec.threshold, dataset, logistic()
    )


def _verified(
    imported: ImportedModel,
    dataset: Dataset,
    classes: Sequence[object] | None,
    normalize: NormalizeSpec | None,
    threshold: float | FalsePositivesSpec | None,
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
    loaded = _at_threshold(LoadedModel(model, test), threshold, dataset, imported.probability)
    return (
        loaded
        if model.network.provable
        else _with_notices(loaded, "advcli attacks a LayerNorm, but has no proof for one")
    )


def _at_threshold(
    loaded: LoadedModel, threshold: float | FalsePositivesSpec | None, dataset: Dataset, probability: Probability | None
) -> LoadedModel:
    if threshold is None:
        return loaded
    model, notice = with_threshold(loaded.model, threshold, dataset, probability)
    return _with_notices(replace(loaded, model=model), notice)


def _with_notices(loaded: LoadedModel, *notices: str) -> LoadedModel:
    return replace(loaded, test=replace(loaded.test, notices=(*loaded.test.notices, *notices)))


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
