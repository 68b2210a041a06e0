"""A mixed-integer program (Tjeng et al., 2019) on HiGHS, for one row of a ReLU network under L∞ or L1.

It is slower than branch and bound on most rows, and gets only those that are left. It solves each node exactly, and so
decides near-ties; and it can branch on whole steps in any number of features.

An unstable unit with low ≤ z ≤ high gets an output a and a binary switch s, with

    a ≥ 0,   a ≥ z,   a ≤ z − low (1 − s),   a ≤ high s.

A leaky unit's output is leak × z + (1 − leak) × a.

The row is proved when no rival can come within a safety margin of the label. That rests on the solver's verdict of
infeasibility, so every variable and constraint is scaled to about 1, and the margin is ten times its tolerances.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.certify.relaxation import bound_leads, tighten_by_backsubstitution
from advcli.errors import Fault
from advcli.robustness.intervals import first_interval, relax
from advcli.robustness.layer_bounds import LayerBounds, proof_layers
from advcli.robustness.perturbed import PerturbedNetwork
from advcli.robustness.referee import Referee
from advcli.robustness.scores import rivals_of
from advcli.robustness.search import bisect_radius
from advcli.threat.region import Region

MAX_UNSTABLE = 64
"""Beyond this, programs rarely finish."""

FOR_EACH_NODE = 5e-4
FOR_EACH_COEFFICIENT = 6e-7
"""The work of a node (see `budget`), fitted to programs of 4,000 to 90,000 coefficients."""

MIN_NODES = 500
"""A program that cannot afford as many is not started. Its root alone costs up to a hundred, whatever the limit."""

MAX_STEPS = 1_000
"""A feature with more steps within ε is left continuous. The solver drops coefficients as small as one step's."""

FINE_TOLERANCES = {"mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-9, "small_matrix_value": 1e-12}
ATTEMPTS = (
    (1e-5, {"mip_rel_gap": 1e9}),
    (1e-7, {"mip_rel_gap": 0.0, "presolve": False, **FINE_TOLERANCES}),
)
"""The safety margin, as a share of the lead's scale, and the solver's options.

At first any point that near will do. If the referee rejects it, the row is a near-tie, and is solved finely.
At those tolerances, presolve can call a feasible program infeasible.
"""

MAX_NODES = 2**31 - 1  # The most that HiGHS can count.
INFEASIBLE = "The problem is infeasible"  # scipy gives status 2 also to a program that HiGHS rejects.
OUT_OF_NODES = "limit reached"
# Heuristics look for feasible points, which the attacks have done already. One thread keeps results repeatable.
HIGHS = {"mip_heuristic_effort": 0.0, "threads": 1} | {
    f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost", "feasibility_jump")
}


class Program(NamedTuple):
    """Its variables v are the region's pieces, and then each unstable unit's output and switch."""

    constraints: Floats  # constraints @ [v, 1] ≤ 0
    lower: Floats
    upper: Floats
    integral: Flags
    moves: Any  # u = moves @ v
    scores: Floats  # scores @ [v, 1]


def certify(referee: Referee, certified_to: Floats, work: float) -> Floats:
    """Each program may take all of `work`. Most take far less, and one that runs out ends the attempt at its ε."""
    problem = referee.problem
    if not problem.network.piecewise_linear or problem.threat.norm.polytope(np.zeros(1), np.zeros(1)) is None:
        return certified_to

    def fails(rows: Ints, radii: Floats) -> Flags:
        return np.array([not _prove(referee, rows[[each]], radii[[each]], work) for each in range(len(rows))])

    # The attack is rarely far out, so the first program, just below its break, mostly settles every smaller ε too.
    rows = np.arange(len(certified_to))
    return bisect_radius(fails, rows, problem.grid, certified_to, referee.broken_at.copy(), stride=-1)


def _prove(referee: Referee, row: Ints, radius: Floats, work: float) -> bool:
    """Whether the row is proved at this ε. A counterexample goes to the referee."""
    problem = referee.problem
    layers = proof_layers(problem.perturbed.network)
    region = problem.region(row, radius)
    label = problem.labels[row]
    hidden = relax(layers, first_interval(problem, layers[0], row, region), region, tighten_by_backsubstitution)
    bounds = bound_leads(layers[-1], hidden, region, label).bounds[0]
    unsettled = [each for each in np.argsort(-bounds) if not bounds[each] < 0]
    if not unsettled:
        return True
    if sum(len(_unstable(layer)) for layer in hidden) > MAX_UNSTABLE:
        return False
    program = _formulate(problem.perturbed.take(row), region, hidden)
    nodes = int(work / (FOR_EACH_NODE + FOR_EACH_COEFFICIENT * np.count_nonzero(program.constraints)))
    if nodes < MIN_NODES:
        return False
    for rival in rivals_of(label, problem.network.outputs)[0, unsettled]:
        lead = program.scores[rival] - program.scores[label[0]]
        for safety, options in ATTEMPTS:
            problem.progress(0)
            solution = _solve(program, lead, safety, {"node_limit": min(nodes, MAX_NODES), **options})
            if solution.x is None:
                break
            u = region.round(region.project((program.moves @ solution.x)[None]))
            if referee.submit(row, radius, region, u, np.ones(1, bool))[0]:
                return False
        if not solution.message.startswith(INFEASIBLE):
            return False
    return True


def _solve(program: Program, lead: Floats, safety: float, options: dict[str, float]) -> Any:
    """Maximise a rival's lead among the points where it comes within `safety` of a tie."""
    from scipy import optimize, sparse  # They take half a second to import.

    lead = lead / max(np.abs(lead).max(), np.finfo(float).tiny)
    constraints = [
        optimize.LinearConstraint(sparse.csr_array(program.constraints[:, :-1]), ub=-program.constraints[:, -1]),
        optimize.LinearConstraint(lead[None, :-1], lb=-safety - lead[-1]),
    ]
    warnings.filterwarnings("ignore", "Unrecognized options detected")  # scipy hands them on to HiGHS, as we intend.
    # HiGHS fixes its number of threads at its first use on each thread, and refuses another. So it gets a new one.
    with ThreadPoolExecutor(1) as fresh:
        solution = fresh.submit(
            optimize.milp,
            -lead[:-1],
            integrality=program.integral,
            bounds=optimize.Bounds(program.lower, program.upper),
            constraints=constraints,
            options=options | HIGHS,
        ).result()
    if solution.x is None and not (solution.message.startswith(INFEASIBLE) or OUT_OF_NODES in solution.message):
        raise Fault(f"the mixed-integer solver failed: {solution.message}")
    return solution


def _unstable(layer: LayerBounds) -> Ints:
    bends = True if layer.leak is None else layer.leak < 1
    return np.flatnonzero((layer.low[0] < 0) & (layer.high[0] > 0) & bends)


def _formulate(perturbed: PerturbedNetwork, region: Region, hidden: list[LayerBounds]) -> Program:
    from scipy import sparse

    radius = float(region.radius[0, 0])
    pieces = region.norm.polytope(*(np.broadcast_to(side[0], region.features) for side in region.box))
    assert pieces is not None
    step = np.zeros(region.features)
    if region.lattice is not None:  # A cell that starts off the lattice is left continuous, which is sound.
        on_lattice = (region.lattice.start.low[0] == 0) & (region.lattice.start.high[0] == 0)
        step = np.where(on_lattice, region.lattice.step, 0)
        step[step * MAX_STEPS < radius] = 0
    whole = step[pieces.feature] > 0
    scale = np.where(whole, step[pieces.feature], radius)
    used = len(pieces.feature)  # The variables that have a meaning so far.

    variables = used + 2 * sum(len(_unstable(layer)) for layer in hidden)
    lower, upper = np.zeros(variables), np.ones(variables)
    lower[:used] = np.where(whole, np.rint(pieces.low / scale), pieces.low / scale)
    upper[:used] = np.where(whole, np.rint(pieces.high / scale), pieces.high / scale)
    integral = np.zeros(variables, bool)
    integral[:used] = whole
    scale[pieces.low == pieces.high] = 0
    moves = sparse.csr_array((scale, (pieces.feature, np.arange(used))), shape=(region.features, variables))

    # An expression is a row over [v, 1].
    first, *later = perturbed.network.layers
    within_ball = np.r_[pieces.cost * scale / radius, np.zeros(variables - used), -1.0]
    constraints = [within_ball[None]]
    z = np.c_[first.weight.T @ moves, perturbed.offset[0]]
    for bounds, layer in zip(hidden, later, strict=True):
        units = _unstable(bounds)
        low, high = bounds.low[0, units, None], bounds.high[0, units, None]
        each = np.arange(len(units))
        output, switch, one = np.zeros((3, len(units), variables + 1))
        output[each, used + each] = high[:, 0]
        switch[each, used + len(units) + each] = 1
        one[:, -1] = 1
        integral[used + len(units) + each] = True
        used += 2 * len(units)
        constraints += [
            (z[units] - output) / (high - low),
            (output - z[units] + low * (one - switch)) / (high - low),
            output / high - switch,
        ]
        outputs = np.where(bounds.high[0, :, None] <= 0, 0, z)
        outputs[units] = output
        if bounds.leak is not None:
            outputs += bounds.leak[:, None] * (z - outputs)
        z = layer.weight.T @ outputs
        z[:, -1] += layer.bias
    return Program(np.concatenate(constraints), lower, upper, integral, moves, z)
