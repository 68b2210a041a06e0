"""`certify: exact` against brute force on tiny networks, and what it makes of the solver's answers."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import LinearConstraint
from support import (
    Rules,
    distance_by_patterns,
    first_reaching,
    margins,
    measure,
    net,
    random_network,
    random_table,
    run_without_files,
    scores,
)

from advcli.certify import PROOFS, milp
from advcli.errors import Fault

GRID = np.r_[0, np.geomspace(0.05, 3, 9).round(3)]
POLYTOPES = pytest.mark.parametrize("norm", ["linf", "l1"])

# Class 1 within 0.001 of x = 0.3, and flat elsewhere, so that noise and gradients find nothing.
NEEDLE = net(([[1, 1, 1]], [-0.298, -0.3, -0.302], "relu"), ([[0, 1], [0, -2], [0, 1]], [0.001, 0]))
# The margin is 0.1 + relu(x) − relu(x), which no pair of lines can show.
TWINS = net(([[1, 1]], [0, 0], "relu"), ([[0, 1], [0, -1]], [0, 0.1]))


@pytest.fixture(autouse=True)
def _only_the_program(monkeypatch):
    """Branch and bound would leave it nothing to do on networks as small as these."""
    monkeypatch.setitem(PROOFS, "exact", ("bounds", "mixed-integer"))


def assert_exact(seen, distances):
    assert seen.broken_at.tolist() == first_reaching(GRID, distances).tolist()
    assert seen.curve("worst") == seen.curve("certified")


@POLYTOPES
@pytest.mark.parametrize(
    ("widths", "kind"), [([3, 4, 3], "box"), ([4, 2, 2, 2], "rules"), ([3, 3, 2], "integer")], ids=str
)
def test_equal_to_trying_every_activation_pattern(widths, kind, norm, seed=0, decades=0.0):
    rng = np.random.default_rng(seed)
    x, rules = random_table(rng, 30, widths[0], kind)
    network = random_network(rng, widths, "relu", x / rules.unit, decades)
    network.layers[0].weight[:] /= rules.unit[:, None]
    x, y = x[:4], scores(network, x[:4]).argmax(axis=1)
    seen = measure(network, x, y, GRID, norm, rules, attack="noise", certify="exact")
    assert_exact(seen, [distance_by_patterns(network, *row, norm, rules) for row in zip(x, y, strict=True)])


@POLYTOPES
def test_equal_to_trying_every_whole_point(norm, seed=0, decades=0.0):
    rng = np.random.default_rng(seed)
    points = np.array(list(product(range(7), repeat=3)), float)
    network, x = random_network(rng, [3, 6, 4, 3], "relu", points, decades), rng.choice(points, 8)
    rules, y = Rules.of(3, [2.1, 3.3, 4.7], (0, 6), increase_only=[1], integer=[0, 1, 2]), scores(network, x).argmax(1)
    wrong = [points[margins(network, points, np.full(len(points), label)) <= 0] for label in y]
    reached = [
        [e for e in GRID if rules.allows(row, others, norm, e).any()] for row, others in zip(x, wrong, strict=True)
    ]
    seen = measure(network, x, y, GRID, norm, rules, attack="noise", certify="exact")
    assert_exact(seen, [min(each, default=np.inf) for each in reached])


@POLYTOPES
def test_it_finds_what_the_attacks_miss(norm):
    seen = measure(NEEDLE, [[0]], [0], [0.29, 1, 5], norm, attack="fgsm", certify="exact")
    assert seen.curve("fgsm") == [1, 1, 1, 1]
    assert seen.curve("worst") == seen.curve("certified") == [1, 1, 0, 0]


@POLYTOPES
def test_it_proves_what_the_bounds_cannot(norm):
    assert measure(TWINS, [[0]], [1], 1, norm, certify="bounds").curve("certified") == [1, 0]
    assert measure(TWINS, [[0]], [1], 1, norm, certify="exact").curve("certified") == [1, 1]


def test_a_tie_is_never_proved():
    network = net(([[1, 1]], [-0.25, -0.5], "relu"), ([[0, 1], [0, -2]], [0.25, 0]))  # It touches at x = 0.5.
    assert measure(network, [[0]], [0], 1, attack="fgsm", certify="exact").curve("certified") == [1, 0]


def test_a_row_with_too_many_unstable_units_stays_open(monkeypatch):
    monkeypatch.setattr(milp, "MAX_UNSTABLE", 1)
    seen = measure(TWINS, [[0]], [1], 1, certify="exact")
    assert (seen.curve("worst"), seen.curve("certified"), seen.run.overviews[0].open_rows) == ([1, 1], [1, 0], 1)


def test_a_program_is_started_only_if_the_effort_pays_for_it():
    assert measure(TWINS, [[0]], [1], 1, certify={"kind": "exact", "effort": 0.001}).curve("certified") == [1, 0]
    assert measure(TWINS, [[0]], [1], 1, certify={"kind": "exact", "effort": 1000}).curve("certified") == [1, 1]


@pytest.mark.parametrize("trouble", ["out of time", "a program that it rejects"])
def test_a_solver_that_gives_up_proves_nothing(trouble, monkeypatch):
    solve = scipy.optimize.milp

    def hindered(costs, *, constraints, options, **rest):
        if trouble == "out of time":
            return solve(costs, constraints=constraints, options=options | {"time_limit": 0, "presolve": False}, **rest)
        huge = LinearConstraint(np.full((1, len(costs)), 1e16), -np.inf, 1e19)
        return solve(costs, constraints=[*constraints, huge], options=options, **rest)

    monkeypatch.setattr(scipy.optimize, "milp", hindered)
    if trouble == "out of time":
        assert measure(NEEDLE, [[0]], [0], 1, attack="fgsm", certify="exact").curve("certified") == [1, 0]
    else:
        with pytest.raises(Fault, match="solver failed"):
            measure(NEEDLE, [[0]], [0], 1, attack="fgsm", certify="exact")


def test_a_solver_that_was_used_with_two_threads_gives_the_same_result():
    program = """
import numpy as np, scipy.optimize, test_milp
from advcli.certify import milp
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from support import Rules
scipy.optimize.milp([1.0], integrality=[1], options={"threads": 2})
threat = Rules.of(1).threat("linf")
problem = RobustnessProblem(test_milp.TWINS, threat, np.zeros((1, 1)), np.ones(1, int), np.arange(2.0))
assert milp.certify(Referee(problem.in_float64()), np.zeros(1), 1).tolist() == [1]
"""
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"PYTHONPATH": paths})


@POLYTOPES
def test_a_unit_that_sits_on_its_kink_and_cannot_move(norm):
    # A needle at x = 0.003. The last unit reads only an integer column at 0, and ε is far short of a whole step.
    hidden = ([[100, 100, 100, 0], [0, 0, 0, 1]], [*NEEDLE.layers[0].bias, 0], "relu")
    network = net(hidden, ([[0, 1], [0, -2], [0, 1], [0, 1]], [0.001, 0]))
    seen = measure(network, [[0, 0]], [0], 0.01, norm, Rules.of(2, integer=[1]), attack="fgsm", certify="exact")
    assert (seen.curve("certified"), seen.curve("worst")) == ([1, 0], [1, 0])


@pytest.mark.parametrize(("activation", "norm"), [("relu", "l2"), ("tanh", "linf"), ("sigmoid", "l1")])
def test_where_it_does_not_apply_rows_stay_undecided(activation, norm):
    twins = net(([[1, 1]], [0, 0], activation), ([[0, 1], [0, -1]], [0, 0.001]))
    assert measure(twins, [[0]], [1], 1, norm, certify="exact").curve("certified") == [1, 0]


def test_the_band_closes_on_digits():
    spec = {"dataset": {"name": "digits", "limit": 10}, "model": "mlp", "epsilon": [0.04, 0.08, 0.12]}
    bounded, decided = (run_without_files(spec | {"certify": how}) for how in ("bounds", "exact"))
    assert bounded.overviews[0].open_rows > decided.overviews[0].open_rows == 0
