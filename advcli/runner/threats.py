"""The spec's threat as one model's network sees it: which inputs move, and in what units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.data.dataset import Dataset
from advcli.data.measure import all_rows, span
from advcli.errors import InputError
from advcli.models.encoding import Encoded, Encoding
from advcli.models.lookup import Lookup
from advcli.threat.norms import NORMS
from advcli.threat.norms.l0 import L0
from advcli.threat.rules import ColumnRules
from advcli.threat.threat import Threat

CHANNELS = (1, 3, 4)


def encode_threat(
    norm: str,
    rules: ColumnRules,
    tables: Sequence[Lookup],
    rivals: Flags | None,
    encoding: Encoding,
    test: Encoded,
    dataset: Dataset,
) -> Threat:
    movable = np.flatnonzero((test.source >= 0) & rules.moves[test.source])
    rules, measure = rules.take(test.source[movable]), NORMS[norm]
    if not len(movable):
        if not tables:
            raise InputError("nothing can move: the model reads only frozen or one-hot columns", tip="free one of them")
        # One input stands in as a number that cannot move, so that no array is empty.
        movable, no, one = np.zeros(1, np.intp), np.zeros(1, bool), np.ones(1)
        rules = ColumnRules(one, -np.inf * one, np.inf * one, no, no, 0 * one, 0 * one)
    elif norm == "l0":
        rules = replace(rules, unit=_longest_moves(rules, movable, test, dataset))
        measure = L0(_pixels(dataset.image_shape, test.source[movable]))
    categories = tuple(lookup.column for lookup in tables)
    return Threat(measure, movable, rules, encoding.missing_flags[movable], categories, rivals)


def _longest_moves(rules: ColumnRules, movable: Ints, test: Encoded, dataset: Dataset) -> Floats:
    """L0's units: a power of two above the longest move from any row, including those with a fill value."""
    least, most = (side[test.source[movable]] for side in span(all_rows(dataset)))
    ends = np.array([np.fmin(least, test.x.min(axis=0)[movable]), np.fmax(most, test.x.max(axis=0)[movable])])
    to_bounds = np.maximum(
        np.where(rules.rises, rules.high - ends[0], 0), np.where(rules.falls, ends[1] - rules.low, 0)
    )
    longest = np.minimum(to_bounds, rules.furthest(ends).max(axis=0))
    return np.asarray(np.ldexp(1.0, np.frexp(1.001 * longest)[1]))


def _pixels(shape: tuple[int, ...] | None, columns: Ints) -> Ints | None:
    """The pixel of each of a colour image's columns, whether the channels come first or last."""
    if shape is None or len(shape) != 3:
        return None
    if shape[0] in CHANNELS and (shape[2] not in CHANNELS or shape[0] != shape[1] == shape[2]):
        pixels = columns % (shape[1] * shape[2])
    else:
        pixels = columns // shape[2]
    distinct, numbered = np.unique(pixels, return_inverse=True)
    return numbered if len(distinct) < len(columns) else None
