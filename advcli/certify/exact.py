"""`certify: exact`. A mixed-integer program (Tjeng et al., 2019) on HiGHS, for the rows that neither side decided."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from advcli.arrays import Flags, Floats, Ints
from advcli.attacks.referee import Referee
from advcli.attacks.scene import Scene
from advcli.attacks.search import edge
from advcli.certify.crown import excess, rivals_of
from advcli.certify.levels import Bounder, Level
from advcli.threat.region import Region

MAX_NODES = 20_000
MAX_UNSTABLE = 128
"""The budget of each program. Not in seconds, so that results repeat. Nodes alone do not bound the root's work."""

ATTEMPTS = (
    (1e-5, {"mip_rel_gap": 1e9}),
    (1e-7, {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-9, "small_matrix_value": 1e-12}),
)
"""How far short of a tie a proof needs the rival, as a share of its scale: ten times the solver's tolerance or more.

At first any point that near will do. If the referee rejects it, the row is a near-tie, and is solved finely.
"""

INFEASIBLE = "The problem is infeasible"  # scipy gives status 2 also to a program that HiGHS rejects.
HIGHS = {"mip_heuristic_effort": 0.0, "threads": 1} | {
    f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost", "feasibility_jump")
}


class Program(NamedTuple):
    """Variables v: the region's pieces, then for each unstable unit its output and a switch, all scaled to about 1."""

    constraints: LinearConstraint
    bounds: Bounds
    integrality: Ints
    inputs: Floats  # u = inputs @ v
    scores: Floats  # scores = scores @ [v, 1]


def decide(scene: Scene, proved: int, broken: int) -> tuple[Referee, int]:
    """Narrow the gap between the `proved` and `broken` positions of a scene's one row, in float64."""
    referee, rows = Referee(scene), np.zeros(1, np.int64)

    def unproved(rows: Ints, at: Ints) -> Flags:
        return np.array([not prove(referee, rows, at)])

    # The attack is rarely far out, so the first program, just below its break, mostly settles every smaller ε too.
    return referee, int(edge(unproved, rows, rows + proved, rows + broken, gallop=-1)[0])


def prove(referee: Referee, rows: Ints, at: Ints) -> bool:
    """Whether the row is proved at this ε. A counterexample goes to the referee."""
    scene, region = referee.scene, referee.scene.region(rows, at)
    others, levels = rivals_of(scene.labels[rows], scene.network.outputs)[0], []
    if not scene.network.linear:
        bounder = Bounder(scene)
        levels = bounder.levels(rows, region, tight=True)
        leads = excess(bounder, rows, region, levels, tuned=True)[0]
        others = others[np.argsort(-leads)][: int((~(leads < 0)).sum())] if np.isfinite(leads).all() else others
    if len(others) and sum(int(unstable(level).sum()) for level in levels) > MAX_UNSTABLE:
        return False
    program, safe = formulate(scene, region, levels), True
    for rival in others:
        for safety, options in ATTEMPTS:
            scene.pulse()
            outcome = search(program, program.scores[rival] - program.scores[scene.labels[0]], safety, options)
            if outcome.x is None:
                break
            u = region.snap(region.project((program.inputs @ outcome.x)[None]))
            if referee.submit(rows, at, region, u, np.ones(1, bool))[0]:
                return False
        safe &= outcome.message.startswith(INFEASIBLE)
    return safe


def search(program: Program, lead: Floats, safety: float, options: dict[str, float]) -> Any:
    """Maximise a rival's lead among the points where it comes within `safety` of a tie."""
    lead = lead / max(np.abs(lead).max(), np.finfo(float).tiny)
    near_tie = LinearConstraint(lead[None, :-1], -safety - lead[-1], np.inf)
    warnings.filterwarnings("ignore", "Unrecognized options detected")  # scipy hands them on to HiGHS, as we intend.
    return milp(
        -lead[:-1],
        integrality=program.integrality,
        bounds=program.bounds,
        constraints=[program.constraints, near_tie],
        options={"node_limit": MAX_NODES, **options, **HIGHS},
    )


def unstable(level: Level) -> Flags:
    return (level.low[0, :] < 0) & (level.high[0, :] > 0)


def formulate(scene: Scene, region: Region, levels: list[Level]) -> Program:
    radius, features = float(region.radius[0, 0]), region.features
    feature, low, high, cost = region.norm.pieces(*(np.broadcast_to(side[0], features) for side in region.box))
    step = np.zeros(len(feature)) if region.step is None else region.step[feature]
    scale = np.where(step > 0, step, radius)
    count = len(feature) + 2 * sum(int(unstable(level).sum()) for level in levels)
    lower, upper, integrality = np.zeros(count), np.ones(count), np.zeros(count, np.int64)
    pieces = np.arange(len(feature))
    lower[pieces], upper[pieces] = (np.where(step > 0, np.rint(side / scale), side / scale) for side in (low, high))
    integrality[pieces] = step > 0
    inputs = csr_array((scale * (low < high), (feature, pieces)), shape=(features, count))

    # Expressions are rows over [v, 1]. Each of `rules` must be at most zero.
    layers, free = scene.view.network.layers, len(feature)
    rules = [np.r_[cost * scale * (low < high) / radius, np.zeros(count - free), -1.0][None]]
    z = np.c_[layers[0].weight.T @ inputs, scene.view.offset[0]]
    for level, layer in zip(levels, layers[1:], strict=True):
        units = np.flatnonzero(unstable(level))
        least, most, each = level.low[0, units, None], level.high[0, units, None], np.arange(len(units))
        output, switch, one = np.zeros((3, len(units), count + 1))
        output[each, free + each], switch[each, free + len(units) + each], one[:, -1] = most[:, 0], 1, 1
        integrality[free + len(units) + each] = 1
        width = most - least
        rules += [
            (z[units] - output) / width,
            (output - z[units] + least * (one - switch)) / width,
            output / most - switch,
        ]
        z[level.high[0] <= 0] = 0
        z[units], free = output, free + 2 * len(units)
        z = layer.weight.T @ z
        z[:, -1] += layer.bias
    matrix = np.concatenate(rules)
    constraints = LinearConstraint(csr_array(matrix[:, :-1]), -np.inf, -matrix[:, -1])
    return Program(constraints, Bounds(lower, upper), integrality, inputs, z)
