"""What the tasks of training run. Each helper process imports this module, so it leaves out `spec` and `data`."""

from advcli.models.network import Network
from advcli.runner.tasks import TaskContext
from advcli.training import adam
from advcli.training.objective import Adversary, TrainingRows
from advcli.training.recipe import Recipe


def train_with_adam(
    rows: TrainingRows, recipe: Recipe, adversary: Adversary | None, seed: int, context: TaskContext
) -> Network:
    return adam.train(rows, recipe, adversary, seed, context.run_jobs, context.progress)


def solve_convex(rows: TrainingRows, c: float, adversary: Adversary | None, context: TaskContext) -> Network:
    from advcli.training import convex  # scipy.optimize takes half a second to import.

    return convex.train(rows, c, adversary, context.run_jobs, context.progress)
