"""The commented spec that `advcli init` writes."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from advcli.data.checks import LABEL_GUESSES, MOST_CATEGORIES, check_labels, has_few_values, idle_columns
from advcli.data.dataset import NUMBER, Dataset
from advcli.data.load import TEST_SHARE, load_dataset, read_file
from advcli.data.measure import holds_pixels, pixel_scale
from advcli.data.starter_threat import TableShape, table_shape
from advcli.data.tables.roles import NeedsKey
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

DIGITS = """\
# Run this with: advcli run spec.yaml
dataset: digits                # or breast_cancer, wine, iris, moons, mnist, fashion_mnist, or the path of a table
model: [logistic, mlp]         # or the path of a model of your own
norm: linf                     # linf, l2, l1 or l0; a list runs each
epsilon: {stop: 0.2, num: 11}  # the attacker's budgets, here in pixel values from 0 to 1
alpha: [1.0, 0.5]              # the weight of the clean loss: 1 is ordinary training, less is adversarial
train: {epsilon: 0.1}          # the budget that adversarial training defends against
"""
YAML_WORDS = ("true", "false", "yes", "no", "on", "off", "y", "n", "null", "none", "nan", "inf")
MOST_LISTED = 30
MOST_NUMBERED_CLASSES = 10  # The digits.


def starter_spec(data: Path | None) -> str:
    """A spec, for a file in the working folder, that runs as it is."""
    if data is None:
        return DIGITS
    spec = _fit(data)
    dataset = load_dataset(spec)
    is_table = dataset.label is not None and not _pixel_bounds(dataset)
    shape = table_shape(dataset) if is_table else None
    lines = [
        "# Run this with: advcli run spec.yaml",
        "dataset:",
        f"  path: {_quoted(_relative(data))}",
        *_dataset_keys(spec, dataset),
        "model: [logistic, mlp]  # or the path of a model of your own",
        *_sweep_keys(dataset, shape),
        *(_table_threat_keys(dataset, shape) if shape else _array_threat_keys(dataset)),
    ]
    return "\n".join(lines) + "\n"


def _sweep_keys(dataset: Dataset, shape: TableShape | None) -> Iterable[str]:
    """Where there are categories, L0 is swept too; and where there is nothing else, only L0."""
    units, stop, meaning = _scale(dataset)
    dummies = sum(map(len, shape.dummies.values())) if shape else 0
    has_numbers = len(dataset.categories) + dummies < len(dataset.columns)
    sweep = f"or a range, such as {{stop: {stop:g}, num: 11}}"
    alpha = "alpha: [1.0, 0.5]  # the weight of the clean loss: 1 is ordinary training, less is adversarial"
    defends = "# the budget that adversarial training defends against"
    if not (shape and (dataset.categories or dummies)):
        yield "norm: linf  # linf, l2, l1, or l0 to count the changed columns; a list runs each"
        yield f"epsilon: auto  # the attacker's budgets, in {meaning}; {sweep}"
        yield from (alpha, f"train: {{epsilon: {stop / 2:g}}}  {defends}")
    elif has_numbers:
        yield "norm: [linf, l0]  # linf moves every number a little; l0 changes a few columns, categories included"
        yield "epsilon:  # the attacker's budgets"
        yield f"  linf: auto  # in {meaning}; {sweep}"
        yield "  l0: [1, 2, 3]  # how many columns change"
        # While any column can take any value, training against L0 tends to end on a model that ignores them all.
        yield from (alpha, f"train: {{norm: linf, epsilon: {stop / 2:g}}}  {defends}; or {{norm: l0, epsilon: 1}}")
    else:
        yield "norm: l0  # the attacker changes a few columns"
        yield "epsilon: [1, 2, 3]  # how many"
        yield from (f"# {alpha}", f"# train: {{epsilon: 1}}  {defends}")
    yield "threat:"
    if has_numbers:
        yield f"  units: {units}  # raw, std, range, or a unit for each column"


def _fit(path: Path) -> DatasetSpec:
    """The keys under which the file loads: its label, the columns to drop, and those that hold codes."""
    # Naming classes turns off the checks of the label, which is not known yet.
    dataset, spec = _read(DatasetSpec(path=path, classes=()))
    if dataset.label is None:
        only_test_rows = not len(dataset.y_train) and read_file(path, spec)[1]
        return DatasetSpec(path=path, test=TEST_SHARE if only_test_rows else None)
    spec = spec.model_copy(update={"label": _guess_label(dataset), "classes": None})
    if spec.label != dataset.label:
        dataset, spec = _read(spec)
    crowded = {place for place, categories in dataset.categories.items() if len(categories) > MOST_CATEGORIES}
    drop = (*spec.drop, *(dataset.columns[place] for place in sorted({*idle_columns(dataset), *crowded})))
    return spec.model_copy(update={"drop": drop, "text": tuple(name for name in spec.text if name not in drop)})


def _read(spec: DatasetSpec) -> tuple[Dataset, DatasetSpec]:
    """The file's rows, and the spec with the keys that it took to read them."""
    assert spec.path is not None
    while True:
        try:
            return read_file(spec.path, spec)[0], spec
        except NeedsKey as error:
            if error.value in getattr(spec, error.key):
                raise
            spec = spec.model_copy(update={error.key: (*getattr(spec, error.key), error.value)})


def _guess_label(dataset: Dataset) -> str:
    """A column with a label's name and few values; or else the last, the first, or the last that has few."""
    columns = dataset.columns
    last = str(dataset.label)

    def could_be_label(name: str) -> bool:
        if name != last:
            return has_few_values(dataset, columns.index(name))
        with suppress(InputError):
            check_labels(dataset, training=True, chosen=False)
            return "" not in dataset.classes
        return False

    named = [name for name in (last, *reversed(columns)) if name.lower() in LABEL_GUESSES]
    # `class` and `y` name features as often as labels.
    named.sort(key=lambda name: name != last and name.lower() in ("class", "y"))
    # A last column of many numbers, after one of words, is a score that was added to the label.
    is_score = len(dataset.classes) > MOST_NUMBERED_CLASSES and all(map(NUMBER.fullmatch, dataset.classes))
    before_score = [columns[-1]] if is_score and len(columns) - 1 in dataset.categories else []
    return next(filter(could_be_label, (*named, *before_score, last, columns[0], *columns[:-MOST_LISTED:-1])), last)


def _scale(dataset: Dataset) -> tuple[str, float, str]:
    """The units, a likely end of the sweep, and what ε then means."""
    if scale := _pixel_bounds(dataset):
        low, high = scale
        return "raw", float(f"{(high - low) / 5:.1g}"), f"the data's own values, from {low:g} to {high:g}"
    if dataset.kind == "array" and np.nanmin(dataset.x_train) >= 0 and np.nanmax(dataset.x_train) <= 1:
        return "raw", 0.2, "the data's own values"
    return "std", 0.5, "standard deviations of each column"


def _pixel_bounds(dataset: Dataset) -> tuple[float, float] | None:
    return pixel_scale(dataset) if dataset.bytes_valued or holds_pixels(dataset) else None


def _dataset_keys(spec: DatasetSpec, dataset: Dataset) -> Iterable[str]:
    if spec.test is not None:
        yield f"  test: {spec.test}  # the share of rows to test on"
    if dataset.label is None:
        return
    classes = _list(dataset.classes[:MOST_LISTED], named=True)
    yield f"  label: {_column(dataset.label, dataset.named)}  # a guess; its classes are {classes}"
    if spec.drop:
        yield f"  drop: {_list(map(str, spec.drop), dataset.named)}  # identifiers, free text, empty or repeated"
    if spec.text:
        yield f"  text: {_list(map(str, spec.text), dataset.named)}  # numbers mixed with words, read as categories"
    if spec.missing:
        yield f"  missing: {_list(spec.missing, named=True)}  # these cells count as missing"
    for title, is_text in (("Columns of numbers", False), ("Columns of categories", True)):
        if names := [name for place, name in enumerate(dataset.columns) if (place in dataset.categories) == is_text]:
            more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
            yield f"  # {title}: {_list(names[:MOST_LISTED], dataset.named)}{more}"


def _array_threat_keys(dataset: Dataset) -> Iterable[str]:
    if scale := _pixel_bounds(dataset):
        yield f"  bounds: [{scale[0]:g}, {scale[1]:g}]  # no value may leave this range"
    else:
        yield "  # bounds: data  # take the # off, and no value may leave the span of its column"


def _table_threat_keys(dataset: Dataset, shape: TableShape) -> Iterable[str]:
    def names(places: Iterable[int]) -> list[str]:
        return [dataset.columns[place] for place in places]

    if shape.never_negative:
        pairs = ", ".join(f"{_column(name, dataset.named)}: [0, inf]" for name in names(shape.never_negative))
        least = np.delete(dataset.span[0], list(dataset.categories))
        bounds = "{" + pairs + "}" if (least < 0).any() else "[0, inf]"
        yield f"  bounds: {bounds}  # these numbers are never negative"
    if shape.whole:
        yield f"  integer: {_list(names(shape.whole), dataset.named)}  # these hold only whole numbers"
    if shape.dummies:
        yield "  categories:  # each of these sets of dummy columns is one column of categories"
    for name, places in shape.dummies.items():
        yield f"    {_quoted(name)}: {{columns: {_list(names(places), named=True)}}}"
    tested, counts = np.unique(dataset.y_test, return_counts=True)
    rarest = dataset.classes[tested[counts.argmin()]]
    joined = {place for places in shape.dummies.values() for place in places}
    some = [*shape.dummies, *(name for place, name in enumerate(dataset.columns) if place not in joined)][:3]
    yield "  # Who lies, and about what? Take the # off what applies, and put in your own classes and columns."
    yield f"  # from: {_list([rarest], named=True)}  # only the rows of these classes attack"
    yield f"  # only: {_list(some, dataset.named)}  # only these columns can change; or list the others under frozen"
    yield "  # reach: 10%  # the most that a number can move, whatever ε is"
    yield "  # increase_only: []  # columns that can only rise; there is also decrease_only"


def _relative(path: Path) -> str:
    """The path from the working folder, if the file lies under it. The leading ./ keeps a ~ from meaning home."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name.
    text = (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole).as_posix()
    return "./" + text if text.startswith("~") else text


def _list(names: Iterable[str], named: bool) -> str:
    return "[" + ", ".join(_column(name, named) for name in names) + "]"


def _column(name: str, named: bool) -> str:
    return _quoted(name) if named else name


def _quoted(text: str) -> str:
    """The text as a YAML string that stays on its line."""
    if re.fullmatch(r"[A-Za-z][\w./-]*", text, re.ASCII) and text.lower() not in YAML_WORDS:
        return text
    return "".join(
        each if each.isprintable() else f"\\U{ord(each):08x}" for each in json.dumps(text, ensure_ascii=False)
    )
