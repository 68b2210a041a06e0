"""What --save-examples writes for a cell: the model's inputs, and for a table the rows as its file would have them."""

import io
import math
import zipfile
from collections.abc import Collection
from itertools import compress

import numpy as np
from numpy.lib import format as npy

from advcli.arrays import Flags, Floats, Ints, slices
from advcli.data.dataset import NUMBER, Dataset
from advcli.data.sources.examples import NOTES, description
from advcli.models.encoding import place_columns
from advcli.models.matching import match_categories, match_key
from advcli.models.npz import pack
from advcli.robustness.problem import block_rows
from advcli.runner.measure import Measurement
from advcli.store.write_csv import csv_lines, csv_text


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
    values = dataset.x_test[rows].astype(np.float64)
    attacked = np.flatnonzero(measurement.broken_at[rows] > 0)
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
    if dataset.label and dataset.file_columns:
        read = {*dataset.columns, dataset.label}
        order = [name for name in dataset.file_columns if name in read]
    else:
        order = [*dataset.columns, _unused(dataset.label or "label", dataset.columns)]
    header = [*order, *(_unused(name, order) for name in NOTES)]

    network, spellings = measurement.model.network, _spellings(measurement, dataset)
    labels, outputs = (list(map(csv_text, names)) for names in (dataset.classes, measurement.class_names(dataset)))
    blocks = [csv_lines([map(csv_text, header)])]
    for part in slices(len(rows), block_rows(network)):
        own = rows[part]
        columns, changed = _changed_columns(measurement, dataset, own, spellings)
        label_column = [labels[label] for label in dataset.y_test[own].tolist()]
        predicted = measurement.taken_for(own, network.scores(measurement.example_inputs(own)))
        notes = (
            map(str, own.tolist()),
            _texts(measurement.broken_at[own]),
            [outputs[output] for output in predicted.tolist()],
            changed,
        )
        blocks.append(csv_lines(zip(*(columns.get(name, label_column) for name in order), *notes, strict=True)))
    return b"".join(blocks)


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _changed_columns(
    measurement: Measurement, dataset: Dataset, rows: Ints, spellings: dict[int, list[str]]
) -> tuple[dict[str, list[str]], list[str]]:
    """As cells of a CSV file: each column, and for each row the names of the columns that changed."""
    values, changed, own_categories = _changed_values(measurement, dataset, rows)
    columns = {name: _texts(values[:, place], spellings.get(place)) for place, name in enumerate(dataset.columns)}
    for place, row, category in own_categories:
        columns[dataset.columns[place]][row] = csv_text(category)
    names = [dataset.columns[place] for place in measurement.inputs.test.source[measurement.threat.movable]]
    names += [lookup.rule.name for lookup in measurement.lookups]
    return columns, [csv_text(", ".join(compress(names, flags))) for flags in changed.tolist()]


def _changed_values(
    measurement: Measurement, dataset: Dataset, rows: Ints
) -> tuple[Floats, Flags, list[tuple[int, int, str]]]:
    """The data's values, which `cells` changed, and the place, row and name of each category that the data lack."""
    test, movable = measurement.inputs.test, measurement.threat.movable
    cells = measurement.cells(rows)
    values = dataset.x_test[rows].astype(np.float64)
    changed = np.zeros(cells.shape, bool)
    for at, feature in enumerate(movable.tolist()):
        changed[:, at] = cells[:, at] != test.x[rows, feature]
        np.copyto(values[:, test.source[feature]], cells[:, at], where=changed[:, at])
    own_categories = []
    for at, lookup in enumerate(measurement.lookups, len(movable)):
        taken = cells[:, at].astype(np.intp)
        changed[:, at] = taken != lookup.held(dataset.x_test[rows])
        for row in np.flatnonzero(changed[:, at]).tolist():
            if taken[row] < len(lookup.taken):
                category = lookup.taken[int(taken[row])]
                values[row, lookup.rule.places] = lookup.data.cells[category]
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


def _texts(values: Floats, categories: list[str] | None = None) -> list[str]:
    """As cells of a CSV file."""
    if categories is None:
        return ["" if math.isnan(value) else repr(value).removesuffix(".0") for value in values.tolist()]
    return ["" if math.isnan(value) else csv_text(categories[int(value)]) for value in values.tolist()]
