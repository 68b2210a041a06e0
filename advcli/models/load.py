"""Bringing in a model that was trained elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError, located, require
from advcli.models.encoding import Encoded, Model, encode
from advcli.models.limits import check_bytes, explained
from advcli.models.matching import match_classes, match_key
from advcli.models.normalize import normalised
from advcli.models.npz import check_model, from_npz
from advcli.models.onnx.files import is_onnx
from advcli.models.sklearn.files import opened_estimator
from advcli.models.threshold import logistic, with_threshold
from advcli.models.verify import ImportedModel, verify
from advcli.paths import exists
from advcli.spec.model import FileSpec

NO_KEYS = FileSpec(path=Path())


@dataclass(frozen=True)
class LoadedModel:
    """A model that is known to fit the data, and the test rows as it takes them."""

    model: Model
    test: Encoded


def load_model(spec: FileSpec, dataset: Dataset, *, trust_pickle: bool) -> LoadedModel:
    """The name's ending chooses the reader. Only `opened_estimator` ever unpickles, so no name gets a pickle run."""
    with located(str(spec.path)):
        _check_file(spec.path)
        if is_onnx(spec.path):
            require("onnx", "onnx")
            from advcli.models.onnx.read import read_onnx

            return _fitted_to(dataset, read_onnx(spec, dataset), spec)
        if spec.path.suffix.lower() == ".npz":
            return _fitted_to(dataset, ImportedModel(read_npz_model(spec.path), None, probability=logistic()), spec)
        with opened_estimator(spec.path, trust_pickle) as (estimator, notices):
            return _with_notices(load_estimator(estimator, dataset, spec), notices)


def load_estimator(estimator: Any, dataset: Dataset, spec: FileSpec = NO_KEYS) -> LoadedModel:
    """Read a fitted scikit-learn estimator, which stands in for the spec's file."""
    from advcli.models.sklearn.read import read_estimator

    return _fitted_to(dataset, read_estimator(estimator, dataset), spec)


def read_npz_model(path: Path) -> Model:
    _check_file(path)
    return from_npz(path.read_bytes())


def _check_file(path: Path) -> None:
    with explained("the file cannot be read"):
        if not (exists(path) and path.is_file()):
            raise InputError("there is no such model file", tip="a model is `logistic`, `mlp` or the path of a file")
        with path.open("rb"):
            check_bytes(path.stat().st_size)


def _fitted_to(dataset: Dataset, imported: ImportedModel, spec: FileSpec) -> LoadedModel:
    """Apply the spec's keys, and check the model against the data and against its original."""
    if spec.normalize:
        imported = normalised(imported, spec.normalize, dataset)
    model = _relabelled(imported.model, spec.classes, labelled=imported.labelled)
    check_model(model)
    # Every label counts, not only the test rows': among 1 and 2, output 1 of two is surely not class 1.
    if spec.classes is None and not imported.labelled and np.any(match_classes(model.encoding.classes, dataset) < 0):
        raise InputError(
            f"the model does not say which of the labels {listed(dataset.classes)} "
            f"each of its {model.network.outputs} classes is",
            tip="list the labels in the order of its outputs: `model: {path: ..., classes: [...]}`",
        )
    test = encode(model.encoding, dataset, "test")
    verify(imported, dataset, test.x)
    notices = []
    if spec.threshold is not None:
        model, notice = with_threshold(model, spec.threshold, dataset, imported.probability)
        notices.append(notice)
    if not model.network.provable:
        notices.append("advcli attacks a LayerNorm, but has no proof for one")
    return _with_notices(LoadedModel(model, test), notices)


def _with_notices(loaded: LoadedModel, notices: Sequence[str]) -> LoadedModel:
    return replace(loaded, test=replace(loaded.test, notices=(*loaded.test.notices, *notices)))


def _relabelled(model: Model, classes: Sequence[str] | None, *, labelled: bool) -> Model:
    if classes is None:
        return model
    own, given = model.encoding.classes, tuple(classes)
    own_keys, keys = list(map(match_key, own)), list(map(match_key, given))
    if len(given) != len(own) or len(set(keys)) != len(own):
        raise InputError(f"`classes` must give {len(own)} different labels, one for each of the model's classes")
    if labelled and keys != own_keys and set(keys) == set(own_keys):
        raise InputError(
            f"`classes` contradicts the model, whose own labels are in the order {listed(own)}", tip="leave it out"
        )
    return replace(model, encoding=replace(model.encoding, classes=given))
