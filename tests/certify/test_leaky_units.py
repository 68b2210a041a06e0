"""Leaky units and skip connections get the verdicts of the same function in plain ReLUs."""

import numpy as np
import pytest
from support import first_reaching, measure, net, random_network, random_table, scores

from advcli.certify import branch_and_bound, crown, milp, relu_splitting
from advcli.models.activations.relu import LeakyRelu
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee

GRID = np.r_[0, np.geomspace(0.03, 1.5, 25)]


def both_ways(rng, x, leaks):
    """leaky(z) = relu(z) − leak × relu(−z)"""
    *hidden, last = random_network(rng, [x.shape[1], *map(len, leaks), 3], "relu", x).layers
    leaky, plain, mix = [], [], np.eye(x.shape[1])
    for layer, leak in zip(hidden, leaks, strict=True):
        leaky.append((layer.weight, layer.bias, LeakyRelu(leak)))
        plain.append((mix @ np.c_[layer.weight, -layer.weight], np.r_[layer.bias, -layer.bias], "relu"))
        mix = np.r_[np.eye(len(leak)), -np.diag(leak)]
    return net(*leaky, (last.weight, last.bias)), net(*plain, (mix @ last.weight, last.bias))


@pytest.mark.parametrize(("proof", "norm"), [(branch_and_bound, "linf"), (branch_and_bound, "l2"), (milp, "l1")])
def test_with_no_attack_a_proof_ends_just_where_the_row_breaks(proof, norm, monkeypatch):
    monkeypatch.setattr(relu_splitting, "WIDTH_FOR_EACH_BEAM", 4)
    rng = np.random.default_rng(0)
    x, rules = random_table(rng, 40, 8, "box")
    leaky, plain = both_ways(rng, x, [np.array([0, 0.01, 0.3, 0.7, -0.4, 1, 1]), np.array([0.2, -1, 0, 1])])
    x, y = x[:6], scores(plain, x[:6]).argmax(axis=1)
    seen = measure(plain, x, y, GRID, norm, rules, attack="auto")
    assert seen.curve("worst") == seen.curve("certified")

    def certified_to(stage):
        referee = Referee(
            RobustnessProblem(leaky, rules.threat(norm), x, y, GRID, np.float64 if stage is milp else "f4")
        )
        with np.errstate(all="ignore"):
            return stage.certify(referee, np.zeros(len(x)), work=5)

    assert first_reaching(GRID, certified_to(proof) + 1e-6) == pytest.approx(seen.broken_at)
    assert certified_to(crown).sum() < certified_to(proof).sum()
