"""Logistic regression at every α, as one convex problem for L-BFGS:

    Σ rows class weight × [α CE(scores) + (1 − α) CE(each class's worst lead over the label)] + ‖W‖² / 2C

For two classes the second term is exactly the loss at the best attack; for more it is an upper bound. At α = 1 this
is scikit-learn's LogisticRegression. A discrete threat leaves kinks that are not rounded off here, and so goes to Adam.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from advcli.arrays import Flags, Floats, slices
from advcli.models.network import Layer, Network
from advcli.threat.box import Box
from advcli.training.moves import MoveMap
from advcli.training.objective import Adversary, RunJobs, TrainingRows, cross_entropy, in_turn

WIDTHS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
"""The worst case has kinks, on which L-BFGS stalls. They are rounded off by these widths in turn, until
the rounding no longer changes the loss."""

BLOCK_VALUES = 1_000_000
"""A block of this size is still in the cache for its second product. Fewer in all are not worth a second core."""

MOST_WHITENED = 2000
"""With more features than this, the eigenvectors take longer than the iterations that they save."""


class ClassRows(NamedTuple):
    """Standardised rows that share a label, and so share the functions that the adversary maximises."""

    x: Floats
    label: int
    class_weight: float
    box: Box | None  # If the rows attack. One row stands for all where they are alike.


class WorstCase(NamedTuple):
    """What the blocks share under an adversary."""

    adversary: Adversary
    rivals: Flags
    unit: Floats  # Of each movable feature, in the standardised rows.
    typical_unit: float  # The widths are shares of it.

    @classmethod
    def of(cls, adversary: Adversary, rows: TrainingRows, dtype: type[np.floating]) -> WorstCase:
        unit = MoveMap.of(adversary.threat, rows, dtype).unit
        return cls(adversary, adversary.rivals(rows.classes), unit, float(np.median(unit)))


def train(
    rows: TrainingRows,
    c: float,
    adversary: Adversary | None,
    run_jobs: RunJobs = in_turn,
    progress: Callable[[float], None] = lambda share: None,
) -> Network:
    count, features = rows.x.shape
    large = rows.x.size > BLOCK_VALUES
    dtype = np.float32 if rows.x.size > 100_000 else np.float64  # On small data the further digits cost nothing.
    blocks = list(_blocks(rows, adversary, dtype))
    worst_case = WorstCase.of(adversary, rows, dtype) if adversary else None
    # As in scikit-learn, two classes share one logit.
    to_classes = np.array([[0.0, 1.0]]) if rows.classes == 2 else np.eye(rows.classes)
    mean = sum(block.x.sum(axis=0, dtype=np.float64) for block in blocks) / count
    whiten = _whitening(blocks, mean, 1 / (c * count), adversary)
    shares = (0.01 * 0.99**done for done in itertools.count())  # How many evaluations it will take is not known.

    def as_layer(flat: Floats) -> Layer:
        """The solver's variables are the weights and bias on centred and whitened rows."""
        shaped = flat.reshape(features + 1, -1)
        weight = whiten(shaped[:-1])
        return Layer(weight, shaped[-1] - mean @ weight)

    def objective(flat: Floats, width: float) -> tuple[float, Floats]:
        logits = as_layer(flat)
        layer = Layer((logits.weight @ to_classes).astype(dtype), (logits.bias @ to_classes).astype(dtype))
        losses = np.zeros(2)
        gradients = np.zeros((2, features + 1, rows.classes))

        def add_up(shard: int) -> None:
            for block in blocks[shard::2]:
                losses[shard] += _add_gradient(block, layer, worst_case, width, gradients[shard])

        (run_jobs if large else in_turn)([partial(add_up, 0), partial(add_up, 1)])
        loss = losses.sum() + np.square(logits.weight).sum() / (2 * c)
        gradient = gradients.sum(axis=0) @ to_classes.T
        gradient[:-1] = whiten(gradient[:-1] + logits.weight / c - np.outer(mean, gradient[-1]))
        progress(next(shares))
        return loss / count, gradient.ravel() / count

    flat = np.zeros((features + 1) * len(to_classes))
    if adversary:
        flat = _minimise_with_kinks(objective, flat)
    else:
        # Small problems are solved to scikit-learn's digits. Others stop once more would change no prediction.
        flat, _ = _minimise(partial(objective, width=0), flat, gain=3e-5 if large else 1e-7)
    return rows.folded(Network((as_layer(flat),)))


def _minimise_with_kinks(objective: Callable[..., tuple[float, Floats]], flat: Floats) -> Floats:
    """The solver's error and the rounding's add up to less than 1e-3 of the loss."""
    for width in WIDTHS:
        flat, loss = _minimise(partial(objective, width=width), flat, gain=1e-4)
        unrounded, _ = objective(flat, WIDTHS[-1] / 10)
        if abs(unrounded - loss) < 5e-4 * loss:
            break
    return flat


def _minimise(objective: Callable[[Floats], tuple[float, Floats]], flat: Floats, gain: float) -> tuple[Floats, float]:
    """Stop once ten iterations have gained less than this share of the loss."""
    history: list[float] = []

    def watch(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 10 and history[-11] - history[-1] < gain * history[-1]:
            raise StopIteration

    # `watch` decides when to stop, so the solver's own tolerances are out of reach. Kinks need long line searches.
    options = {"maxiter": 5000, "maxcor": 15, "ftol": 0, "gtol": 1e-12, "maxls": 40}
    found = minimize(objective, flat, method="L-BFGS-B", jac=True, callback=watch, options=options)
    return found.x, found.fun


def _blocks(rows: TrainingRows, adversary: Adversary | None, dtype: type[np.floating]) -> Iterator[ClassRows]:
    # Fewer rows would make the products inefficient, and with more their scores would leave the cache.
    block_rows = int(np.clip(BLOCK_VALUES // rows.x.shape[1], 256, 16384))
    for label, class_weight in enumerate(rows.class_weights):
        members = np.flatnonzero(rows.labels == label)
        for part in slices(len(members), block_rows):
            chosen = members[part]
            box = None
            if adversary and adversary.rivals(rows.classes)[label].any():
                box = adversary.region(rows, chosen, np.full(len(chosen), adversary.epsilon), dtype).box
                if all((side == side[0]).all() for side in box):
                    box = Box(box.low[:1].copy(), box.high[:1].copy())
            yield ClassRows(rows.standardised(chosen, dtype), label, class_weight, box)


def _whitening(
    blocks: list[ClassRows], mean: Floats, penalty: float, adversary: Adversary | None
) -> Callable[[Floats], Floats]:
    """A symmetric change of variables that evens out the curvature. It moves no optimum."""
    if len(mean) > MOST_WHITENED:
        return lambda weight: weight
    stride = max(1, len(blocks) // 8)  # About eight blocks' worth of rows show the curvature well enough.
    sample = np.concatenate([block.x[::stride] for block in blocks]) - mean.astype(np.float32)
    variances, directions = np.linalg.eigh((sample.T @ sample).astype(np.float64) / len(sample))
    # Where the rows hardly vary, the curvature is the penalty's. It weighs heavily, since fitted rows add little.
    floor = 300 * penalty
    # An adversary's kinks lie along the axes, and a higher floor turns those less.
    floor += (3 if adversary else 1e-6) * variances.mean()
    matrix = (directions / np.sqrt(np.abs(variances) + floor)) @ directions.T
    return lambda weight: matrix @ weight


def _add_gradient(block: ClassRows, layer: Layer, worst_case: WorstCase | None, width: float, into: Floats) -> float:
    """The block's loss. Its gradient is added to `into`, which has the bias as a last row."""
    scores = (block.x @ layer.weight).T.copy()
    scores += layer.bias[:, None]
    losses, at_scores = cross_entropy(scores, block.label)
    if worst_case and block.box:
        adversary = worst_case.adversary
        alpha = adversary.alpha
        movable = adversary.threat.movable
        rivals = np.flatnonzero(worst_case.rivals[block.label])
        weight = layer.weight[movable].T * worst_case.unit
        gains, pullback = adversary.threat.norm.smooth_upper_bound(
            weight[rivals] - weight[block.label], width * worst_case.typical_unit, adversary.epsilon, block.box
        )
        scores[rivals] += gains.T
        worst_losses, at_worst = cross_entropy(scores, block.label)
        losses = alpha * losses + (1 - alpha) * worst_losses
        at_scores = alpha * at_scores + (1 - alpha) * at_worst
        at_leads = block.class_weight * (1 - alpha) * (pullback(at_worst[rivals].T) * worst_case.unit).T
        into[movable[:, None], rivals] += at_leads
        into[movable, block.label] -= at_leads.sum(axis=1)
    into[:-1] += block.class_weight * (at_scores @ block.x).T
    into[-1] += block.class_weight * at_scores.sum(axis=1)
    return float(block.class_weight * losses.sum(dtype=np.float64))
