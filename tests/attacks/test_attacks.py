"""The attacks against their definitions, and the referee that judges them."""

import numpy as np
import pytest
from scipy.special import logsumexp
from support import ATTACKS, ORDER, Rules, lr, margins, measure, net, observe, random_network, random_table, scores

from advcli.certify import STAGES, Proof
from advcli.errors import Fault
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.robustness.search import bisect_radius

GRID = [0.05, 0.15, 0.4, 1.0]
EVERY_NORM = pytest.mark.parametrize("norm", ORDER)


def problem(kind, widths=(5, 10, 4), activation="tanh", rows=60, seed=0):
    """A network and rows, a tenth of which have a label drawn at random."""
    rng = np.random.default_rng(seed)
    x, rules = random_table(rng, rows, widths[0], kind)
    network = random_network(rng, widths, activation, x / rules.unit)
    network.layers[0].weight[:] /= rules.unit[:, None]
    y = np.where(np.arange(rows) % 10, scores(network, x).argmax(axis=1), rng.integers(0, widths[-1], rows))
    return network, x, y, rules


def steepest(network, x, y, norm, rules):
    """The step of length 1 up the cross-entropy, by finite differences."""

    def loss(points):
        values = scores(network, points)
        return logsumexp(values, axis=1) - values[np.arange(len(y)), y]

    g = np.stack([loss(x + step) - loss(x - step) for step in 1e-5 * np.diag(rules.unit)], axis=1)
    g *= np.where(g > 0, rules.rises, rules.falls)
    if norm == "l2":
        return rules.unit * g / np.maximum(np.linalg.norm(g, axis=1, keepdims=True), 1e-300)
    return rules.unit * np.sign(g) * (norm == "linf" or abs(g) == abs(g).max(axis=1, keepdims=True))


def assert_like(seen, method, network, x, y, points):
    """The curve, and each example, are those of `points` at each ε."""
    right = margins(network, x, y) > 0
    assert seen.curve(method) == [(right & (margins(network, points[e], y) > 0)).sum() for e in seen.grid]
    for row, example in seen.examples.items():
        assert example == pytest.approx(points[seen.broken_at[row]][row], rel=1e-3, abs=1e-4)


@EVERY_NORM
@pytest.mark.parametrize("kind", ["free", "box", "rules"])
def test_fgsm_is_the_textbook_step(kind, norm):
    network, x, y, rules = problem(kind)
    step = steepest(network, x, y, norm, rules)
    points = {e: np.clip(x + e * step, rules.low, rules.high) for e in [0, *GRID]}
    assert_like(
        measure(network, x, y, GRID, norm, rules, attack="fgsm", certify="bounds"), "fgsm", network, x, y, points
    )


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_bim_is_the_textbook_iteration(norm):
    (network, x, y, rules), points = problem("box"), {}
    for epsilon in [0, *GRID]:
        delta = np.zeros_like(x)
        for _ in range(6):
            delta += 2.5 * epsilon / 6 * steepest(network, x + delta, y, norm, rules)
            if norm == "l2" and epsilon:
                delta *= epsilon / np.maximum(np.linalg.norm(delta, axis=1, keepdims=True), epsilon)
            delta = np.clip(np.clip(delta, -epsilon, epsilon), *rules.room(x))
        points[epsilon] = x + delta
    seen = measure(
        network, x, y, GRID, norm, rules, attack={"kind": "bim", "steps": 6, "name": "bim"}, certify="bounds"
    )
    assert_like(seen, "bim", network, x, y, points)


@EVERY_NORM
@pytest.mark.parametrize("target", [2, "least_likely"])
def test_target_hit_is_the_share_of_other_rows_taken_for_the_target(target, norm):
    network, x, y, rules = problem("box")
    others = np.where(np.arange(4) == y[:, None], np.inf, scores(network, x))
    targets = others.argmin(axis=1) if target == "least_likely" else np.full_like(y, target)
    aimed = targets != y
    step = -steepest(network, x, targets, norm, rules) * aimed[:, None]
    points = {e: np.clip(x + e * step, -1, 1) for e in [0, *GRID]}
    seen = measure(
        network, x, y, GRID, norm, rules, attack={"kind": "fgsm", "target": target, "name": "aimed"}, certify="bounds"
    )
    hits = [(margins(network, each, targets)[aimed] > 0).mean() for each in points.values()]
    assert seen.curve("aimed", "target_hit") == pytest.approx(hits)
    assert hits[-1] > hits[0]
    assert set(seen.curve("worst", "target_hit")) == {None}
    assert_like(seen, "aimed", network, x, y, points)


@pytest.mark.parametrize("kind", ["fgsm", "bim", "pgd"])
def test_a_random_target_is_another_class_and_a_chosen_one_spares_its_own_rows(kind):
    network, y = net((np.eye(3), np.zeros(3))), np.arange(30) % 3
    attacks = [{"kind": kind, "target": target, "name": name} for name, target in (("any", "random"), ("one", 1))]
    seen = measure(network, np.eye(3)[y], y, [0.4, 0.6], attack=attacks)
    assert seen.curve("any", "target_hit") == seen.curve("one", "target_hit") == [0, 0, 1]
    assert (seen.curve("any"), seen.curve("one")) == ([30, 30, 0], [30, 30, 10])


@EVERY_NORM
@pytest.mark.parametrize(("kind", "activation"), [("box", "relu"), ("rules", "sigmoid"), ("integer", "relu")])
def test_the_curves_are_in_order(kind, activation, norm):
    network, x, y, rules = problem(kind, (5, 10, 8, 4), activation)
    seen = measure(network, x, y, GRID, norm, rules, attack=ATTACKS)
    curves = {name: seen.curve(name) for name in {record["method"] for record in seen.run.records}}
    for name in ("certified", "worst", "auto", "pgd"):
        assert curves[name] == sorted(curves[name], reverse=True)
    assert curves["auto"] == pytest.approx(curves["worst"], abs=1)
    assert curves["worst"][-1] < curves["noise"][-1]


@pytest.mark.parametrize("widths", [(5, 4), (5, 10, 4)], ids=str)
def test_a_curve_does_not_depend_on_the_other_methods(widths):
    network, x, y, rules = problem("box", widths, "relu", rows=150)
    attacks = [*ATTACKS, {"kind": "pgd", "steps": 2, "target": "random"}]
    attacks = [
        ({"kind": each} if isinstance(each, str) else each) | {"name": f"a{i}"} for i, each in enumerate(attacks)
    ]
    together = measure(network, x, y, GRID, "l2", rules, attack=attacks[::-1])
    for attack in attacks:
        alone = measure(network, x, y, GRID, "l2", rules, attack=attack, certify="none")
        for column in ("correct", "target_hit"):
            assert alone.curve(attack["name"], column) == together.curve(attack["name"], column)


def test_the_seed_drives_the_random_attacks():
    network, x, y, _ = problem("free", rows=150)
    first, again, other = (
        measure(network, x, y, GRID, attack="noise", certify="none", seed=seed).broken_at for seed in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()


@EVERY_NORM
@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_auto_finds_what_a_dense_search_finds_on_steep_networks(activation, norm):
    network, x, _, rules = problem("box", (2, 8, 6, 3), activation, rows=40)
    for layer in network.layers[:-1]:
        layer.weight[:], layer.bias[:] = 6 * layer.weight, 6 * layer.bias
    y, rng = scores(network, x).argmax(axis=1), np.random.default_rng(0)
    seen, missed = measure(network, x, y, GRID, norm, rules, attack="auto", certify="none"), 0
    for row, label, broken_at in zip(x, y, seen.broken_at, strict=True):
        points = rules.sample(rng, row, norm, seen.grid[seen.grid < broken_at][-1], 1000)
        missed += (margins(network, points, np.full(1000, label)) <= 0).any()
    assert missed <= 1


def test_auto_finds_pockets_that_no_gradient_points_to():
    # Class 1 only in a band of width 0.02 at a = 0.1, with saturated units on both sides of it.
    network = net(([[900, 900], [0, 0]], [-81, -99], "tanh"), ([[0, 1], [0, -1]], [1, 0]))
    x = np.c_[np.linspace(-0.8, 0.05, 20), np.zeros(20)]
    seen = measure(network, x, [0] * 20, [0.1, 0.3, 1, 10], "l2", attack="auto", certify="none")
    assert seen.curve("auto") == [(0.09 - x[:, 0] > epsilon).sum() for epsilon in seen.grid]


def test_a_hundred_classes():
    network, x, y, rules = problem("box", (8, 16, 100), "relu", rows=150)
    seen = measure(network, x, y, [0.01, 0.03, 0.1], rules=rules, attack=["pgd", "auto"])
    assert seen.curve("auto") == seen.curve("worst") == pytest.approx(seen.curve("certified"), abs=5)
    assert seen.curve("worst")[-1] < 75


@pytest.mark.parametrize("widths", [(5, 2), (5, 6, 6, 2)], ids=str)
def test_a_sweep_of_zero_alone_gives_the_clean_accuracy(widths):
    network, x, y, rules = problem("box", widths, "relu")
    aimed = [{"kind": kind, "target": 1} for kind in ("fgsm", "pgd")]
    run = measure(network, x, y, 0, rules=rules, attack=ATTACKS + aimed, certify="exact").run
    clean = (margins(network, x, y) > 0).mean()
    assert [record["accuracy"] for record in run.records] == [clean] * 9
    assert (run.overviews[0].area, run.checks) == (clean, ())


@pytest.mark.parametrize("kind", ["bim", "auto"])
@pytest.mark.parametrize(("norm", "epsilon"), [("l2", 1.414213), ("l1", 1.999999)])
def test_a_whole_point_just_outside_the_ball_is_no_example(norm, epsilon, kind):
    network = net(([[1], [1]], [5], "relu"), ([[0, 1]], [3.5, 0]))  # Of the nearby points, only (−1, −1) is wrong.
    seen = measure(network, [[0, 0]], [1], epsilon, norm, Rules.of(2, bounds=(-1, 1), integer=[0, 1]), attack=kind)
    assert seen.curve("worst") == [1, 1]


@EVERY_NORM
def test_the_referee_trusts_no_candidate(norm):
    x = np.array([[1.5, 3.0]] * 6 + [[0.5, 3.0]])
    rules = Rules.of(2, bounds=(-9, 9), increase_only=[1])
    problem = RobustnessProblem(lr(1, 1, b=-3), rules.threat(norm), x, np.ones(7, int), np.array([0.0, 1.0]))
    u = np.array([[-2, 0], [-1, -1], [np.nan, 0], [-np.inf, 0], [-1e30, 0], [-1, 0], [-1, 0]], np.float32)
    referee, rows, radii = Referee(problem), np.arange(7), np.ones(7)
    with np.errstate(all="ignore"):
        won = referee.submit(rows, radii, problem.region(rows, radii), u, np.ones(7, bool))
    assert won.tolist() == [False] * 6 + [True]


def test_a_verdict_that_float32_cannot_give_is_taken_in_float64():
    network = net(([[1, 1]], [1e5, 1e5 + 0.25], "relu"), ([[0, 2], [0, -1]], [1e5 - 0.25, 0]))  # The margin is x.
    x = 0.5 + np.linspace(-1e-3, 1e-3, 20)[:, None]
    assert measure(network, x, [1] * 20, 0.5, attack="fgsm").curve("fgsm") == [20, 10]


def test_a_row_both_broken_and_certified_is_a_fault_and_no_result(monkeypatch):
    monkeypatch.setitem(STAGES, "bounds", Proof(lambda referee, certified_to, work: np.ones(len(certified_to)), ""))
    with pytest.raises(Fault, match="row 1 is both broken and certified"):
        observe(net(([[1]], [5], "relu"), ([[0, 1]], [5, 0])), [[9.0], [0.5]], [1, 1], 1, units="raw")


@pytest.mark.parametrize("stride", [-1, 0, 1, 3])
def test_the_search_along_epsilon_finds_each_rows_limit(stride):
    grid = np.linspace(0, 2, 40)
    ends = np.zeros(40), np.full(40, np.inf)
    found = bisect_radius(lambda rows, radii: radii > grid[rows], np.arange(40), grid, *ends, stride)
    assert found.tolist() == grid.tolist()
