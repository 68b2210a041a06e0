"""`certify: auto` against a mixed-integer program and brute force, and under attempts to make it lie."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from support import (
    ORDER,
    Rules,
    distance_by_patterns,
    first_reaching,
    margins,
    measure,
    net,
    random_network,
    random_table,
    scores,
)

from advcli.certify import STAGES, Proof, branch_and_bound, relu_splitting
from advcli.errors import Fault
from advcli.models.activations.relu import Relu
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee

GRID = np.r_[0, np.geomspace(0.05, 2, 8).round(3)]


@pytest.fixture
def relus_only(monkeypatch):
    """With few features the input would be split too, and hide what splitting ReLUs does."""
    monkeypatch.setattr(branch_and_bound, "FEW_FEATURES_WITH_RELU", 0)


@pytest.fixture
def tightening(monkeypatch):
    """Small networks are decided before their trees are wide enough to earn it."""
    monkeypatch.setattr(relu_splitting, "WIDTH_FOR_EACH_BEAM", 4)


def case(seed, widths, kind, activation="relu", rows=8):
    rng = np.random.default_rng(seed)
    x, rules = random_table(rng, 40, widths[0], kind)
    network = random_network(rng, widths, activation, x / rules.unit)
    network.layers[0].weight[:] /= rules.unit[:, None]
    return network, x[:rows], scores(network, x[:rows]).argmax(axis=1), rules


def distance_by_program(network, x, label, norm, rules):
    """The least ε that breaks a row, with big-M constraints. Variables: u⁺, u⁻, ε, then outputs and switches."""
    features, hidden = len(x), sum(len(layer.bias) for layer in network.layers[:-1])
    variable = np.eye(2 * features + 1 + 2 * hidden + 1)  # The last stands for the constant 1.
    up, down, epsilon, one = (
        variable[:features],
        variable[features : 2 * features],
        variable[2 * features],
        variable[-1],
    )
    at_most_zero = [*(up + down - epsilon)] if norm == "linf" else [(up + down).sum(axis=0) - epsilon]
    values, size, used = np.outer(x, one) + rules.unit[:, None] * (up - down), abs(x) + 3 * rules.unit, 2 * features + 1
    for layer in network.layers[:-1]:
        z, units = layer.weight.T @ values + np.outer(layer.bias, one), len(layer.bias)
        size = size @ abs(layer.weight) + abs(layer.bias)
        values, switch = variable[used : used + units], variable[used + hidden : used + hidden + units]
        at_most_zero += [
            *(z - values),
            *(values - z - size[:, None] * (one - switch)),
            *(values - size[:, None] * switch),
        ]
        used += units
    final = network.layers[-1].weight.T @ values + np.outer(network.layers[-1].bias, one)
    low, high = (side / rules.unit for side in rules.room(x))
    most = np.r_[np.minimum(high, 3), np.minimum(-low, 3), 3, np.full(hidden, np.inf), np.ones(hidden)]
    distances = [np.inf]
    for rival in set(range(network.outputs)) - {label}:
        matrix = np.array([*at_most_zero, final[label] - final[rival]])
        found = milp(
            epsilon[:-1],
            integrality=np.arange(len(most)) >= len(most) - hidden,
            bounds=Bounds(0, most),
            constraints=LinearConstraint(matrix[:, :-1], ub=-matrix[:, -1]),
        )
        distances += [found.fun] if found.success else []
    return min(distances)


def assert_verdicts(seen, distances):
    assert seen.broken_at.tolist() == first_reaching(seen.grid, distances).tolist()
    assert seen.curve("worst") == seen.curve("certified")


@pytest.mark.parametrize("norm", ["linf", "l1"])
@pytest.mark.parametrize(("widths", "kind"), [([9, 12, 3], "box"), ([10, 7, 5, 2], "rules"), ([8, 5, 4, 3, 2], "free")])
def test_the_verdicts_are_a_mixed_integer_programs(widths, kind, norm, tightening):
    network, x, y, rules = case(0, widths, kind, rows=6)
    seen = measure(network, x, y, GRID, norm, rules, attack="auto")
    assert_verdicts(seen, [distance_by_program(network, *row, norm, rules) for row in zip(x, y, strict=True)])


@pytest.mark.parametrize("norm", ["linf", "l1"])
@pytest.mark.parametrize("splitting", ["relus_only", "tightening"], ids=["ReLUs", "the input too"])
def test_with_no_help_from_an_attack_the_verdicts_are_those_of_every_pattern(splitting, norm, request):
    request.getfixturevalue(splitting)
    network, x, y, rules = case(1, [3, 3, 2, 2], "box", rows=4)
    seen = measure(network, x, y, GRID, norm, rules, attack="noise")
    assert_verdicts(seen, [distance_by_patterns(network, *row, norm, rules) for row in zip(x, y, strict=True)])


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_splitting_the_input_equals_trying_every_whole_point(activation, norm):
    rng, points = np.random.default_rng(0), np.array(list(product(range(9), repeat=3)), float)
    network, x = random_network(rng, [3, 8, 6, 3], activation, points), rng.choice(points, 10)
    rules, y = Rules.of(3, [2.1, 3.3, 4.7], (0, 8), increase_only=[1], integer=[0, 1, 2]), scores(network, x).argmax(1)
    wrong = [points[margins(network, points, np.full(len(points), label)) <= 0] for label in y]
    reached = [[e for e in GRID if rules.allows(*pair, norm, e).any()] for pair in zip(x, wrong, strict=True)]
    seen = measure(network, x, y, GRID, norm, rules, attack="noise")
    assert_verdicts(seen, [min(each, default=np.inf) for each in reached])


def contradictions(network, x, y, norm, rules):
    """Attack on a fine grid. Then, knowing nothing of that, try to prove each row at the very ε that broke it."""
    grid = np.r_[0, np.geomspace(0.02, 3, 1000)]
    attacked = measure(network, x, y, grid, norm, rules, attack="auto", certify="none")
    count = 0
    for row in np.flatnonzero(attacked.broken_at < np.inf):
        sweep = np.array([0, 0.7 * attacked.broken_at[row], attacked.broken_at[row]])
        referee = Referee(RobustnessProblem(network, rules.threat(norm), x[[row]], y[[row]], sweep))
        with np.errstate(all="ignore"):
            count += branch_and_bound.certify(referee, np.zeros(1), work=0.2)[0] == sweep[-1]
    return count


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize(
    ("widths", "kind", "activation"),
    [([12, 16, 3], "box", "relu"), ([9, 8, 8, 6, 2], "rules", "relu"), ([2, 8, 6, 3], "box", "tanh")],
)
def test_no_proof_reaches_an_epsilon_at_which_an_attack_succeeds(widths, kind, activation, norm, tightening):
    network, x, y, rules = case(2, widths, kind, activation, rows=5)
    assert contradictions(network, x, y, norm, rules) == 0


def test_a_bound_made_unsound_on_purpose_is_caught(monkeypatch):
    sound = Relu.lines

    def too_low(self, low, high):
        lines = sound(self, low, high)
        return lines._replace(upper_offset=0.8 * lines.upper_offset)

    monkeypatch.setattr(Relu, "lines", too_low)
    network, x, y, rules = case(2, [12, 16, 3], "box")
    assert contradictions(network, x, y, "linf", rules) > 0


def test_a_proof_of_a_row_that_is_broken_ends_the_run(monkeypatch):
    monkeypatch.setitem(STAGES, "search", Proof(lambda referee, certified_to, work: certified_to + 9, ""))
    network, x, y, rules = case(2, [12, 16, 3], "box", rows=20)
    with pytest.raises(Fault, match="both broken and certified"):
        measure(network, x, y, GRID, rules=rules)


def rescaled(layers, factor):
    (w1, b1, _), (w2, b2, _), last = layers
    return [(w1 * factor, b1 * factor, "relu"), (w2, b2 * factor, "relu"), (last[0], last[1] * factor)]


def with_odd_units(layers):
    """The same function, with a dead unit, a unit in two equal halves, and a pair of equal units that cancel."""
    (w1, b1, _), (w2, b2, _), last = layers
    first = np.c_[w1, 0 * w1[:, 0], w1[:, 0], w1[:, 1], w1[:, 1]], np.r_[b1, -1, b1[0], b1[1], b1[1]], "relu"
    return [first, (np.r_[w2[:1] / 2, w2[1:], w2[:1], w2[:1] / 2, w2[2:3], -w2[2:3]], b2, "relu"), last]


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize(
    "change", [lambda layers: rescaled(layers, 1e-7), lambda layers: rescaled(layers, 1e9), with_odd_units]
)
def test_the_verdicts_do_not_depend_on_how_the_function_is_written(change, norm, tightening):
    network, x, y, rules = case(3, [9, 8, 5, 3], "box")
    changed = net(*change([(layer.weight, layer.bias, layer.activation) for layer in network.layers]))
    plain, other = (measure(each, x, y, GRID, norm, rules, attack="auto") for each in (network, changed))
    assert plain.curve("worst") == plain.curve("certified")
    assert other.broken_at.tolist() == plain.broken_at.tolist()
    assert other.certified_to.tolist() == plain.certified_to.tolist()


def test_a_tie_is_never_proved(relus_only):
    network = net(([[1, 1]], [-0.25, -0.5], "relu"), ([[0, 1], [0, -2]], [0.25, 0]))  # It touches at x = 0.5.
    assert measure(network, [[0]], [0], 1, attack="fgsm").curve("certified") == [1, 0]


def test_effort_scales_the_search():
    network, x, y, rules = case(4, [20, 40, 2], "free", rows=10)
    bounds, little, more = (
        sum(measure(network, x, y, np.linspace(0, 0.5, 21), rules=rules, certify=how).curve("certified"))
        for how in ("bounds", {"kind": "auto", "effort": 0.002}, "auto")
    )
    assert bounds <= little < more


def test_a_hopeless_network_leaves_most_of_the_budget():
    network, x, y, rules = case(5, [100, 200, 200, 200, 2], "free")
    shares = []
    problem = RobustnessProblem(network, rules.threat("linf"), x, y, np.array([0, 5.0]), progress=shares.append)
    referee = Referee(problem)
    referee.submit = lambda *candidates: None  # Or the first example would settle each row.
    assert branch_and_bound.certify(referee, np.zeros(len(x)), work=2).tolist() == [0] * len(x)
    assert sum(shares) < 0.4


def test_the_default_search_leaves_a_band_that_it_hardly_narrows():
    """A few rows yield one after another, which alone would keep the search going."""
    network, x, y, rules = case(5, [20, *[80] * 8, 2], "free", rows=20)
    grid = np.linspace(0, 0.5, 201)
    bounds = measure(network, x, y, grid, rules=rules, certify="bounds")

    def share_spent_and_band_left(search):
        shares = []
        referee = Referee(RobustnessProblem(network, rules.threat("linf"), x, y, grid, progress=shares.append))
        referee.broken_at = bounds.broken_at.copy()
        with np.errstate(all="ignore"):
            certified_to = search(referee, bounds.certified_to, work=1.5)
        ends = np.minimum(bounds.broken_at, grid[-1])
        return sum(shares), (ends - certified_to).sum() / (ends - bounds.certified_to).sum()

    spent, band = share_spent_and_band_left(branch_and_bound.certify_while_it_pays)
    all_spent, least_band = share_spent_and_band_left(branch_and_bound.certify)
    assert spent < all_spent / 2
    assert band < least_band + 0.05


def test_a_large_test_set_gets_about_the_work_of_its_attacks():
    network, *_ = case(0, [20, 64, 2], "free")
    small, large, huge = (STAGES["search"].work(network, rows // 2, rows) for rows in (1000, 25_000, 250_000))
    assert large < huge < small == 20


def test_a_fine_grid_is_proved_up_to_its_last_value_before_the_break():
    network, x, y, rules = case(1, [8, 10, 2], "free")
    grid = np.linspace(0, 3, 1000)
    seen = measure(network, x, y, grid, rules=rules)
    distances = [distance_by_program(network, row, label, "linf", rules) for row, label in zip(x, y, strict=True)]
    assert seen.curve("certified") == [sum(each > epsilon for each in distances) for epsilon in grid]
