import ast
from pathlib import Path

import advcli

LAYERS = [
    *(
        "errors",
        "arrays",
        "results",
        "classes",
        "digests",
        "places",
        "store",
        "spec",
        "threat",
        "data",
        "models",
        "robustness",
        "attacks",
        "certify",
        "training",
    ),
    *("runner", "report", "experiment", "job", "api", "cli", "__main__"),
]
NUMERICS = {"threat", "robustness", "attacks", "certify", "training"}


def imports():
    root = Path(advcli.__file__).parent
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("advcli."):
                yield path.relative_to(root).with_suffix("").parts[0], node.module.split(".")[1], path.name


def test_imports_run_one_way():
    found = list(imports())
    assert len(found) > 100
    assert [each for each in found if LAYERS.index(each[1]) > LAYERS.index(each[0])] == []


def test_the_numerics_never_see_a_spec_or_a_file():
    assert [each for each in imports() if each[0] in NUMERICS and each[1] in ("spec", "data", "places")] == []
