"""From a loaded model's steps and traced layers to its `Encoding` and `Network`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from advcli.arrays import Floats
from advcli.models.derived import Derived
from advcli.models.encoding import ColumnEncoding, Encoding, Model
from advcli.models.matching import match_key
from advcli.models.network import Layer, chain
from advcli.models.obstacles import unsupported
from advcli.models.tracing.affine import TracedLayer
from advcli.models.tracing.preprocessing import Category, Preprocessing


def assemble(steps: Preprocessing, traced: Sequence[TracedLayer], classes: Sequence[str]) -> Model:
    """The model whose first layer takes the inputs in the order of its encoding, column by column."""
    first, *later = traced
    numbers = first.affine.reads.union(*(each.reads.tolist() for each in steps.derived.values()))
    weight = first.affine.dense(steps.inputs)
    derived = _used(steps, weight)
    case_sensitive = _case_sensitive(steps, weight, derived)
    categories: dict[int, list[str]] = defaultdict(list)
    for place, category in steps.indicators:
        if category is not None:
            categories[place].append(category)
    columns, order = [], []
    for place, name in enumerate(steps.names):
        column = ColumnEncoding(
            name,
            number=place in numbers,
            fill=steps.fills.get(place) if place in numbers else None,
            categories=tuple(categories[place]),
            flag=(place, None) in steps.indicators,
            strict=place in steps.strict,
            case_sensitive=place in case_sensitive,
        )
        columns.append(column)
        if column.number:
            if place in steps.not_affine:
                raise unsupported(steps.not_affine[place])
            order.append(place)
        order += [steps.indicators[place, category] for category in column.categories]
        if column.flag:
            order.append(steps.indicators[place, None])
    order += [place for each in derived for place in each.inputs]
    moved_to = np.zeros(steps.inputs, int)
    moved_to[order] = range(len(order))
    derived = [replace(each, reads=moved_to[each.reads], start=int(moved_to[each.start])) for each in derived]
    only_derived = frozenset(column for each in derived for column in each.columns if not weight[column].any())
    layers = [Layer(weight[order], first.affine.bias, first.activation)]
    for each in later:
        layers.append(Layer(each.affine.dense(each.affine.weight.shape[0]), each.affine.bias, each.activation))
    encoding = Encoding(tuple(columns), tuple(classes), steps.named, tuple(derived), only_derived)
    return Model(encoding, chain(layers), tuple(steps.scalers), frozenset(steps.integer_columns))


def _used(steps: Preprocessing, weight: Floats) -> list[Derived]:
    """The derived inputs that have a weight, and those that they need."""
    needed, used = np.asarray(weight.any(axis=1)), []
    for each in reversed(steps.derived.values()):
        if needed[each.inputs].any():
            needed[each.reads] = True
            used.append(each)
    return used[::-1]


def _case_sensitive(steps: Preprocessing, weight: Floats, derived: Sequence[Derived]) -> set[int]:
    """The columns in which two spellings of one category have different weights, or go into derived inputs."""
    encoded = {column for each in derived for column in each.columns}
    first_spelling: dict[Category, int] = {}
    columns = set()
    for (place, category), indicator in steps.indicators.items():
        if category is not None:
            first = first_spelling.setdefault((place, match_key(category)), indicator)
            if (weight[first] != weight[indicator]).any() or (first != indicator and place in encoded):
                columns.add(place)
    return columns
