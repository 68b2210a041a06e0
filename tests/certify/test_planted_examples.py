"""Networks with a known wrong point, put to each proof directly, so that no attack can hide a false certificate."""

from itertools import product

import numpy as np
import pytest
from support import ORDER, Rules, margins, net, random_network, scores

from advcli.certify import branch_and_bound, crown, input_splitting, milp
from advcli.certify.budget import Budget
from advcli.robustness.layer_bounds import proof_layers
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def blind_referee(network, x, label, rules, norm="linf", epsilon=1.0, dtype=np.float32):
    grid = np.array([0, epsilon])
    referee = Referee(RobustnessProblem(network, rules.threat(norm), np.array([x]), np.array([label]), grid, dtype))
    referee.submit = lambda rows, *candidates: np.zeros(len(rows), bool)
    return referee


def proves(proof, referee):
    return proof.certify(referee, np.zeros(1), work=0.02)[0] > 0


def test_splitting_the_input_allows_for_the_rounding_of_the_weights():
    points, rules = np.array(list(product([0.0, 1.0], repeat=2))), Rules.of(2, bounds=(0, 1), integer=[0, 1])
    for seed in range(40):
        network = random_network(np.random.default_rng(seed), [2, 3, 3, 2], "relu", points)
        network.layers[0].bias[:] -= 1
        label = scores(network, points[:1]).argmax()
        network.layers[-1].bias[label] -= margins(network, points, np.full(4, label)).min() + 1e-10
        referee = blind_referee(network, points[0], label, rules)
        layers = proof_layers(referee.problem.perturbed.network)
        assert input_splitting.prove(referee, layers, np.arange(1), np.ones(1), 8, Budget())[0] > 0


@pytest.mark.parametrize("norm", ORDER)
def test_no_scale_of_the_layers_hides_a_wrong_point(norm):
    for first, second, third in product([1e-25, 1e-20, 1e20], repeat=3):
        network = net(
            ([[first]], [0], "relu"),
            ([[second]], [0], "relu"),
            ([[0, third]], [0.5 * first * second * third, 0]),
        )
        assert margins(network, [[1]], [0]) < 0
        for proof in (crown, branch_and_bound):
            assert not proves(proof, blind_referee(network, [0.0], 0, Rules.of(1), norm))


@pytest.mark.parametrize(("fill", "sign"), [(99 + 1e-13, 1), (1 - 1e-13, -1)])
def test_a_fill_that_is_nearly_whole_keeps_its_last_step(fill, sign):
    network = net(([[sign]], [-sign * fill], "relu"), ([[0, 1]], [0.5, 0]))
    assert not proves(crown, blind_referee(network, [fill], 0, Rules.of(1, bounds=(0, 100), integer=[0]), epsilon=2))


@pytest.mark.parametrize("norm", ["linf", "l1"])
@pytest.mark.parametrize("unit", [1e4, 1e10, 1e13])
def test_the_solver_keeps_a_column_with_very_many_steps(unit, norm):
    network = net(([[1 / unit]], [0], "relu"), ([[0, 1]], [0.5, 0]))
    assert not proves(milp, blind_referee(network, [0.0], 0, Rules.of(1, unit, integer=[0]), norm, dtype=np.float64))


def test_a_fill_outside_the_bounds_can_jump_in_at_an_epsilon_that_lost_digits():
    network, rules = net(([[1]], [0], "relu"), ([[0, 1]], [0.1, 0])), Rules.of(1, bounds=(1 / 3, 1))
    assert not proves(crown, blind_referee(network, [0.0], 0, rules, epsilon=0.333333333333))
