import numpy as np
from support import Rules, net

from advcli.certify.backsubstitution import upper_bound
from advcli.robustness.intervals import first_interval, relax
from advcli.robustness.layer_bounds import proof_layers
from advcli.robustness.problem import RobustnessProblem


def test_the_bound_holds_where_each_of_a_thousand_layers_is_lost_in_rounding():
    """The last hidden bias is 1, and each of the others is too small to change it in float32."""
    small, depth = 0.9 * 2.0**-24, 1000
    network = net(*[([[1]], [small], "relu")] * depth, ([[1]], [1], "relu"), ([[1, 0]], [0, 0]))
    rows, radii = np.arange(1), np.array([1e-8])
    problem = RobustnessProblem(network, Rules.of(1).threat("linf"), np.zeros((1, 1)), rows, np.r_[0, radii])
    layers, region = proof_layers(problem.perturbed.network), problem.region(rows, radii)
    hidden = relax(layers, first_interval(problem, layers[0], rows, region), region)
    assert 1 + depth * small < float(upper_bound(hidden, region, np.ones((1, 1, 1), np.float32))[0, 0]) < 1.001
