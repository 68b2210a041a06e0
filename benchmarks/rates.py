"""The share of one core's float32 matrix rate that each hot loop reaches, counting only its matrix products."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from advcli.attacks.ascent import Step, ascend_until_success, frank_wolfe_update
from advcli.attacks.objectives import Objective
from advcli.certify.relaxation import tighten_by_backsubstitution
from advcli.robustness.intervals import first_interval, relax
from advcli.robustness.layer_bounds import proof_layers
from advcli.robustness.problem import RobustnessProblem
from advcli.threat.norms import NORMS
from advcli.threat.rules import ColumnRules
from advcli.threat.threat import Threat
from advcli.training.adam import train
from advcli.training.objective import Adversary, TrainingRows
from advcli.training.recipe import choose_recipe
from benchmarks.common import dataset, matrix_rate, network, rows_for, sweep, timed

PIXELS, ROWS, STEPS = 784, 500, 20


def _threat(norm):
    zeros, ones, free = np.zeros(PIXELS), np.ones(PIXELS), np.ones(PIXELS, bool)
    rules = ColumnRules(unit=ones, low=zeros, high=ones, rises=free, falls=free, step=zeros, anchor=zeros)
    return Threat(NORMS[norm], np.arange(PIXELS), rules, missing_flags=np.full(PIXELS, -1))


def _problem_and_region(norm):
    grid = np.array([0, *sweep("plain", norm)])
    problem = RobustnessProblem(network("plain"), _threat(norm), *rows_for("plain", ROWS), grid)
    return problem, problem.region(np.arange(ROWS), np.full(ROWS, grid[2]))


def _never_succeeds(live, scores):
    return np.ones(len(live))


def _attack_loops():
    """Like the two below, it yields each loop's name, its floating-point operations, and the loop."""
    flop = (2 * STEPS + 1) * 2 * network("plain").size * ROWS
    for norm in NORMS:
        problem, region = _problem_and_region(norm)
        start = problem.perturbed, Objective(away_from=problem.labels), region, region.origin()
        for name, step in (("pgd", Step(0.06)), ("auto", Step(0.5, update=frank_wolfe_update))):
            yield f"{name} step, {norm}", flop, partial(ascend_until_success, *start, [step] * STEPS, _never_succeeds)


def _proof_loops():
    problem, region = _problem_and_region("linf")
    layers = proof_layers(problem.perturbed.network)
    first = first_interval(problem, layers[0], np.arange(ROWS), region)
    below, above = relax(layers, first, region)
    unstable = ((above.low < 0) & (above.high > 0)).sum(axis=1)
    weights_read = 2 * unstable @ below.alive.sum(axis=1) * PIXELS  # Each unstable unit has two sides.
    yield (
        "CROWN's tightening, linf",
        2 * weights_read,
        partial(relax, layers, first, region, tighten_by_backsubstitution),
    )


def _training_loops():
    net, data, count = network("plain"), dataset("fashion_mnist"), 25_600
    centre, spread = np.zeros(PIXELS, np.float32), np.ones(PIXELS, np.float32)
    rows = TrainingRows(data.x_train[:count], data.y_train[:count], np.ones(10), centre, spread)
    forward = 2 * net.size
    update = 3 * forward - 2 * net.layers[0].weight.size  # No gradient is carried to the input.
    hardening = 4 * update + 5 * forward  # Clean and attacked rows, the intervals' centres and widths, and the attack.
    for name, flop, adversary in (
        ("training", update, None),
        ("adversarial training", hardening, Adversary(0.5, _threat("linf"), 0.1)),
    ):
        recipe = choose_recipe(rows, (256, 128), "relu", adversary, {"epochs": 1})
        yield name, flop * count, partial(train, rows, recipe, adversary, 0)


def rates():
    network("plain")
    with threadpool_limits(1):
        peak = matrix_rate.__wrapped__()
        print(f"  one core: {peak:.0f} GFLOP/s")
        for name, flop, work in (*_attack_loops(), *_proof_loops(), *_training_loops()):
            print(f"  {name}: {flop / timed(work, 3)[0] / 1e9 / peak:.0%}", flush=True)
