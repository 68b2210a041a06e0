"""`certify: bounds`. CROWN (Zhang et al., 2018), with tuned slopes on near misses, searched along ε."""

import numpy as np

from advcli.arrays import Flags, Floats, Ints, slices
from advcli.certify import beta_crown
from advcli.certify.budget import Budget
from advcli.certify.relaxation import bound_leads, tighten_by_backsubstitution
from advcli.robustness.intervals import LEAD_VALUES, Leads, first_interval, relax
from advcli.robustness.layer_bounds import UNDERFLOW, LayerBounds, ProofLayer, proof_layers
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.scores import rivals_of
from advcli.robustness.search import bisect_radius
from advcli.threat.region import Region

NEAR_MISS = 0.35
"""Slopes are tuned where a bound misses by less than this share of the clean margin. They rarely gain more."""

TUNING_RATES = beta_crown.decaying_rates(6, first=2)

COSTLY_WEIGHTS = 100_000
"""From this many weights, a proof that is all but sure to fail is not tried."""


def certify(referee: Referee, certified_to: Floats, work: float) -> Floats:
    problem, grid = referee.problem, referee.problem.grid
    layers = proof_layers(problem.perturbed.network)
    deep = len(layers) > 2
    out_of_reach = np.full(len(certified_to), np.inf)

    def fails_on_intervals(rows: Ints, radii: Floats) -> Flags:
        return ~(_largest_lead(problem, layers, rows, radii, tight=False) < 0)

    def fails(rows: Ints, radii: Floats) -> Flags:
        tried = np.flatnonzero(radii < out_of_reach[rows])
        leads = _largest_lead(problem, layers, rows[tried], radii[tried], tight=True)
        failed = np.ones(len(rows), bool)
        failed[tried] = ~(leads < 0)
        if deep and problem.network.size > COSTLY_WEIGHTS:
            # A deep network's bound grows faster than ε, so a proof that used half of the margin will fail at twice
            # its ε. A tenth more is left for doubt.
            margin_used = 1 + leads
            slack = np.where((margin_used > 0) & (leads < 0), 1.1 / margin_used, np.inf)
            out_of_reach[rows[tried]] = radii[tried] * slack
        return failed

    rows = np.flatnonzero(referee.broken_at > 0)
    start = np.maximum(certified_to[rows], 0)
    stride = 0
    if deep:  # Intervals on the hidden layers cost a tenth as much, and settle the smallest ε.
        stride = max(1, len(grid) // 16)
        start = bisect_radius(fails_on_intervals, rows, grid, start, referee.broken_at[rows], stride)
    certified_to = certified_to.copy()
    certified_to[rows] = bisect_radius(fails, rows, grid, start, referee.broken_at[rows], stride)
    return certified_to


def _largest_lead(
    problem: RobustnessProblem, layers: list[ProofLayer], rows: Ints, radii: Floats, tight: bool
) -> Floats:
    """Each row's largest bound on a rival's lead, as a share of its clean margin. Below 0, the row is proved.

    Unless it is to be `tight`, the hidden layers get only intervals, and no slope is tuned.
    """
    network = problem.perturbed.network
    shares = np.empty(len(rows))
    tighteners = [tighten_by_backsubstitution] if tight else []
    for part in slices(len(rows), max(1, LEAD_VALUES // (network.outputs * network.widest))):
        region = problem.region(rows[part], radii[part])
        hidden = relax(layers, first_interval(problem, layers[0], rows[part], region), region, *tighteners)
        leads = bound_leads(layers[-1], hidden, region, problem.labels[rows[part]])
        margins = _clean_margins(problem, rows[part])
        if tight and network.piecewise_linear:
            near = (leads.bounds < NEAR_MISS * margins).all(axis=1, keepdims=True)
            _tune_slopes(hidden, region, leads, near & (leads.bounds >= 0))
        shares[part] = np.where(margins > 0, leads.bounds / margins, np.inf).max(axis=1)
    return shares


def _clean_margins(problem: RobustnessProblem, rows: Ints) -> Floats:
    """How far each row's label is ahead of each rival."""
    scores, labels = problem.clean_scores, problem.labels[rows]
    return scores[rows, labels][:, None] - scores[rows[:, None], rivals_of(labels, scores.shape[1])]


def _tune_slopes(hidden: list[LayerBounds], region: Region, leads: Leads, chosen: Flags) -> None:
    if chosen.any():
        functions = beta_crown.Functions(np.nonzero(chosen)[0], leads.coefficients[chosen], leads.constants[chosen])
        roots = beta_crown.roots(hidden, functions)
        targets = np.zeros(len(functions.row))
        unclosed = beta_crown.tune(hidden, region, functions, roots, targets, TUNING_RATES, Budget()).nodes
        bounds = np.full(len(targets), -UNDERFLOW)  # A node that closed is known only to be below 0.
        bounds[unclosed.function] = unclosed.bound
        leads.bounds[chosen] = np.fmin(leads.bounds[chosen], bounds)
