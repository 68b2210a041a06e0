"""Logistic regression at every α, as one convex problem for L-BFGS:

    Σ rows class weight × [α CE(scores) + (1 − α) CE(each class's worst lead over the label)] + ‖W‖² / 2C

For two classes the second term is exactly the loss at the best attack; for more it is an upper bound. At α = 1 this
is scikit-learn's LogisticRegression. A discrete threat leaves kinks that are not rounded off here, and so goes to Adam.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from advcli.arrays import Floats, slices
from advcli.models.network import Layer, Network
from advcli.threat.box import Box
from advcli.training.moves import MoveMap
from advcli.training.objective import Adversary, RunJobs, TrainingRows, cross_entropy, in_turn

WIDTHS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
"""The worst case has kinks, on which L-BFGS stalls. They are rounded off by these widths in turn, until
the rounding no longer changes the loss."""


class ClassRows(NamedTuple):
    """Standardised rows that share a label, and so share the functions that the adversary maximises."""

    x: Floats
    label: int
    box: Box | None  # Under an adversary. One row stands for all where they are alike.


def train(
    rows: TrainingRows,
    c: float,
    adversary: Adversary | None,
    run_jobs: RunJobs = in_turn,
    progress: Callable[[float], None] = lambda share: None,
) -> Network:
    count, features = rows.x.shape
    blocks = _blocks(rows, adversary)
    # As in scikit-learn, two classes share one logit.
    to_classes = np.array([[0.0, 1.0]]) if rows.classes == 2 else np.eye(rows.classes)
    large = rows.x.size > 1_000_000
    mean = sum(block.x.sum(axis=0, dtype=np.float64) for block in blocks) / count
    whiten = _whitening(blocks, mean, 1 / (c * count), adversary)

    shares = (0.01 * 0.99**done for done in itertools.count())  # How many evaluations it will take is not known.

    def layer(flat: Floats) -> Layer:
        shaped = flat.reshape(features + 1, -1)
        weight = whiten(shaped[:-1])
        return Layer(weight, shaped[-1] - mean @ weight)

    def objective(flat: Floats, width: float) -> tuple[float, Floats]:
        free, dtype = layer(flat), blocks[0].x.dtype
        full = Layer((free.weight @ to_classes).astype(dtype), (free.bias @ to_classes).astype(dtype))
        parts = [(0.0, flat)] * len(blocks)

        def work(start: int) -> None:
            parts[start::2] = [_loss(block, full, rows, adversary, width) for block in blocks[start::2]]

        (run_jobs if large else in_turn)([lambda: work(0), lambda: work(1)])
        loss = sum(part[0] for part in parts) + np.square(free.weight).sum() / (2 * c)
        slope = sum(part[1] for part in parts) @ to_classes.T
        slope[:-1] = whiten(slope[:-1] + free.weight / c - np.outer(mean, slope[-1]))
        progress(next(shares))
        return loss / count, slope.ravel() / count

    flat = np.zeros((features + 1) * len(to_classes))
    # Small plain problems are solved to scikit-learn's digits. Others stop once more would change no prediction.
    gain = 1e-4 if adversary else 3e-5 if large else 1e-7
    for width in WIDTHS:
        flat, loss = _minimise(partial(objective, width=width), flat, gain)
        if not adversary or abs(objective(flat, WIDTHS[-1] / 10)[0] - loss) < 5e-4 * loss:
            break
    return rows.folded(Network((layer(flat),)))


def _minimise(objective: Callable[[Floats], tuple[float, Floats]], flat: Floats, gain: float) -> tuple[Floats, float]:
    """Stop once ten iterations have gained less than this share of the loss."""
    history: list[float] = []

    def watch(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 10 and history[-11] - history[-1] < gain * history[-1]:
            raise StopIteration

    options = {"maxiter": 5000, "maxcor": 15, "ftol": 0, "gtol": 1e-12, "maxls": 40}
    found = minimize(objective, flat, method="L-BFGS-B", jac=True, callback=watch, options=options)
    return found.x, found.fun


def _blocks(rows: TrainingRows, adversary: Adversary | None) -> list[ClassRows]:
    blocks, dtype = [], np.float32 if rows.x.size > 100_000 else np.float64
    for label in range(rows.classes):
        members = np.flatnonzero(rows.labels == label)
        for part in slices(len(members), int(np.clip(1_000_000 // rows.x.shape[1], 256, 16384))):
            raw, box = rows.x[members[part]], None
            if adversary:
                box = adversary.region(rows, members[part], np.full(len(raw), adversary.epsilon), dtype).box
                if all((side == side[0]).all() for side in box):
                    box = Box(box.low[:1].copy(), box.high[:1].copy())
            blocks.append(ClassRows(rows.standardised(raw, dtype), label, box))
    return blocks


def _whitening(
    blocks: list[ClassRows], mean: Floats, penalty: float, adversary: Adversary | None
) -> Callable[[Floats], Floats]:
    """A symmetric change of variables that evens out the curvature. It moves no optimum."""
    if len(mean) > 2000:
        return lambda weight: weight
    sample = np.concatenate([block.x[:: max(1, len(blocks) // 8)] for block in blocks]) - mean.astype(np.float32)
    values, vectors = np.linalg.eigh((sample.T @ sample).astype(np.float64) / len(sample))
    floor = 300 * penalty + (3 if adversary else 1e-6) * values.mean()  # The kinks lie along the axes: turn those less.
    matrix = (vectors / np.sqrt(np.abs(values) + floor)) @ vectors.T
    return lambda weight: matrix @ weight


def _loss(
    block: ClassRows, layer: Layer, rows: TrainingRows, adversary: Adversary | None, width: float
) -> tuple[float, Floats]:
    """The block's loss, and its gradient in the weights with the bias as a last row."""
    scores = (block.x @ layer.weight).T.copy()
    scores += layer.bias[:, None]
    losses, delta = cross_entropy(scores, block.label)
    slope = np.zeros((len(layer.weight) + 1, rows.classes))
    rivals = adversary.threat.rivals if adversary else None
    others = np.flatnonzero(np.arange(rows.classes) != block.label if rivals is None else rivals[block.label])
    if adversary and block.box and len(others):
        alpha, movable = adversary.alpha, adversary.threat.movable
        unit = MoveMap.of(adversary.threat, rows, scores.dtype.type).unit
        weight = layer.weight[movable].T * unit
        gains, pullback = adversary.threat.norm.smooth_upper_bound(
            weight[others] - weight[block.label], width * float(np.median(unit)), adversary.epsilon, block.box
        )
        scores[others] += gains.T
        worst, pull = cross_entropy(scores, block.label)
        losses = alpha * losses + (1 - alpha) * worst
        delta = alpha * delta + (1 - alpha) * pull
        leads = (1 - alpha) * (pullback(pull[others].T) * unit).T
        slope[movable[:, None], others] = leads
        slope[movable, block.label] = -leads.sum(axis=1)
    slope[:-1] += (delta @ block.x).T
    slope[-1] = delta.sum(axis=1)
    class_weight = rows.class_weights[block.label]
    return class_weight * losses.sum(dtype=np.float64), class_weight * slope
