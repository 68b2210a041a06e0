"""Opening a .skops file, without building any object that could run code."""

import io
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from scipy import sparse

from advcli.errors import InputError, require
from advcli.models.limits import check_archive, check_bytes, explained
from advcli.models.obstacles import Obstacle, cannot_handle
from advcli.models.sklearn.steps import (
    KINDS,
    KNOWN,
    SELECTORS,
    UNREADABLE,
    all_steps,
    is_affine,
    obstacle_named,
    obstacles_in,
    short_or_full_name,
)

SAMPLERS = r"""imblearn\.(over_sampling|under_sampling|combine)(\._[a-z_]+)+(\.(base|filter|cluster))?\.(
    Random(Over|Under)Sampler | (Borderline|SVM|KMeans)?SMOTE(N|NC|ENN|Tomek)? | ADASYN | NearMiss | TomekLinks | AllKNN
    | (Repeated)?EditedNearestNeighbours | CondensedNearestNeighbour | OneSidedSelection | NeighbourhoodCleaningRule
    | ClusterCentroids | InstanceHardnessThreshold
)"""
ARRAY_MODULE = "scipy._external.array_api_compat.numpy"  # A spline looks this up for itself as it is loaded.
SPLINE = r"scipy\.interpolate\._bsplines\._?BSpline"
# What ordinary estimators hold, beyond the types that skops trusts. None runs code of the file's choosing.
HARMLESS = re.compile(
    rf"""sklearn\.(
        neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer
        | calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)
        | compose\._column_transformer\.(_RemainderColsList|make_column_selector)
        | metrics\._scorer\._(Passthrough|Multimetric|Curve)?Scorer
        | metrics\._(classification|ranking)\.([a-z0-9_]+_(score|loss)|matthews_corrcoef)
        | model_selection\._split\.[A-Za-z]*(KFold|Split|Out)
        | model_selection\._search_successive_halving\.(_SubsampleMetaSplitter|Halving(Grid|Random)SearchCV)
        | utils\._bunch\.Bunch
        | _loss\.(_loss\.CyHalf[A-Za-z]+Loss)
    ) | numpy\.(dtype|number) | scipy\.sparse\._cs[rc]\.cs[rc]_(matrix|array)
    | {SPLINE}
    | imblearn\.pipeline\.Pipeline | {SAMPLERS}""",
    re.VERBOSE,
)
FOR_FITTING = {
    *("param_grid", "param_distributions", "best_params_", "cv_results_", "cv", "_checked_cv_orig"),
    *("scoring", "scorer_", "score_func", "_metadata_request", "dtype_include", "dtype_exclude"),
}
"""Attributes that no prediction reads. They are never built: a scipy distribution, for one, runs text from the file."""

NUMBER_TYPES = (float, int, bool, np.float64, np.float32, np.int64, np.int32)
"""What a step may hold as its `dtype`."""

NONE = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null", "is_json": True}


def open_skops(path: Path, trust_pickle: bool, saved_by: set[str]) -> Any:
    """The versions of scikit-learn that the file names are added to `saved_by`, even if it then fails to load."""
    skops = require("skops.io", "skops")
    with explained("this is not a whole .skops file", "save the estimator with skops.io.dump"):
        with path.open("rb") as file:
            check_archive(file)
        with zipfile.ZipFile(path) as archive:
            schema = json.loads(archive.read("schema.json"))
            for kind, attributes in _objects(schema):
                if version := attributes.get("_sklearn_version"):
                    saved_by.add(str(json.loads(version["content"])))
                unread = attributes if re.fullmatch(SAMPLERS, kind, re.VERBOSE) else FOR_FITTING & attributes.keys()
                attributes.update(dict.fromkeys(unread, NONE))
            pruned = _with_schema(archive, schema)
        types = skops.get_untrusted_types(data=pruned)
        if not trust_pickle and (unknown := [name for name in types if not HARMLESS.fullmatch(name)]):
            raise _untrusted(schema, unknown)
        estimator = skops.loads(pruned, trusted=types)
    if not trust_pickle:
        with explained(*UNREADABLE):
            _check_calls(estimator)
    return estimator


def _check_calls(estimator: Any) -> None:
    """Steps that are not affine get run, and some call what they hold. An array's method, for one, can write a file."""
    if obstacles_in(estimator):
        return  # It is refused before anything runs.
    steps = [step for step, classifies in all_steps(estimator) if not (classifies or is_affine(step))]
    for part in _parts(steps, {}):
        own = part if isinstance(part, type | FunctionType) else type(part)
        name = f"{own.__module__}.{own.__qualname__}"
        if re.fullmatch(SPLINE, name) and own is not part:
            own(part.t, part.c, part.k)  # Its compiled code takes their sizes on trust. This checks them.
        elif getattr(part, "input", "content") != "content":
            raise _could_run_code([f"a {own.__name__} that opens files"])
        elif own.__module__ == "sklearn.tree._tree" or (
            callable(part) and not (isinstance(part, np.ufunc) or part in NUMBER_TYPES)
        ):  # Its compiled code follows the file's indices unchecked.
            raise _could_run_code([name])


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """A value and all that it holds, each once."""
    if id(value) in seen or value is sys.modules.get(ARRAY_MODULE):
        return
    yield seen.setdefault(id(value), value)
    held = [] if isinstance(value, type | FunctionType | np.ufunc) else list(getattr(value, "__dict__", {}).values())
    if isinstance(value, dict):
        held += [*value, *value.values()]
    elif isinstance(value, list | tuple | set):
        held += value
    elif isinstance(value, np.ndarray) and value.dtype.hasobject:
        held += value.ravel().tolist()
    for part in held:
        yield from _parts(part, seen)


def _with_schema(archive: zipfile.ZipFile, schema: Any) -> bytes:
    """A copy of the archive. A sparse matrix is an archive within it, whose size and indices scipy takes on trust."""
    unpacked = 0
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            contents = json.dumps(schema).encode() if name == "schema.json" else archive.read(name)
            if contents.startswith(b"PK"):
                matrix = io.BytesIO(contents)
                unpacked += check_archive(matrix)
                check_bytes(unpacked)
                getattr(sparse.load_npz(matrix), "check_format", lambda: None)()
            copy.writestr(name, contents)
    return file.getvalue()


def _objects(state: Any, closed: re.Pattern[str] | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object's class and attributes, from the outside in. Those whose class is `closed` are not looked into."""
    if isinstance(state, dict) and state.get("__loader__") == "ObjectNode":
        kind, content = short_or_full_name(state["__module__"], state["__class__"]), state.get("content") or {}
        if content.get("__loader__") == "DictNode":
            yield kind, content["content"]
        if closed and closed.fullmatch(kind):
            return
    if isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            yield from _objects(part, closed)


def _untrusted(schema: Any, unknown: list[str]) -> InputError:
    """Where advcli could not read the model anyway, that is the thing to say."""

    def obstacles(*closed: str) -> list[Obstacle]:
        return [
            obstacle_named(kind, classifies="classes_" in attributes)
            for kind, attributes in _objects(schema, closed=re.compile("|".join([*SELECTORS, *KINDS, *closed])))
            if kind not in KNOWN and ("_sklearn_version" in attributes or re.fullmatch("|".join(KINDS), kind))
        ]

    # A branch may hold anything, if its columns are frozen.
    return cannot_handle(obstacles()) if obstacles("ColumnTransformer", "FeatureUnion") else _could_run_code(unknown)


def _could_run_code(unknown: list[str]) -> InputError:
    return InputError(
        f"the file holds {', '.join(unknown[:5])}, which could run code",
        tip="save the model without that, or hand the estimator itself to `advcli.evaluate`",
    )
