import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import advcli

ROOT = Path(advcli.__file__).parent
LAYERS = [
    *("errors", "arrays", "results", "row_results", "classes", "digests", "paths", "places"),
    *("store", "spec", "threat", "data", "models"),
    *("robustness", "attacks", "certify", "training"),
    *("report", "runner", "api", "cli", "__main__"),
]
MODULE_NAME = re.compile(rf"(advcli\.|\.\.+)({'|'.join(LAYERS)})(\.\w+)*")
ALGORITHMS = {"attacks", "certify", "training"}
NUMERICS = {"threat", "robustness", *ALGORITHMS}
TRAINING_MAY_USE = ("advcli.attacks.ascent.", "advcli.attacks.greedy.", "advcli.attacks.objectives.")


def imported_names(source, package):
    """The full name of all that a module takes from advcli. A string that spells a module's name counts too."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
            case ast.ImportFrom():
                module = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{module}.{alias.name}" for alias in node.names]
            case ast.Constant(value=str(text)) if MODULE_NAME.fullmatch(text):
                names = [resolve_name(text, package)]
            case _:
                names = []
        yield from (name for name in names if name.startswith("advcli.") and name != "advcli.__version__")


def imports():
    """(importing layer, imported layer, imported name, file)"""
    for path in sorted(set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for name in imported_names(path.read_text(encoding="utf-8"), ".".join(["advcli", *parts[:-1]])):
            layer = name.split(".")[1]
            yield parts[0], layer if layer in LAYERS else "api", name, "/".join(parts)


@pytest.mark.parametrize(
    "source",
    [
        "import advcli.cli",
        "import os, advcli.cli as commands",
        "from advcli import cli",
        "from .. import cli",
        "def late():\n    from advcli import cli",
        "if TYPE_CHECKING:\n    import advcli.cli",
        "importlib.import_module('advcli.cli')",
        "importlib.import_module('..cli', __package__)",
    ],
)
def test_every_kind_of_import_is_seen(source):
    assert list(imported_names(source, "advcli.data")) == ["advcli.cli"]


def test_imports_run_one_way():
    found = list(imports())
    assert len(found) > 100
    assert [each for each in found if LAYERS.index(each[1]) > LAYERS.index(each[0])] == []


def test_the_numerics_never_see_a_spec_or_a_file():
    assert [each for each in imports() if each[0] in NUMERICS and each[1] in ("spec", "data", "store", "places")] == []


def test_attacks_proofs_and_training_keep_out_of_each_other():
    for importer, imported, name, file in imports():
        if importer != imported and {importer, imported} <= ALGORITHMS:
            assert importer == "training" and f"{name}.".startswith(TRAINING_MAY_USE), f"{file} imports {name}"
