"""From a YAML file or a Python mapping, and its overrides, to a resolved `Spec`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from advcli.errors import InputError
from advcli.spec import limits
from advcli.spec.checks import Draft, conflicts
from advcli.spec.forms import Json, Problems, read_keys
from advcli.spec.keys import REQUIRED, SPEC_KEYS
from advcli.spec.overrides import override
from advcli.spec.scalars import folder_name
from advcli.spec.schema import Spec, TrainSpec
from advcli.spec.tree import Node, from_python, from_yaml

_START = "`advcli init` writes a spec to start from, and `advcli init DATA` one for your data"


def load_spec(source: str | Path, overrides: Sequence[str] = ()) -> Spec:
    """Read a spec file, or stdin for `-`. One InputError holds all of its problems."""
    return load_draft(source, overrides).spec


def load_draft(source: str | Path, overrides: Sequence[str] = ()) -> Draft:
    """The spec with the places of its keys, for checks that come later."""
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
    name, folder = ("stdin", Path.cwd()) if piped else (path.stem, path.parent.resolve())
    return _resolve(from_yaml(data, place, folder), name, overrides)


def _opened(source: str | Path) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if str(source) == "-" else Path(source).open("rb")


def parse_spec(
    mapping: Mapping[str, Any], name: str = "experiment", folder: Path | None = None, overrides: Sequence[str] = ()
) -> Spec:
    """Read a spec from Python's values. Paths start at `folder`, by default the working folder."""
    return _resolve(from_python(mapping, Path(folder or ".").resolve()), name, overrides).spec


def _resolve(root: Node, name: str, overrides: Sequence[str]) -> Draft:
    if not isinstance(root.value, dict):
        raise InputError("a spec is a mapping, with lines such as `dataset: digits`", root.where, _START)
    if not root.value and not overrides:
        raise InputError("the spec is empty", root.where, _START)
    problems = Problems()
    for setting in overrides:
        with problems.kept():
            root = override(root, setting)
    values, unread = read_keys(root, "", SPEC_KEYS, REQUIRED, problems)
    draft = Draft(_assemble({"name": folder_name(name)} | values), root, values)
    for problem in conflicts(draft, unread):
        problems.add(problem)
    problems.raise_any()
    return draft


def _assemble(values: Json) -> Spec:
    """Fill in what depends on other keys. A key that could not be read is left at its default, or out."""
    sweep, train = values.get("epsilon", {}), values.get("train", {})
    norms = values.get("norm") or (tuple(sweep) if isinstance(sweep, dict) else ()) or ("linf",)
    budgets = _by_norm(train.get("epsilon", {}), [train["norm"]] if train.get("norm") else norms)
    filled: Json = values | {key: tuple(dict.fromkeys(values[key])) for key in ("model", "attack") if key in values}
    filled["norm"] = norms
    filled["epsilon"] = _by_norm(sweep, norms)
    filled["train"] = TrainSpec.model_construct(**(train | {"epsilon": budgets}))
    return Spec.model_construct(**filled)


def _by_norm(typed: Any, norms: Sequence[str]) -> Json:
    grids = typed if isinstance(typed, dict) else dict.fromkeys(norms, typed)
    return {norm: grids[norm] for norm in norms if norm in grids}
