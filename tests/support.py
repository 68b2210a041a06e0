"""Models, threats and reference answers for the tests of the numerics. The references share no code with advcli."""

import tempfile
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from scipy.optimize import linprog
from scipy.special import expit, ndtr

import advcli
from advcli.api import as_run
from advcli.models.encoding import ColumnEncoding, Encoding, Model
from advcli.models.network import Layer, Network
from advcli.models.npz import to_npz
from advcli.runner import pipeline
from advcli.runner.inputs import load_inputs
from advcli.runner.options import Options, Stopwatch
from advcli.runner.plan import make_plan
from advcli.spec.loader import load_draft, parse_spec
from advcli.threat.norms import NORMS
from advcli.threat.rules import ColumnRules
from advcli.threat.threat import Threat

ORDER = {"linf": np.inf, "l2": 2, "l1": 1}
DUAL = {"linf": 1, "l2": 2, "l1": np.inf}
ACTIVATE = {None: lambda z: z, "relu": lambda z: np.maximum(z, 0), "tanh": np.tanh, "sigmoid": expit}
ACTIVATE |= {"leaky_relu": lambda z: np.maximum(z, z / 100), "gelu": lambda z: z * ndtr(z)}
ATTACKS = ["noise", "fgsm", {"kind": "bim", "steps": 8}, {"kind": "pgd", "steps": 8}, "auto"]


def net(*layers):
    """From (weight, bias) or (weight, bias, activation)."""
    return Network(tuple(Layer(np.array(w, float), np.array(b, float), *rest) for w, b, *rest in layers))


def lr(*w, b=0.0):
    """Predicts class 1 when w·x + b > 0."""
    return net((np.c_[np.zeros(len(w)), w], [0, b]))


def scores(network, x):
    x = np.asarray(x, np.float64)
    for layer in network.layers:
        x = ACTIVATE[layer.activation](x @ layer.weight + layer.bias)
    return x


def margins(network, x, y):
    """Above zero just where the row is correct."""
    values, rows = scores(network, x), np.arange(len(x))
    own = values[rows, y]
    values[rows, y] = -np.inf
    return own - values.max(axis=1)


def random_network(rng, widths, activation, x, decades=0.0):
    """Weights spread over ± `decades`, and biases that put every unit's kink and every boundary among the rows."""
    layers = []
    for depth, shape in enumerate(pairwise(widths), start=2):
        weight = rng.normal(size=shape) * 10 ** rng.uniform(-decades, decades, shape)
        spread = (x @ weight).std(axis=0)
        last = depth == len(widths)
        weight *= 1.5 / np.where(spread > 1e-9, spread, 1)
        if not last:
            weight *= 10 ** rng.uniform(-decades / 2, decades / 2, shape[1])
        z = x @ weight
        bias = 0.3 * rng.normal(size=shape[1]) * (z.std(axis=0) + 1e-3) - z.mean(axis=0)
        layers.append((weight, bias, None if last else activation))
        x = ACTIVATE[layers[-1][2]](z + bias)
    return net(*layers)


@dataclass
class Rules:
    """A threat, with an entry for each column."""

    unit: np.ndarray
    low: np.ndarray
    high: np.ndarray
    rises: np.ndarray
    falls: np.ndarray
    integer: np.ndarray

    @staticmethod
    def of(columns, units=1.0, bounds=(-np.inf, np.inf), frozen=(), increase_only=(), decrease_only=(), integer=()):
        def among(*positions):
            return np.isin(np.arange(columns), positions)

        numbers = (np.full(columns, each, float) for each in (units, *bounds))
        return Rules(*numbers, ~among(*frozen, *decrease_only), ~among(*frozen, *increase_only), among(*integer))

    def spec(self):
        flags = {
            "frozen": ~self.rises & ~self.falls,
            "increase_only": self.rises & ~self.falls,
            "decrease_only": ~self.rises & self.falls,
            "integer": self.integer,
        }
        bounds = {i: [float(self.low[i]), float(self.high[i])] for i in np.flatnonzero(self.low > -np.inf).tolist()}
        columns = {key: np.flatnonzero(each).tolist() for key, each in flags.items()}
        return columns | {"units": dict(enumerate(self.unit.tolist())), "bounds": bounds or "none"}

    def threat(self, norm):
        movable = np.flatnonzero(self.rises | self.falls)
        rules = ColumnRules(self.unit, self.low, self.high, self.rises, self.falls, 1.0 * self.integer, 0 * self.unit)
        return Threat(NORMS[norm], movable, rules.take(movable), np.full(len(movable), -1))

    def room(self, x):
        """The limits of δ, whatever ε is."""
        return np.where(self.falls, self.low - x, 0), np.where(self.rises, self.high - x, 0)

    def allows(self, x, moved, norm, epsilon):
        """Whether each row may move there, give or take the last digits of x + δ."""
        delta = moved - x
        beyond_rounding = np.maximum(np.abs(delta) - 4 * np.spacing(np.abs(moved)), 0)
        columns = (self.low <= moved) & (moved <= self.high) & (self.rises | (delta <= 0)) & (self.falls | (delta >= 0))
        columns &= ~self.integer | (moved == np.rint(moved))
        length = np.linalg.norm(beyond_rounding / self.unit, ORDER[norm], axis=-1)
        return columns.all(axis=-1) & (length <= epsilon * (1 + 1e-11))

    def sample(self, rng, x, norm, epsilon, count):
        """Points that one row may move to: dense, sparse and corner directions, mostly on the surface."""
        u = rng.normal(size=(count, len(x)))
        u[::3] = np.sign(u[::3])
        u[1::3] **= 9
        u *= epsilon / np.linalg.norm(u, ORDER[norm], axis=1, keepdims=True)
        u[::5] *= rng.random((len(u[::5]), 1))
        delta = np.clip(u * self.unit * (1 - 1e-9), *self.room(x))
        return np.clip(x + np.where(self.integer, np.trunc(delta), delta), self.low, self.high)


def random_table(rng, rows, columns, kind):
    """Rows and their rules. `free` has none; `box` has bounds, with rows on them; `rules` and `integer` add more."""
    x = rng.normal(size=(rows, columns))
    if kind == "free":
        return x, Rules.of(columns)
    if kind == "box":
        return np.clip(x, -1, 1), Rules.of(columns, bounds=(-1, 1))
    scale, (up, down, frozen, *_) = 10 ** rng.uniform(-2, 3, columns), rng.permutation(max(columns, 4))[:, None]
    whole = np.arange(columns) % 2 == 0 if kind == "integer" else np.zeros(columns, bool)
    scale[whole] = rng.integers(2, 6, whole.sum())
    x = np.clip(x, -1, 1) * scale
    x[:, whole] = np.rint(x[:, whole])
    limit = np.where(rng.random(columns) < 0.7, scale, np.inf)
    units, frozen = scale * rng.uniform(0.5, 2, columns), frozen if columns > 2 else ()
    return x, Rules.of(columns, units, (-limit, limit), frozen, up, down, np.flatnonzero(whole))


def least_distance(norm, rules, x, rows, limits):
    """The least ε, under L∞ or L1, at which an allowed δ has rows @ δ ≥ limits."""
    count, (low, high) = len(x), rules.room(x)
    scale = np.where(rules.integer, 1, rules.unit)
    own, sizes = np.diag(scale / rules.unit), np.eye(count) if norm == "l1" else np.ones((count, 1))
    extra = sizes.shape[1]
    found = linprog(
        np.r_[np.zeros(count), np.ones(extra)],
        np.block([[own, -sizes], [-own, -sizes], [-rows * scale, np.zeros((len(rows), extra))]]),
        np.r_[np.zeros(2 * count), -np.asarray(limits)],
        bounds=[*zip(low / scale, high / scale, strict=True), *[(0, None)] * extra],
        integrality=np.r_[rules.integer, np.zeros(extra)],
        options={"mip_rel_gap": 0},
    )
    assert found.status in (0, 2), found.message
    return found.fun if found.status == 0 else np.inf


def first_reaching(grid, distances):
    """The smallest ε of the grid that covers each distance, or infinity."""
    return np.r_[grid, np.inf][np.searchsorted(grid, distances)]


@dataclass
class Seen:
    """One cell's results. `broken_at` is +∞, and `certified_to` −∞, for none."""

    run: object
    broken_at: np.ndarray
    certified_to: np.ndarray
    examples: dict

    def curve(self, method, column="correct"):
        return [record[column] for record in self.run.records if record["method"] == method]

    @property
    def grid(self):
        return np.array(self.curve("worst", "epsilon"))


def load_spec(source, overrides=()):
    return load_draft(source, overrides).spec


def run_without_files(spec):
    """advcli.run without its folder. Drawing would take most of the time, and has its own tests."""
    plan, options = make_plan(parse_spec(spec)), Options(jobs=1, cache=False)
    return as_run(pipeline.run(plan, load_inputs(plan, options), options, Stopwatch()), folder=None)


def save(network, path):
    columns = tuple(ColumnEncoding(str(i)) for i in range(network.inputs))
    path.write_bytes(to_npz(Model(Encoding(columns, tuple(map(str, range(network.outputs)))), network)))
    return path


def observe(model, x, y, epsilon, **keys):
    """advcli.evaluate on a Network, an estimator or a file, for one cell."""
    with tempfile.TemporaryDirectory() as name:
        model = save(model, Path(name, "net.npz")) if isinstance(model, Network) else model
        run = advcli.evaluate(model, x, y, epsilon=epsilon, save_examples=True, jobs=1, **keys)
    broken_at = np.array([np.inf if row["broken_at"] is None else row["broken_at"] for row in run.rows])
    certified_to = np.array([-np.inf if row["certified_to"] is None else row["certified_to"] for row in run.rows])
    assert all(example["epsilon"] == broken_at[example["row"]] for example in run.examples)
    return Seen(run, broken_at, certified_to, {example["row"]: example["x"] for example in run.examples})


def measure(network, x, y, epsilon, norm="linf", rules=None, **keys):
    """`observe`, and check all that must hold of every result."""
    x, y = np.array(x, float) if isinstance(x, list) else x, np.array(y)
    rules = rules or Rules.of(x.shape[1])
    seen = observe(network, x, y, np.asarray(epsilon).tolist(), norm=norm, threat=rules.spec(), **keys)

    broken = np.flatnonzero(seen.broken_at < np.inf)
    assert sorted(seen.examples) == broken.tolist()
    moved = np.array([seen.examples[row] for row in broken]).reshape(len(broken), x.shape[1])
    assert rules.allows(x[broken], moved, norm, seen.broken_at[broken]).all(), "an example is outside the threat"
    assert (margins(network, moved, y[broken]) <= 0).all(), "an example is classified correctly"
    assert ((seen.broken_at > 0) == (margins(network, x, y) > 0)).all()

    worst, certified = seen.curve("worst"), seen.curve("certified")
    assert worst == [(seen.broken_at > each).sum() for each in seen.grid]
    assert not certified or certified == [(seen.certified_to >= each).sum() for each in seen.grid]
    assert (seen.certified_to < seen.broken_at).all()
    for method in {record["method"] for record in seen.run.records} - {"certified"}:
        assert seen.curve(method)[0] == worst[0] == max(seen.curve(method))
        assert (np.array(seen.curve(method)) >= worst).all()
    return seen


def distance_by_patterns(network, x, label, norm, rules):
    """The network is affine under each on-off pattern of its units. Try every pattern with every rival."""
    *hidden, last = network.layers
    best = np.inf
    for pattern in product(*(product([0, 1], repeat=len(layer.bias)) for layer in hidden)):
        slope, value, rows, limits = np.eye(len(x)), x, [], []
        for layer, on in zip(hidden, map(np.array, pattern), strict=True):
            slope, value = slope @ layer.weight, value @ layer.weight + layer.bias
            rows, limits = [*rows, *((2 * on - 1) * slope).T], [*limits, *((1 - 2 * on) * value)]
            slope, value = slope * on, value * on
        slope, value = (slope @ last.weight).T, value @ last.weight + last.bias
        for rival in set(range(network.outputs)) - {label}:
            needs = np.array([*rows, slope[rival] - slope[label]]), [*limits, value[label] - value[rival]]
            best = min(best, least_distance(norm, rules, x, *needs))
    return best
