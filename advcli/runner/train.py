"""The training stage: each distinct model, once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advcli.arrays import slices
from advcli.data.dataset import Dataset
from advcli.models.encoding import Encoded, Model, encode
from advcli.models.limits import located
from advcli.models.threshold import check_threshold, logistic, with_threshold
from advcli.results import Cell, describe
from advcli.runner.inputs import EncodedInputs, Inputs
from advcli.runner.plan import Plan
from advcli.runner.tasks import Task, TaskRunner
from advcli.runner.training_tasks import solve_convex, train_with_adam
from advcli.spec.model import LogisticSpec, MlpSpec
from advcli.spec.train import TrainSpec
from advcli.training.adam import Recipe
from advcli.training.losses import LOSSES
from advcli.training.objective import Adversary, Settings, Trained, TrainingRows


class Models(NamedTuple):
    by_cell: dict[Cell, Model]
    settings: dict[Cell, Settings]  # Of those that were trained.
    notices: tuple[str, ...]  # What was done to the training rows.


def train_models(plan: Plan, inputs: Inputs, runner: TaskRunner) -> Models:
    loaded = {cell: inputs.loaded[cell.model] for cell in plan.cells if cell.model in inputs.loaded}
    wanted = {cell: model for cell, model in plan.cells.items() if isinstance(model, LogisticSpec | MlpSpec)}
    if not wanted:
        return Models(loaded, {}, ())
    shared = inputs.encoded[next(iter(wanted)).model]
    thresholds = {cell: model.threshold for cell, model in wanted.items() if model.threshold is not None}
    for cell, threshold in thresholds.items():
        with located(cell.model):
            check_threshold(threshold, shared.encoding.classes, inputs.dataset)
    encoded = encode(shared.encoding, inputs.dataset, "train")
    rows = training_rows(encoded, inputs.dataset)
    tasks = {cell: _training_task(cell, model, plan.spec.train, rows, shared) for cell, model in wanted.items()}
    trained = runner.run("training", tasks)
    models = {cell: Model(shared.encoding, each.network) for cell, each in trained.items()}
    notices = list(encoded.notices)
    for cell, threshold in thresholds.items():
        models[cell], notice = with_threshold(models[cell], threshold, inputs.dataset, logistic())
        notices.append(f"{describe(cell, len(plan.spec.seed) > 1)}: {notice}")
    return Models(loaded | models, {cell: each.settings for cell, each in trained.items()}, tuple(notices))


def _training_task(
    cell: Cell, model: LogisticSpec | MlpSpec, train: TrainSpec, rows: TrainingRows, encoded: EncodedInputs
) -> Task[Trained]:
    adversary = None
    passes = 1
    if training := cell.training:
        threat = encoded.threats[training.norm]
        loss = cell.train_attack or train.attack[0]
        adversary = Adversary(training.alpha, threat, training.epsilon, loss, train.steps)
        passes = 4  # Roughly, with the attack's.
    if isinstance(model, LogisticSpec) and (adversary is None or LOSSES[adversary.loss].convex):
        cost = 64 * passes  # The solver takes about as long as a network of this width.
        task = Task(solve_convex, (rows, model.C, adversary), cost)
    else:
        recipe = _recipe(model, train, len(rows.x))
        cost = (sum(recipe.hidden) + rows.classes) * passes
        task = Task(train_with_adam, (rows, recipe, adversary, cell.seed), cost, where=cell.model)
    return replace(task, small=rows.x.size <= 3_000_000 and rows.x.shape[1] * cost <= 100_000)


def _recipe(model: LogisticSpec | MlpSpec, train: TrainSpec, row_count: int) -> Recipe:
    recipe = Recipe((), "relu", train.epochs, train.batch_size, train.learning_rate, train.weight_decay)
    if isinstance(model, MlpSpec):
        return replace(recipe, hidden=model.hidden, activation=model.activation)
    return replace(recipe, weight_decay=1 / (model.C * row_count)) if train.weight_decay is None else recipe


def training_rows(encoded: Encoded, dataset: Dataset) -> TrainingRows:
    """Numbers are standardised, except for pixels, where that would magnify the quiet ones for the attacker."""
    x = encoded.x
    rows = TrainingRows(x, encoded.y, len(dataset.classes), centre=np.zeros(x.shape[1]), spread=np.ones(x.shape[1]))
    if dataset.kind == "image" or (dataset.kind == "array" and x.min() >= 0 and x.max() <= 1):
        return rows
    if dataset.bytes_valued or dataset.image_shape:
        return replace(rows, spread=rows.spread * (max(x.max(), -x.min()) or 1))
    mean = x.mean(axis=0, dtype=np.float64)
    # In parts, since np.std would copy all of the rows.
    squares = sum(np.square(x[part] - mean).sum(axis=0) for part in slices(len(x), 1 + 1_000_000 // len(mean)))
    is_number = encoded.source >= 0
    varies = x.max(axis=0) > x.min(axis=0)
    spread = np.where(is_number & varies, np.sqrt(squares / len(x)), 1)
    return replace(rows, centre=np.where(is_number, mean, 0), spread=spread)
