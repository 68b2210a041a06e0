"""Each loss against its definition, its gradient against finite differences, and its examples against the threat."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp
from support import ORDER, margins, random_network, random_table, scores

from advcli.threat.categories import CategoryColumn
from advcli.training import at_examples, interval, trades
from advcli.training.batch import AttackedBatch, Batch
from advcli.training.moves import MoveMap
from advcli.training.objective import Adversary, TrainingRows
from advcli.training.parameters import as_network
from advcli.training.recipe import Recipe

ROWS, ALPHA, EPSILON = 30, 0.25, 0.6
ACTIVATIONS = ["relu", "tanh", "sigmoid", "leaky_relu", "gelu"]


class Case:
    """A random network on a random table, in float64. With `categories`, its last two inputs encode one of four."""

    def __init__(
        self, norm, activation="tanh", kind="integer", hidden=(6, 5), categories=False, rivals=None, classes=3, **recipe
    ):
        rng = np.random.default_rng(0)
        x, self.rules = random_table(rng, ROWS, 7, kind)
        threat, held = replace(self.rules.threat(norm), rivals=rivals), None
        if categories:
            column, held = CategoryColumn(np.array([7, 8]), rng.normal(size=(5, 2)), 0.3), rng.integers(0, 4, (ROWS, 1))
            x, threat = np.c_[x, column.table[held[:, 0]]], replace(threat, categories=(column,))
        class_weights = np.resize([1, 0.5, 2], classes)
        self.rows = TrainingRows(x, rng.integers(0, classes, ROWS), class_weights, x.mean(axis=0), x.std(axis=0))
        self.x, self.labels = self.standardised(x), self.rows.labels
        self.weights = self.rows.class_weights[self.labels] / ROWS
        self.adversary = Adversary(ALPHA, threat, 2 if norm == "l0" else EPSILON, held=held)
        self.recipe = Recipe((x.shape[1], *hidden, classes), activation, 1, ROWS, 1, 0, **{"steps": 3} | recipe)
        self.values = np.zeros(self.recipe.parameter_count)
        self.network = as_network(self.values, self.recipe)
        drawn = random_network(rng, self.recipe.widths, activation, self.x)
        for own, other in zip(self.network.layers, drawn.layers, strict=True):
            own.weight[:], own.bias[:] = other.weight, other.bias

    @property
    def batch(self):
        clean = Batch(self.x, self.network.layers[0].affine(self.x), self.labels, self.weights)
        region = self.adversary.region(self.rows, np.arange(ROWS), np.full(ROWS, self.adversary.epsilon), np.float64)
        moves = MoveMap.of(self.adversary.threat, self.rows, np.float64)
        return AttackedBatch(
            self.network, clean, self.adversary, self.recipe, region, moves, 1, np.random.default_rng(1)
        )

    def standardised(self, x):
        return (x - self.rows.centre) / self.rows.spread

    def run(self, loss):
        gradient = np.zeros(self.recipe.parameter_count)
        return loss(self.batch, as_network(gradient, self.recipe)), gradient

    def cross_entropies(self, x):
        return -log_softmax(scores(self.network, x), axis=1)[np.arange(ROWS), self.labels]

    def at_bounds(self):
        """Each row's own interval loss."""
        unused = as_network(np.zeros(self.recipe.parameter_count), self.recipe)
        alone = (replace(self.batch, clean=self.batch.clean._replace(weights=row)) for row in np.eye(ROWS))
        return np.array([interval.add_loss(batch, 1, unused) for batch in alone])


def with_fixed_examples(name, case):
    """Training treats the examples as given (Danskin's theorem)."""
    if name == "interval":
        return interval.loss
    u = (trades.examples if name == "trades" else at_examples.pgd)(case.batch)
    if name == "trades":
        return lambda batch, into: trades.loss_at(u, batch, into)
    return lambda batch, into: at_examples.loss(lambda _: u, batch, into)


def assert_gradient(name, case):
    loss = with_fixed_examples(name, case)
    _, gradient = case.run(loss)
    start, step = case.values.copy(), 1e-7
    for direction in np.random.default_rng(2).normal(size=(6, len(start))):
        values = []
        for sign in (1, -1):
            case.values[:] = start + sign * step * direction
            values.append(case.run(loss)[0])
        assert gradient @ direction == pytest.approx((values[0] - values[1]) / (2 * step), rel=1e-4, abs=1e-6)


SETTINGS = {"pgd": {}, "auto": {"interval_share": 0.3, "interval_damping": 0.2}, "trades": {}, "interval": {}}


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(("norm", "activation"), [*product(ORDER, ["relu"]), *product(["linf"], ACTIVATIONS[1:])])
def test_the_gradient_equals_finite_differences(name, norm, activation):
    assert_gradient(name, Case(norm, activation, **SETTINGS[name]))


@pytest.mark.parametrize(
    "keys",
    [
        {"norm": "linf", "kind": "free", "hidden": (6,)},
        {"norm": "l2", "kind": "free"},
        {"norm": "linf", "categories": True},
        {"norm": "l1", "categories": True},
        {"norm": "l2", "categories": True},
        {"norm": "l0", "kind": "box"},
        {"norm": "l0", "kind": "box", "categories": True},
        {"norm": "linf", "classes": 40},
        {"norm": "linf", "rivals": np.array([[0, 1, 0], [0, 0, 0], [1, 1, 0]], bool)},
    ],
    ids=lambda keys: "-".join(map(str, [keys["norm"], *list(keys)[1:]])),
)
def test_so_does_the_interval_loss_under_each_kind_of_threat(keys):
    assert_gradient("interval", Case(**keys))


def test_each_loss_is_its_papers():
    case = Case("linf", interval_share=0.3)
    u = at_examples.pgd(case.batch)
    moved = case.batch.moved(u).x
    clean, attacked, bounded = case.cross_entropies(case.x), case.cross_entropies(moved), case.at_bounds()
    log_p, log_q = (log_softmax(scores(case.network, x), axis=1) for x in (case.x, moved))
    adversarial = [
        (lambda batch, into: at_examples.loss(lambda _: u, batch, into), 0.7 * attacked + 0.3 * bounded),
        (lambda batch, into: trades.loss_at(u, batch, into), (np.exp(log_p) * (log_p - log_q)).sum(axis=1)),
        (interval.loss, bounded),
    ]
    for loss, term in adversarial:
        assert case.run(loss)[0] == pytest.approx(case.weights @ (ALPHA * clean + (1 - ALPHA) * term))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("norm", "categories"), [*product(ORDER, [False]), ("linf", True), ("l0", True)])
def test_the_interval_loss_is_never_below_an_attacks(norm, categories, activation):
    case = Case(norm, activation, kind="box" if norm == "l0" else "rules", categories=categories, steps=20)
    batch = case.batch
    moves = [at_examples.pgd(batch), at_examples.fgsm(batch), batch.region.origin()]
    largest = np.max([case.cross_entropies(batch.moved(u).x) for u in moves], axis=0)
    assert (case.at_bounds() >= largest - 1e-4).all()


def test_the_interval_loss_on_many_classes_is_that_of_each_rows_own_leads():
    case = Case("linf", "relu", kind="free", hidden=(6,), classes=40)
    first, last = case.network.layers
    z = case.x @ first.weight + first.bias
    reach = (EPSILON / case.rows.spread) @ np.abs(first.weight)
    ends = np.maximum([z - reach, z + reach], 0)[..., None]
    leads = last.weight - last.weight.T[case.labels, :, None]
    worst = (ends * leads).max(axis=0).sum(axis=1) + last.bias - last.bias[case.labels, None]
    assert len(set(case.labels)) > 20
    assert case.at_bounds() == pytest.approx(logsumexp(worst, axis=1))


def test_the_interval_loss_is_tight_where_one_unit_decides():
    """With one hidden unit and two classes, the worst corner of the box reaches the bound."""
    case = Case("linf", "tanh", kind="box", hidden=(1,))
    case.network.layers[-1].bias[2] = -60
    case.labels %= 2
    corners = np.array(list(product([-EPSILON, EPSILON], repeat=7)))
    points = (case.standardised(np.clip(case.rows.x + corner, -1, 1)) for corner in corners)
    assert case.at_bounds() == pytest.approx(np.max([case.cross_entropies(x) for x in points], axis=0))


ATTACKS = [at_examples.shrinking_steps, at_examples.pgd, at_examples.fgsm, trades.examples]


@pytest.mark.parametrize("norm", ORDER)
@pytest.mark.parametrize("attack", ATTACKS)
def test_training_examples_obey_the_threat_and_serve_the_attacker(attack, norm):
    case = Case(norm, hidden=(6,))
    moved = case.batch.moved(attack(case.batch)).x
    delta, (low, high) = (moved - case.x) * case.rows.spread, case.rules.room(case.rows.x)
    assert ((low - 1e-6 <= delta) & (delta <= high + 1e-6)).all()
    assert np.linalg.norm(delta / case.rules.unit, ORDER[norm], axis=1).max() == pytest.approx(EPSILON, abs=1e-4)
    assert delta[:, case.rules.integer] == pytest.approx(np.rint(delta[:, case.rules.integer]), abs=1e-6)
    if attack is trades.examples:
        noise = case.batch.moved(case.batch.region.round(case.batch.region.sample(np.random.default_rng(3)))).x
        log_p, log_q, log_noise = (log_softmax(scores(case.network, x), axis=1) for x in (case.x, moved, noise))
        assert (np.exp(log_p) * (log_p - log_q)).sum() > 3 * (np.exp(log_p) * (log_p - log_noise)).sum()
    else:
        assert (
            margins(case.network, moved, case.labels).mean() < margins(case.network, case.x, case.labels).mean() - 0.1
        )


@pytest.mark.parametrize("attack", ATTACKS)
def test_only_the_classes_that_attack_move_and_categories_stay_real(attack):
    case = Case("linf", categories=True, rivals=np.array([[0, 1, 1], [0, 0, 0], [0, 0, 0]], bool))
    moved = case.batch.moved(attack(case.batch)).x
    assert ((moved != case.x).any(axis=1) == (case.labels == 0)).all()
    encoded = (moved * case.rows.spread + case.rows.centre)[:, None, 7:]
    taken = np.isclose(encoded, case.adversary.threat.categories[0].table[:4]).all(axis=2)
    assert (taken.sum(axis=1) == 1).all()
    assert (taken.argmax(axis=1) != case.adversary.held[:, 0]).any()
