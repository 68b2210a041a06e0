"""What --save-examples writes for a cell: the model's inputs, and for a table the rows as its file would have them."""

import io
import math
import zipfile
from collections.abc import Collection, Iterator

import numpy as np
from numpy.lib import format as npy

from advcli.arrays import Floats, Ints, slices
from advcli.data.dataset import NUMBER, Dataset
from advcli.data.sources.examples import NOTES, description
from advcli.models.encoding import place_columns
from advcli.models.matching import match_categories, match_key
from advcli.models.npz import pack
from advcli.robustness.problem import block_rows
from advcli.runner.measure import Measurement
from advcli.store.write_csv import table_csv


def examples_npz(measurement: Measurement, dataset: Dataset) -> bytes:
    """`x` has the model's inputs. Where those are not the data's own columns, `cells` has these, to be read back."""
    rows = np.flatnonzero(measurement.broken_at < np.inf)
    arrays = {
        "row": rows,
        "epsilon": measurement.broken_at[rows],
        "y": np.array(dataset.classes)[dataset.y_test[rows]],
        "columns": np.array(dataset.columns),
    }
    categories, encoded = _spellings(measurement, dataset), measurement.inputs.test.x is not dataset.x_test
    if encoded:
        arrays["cells"] = _data_cells(measurement, dataset, rows, categories)
    file = io.BytesIO(pack(arrays | {"description": description(dataset, categories)}))
    # One-hot inputs can be a thousand times the size of the data, and are nearly all zeros.
    member = zipfile.ZipInfo("x.npy")
    member.compress_type = zipfile.ZIP_DEFLATED if dataset.categories else zipfile.ZIP_STORED
    header = {"descr": "<f8", "fortran_order": False, "shape": (len(rows), measurement.model.network.inputs)}
    with zipfile.ZipFile(file, "a") as archive, archive.open(member, "w", force_zip64=True) as stream:
        npy.write_array_header_1_0(stream, header)
        for part in slices(len(rows), block_rows(measurement.model.network)):
            stream.write(measurement.example_inputs(rows[part]).astype("<f8", copy=False).tobytes())
    return file.getvalue()


def _data_cells(measurement: Measurement, dataset: Dataset, rows: Ints, categories: dict[int, list[str]]) -> Floats:
    """The examples as rows of the data set. A category that only the model has is added to `categories`."""
    values, attacked = dataset.x_test[rows].astype(np.float64), np.flatnonzero(measurement.broken_at[rows] > 0)
    values[attacked], _, own_categories = _changed_values(measurement, dataset, rows[attacked])
    for place, row, category in own_categories:
        if place in categories and category not in categories[place]:
            categories[place].append(category)
        values[attacked[row], place] = categories[place].index(category) if place in categories else _code(category)
    return values


def _code(category: str) -> float:
    """In a column of numbers, a word that only the model knows has no value."""
    return float(match_key(category)) if NUMBER.fullmatch(match_key(category)) else np.nan


def examples_csv(measurement: Measurement, dataset: Dataset) -> bytes:
    """The rows that an attack changed, in the file's columns. Then come the row's number, its ε, and what it gained."""
    rows = np.flatnonzero((measurement.broken_at > 0) & (measurement.broken_at < np.inf))
    classes, label = measurement.class_names(dataset), dataset.label or "label"
    read, spellings = {*dataset.columns, label}, _spellings(measurement, dataset)
    order = [name for name in dataset.file_columns if name in read] if dataset.label else []
    order = order or [*dataset.columns, _unused(label, dataset.columns)]
    notes = [_unused(name, order) for name in NOTES]

    def lines() -> Iterator[tuple[object, ...]]:
        for part in slices(len(rows), block_rows(measurement.model.network)):
            own = rows[part]
            columns, changed = _changed_columns(measurement, dataset, own, spellings)
            labels = [dataset.classes[each] for each in dataset.y_test[own]]
            predicted = measurement.taken_for(own, measurement.model.network.scores(measurement.example_inputs(own)))
            yield from zip(
                *(columns.get(name, labels) for name in order),
                own.tolist(),
                map(_number, measurement.broken_at[own].tolist()),
                [classes[output] for output in predicted.tolist()],
                map(", ".join, changed),
                strict=True,
            )

    return table_csv([*order, *notes], lines())


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _changed_columns(
    measurement: Measurement, dataset: Dataset, rows: Ints, spellings: dict[int, list[str]]
) -> tuple[dict[str, list[str]], list[list[str]]]:
    """Each column's cells as text, and for each row the names of the columns that changed."""
    values, changed, own_categories = _changed_values(measurement, dataset, rows)
    columns = {name: _texts(values[:, place], spellings.get(place)) for place, name in enumerate(dataset.columns)}
    for place, row, category in own_categories:
        columns[dataset.columns[place]][row] = category
    return columns, changed


def _changed_values(
    measurement: Measurement, dataset: Dataset, rows: Ints
) -> tuple[Floats, list[list[str]], list[tuple[int, int, str]]]:
    """The cells, each row's changed columns, and the place, row and name of each category that the data lack."""
    test, movable, cells = measurement.inputs.test, measurement.threat.movable, measurement.cells(rows)
    values = dataset.x_test[rows].astype(np.float64)
    changed: list[list[str]] = [[] for _ in rows]
    own_categories = []
    for at, row in np.argwhere((cells[:, : len(movable)] != test.x[np.ix_(rows, movable)]).T).tolist():
        values[row, test.source[movable[at]]] = cells[row, at]
        changed[row].append(dataset.columns[test.source[movable[at]]])
    for at, lookup in enumerate(measurement.lookups):
        taken = cells[:, len(movable) + at].astype(np.intp)
        for row in np.flatnonzero(taken != lookup.held(dataset.x_test[rows])).tolist():
            changed[row].append(lookup.rule.name)
            if taken[row] < len(lookup.taken):
                values[row, lookup.rule.places] = lookup.data.cells[lookup.taken[taken[row]]]
            else:
                own_categories.append((lookup.rule.places[0], row, lookup.names[taken[row]]))
    return values, changed, own_categories


def _spellings(measurement: Measurement, dataset: Dataset) -> dict[int, list[str]]:
    """Each text column's categories. They have the model's own spelling, if any, so that it can read the file."""
    spellings = {place: list(names) for place, names in dataset.categories.items()}
    encoding = measurement.model.encoding
    for column, place in zip(encoding.columns, place_columns(encoding, dataset), strict=True):
        if place in spellings and column.categories:
            codes = np.arange(len(spellings[place]), dtype=float)
            found = match_categories(column.categories, column.case_sensitive, dataset, place, codes)
            for code in np.flatnonzero(found >= 0):
                spellings[place][code] = column.categories[found[code]]
    return spellings


def _texts(cells: Floats, categories: list[str] | None) -> list[str]:
    text = _number if categories is None else lambda cell: categories[int(cell)]
    return ["" if math.isnan(cell) else text(cell) for cell in cells.tolist()]


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")
