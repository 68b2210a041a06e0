"""The training stage: each distinct model, once."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advcli.arrays import Floats, Ints, slices
from advcli.data.dataset import Dataset, require_class
from advcli.data.matrix import span
from advcli.errors import located
from advcli.models.encoding import Encoded, Model, encode
from advcli.models.lookup import held_in
from advcli.models.network import Network
from advcli.models.threshold import logistic, with_threshold
from advcli.results import Cell, describe
from advcli.runner.inputs import EncodedInputs, Inputs
from advcli.runner.plan import Plan
from advcli.runner.tasks import Task, TaskRunner
from advcli.runner.training_tasks import solve_convex, train_with_adam
from advcli.spec.model import LogisticSpec, MlpSpec
from advcli.spec.train import ADAM_SETTINGS, ClassWeight, TrainSpec
from advcli.training.checks import check_converged, check_not_constant
from advcli.training.losses import LOSSES
from advcli.training.objective import Adversary, TrainingRows
from advcli.training.recipe import ChosenSettings, choose_recipe


class Models(NamedTuple):
    by_cell: dict[Cell, Model]
    settings: dict[Cell, ChosenSettings]  # Of those that were trained.
    notices: tuple[str, ...]  # What was done to the training rows.


def train_models(plan: Plan, inputs: Inputs, runner: TaskRunner) -> Models:
    loaded = {cell: inputs.loaded_model(cell.model, cell.norm) for cell in plan.cells if cell.model in inputs.loaded}
    wanted = {cell: model for cell, model in plan.cells.items() if isinstance(model, LogisticSpec | MlpSpec)}
    if not wanted:
        return Models(loaded, {}, ())
    shared = inputs.encoded[next(iter(wanted)).model]  # Every model that is trained has the same encoding.
    encoded = encode(shared.encoding, inputs.dataset, "train")
    rows = _training_rows(encoded, inputs.dataset, plan.spec.train.class_weight)
    adversaries = _adversaries(wanted, plan.spec.train, shared, inputs.dataset)
    tasks, settings = {}, {}
    for cell, model in wanted.items():
        tasks[cell], settings[cell] = _training_task(model, plan.spec.train, rows, adversaries.get(cell), cell.seed)

    models = {}
    notices = list(encoded.notices)
    for cell, network in runner.run("training", tasks).items():
        name = describe(cell, len(plan.spec.seed) > 1)
        models[cell] = Model(shared.encoding, network)
        with located(name), np.errstate(all="ignore"):
            check_converged(network, rows)
            if (threshold := wanted[cell].threshold) is not None:
                models[cell], notice = with_threshold(models[cell], threshold, inputs.dataset, logistic())
                notices.append(f"{name}: {notice}")
            check_not_constant(models[cell].network, rows, adversaries.get(cell), shared.encoding.classes)
    return Models(loaded | models, settings, tuple(notices))


def _adversaries(
    cells: Iterable[Cell], train: TrainSpec, encoded: EncodedInputs, dataset: Dataset
) -> dict[Cell, Adversary]:
    hardened = {cell: cell.training for cell in cells if cell.training}
    norms = {training.norm for training in hardened.values()}
    held = {norm: held_in(encoded.lookups[norm], dataset.x_train) for norm in norms}
    return {
        cell: Adversary(
            alpha=training.alpha,
            threat=encoded.threats[training.norm],
            epsilon=training.epsilon,
            loss=cell.train_attack or train.attack[0],
            held=held[training.norm],
        )
        for cell, training in hardened.items()
    }


def _training_task(
    model: LogisticSpec | MlpSpec, train: TrainSpec, rows: TrainingRows, adversary: Adversary | None, seed: int
) -> tuple[Task[Network], ChosenSettings]:
    given = {name: value for name, value in train if name in ADAM_SETTINGS and value is not None}
    if isinstance(model, MlpSpec):
        recipe = choose_recipe(rows, model.hidden, model.activation, adversary, given)
    elif adversary and (adversary.threat.discrete or not LOSSES[adversary.loss].convex):
        if adversary.loss == "interval":  # On one layer, the bounds are the worst case that `auto` finds.
            adversary = replace(adversary, loss="auto")
        recipe = choose_recipe(rows, (), "relu", adversary, {"weight_decay": 1 / (model.C * len(rows.x))} | given)
    else:
        task = Task(solve_convex, (rows, model.C, adversary))
        # The solver takes about as long as a network with 64 units.
        return _sized(task, rows, adversary, units=64), {"optimiser": "L-BFGS"}
    task = Task(train_with_adam, (rows, recipe, adversary, seed))
    return _sized(task, rows, adversary, units=sum(recipe.widths[1:])), {"optimiser": "Adam"} | recipe.settings()


def _sized(task: Task[Network], rows: TrainingRows, adversary: Adversary | None, units: int) -> Task[Network]:
    cost = 4 * units if adversary else units  # Roughly, with the attack's passes.
    quick_to_send = rows.x.size <= 3_000_000
    holds_the_gil = rows.x.shape[1] * cost <= 100_000  # Its products are short beside Python's calls.
    return replace(task, cost=cost, small=quick_to_send and holds_the_gil)


def _class_weights(weight: ClassWeight | None, labels: Ints, dataset: Dataset) -> Floats:
    """As in scikit-learn: `balanced` gives each class the same total, and a class that is left out has 1."""
    weights = np.ones(len(dataset.classes))
    if weight is None:
        return weights
    if weight == "balanced":
        counts = np.bincount(labels, minlength=len(weights))
        return len(labels) / (np.count_nonzero(counts) * np.maximum(counts, 1))
    for name, value in weight.items():
        weights[require_class(dataset, name, "train.class_weight")] = value
    return weights


def _training_rows(encoded: Encoded, dataset: Dataset, class_weight: ClassWeight | None) -> TrainingRows:
    centre, spread = _centre_and_spread(encoded, dataset)
    class_weights = _class_weights(class_weight, encoded.y, dataset)
    dtype = encoded.x.dtype
    return TrainingRows(encoded.x, encoded.y, class_weights, centre.astype(dtype), spread.astype(dtype))


def _centre_and_spread(encoded: Encoded, dataset: Dataset) -> tuple[Floats, Floats]:
    """Numbers are standardised, except for pixels, where that would magnify the quiet ones for the attacker."""
    x = encoded.x
    columns = x.shape[1]
    if dataset.kind == "image" or (dataset.kind == "array" and x.min() >= 0 and x.max() <= 1):
        return np.zeros(columns), np.ones(columns)
    if dataset.bytes_valued or dataset.image_shape:
        return np.zeros(columns), np.full(columns, max(x.max(), -x.min()) or 1)
    mean = x.mean(axis=0, dtype=np.float64)
    # In parts, since np.std would copy all of the rows.
    squares = sum(np.square(x[part] - mean).sum(axis=0) for part in slices(len(x), 1 + 1_000_000 // columns))
    is_number = encoded.source >= 0
    low, high = span([x])
    varies = low < high
    return np.where(is_number, mean, 0), np.where(is_number & varies, np.sqrt(squares / len(x)), 1)
