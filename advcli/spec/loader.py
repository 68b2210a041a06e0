"""From a YAML file or a Python mapping, and its overrides, to a resolved `Spec`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from advcli.errors import InputError
from advcli.spec import limits
from advcli.spec.checks import conflicts
from advcli.spec.draft import Draft
from advcli.spec.forms import Json, Problems, descriptions, meant_key, read_section
from advcli.spec.model import FileSpec
from advcli.spec.overrides import override
from advcli.spec.scalars import folder_name
from advcli.spec.schema import DatasetSpec, Spec
from advcli.spec.sweep import names_norms
from advcli.spec.tree import Node, from_python, from_yaml

_KEYS = descriptions(Spec)
_START = "`advcli init` writes a spec to start from, and `advcli init DATA` one for your data"


def load_draft(source: str | Path, overrides: Sequence[str] = ()) -> Draft:
    """Read a spec file, or stdin for `-`, with the places of its keys. One InputError holds all of its problems."""
    path = Path(source)
    place = "stdin" if str(source) == "-" else str(source)
    try:
        with _opened(source) as stream:
            data = stream.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the spec: {error.strerror}", place, _START) from None
    if len(data) > limits.SPEC_BYTES:
        raise InputError(f"a spec may have up to {limits.SPEC_BYTES:,} bytes", place, _START)
    # A pipe, such as the shell's <(...), has no name or folder of its own.
    piped = str(source) == "-" or not path.is_file() or path == Path("/dev/stdin")
    # Unlike `stem`, this also takes the ending off a name that is otherwise all dots.
    name = "stdin" if piped else path.name.rpartition(".")[0] or path.name
    folder = Path.cwd() if piped else path.parent.resolve()
    return _read(from_yaml(data, place, folder), name, overrides)


def _opened(source: str | Path) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if str(source) == "-" else Path(source).open("rb")


def parse_spec(
    mapping: Mapping[str, Any], name: str = "experiment", folder: Path | None = None, overrides: Sequence[str] = ()
) -> Spec:
    """Read a spec from Python's values. Paths start at `folder`, by default the working folder."""
    return _read(from_python(mapping, Path(folder or ".").resolve()), name, overrides).spec


def parse_evaluation(mapping: Mapping[str, Any], model: FileSpec) -> Spec:
    """Read the keys of `advcli.evaluate`, which is handed its rows and its model. The data set has no name or path."""
    keys = {name: text for name, text in _KEYS.items() if name not in ("dataset", "model", "alpha", "train")}
    # Unlike an empty `expect:` in a file, the argument `expect=None` is a plain way to ask for no gates.
    typed = {name: value for name, value in mapping.items() if name != "expect" or value is not None}
    root = from_python(typed, Path.cwd())
    return _validate(root, keys, {"name": "evaluation", "dataset": DatasetSpec(), "model": (model,)}, Problems()).spec


def parse_model(path: Path, mapping: Mapping[str, Any]) -> FileSpec:
    """Read the keys of `advcli.evaluate` that describe its model, which need not be a file."""
    node = from_python({"model": mapping}, Path.cwd()).at("model")
    spec = read_section(node, descriptions(FileSpec), lambda values: FileSpec.model_validate(values | {"path": path}))
    return spec.checked(node)


def _read(root: Node, name: str, overrides: Sequence[str]) -> Draft:
    if not isinstance(root.value, dict):
        raise InputError("a spec is a mapping, with lines such as `dataset: digits`", root.where, _START)
    if not root.value and not overrides:
        raise InputError("the spec is empty", root.where, _START)
    problems = Problems()
    for setting in overrides:
        with problems.kept():
            root = override(root, setting)
    return _validate(root, _KEYS, {"name": folder_name(name)}, problems)


def _validate(root: Node, keys: Mapping[str, str | None], given: Json, problems: Problems) -> Draft:
    """`given` has values for keys that are not typed.

    Where some keys are refused, the valid ones are still checked against each other, so that all errors come at once.
    """
    valid: Json = {}
    try:
        typed = read_section(root, keys, lambda values: Spec.model_validate(given | values, context=valid))
        refused: set[str | None] = set()
    except InputError as error:
        problems.extend(error.problems)
        if len(root.pairs) > limits.PROBLEMS:  # Too many to guess what each was meant to be.
            problems.raise_any()
        typed = Spec.model_construct(model=(), epsilon={}).model_copy(update=valid)
        meant = {meant_key(name, keys) for name, value in root.pairs.items() if not value.null}
        refused = (meant | {"model", "epsilon"}) - valid.keys()
    draft = Draft(_resolved(typed, root), typed, root)
    problems.extend(islice(conflicts(draft, refused), limits.PROBLEMS))
    problems.raise_any()
    return draft


def _resolved(typed: Spec, root: Node) -> Spec:
    """Keep each model and attack once, and ε only for the norms in use."""
    spec = typed
    if spec.epsilon and not root.get("norm") and names_norms(root.at("epsilon")):
        spec = spec.model_copy(update={"norm": tuple(spec.epsilon)})
    budgets = {norm: spec.train.epsilon[norm] for norm in spec.training_norms if norm in spec.train.epsilon}
    resolved = {
        "model": tuple(dict.fromkeys(spec.model)),
        "attack": tuple(dict.fromkeys(spec.attack)),
        "epsilon": {norm: spec.epsilon[norm] for norm in spec.norm if norm in spec.epsilon},
        "train": spec.train.model_copy(update={"epsilon": budgets}),
    }
    return spec.model_copy(update=resolved)
