"""Which rows train and which test."""

import math
from dataclasses import replace

import numpy as np

from advcli.arrays import Ints
from advcli.data.dataset import Dataset, listed
from advcli.errors import InputError

FALSE_ALARMS = 1e-3  # The most that a shuffled file risks being taken for a sorted one.
HARMLESS_DRIFT = 0.1  # In a large file a class's share drifts by more than chance, but by less than this part of it.


def stratified_order(y: Ints, seed: int, *, hold_back: bool = False) -> Ints:
    """A random order of the rows in which every prefix has the classes in their overall shares.

    It depends on which rows share a class, not on the classes' names or order. With `hold_back`, one row of each class
    comes after all the others.
    """
    shuffled = np.random.default_rng(seed).permutation(len(y))
    counts = np.bincount(y)
    # A narrow integer type lets numpy sort by radix.
    by_class = np.argsort(y.astype(np.min_scalar_type(len(counts)))[shuffled], kind="stable")
    # Sainte-Laguë apportionment: a class's k-th row is due (k + ½) / count of the way through.
    due = np.concatenate([np.arange(0.5, count) / count for count in counts])
    if hold_back:
        due[np.cumsum(counts)[counts > 0] - 1] = 1
    # With the shuffled position in the low bits to break ties, a plain sort does the work of a far slower stable one.
    bits = len(y).bit_length()
    keys = (due * 2.0 ** (62 - bits)).astype(np.int64) << bits | by_class
    keys.sort()
    return np.asarray(shuffled[keys & ((1 << bits) - 1)])


def split(dataset: Dataset, share: float, seed: int) -> Dataset:
    """Keep a stratified `share` of the rows for testing and train on the rest."""
    x = dataset.x_test
    counts = np.bincount(dataset.y_test)
    # Each class keeps a row to train on.
    size = min(math.ceil(round(share * len(x), 9)), len(x) - int(np.count_nonzero(counts)))
    if size < 1:
        raise InputError(f"{len(x)} rows are too few to split", dataset.name, "add rows, or set `dataset.test`")
    order = stratified_order(dataset.y_test, seed, hold_back=True)
    x, y = x.take(order, axis=0), dataset.y_test[order]
    dataset = replace(dataset, x_train=x[size:], y_train=y[size:], x_test=x[:size], y_test=y[:size], test_share=share)
    if lone := [dataset.classes[i] for i in np.flatnonzero(counts == 1)]:
        return dataset.noting(f"a class with only one row is trained on but not tested: {listed(lone)}")
    return dataset


def pooled(dataset: Dataset) -> Dataset:
    """Every row as a test row."""
    if not len(dataset.y_train):
        return dataset
    x, y = np.concatenate([dataset.x_train, dataset.x_test]), np.concatenate([dataset.y_train, dataset.y_test])
    return replace(dataset, x_train=x[:0], y_train=y[:0], x_test=x, y_test=y)


def limited(dataset: Dataset, limit: int | None, seed: int | None) -> Dataset:
    """Evaluate `limit` test rows: a stratified sample, or the first ones if there is no `seed`."""
    x, y = dataset.x_test, dataset.y_test
    if limit is None or limit >= len(y):
        return dataset
    if seed is None:
        _check_first_rows(dataset, limit)
        dataset = replace(dataset, x_test=x[:limit], y_test=y[:limit], x_spare=x[limit:])
    else:
        chosen = np.zeros(len(y), bool)
        chosen[stratified_order(y, seed)[:limit]] = True
        dataset = replace(dataset, x_test=x[chosen], y_test=y[chosen], x_spare=x[~chosen])
    if absent := [dataset.classes[i] for i in np.setdiff1d(y, dataset.y_test)]:
        return dataset.noting(f"`limit: {limit}` leaves no test row of {listed(absent)}")
    return dataset


def _check_first_rows(dataset: Dataset, limit: int) -> None:
    """Refuse first rows whose classes are unlike those of all the test rows, as in a sorted file."""
    counts = np.bincount(dataset.y_test)
    overall = counts / counts.sum()
    first = np.bincount(dataset.y_test[:limit], minlength=len(counts)) / limit
    # By Chernoff's bound, a share strays this far by chance with a probability below exp(-limit * divergence).
    with np.errstate(divide="ignore", invalid="ignore"):
        divergence = np.nansum([p * np.log(p / q) for p, q in ((first, overall), (1 - first, 1 - overall))], axis=0)
    divergence[abs(first - overall) <= HARMLESS_DRIFT * np.minimum(overall, 1 - overall)] = 0
    worst = int(divergence.argmax())
    if limit * divergence[worst] > math.log(2 * len(counts) / FALSE_ALARMS):
        message = (
            f"`limit: {limit}` takes the first test rows, which are unlike the rest: "
            f"`{dataset.classes[worst]}` is {first[worst]:.1%} of them, and {overall[worst]:.1%} of all"
        )
        raise InputError(message, dataset.name, "shuffle the test rows, or remove `dataset.limit`")
