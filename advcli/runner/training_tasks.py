"""What the tasks of training run. Each helper process imports this module, so it leaves out `spec` and `data`."""

from advcli.runner.tasks import TaskContext
from advcli.training import adam
from advcli.training.adam import Recipe
from advcli.training.objective import Adversary, Trained, TrainingRows


def train_with_adam(
    rows: TrainingRows, recipe: Recipe, adversary: Adversary | None, seed: int, context: TaskContext
) -> Trained:
    return Trained(adam.train(rows, recipe, adversary, seed, context.run_jobs, context.progress), {"solver": "Adam"})


def solve_convex(rows: TrainingRows, c: float, adversary: Adversary | None, context: TaskContext) -> Trained:
    from advcli.training import convex  # scipy.optimize takes half a second to import.

    return Trained(convex.train(rows, c, adversary, context.run_jobs, context.progress), {"solver": "L-BFGS"})
