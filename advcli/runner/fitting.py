"""The training stage: each distinct model, once."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from advcli.arrays import slices
from advcli.data.dataset import Dataset
from advcli.models.encoding import Encoded, Model, encode
from advcli.models.limits import located
from advcli.models.network import Network
from advcli.models.npz import from_npz, to_npz
from advcli.results import Cell
from advcli.runner.inputs import Inputs
from advcli.runner.plan import Plan
from advcli.runner.stage import Hooks, Large, Work, Workshop
from advcli.spec.schema import LogisticSpec, MlpSpec, TrainSpec
from advcli.training import adam
from advcli.training.adam import Recipe
from advcli.training.losses import LOSSES
from advcli.training.objective import Adversary, TrainingRows


def fit_models(plan: Plan, inputs: Inputs, shop: Workshop) -> tuple[Mapping[Cell, Model], tuple[str, ...]]:
    """Each cell's model, and what was done to the training rows."""
    models = {cell: inputs.loaded[cell.model] for cell in plan.cells if cell.model in inputs.loaded}
    wanted = {cell: model for cell, model in plan.cells.items() if isinstance(model, LogisticSpec | MlpSpec)}
    if not wanted:
        return models, ()
    frame = inputs.frames[next(iter(wanted)).model]
    encoded = encode(frame.encoding, inputs.dataset, "train")
    rows = training_rows(encoded, inputs.dataset)
    data = Large(shop.identify(rows.x, rows.labels, rows.centre, rows.spread) + repr(frame.encoding), rows)
    keys, work = {}, {}
    for cell, model in wanted.items():
        adversary, threat = None, ""
        if cell.train_norm and cell.train_epsilon:
            loss = plan.spec.train.attack, plan.spec.train.steps
            adversary = Adversary(cell.alpha, frame.threats[cell.train_norm], cell.train_epsilon, *loss)
            threat = f"{cell.alpha} {cell.train_norm} {cell.train_epsilon} {loss} {frame.rules_digest}"
        method = _method(model, plan.spec.train, len(rows.x), adversary is not None)
        seed = cell.seed if isinstance(method, Recipe) else 0
        keys[cell] = key = shop.cache.key("model", data.key, repr(method), threat, str(seed))
        cost = (sum(method.hidden) + rows.classes if isinstance(method, Recipe) else 64) * (4 if adversary else 1)
        light = rows.x.size <= 3_000_000 and rows.x.shape[1] * cost <= 100_000
        work[key] = Work(fit, (data, cell.model, method, adversary, seed), cost, light)
    networks = shop.run(
        "training", work, lambda network: to_npz(Model(frame.encoding, network)), lambda data: from_npz(data).network
    )
    fitted = {key: Model(frame.encoding, network) for key, network in networks.items()}
    return models | {cell: fitted[key] for cell, key in keys.items()}, encoded.notices


def _method(model: LogisticSpec | MlpSpec, train: TrainSpec, count: int, adversarial: bool) -> Recipe | float:
    """A recipe for Adam, or the C of a convex problem."""
    recipe = Recipe((), "relu", train.epochs, train.batch_size, train.learning_rate, train.weight_decay)
    if isinstance(model, MlpSpec):
        return replace(recipe, hidden=model.hidden, activation=model.activation)
    if not adversarial or LOSSES[train.attack].convex:
        return model.C
    return replace(recipe, weight_decay=1 / (model.C * count) if train.weight_decay is None else train.weight_decay)


def fit(
    rows: TrainingRows, name: str, method: Recipe | float, adversary: Adversary | None, seed: int, hooks: Hooks
) -> Network:
    if isinstance(method, Recipe):
        with located(name):
            return adam.train(rows, method, adversary, seed, hooks.together, hooks.progress)
    from advcli.training import convex  # scipy.optimize takes half a second to import.

    return convex.train(rows, method, adversary, hooks.together, hooks.progress)


def training_rows(encoded: Encoded, dataset: Dataset) -> TrainingRows:
    """Numbers are standardised, except for pixels, where that would magnify the quiet ones for the attacker."""
    x, centre, spread = encoded.x, np.zeros(encoded.x.shape[1]), np.ones(encoded.x.shape[1])
    if dataset.kind == "image" or (dataset.kind == "array" and x.min() >= 0 and x.max() <= 1):
        pass
    elif dataset.bytes_valued or dataset.image_shape:
        spread *= max(x.max(), -x.min()) or 1
    else:
        mean = x.mean(axis=0, dtype=np.float64)
        squares = sum(np.square(x[part] - mean).sum(axis=0) for part in slices(len(x), 1 + 1_000_000 // len(mean)))
        numbers, varies = encoded.source >= 0, x.max(axis=0) > x.min(axis=0)
        centre, spread = np.where(numbers, mean, 0), np.where(numbers & varies, np.sqrt(squares / len(x)), 1)
    return TrainingRows(x, encoded.y, len(dataset.classes), centre, spread)
