"""`model.normalize`: what the user's own code does to a row before the model sees it."""

import math
from dataclasses import replace

import numpy as np

from advcli.arrays import Floats
from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError
from advcli.models.encoding import Model
from advcli.models.network import Network, rescaled
from advcli.models.verify import ImportedModel
from advcli.spec.model import NormalizeSpec


def normalised(imported: ImportedModel, spec: NormalizeSpec, dataset: Dataset) -> ImportedModel:
    """Our reading takes the rows as they are, and the original is given (x − mean) / std."""
    count, shape = len(imported.model.encoding.columns), dataset.image_shape or imported.shape
    mean = _per_column("mean", spec.mean, count, shape)
    std = _per_column("std", spec.std, count, shape)
    original = imported.predict
    predict = original and (lambda rows: original(replace(rows, numbers=(rows.numbers - mean) / std)))
    return replace(imported, model=_folded_into(imported.model, mean, std), predict=predict)


def _folded_into(model: Model, mean: Floats, std: Floats) -> Model:
    """The model that does to a row what `model` does to the normalised row."""
    encoding = model.encoding
    changed = np.flatnonzero((mean != 0) | (std != 1)).tolist()
    fixed = [
        i for i in changed if encoding.columns[i].categories or i in model.integer_columns or encoding.derived_from(i)
    ]
    if fixed:
        raise InputError(
            f"`normalize` changes {listed([encoding.columns[i].name for i in fixed])}, "
            "which the model takes as categories or integers, or through a step that is not affine",
            tip="give `mean` and `std` as lists, with 0 and 1 for those columns",
        )
    numbers = [i for i in changed if encoding.columns[i].number]
    inputs = [encoding.starts[i] for i in numbers]
    scale, shift = np.ones(model.network.inputs), np.zeros(model.network.inputs)
    scale[inputs] = 1 / std[numbers]
    shift[inputs] = -mean[numbers] / std[numbers]
    first, *later = model.network.layers
    columns = tuple(
        column if column.fill is None else replace(column, fill=float(column.fill * std[i] + mean[i]))
        for i, column in enumerate(encoding.columns)
    )
    return replace(
        model,
        encoding=replace(encoding, columns=columns),
        network=Network((rescaled(first, scale, shift), *later)),
        scalers=tuple(each.rescaled(std[each.columns], mean[each.columns]) for each in model.scalers),
    )


def _per_column(key: str, values: tuple[float, ...], count: int, shape: tuple[int, ...] | None) -> Floats:
    if len(values) in (1, count):
        return np.broadcast_to(np.array(values, float), count)
    if shape and math.prod(shape) == count:
        channels_first, channels_last = shape[0] == len(values), shape[-1] == len(values)
        if channels_first and not channels_last:
            return np.repeat(np.array(values, float), count // len(values))
        if channels_last and not channels_first:
            return np.tile(np.array(values, float), count // len(values))
    raise InputError(
        f"`normalize.{key}` has {len(values)} numbers, but the model takes {count:,} columns, "
        f"and no shape of the data or the model shows which of them are {len(values)} channels",
        tip="give one number, or one for each column; or save the images in an .npz file, with their axes",
    )
