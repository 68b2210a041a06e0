"""Refuse a trained model that is of no use. One that gives every row the same class would look perfectly robust."""

from collections.abc import Iterator

import numpy as np

from advcli.arrays import Floats, slices
from advcli.errors import InputError
from advcli.models.network import Network
from advcli.training.objective import Adversary, TrainingRows, cross_entropy

SAMPLE = 1000
"""Rows enough to show a diverged loss."""

BLOCK_VALUES = 500_000
"""Inputs that are scored at once, which takes a copy of them in float64."""


def check_converged(network: Network, rows: TrainingRows) -> None:
    sample = slice(None, None, max(1, len(rows.x) // SAMPLE))
    labels = rows.labels[sample]
    losses, _ = cross_entropy(np.vstack(list(_scores(network, rows.x[sample]))).T, labels)
    loss = np.average(losses, weights=rows.class_weights[labels])
    guessing = np.log(rows.classes)
    if not loss < 3 * guessing:  # Also for NaN. A model that is merely poor stays near guessing.
        raise InputError(
            f"training diverged: the loss ended at {loss:.3g}, where guessing gives {guessing:.3g}",
            tip="lower `train.learning_rate`, or leave it out",
        )


def check_not_constant(
    network: Network, rows: TrainingRows, adversary: Adversary | None, names: tuple[str, ...]
) -> None:
    only = network.scores(rows.x[:1]).argmax()
    if any((scores.argmax(axis=1) != only).any() for scores in _scores(network, rows.x)):
        return
    totals = np.bincount(rows.labels, minlength=rows.classes) * rows.class_weights
    changes = []
    if adversary is not None:
        changes += ["lower `train.epsilon`", "raise `alpha`"]
    if totals[only] > 1.5 * np.delete(totals, only).min():  # It clearly outweighs another class.
        changes.append("set `train.class_weight: balanced`")
    if adversary is None:
        changes.append("raise `model.C`" if network.linear else "leave out the other `train` settings")
        changes.append("check that the columns say something about the label")
    raise InputError(
        f"training ended on a model that predicts `{names[only]}` for every row", tip=", or ".join(changes)
    )


def _scores(network: Network, x: Floats) -> Iterator[Floats]:
    return (network.scores(x[part]) for part in slices(len(x), 1 + BLOCK_VALUES // network.widest))
