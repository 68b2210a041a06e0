"""The spec's threat as one model's network sees it: which inputs move, and in what units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.data.dataset import Dataset
from advcli.errors import InputError
from advcli.models.encoding import Encoded, Encoding
from advcli.models.lookup import Lookup
from advcli.models.moving import curves_and_bins, within_domains
from advcli.threat.curves import BinnedNumber, CurvedNumber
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
    largest: float,
) -> Threat:
    """`largest` is the largest ε, or a guess at it."""
    movable = np.flatnonzero((test.source >= 0) & rules.moves[test.source])
    rules, measure = rules.take(test.source[movable]), NORMS[norm]
    if not len(movable):
        if not tables:
            tip = "free a column that it reads, or let its categories change with `threat.categories`"
            raise InputError("nothing can move: every column that the model reads is frozen", tip=tip)
        # One input stands in as a number that cannot move, so that no array is empty.
        movable, no, one = np.zeros(1, np.intp), np.zeros(1, bool), np.ones(1)
        rules = ColumnRules(one, -np.inf * one, np.inf * one, no, no, 0 * one, 0 * one)
    elif norm == "l0":
        rules = replace(rules, unit=_longest_moves(rules, movable, test, dataset))
        measure = L0(_pixels(dataset.image_shape, test.source[movable]))
    curves: list[CurvedNumber] = []
    bins: list[BinnedNumber] = []
    if encoding.derived and rules.moves.any():
        attackers = test.x if rivals is None else test.x[rivals[test.y].any(axis=1)]
        furthest = 1 if norm == "l0" else largest  # L0's units keep every move within 1.
        rules = within_domains(encoding, movable, rules, attackers, furthest)
        curves, bins = curves_and_bins(encoding, movable, rules, norm)
        curves = [_with_scale(each, attackers[:, movable[each.entry]], furthest, norm == "l0") for each in curves]
    unbinned = ~np.isin(np.arange(len(movable)), [column.entry for column in bins])
    rules = replace(rules, rises=rules.rises & unbinned, falls=rules.falls & unbinned)
    categories = (*(lookup.column for lookup in tables), *bins)
    return Threat(measure, movable, rules, encoding.missing_flags[movable], categories, rivals, tuple(curves))


def _with_scale(number: CurvedNumber, values: Floats, epsilon: float, l0: bool) -> CurvedNumber:
    """Under L0 no move may be longer than 1. Under L∞ the attacks' steps suit a typical move of about ε."""
    low, high = number.box(values, number.curve(values), np.full(len(values), epsilon))
    if not len(moves := np.maximum(-low, high)[high > low]):
        return number
    return number.at_scale(float(_power_of_two_above(moves.max() if l0 else np.median(moves) / epsilon)), values)


def _power_of_two_above(lengths: Floats) -> Floats:
    _, exponents = np.frexp(1.001 * lengths)
    return np.ldexp(1.0, exponents)


def _longest_moves(rules: ColumnRules, movable: Ints, test: Encoded, dataset: Dataset) -> Floats:
    """L0's units: a power of two above the longest move from any row, including those with a fill value."""
    least, most = (side[test.source[movable]] for side in dataset.span)
    least, most = np.fmin(least, test.x.min(axis=0)[movable]), np.fmax(most, test.x.max(axis=0)[movable])
    ends = np.array([least, most])
    up, down = np.where(rules.rises, rules.high - ends[0], 0), np.where(rules.falls, ends[1] - rules.low, 0)
    to_bounds = np.maximum(up, down)
    longest = np.minimum(to_bounds, rules.furthest(ends).max(axis=0))
    return _power_of_two_above(longest)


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
