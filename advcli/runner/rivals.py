"""The threat's `from` and `to`: which rows attack, and which classes count against them."""

from collections.abc import Iterator

import numpy as np

from advcli.arrays import Flags, Floats, Ints, slices
from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError
from advcli.models.encoding import Encoded, Encoding
from advcli.models.matching import find_output
from advcli.models.network import Network
from advcli.robustness.problem import block_rows
from advcli.robustness.scores import predict
from advcli.spec.threat import ThreatSpec


def resolve_rivals(spec: ThreatSpec, encoding: Encoding, test: Encoded, dataset: Dataset) -> Flags | None:
    """`from` and `to`, as `Threat.rivals`."""
    if spec.from_ is None and spec.to is None:
        return None

    def among(key: str, labels: tuple[str, ...] | None) -> Flags:
        flags = np.full(len(encoding.classes), labels is None)
        for label in labels or ():
            if (output := find_output(label, encoding.classes, dataset)) < 0:
                tip = f"the classes are {listed(encoding.classes, 12)}"
                raise InputError(f"`threat.{key}`: there is no class `{label}`", spec.where(key, label), tip)
            flags[output] = True
        return flags

    rivals = np.outer(among("from", spec.from_), among("to", spec.to))
    np.fill_diagonal(rivals, False)
    if not rivals[np.unique(test.y)].any():
        tip = "test on rows of a class in `from` that is not the only one in `to`"
        raise InputError("no test row attacks", spec.where("from" if spec.from_ else "to"), tip)
    return rivals


def clean_verdicts(
    network: Network, rivals: Flags | None, test: Encoded, largest: float
) -> tuple[Ints, Floats, Floats]:
    """The rows to attack, and every row's `broken_at` and `certified_to` so far. The others keep their clean verdict.

    A row that is wrong when clean stays wrong, even if the class that it is taken for is no rival.
    """
    never = np.full(len(test.y), np.inf)
    if rivals is None:
        return np.arange(len(test.y)), never, -never
    network, parts = network.without_saturating_end(), slices(len(test.y), block_rows(network))
    with np.errstate(all="ignore"):
        right = np.concatenate([predict(network.scores(test.x[part].astype(float)))[0] for part in parts]) == test.y
    counts = rivals.sum(axis=1)[test.y]
    attacked = (counts == len(rivals) - 1) | (right & (counts > 0))
    return np.flatnonzero(attacked), np.where(attacked | right, never, 0), np.where(~attacked & right, largest, -never)


def by_rivals(rivals: Flags | None, labels: Ints, rows: Ints) -> Iterator[tuple[Ints, Ints | None]]:
    """Some rows that attack, in groups that have the same `Block.outputs`."""
    if rivals is not None:
        partial = np.flatnonzero(rivals.sum(axis=1) < len(rivals) - 1)
        for label in np.intersect1d(labels[rows], partial):
            yield rows[labels[rows] == label], np.r_[label, np.flatnonzero(rivals[label])]
        rows = rows[~np.isin(labels[rows], partial)]
    if len(rows):
        yield rows, None
