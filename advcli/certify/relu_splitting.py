"""Branch and bound over ReLUs, a level of the tree at a time, with the nodes of all rows and rivals in one batch.

Forcing a unit on and forcing it off cover a node between them. So a function is bounded by the largest bound among the
leaves, and a row is proved once every leaf of every rival's lead is below zero.
"""

from functools import partial

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.certify import beta_crown
from advcli.certify.beta_crown import Functions, Nodes
from advcli.certify.budget import Budget
from advcli.certify.relaxation import bound_leads, tighten_by_backsubstitution, unstable_units
from advcli.robustness.intervals import first_interval, relax
from advcli.robustness.layer_bounds import LayerBounds, PreActivations, ProofLayer, underflow_error, without_dead_units
from advcli.robustness.referee import Referee
from advcli.robustness.scores import lead_weights, margin, without
from advcli.threat.region import Region

ROOT_STEPS = 12
NODE_STEPS = 2
"""Steps of tuning. A child carries on from its parent's values, so more steps gain less than more nodes would."""

FINE_DEPTH = 20
MOST_STEPS = 40
MAX_DEPTH = 80
"""A tree deeper than FINE_DEPTH, or a third of the units, is mostly a narrow one round a near-tie. Each further level
then gets one more step, and all its steps are 7% shorter."""

WIDTH_FOR_EACH_BEAM = 1024
"""Hidden bounds get a beam of one node for this much of the tree's width, for each hidden layer after the first."""

POLISHING_STEPS = (0.3, 0.1)
"""Frank-Wolfe steps on the network itself. A node's worst point is an average, and lies short of the region's edge."""

LEAF_LEVELS = 20
"""A row whose nodes have no unit left to force is tuned for this many more levels."""

TRUSTED_WIDTH = 1 / 64
TRUSTED_NODES = 16
"""Early forecasts are often far out. One counts once the tree has this share of its width, and this many nodes."""

PACE_LEVELS = 4
"""The pace at which a tree's bounds fall is measured over this many levels, since single ones vary widely."""


def prove(referee: Referee, layers: list[ProofLayer], rows: Ints, radii: Floats, width: int, budget: Budget) -> Floats:
    """A `Splitting` (see `branch_and_bound`)."""
    problem = referee.problem
    region = problem.region(rows, radii)
    tighteners = [tighten_by_backsubstitution]
    beam = width * (len(layers) - 2) // WIDTH_FOR_EACH_BEAM
    if beam:
        tighteners.append(partial(_tighten_by_splitting, beam, budget))
    hidden = relax(layers, first_interval(problem, layers[0], rows, region), region, *tighteners)
    budget.spend_on_relaxation(len(rows), hidden, problem.network.outputs)
    leads = bound_leads(layers[-1], hidden, region, problem.labels[rows])

    hidden, alive = without_dead_units(hidden, slice(None))
    unsettled = ~(leads.bounds < 0)
    functions = Functions(np.nonzero(unsettled)[0], leads.coefficients[unsettled][:, alive], leads.constants[unsettled])
    nodes = beta_crown.roots(hidden, functions)
    targets = np.zeros(len(functions.row))
    needed = np.zeros(len(rows))
    leaf_levels = np.zeros(len(rows), np.int64)
    worst_bounds: list[Floats] = []
    for depth in range(MAX_DEPTH + 1):
        if not len(nodes.function):
            break
        frontier = beta_crown.tune(hidden, region, functions, nodes, targets, _rates(depth, hidden), budget)
        row = functions.row[frontier.nodes.function]

        forecast = np.zeros(len(rows))
        np.add.at(forecast, functions.row, _forecast_widths(frontier.nodes, worst_bounds, len(targets)))
        hopeless = _outgrows(width, np.bincount(row, minlength=len(rows)), forecast)
        worst = np.flatnonzero(frontier.nodes.bound == worst_bounds[-1][frontier.nodes.function])
        refuted = _find_counterexamples(referee, rows, radii, region, row[worst], frontier.points[worst])
        splittable = np.bincount(row[frontier.loosest >= 0], minlength=len(rows))
        leaf_levels[splittable == 0] += 1
        forecast[refuted] = np.inf
        forecast[(leaf_levels > LEAF_LEVELS) | (depth == MAX_DEPTH)] = np.inf

        # Only a row that is given up loses nodes without closing them, and its `needed` is then above 0.
        given_up = (hopeless | np.isinf(forecast))[row] | budget.exhausted
        needed[row[given_up]] = np.fmax(forecast[row[given_up]], 1)
        nodes = frontier.children(np.flatnonzero(~given_up))
    return needed


def _outgrows(allowed: int, actual: Ints, forecast: Floats) -> Flags:
    """A tree that is given up is started afresh in a later round, so one that is near its peak may go a little over."""
    trusted = actual > max(TRUSTED_WIDTH * allowed, min(allowed / 2, TRUSTED_NODES))
    return np.asarray((trusted & (forecast > allowed + 2 * actual)) | (actual > 3 * allowed))


def _rates(depth: int, layers: list[LayerBounds]) -> list[float]:
    if depth == 0:
        return beta_crown.decaying_rates(ROOT_STEPS)
    fine_levels = max(depth - min(FINE_DEPTH, sum(len(layer.weight) for layer in layers) // 3), 0)
    return beta_crown.decaying_rates(min(NODE_STEPS + fine_levels, MOST_STEPS), first=0.93**fine_levels)


def _forecast_widths(nodes: Nodes, worst_bounds: list[Floats], functions: int) -> Floats:
    """How wide each function's tree will grow. Its worst bound at this level is added to `worst_bounds`.

    A tree doubles at each level until its best nodes close, and peaks soon after. Its bounds fall at a steady pace.
    """
    best = np.full(functions, np.inf, nodes.bound.dtype)
    worst = np.zeros(functions, nodes.bound.dtype)
    np.minimum.at(best, nodes.function, nodes.bound)
    np.maximum.at(worst, nodes.function, nodes.bound)
    worst_bounds.append(worst)
    widths = np.bincount(nodes.function, minlength=functions).astype(float)
    levels = min(len(worst_bounds) - 1, PACE_LEVELS)
    if levels < 2:
        return widths
    pace = (worst_bounds[-1 - levels] - worst) / levels
    doublings = np.fmin(best / pace, 60)  # The cap also stands in for 0 / 0.
    return np.asarray(widths * 2**doublings)


def _find_counterexamples(referee: Referee, rows: Ints, radii: Floats, region: Region, row: Ints, u: Floats) -> Ints:
    """Try some points of the regions `row`, and a few steps on from them. Gives the regions that held a wrong point.

    Such a point ends its row's search even if the referee rejects it. It then lies between whole steps or on a tie,
    and no splitting of ReLUs would prove the row.
    """
    perturbed = referee.problem.perturbed.take(rows[row])
    labels = referee.problem.labels[rows[row]]
    region = region.take(row)
    trace = perturbed.trace(u)
    wrong = margin(trace.scores, labels) <= 0
    for share in POLISHING_STEPS:
        lead = lead_weights(trace.scores, labels, without(trace.scores, labels).argmax(axis=1))
        *_, gradient = perturbed.network.backward(trace, lead)
        corner = region.maximise(gradient @ perturbed.network.layers[0].weight.T)
        u = np.where(wrong[:, None], u, u + share * (corner - u))
        trace = perturbed.trace(u)
        wrong |= margin(trace.scores, labels) <= 0
    referee.submit(rows[row], radii[row], region, region.round(u), wrong)
    return row[wrong]


def _tighten_by_splitting(
    beam: int, budget: Budget, layer: ProofLayer, below: list[LayerBounds], region: Region, z: PreActivations
) -> None:
    """Bound each unstable unit from both sides by the same search. On a deep network, this gains more than all else."""
    error = layer.error_share() * z.terms + underflow_error(below, region.radius)
    for row, unstable in enumerate(unstable_units(layer, z)):
        units = np.flatnonzero(unstable)
        only_row = slice(row, row + 1)
        if len(units) and not budget.exhausted:
            pruned, alive = without_dead_units(below, only_row)
            weight, bias = layer.weight[units].take(alive, axis=1), layer.bias[units]
            constants = np.r_[error[row, units] - bias, error[row, units] + bias]
            functions = Functions(np.zeros(2 * len(units), np.int64), np.r_[-weight, weight], constants)
            down, up = np.split(_beam_search(pruned, region.take(only_row), functions, beam, budget), 2)
            z.low[row, units] = np.fmax(z.low[row, units], -down)
            z.high[row, units] = np.fmin(z.high[row, units], up)


def _beam_search(layers: list[LayerBounds], region: Region, functions: Functions, beam: int, budget: Budget) -> Floats:
    """An upper bound on each function, of 0 or more, since a unit that is stable gains nothing from a better one.

    Only a function's `beam` worst nodes are split. The others become leaves, and raise its bound to theirs.
    """
    nodes = beta_crown.roots(layers, functions)
    bounds = np.zeros_like(functions.constant)
    for depth in range(MAX_DEPTH + 1):
        if not len(nodes.function):
            break
        frontier = beta_crown.tune(layers, region, functions, nodes, bounds, _rates(depth, layers), budget)
        function, bound = frontier.nodes.function, frontier.nodes.bound
        order = np.lexsort((-bound, function))
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order)) - np.searchsorted(function[order], function[order])
        leaf = (rank >= beam) | (frontier.loosest < 0) | budget.exhausted | (depth == MAX_DEPTH)
        np.maximum.at(bounds, function[leaf], bound[leaf])
        nodes = frontier.children(np.flatnonzero(bound > bounds[function]))
    return bounds
