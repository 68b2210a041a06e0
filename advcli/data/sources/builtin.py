"""The data sets that are known by name."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from advcli.data.dataset import Dataset, unsplit
from advcli.data.sources.mnist import SOURCES, load_images
from advcli.errors import Fault

NUCLEUS = (
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity", "concave points"),
    *("symmetry", "fractal dimension"),
)
# Each table's file among scikit-learn's, and its columns as scikit-learn names them.
TABLES = {
    "breast_cancer": (
        "breast_cancer.csv",
        tuple(form.format(measure) for form in ("mean {}", "{} error", "worst {}") for measure in NUCLEUS),
    ),
    "iris": ("iris.csv", ("sepal length (cm)", "sepal width (cm)", "petal length (cm)", "petal width (cm)")),
    "wine": (
        "wine_data.csv",
        (
            *("alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols", "flavanoids"),
            *("nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue", "od280/od315_of_diluted_wines"),
            "proline",
        ),
    ),
}


def load_builtin(name: str) -> Dataset:
    if name in SOURCES:
        return load_images(name)
    if name in TABLES:
        return _table(name)
    return {"digits": _digits, "moons": _moons}[name]()


def _bundled(file: str) -> Path:
    """A file that ships with scikit-learn, found without the second that importing it takes."""
    package = find_spec("sklearn")
    if package and package.origin and (path := Path(package.origin).parent / "datasets" / "data" / file).exists():
        return path
    raise Fault(f"scikit-learn's {file} was not found: reinstall scikit-learn")


def _table(name: str) -> Dataset:
    file, columns = TABLES[name]
    first, *lines = _bundled(file).read_text(encoding="utf-8").splitlines()
    classes = first.split(",")[2:]
    rows = np.loadtxt(lines, delimiter=",")
    dataset = unsplit(name, "table", rows[:, :-1].copy(), rows[:, -1].astype(np.intp), classes, columns)
    return replace(dataset, class_codes=tuple(map(str, range(len(classes)))))


def _digits() -> Dataset:
    rows = np.loadtxt(_bundled("digits.csv.gz"), delimiter=",", dtype=np.float32)
    columns = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    dataset = unsplit("digits", "image", rows[:, :-1] / 16, rows[:, -1].astype(np.intp), "0123456789", columns)
    return replace(dataset, image_shape=(8, 8))


def _moons(each: int = 500, noise: float = 0.15) -> Dataset:
    """Two interleaved half circles."""
    angle = np.linspace(0, np.pi, each)
    arc = np.column_stack([np.cos(angle), np.sin(angle)])
    x = np.vstack([arc, (1, 0.5) - arc]) + np.random.default_rng(0).normal(0, noise, (2 * each, 2))
    return unsplit("moons", "table", x, np.repeat([0, 1], each), ("0", "1"), ("x0", "x1"))
