"""`model.normalize`: what the user's own code does to a row before the model sees it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from advcli.arrays import Floats
from advcli.data.dataset import listed
from advcli.errors import InputError
from advcli.models.encoding import Model
from advcli.models.network import Network, rescaled
from advcli.spec.model import NormalizeSpec


@dataclass(frozen=True)
class Normalization:
    """(x − mean) / std, with an entry for each of a model's columns."""

    mean: Floats
    std: Floats

    @staticmethod
    def of(spec: NormalizeSpec, count: int, shape: tuple[int, ...] | None) -> "Normalization":
        """For `count` columns, which are an image of this `shape` if it is known."""
        return Normalization(_per_column("mean", spec.mean, count, shape), _per_column("std", spec.std, count, shape))

    def apply(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.std

    def fold_into(self, model: Model) -> Model:
        """The model that does to a row what `model` does to the normalised row."""
        encoding = model.encoding
        changed = np.flatnonzero((self.mean != 0) | (self.std != 1)).tolist()
        discrete = [
            i
            for i in changed
            if encoding.columns[i].categories or i in model.integer_columns or encoding.derived_from(i)
        ]
        if discrete:
            raise InputError(
                f"`normalize` changes {listed([encoding.columns[i].name for i in discrete])}, "
                "which the model takes as categories or integers, or through a step that is not affine",
                tip="give `mean` and `std` as lists, with 0 and 1 for those columns",
            )
        numbers = [i for i in changed if encoding.columns[i].number]
        inputs = [encoding.starts[i] for i in numbers]
        scale, shift = np.ones(model.network.inputs), np.zeros(model.network.inputs)
        scale[inputs] = 1 / self.std[numbers]
        shift[inputs] = -self.mean[numbers] / self.std[numbers]
        first, *later = model.network.layers
        columns = tuple(
            column if column.fill is None else replace(column, fill=float(column.fill * std + mean))
            for column, mean, std in zip(encoding.columns, self.mean, self.std, strict=True)
        )
        return replace(
            model,
            encoding=replace(encoding, columns=columns),
            network=Network((rescaled(first, scale, shift), *later)),
            scalers=tuple(each.rescaled(self.std[each.columns], self.mean[each.columns]) for each in model.scalers),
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
