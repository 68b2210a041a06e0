"""The band between `worst` and `certified`, on networks and data that the search was not tuned on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

import advcli
from benchmarks.common import SCRATCH, UNIT_BOX, curve, data_file, dataset, save_torch, timings
from benchmarks.torch_loop import fit


def table(name, **options):
    """Like the data below, it gives rows in [0, 1], their labels, and the frozen columns: here, the indicators."""
    frame = pd.read_csv(data_file(f"tables/{name}"), **options).rename(columns=str)
    features = pd.get_dummies(frame.iloc[:, :-1])
    labels = pd.factorize(frame.iloc[:, -1], sort=True)[0]
    return minmax_scale(features.astype(float)), labels, np.flatnonzero(features.dtypes == "bool").tolist()


def fashion():
    data = dataset("fashion_mnist")
    return data.x_train[:10_000], data.y_train[:10_000], []


def moons():
    x, y = make_moons(1500, noise=0.2, random_state=0)
    return minmax_scale(x), y, []


def with_sklearn(x, y, hidden, activation="relu"):
    return MLPClassifier(hidden, activation, learning_rate_init=0.005, random_state=0).fit(x, y)


def with_torch(x, y, hidden, epochs, epsilon=0):
    """Given an ε, half of the loss is that of PGD under L∞."""
    alpha = 0.5 if epsilon else 1
    module = fit(torch.tensor(x).float(), torch.tensor(y).long(), hidden, alpha, epsilon, epochs, batch=128, peak=0.01)
    return save_torch(module, range(y.max() + 1), SCRATCH / "band.npz")


@dataclass(frozen=True)
class Case:
    load: Callable
    train: Callable
    norm: str
    stop: float  # Where little is left of the curve.


WINE = partial(table, "winequality-red.csv", sep=";")
CREDIT = partial(table, "german.csv", header=None)
BANK = partial(table, "bank-additional.csv", sep=";")
CASES = {
    "German credit, scikit-learn, 100": Case(CREDIT, partial(with_sklearn, hidden=[100]), "linf", 0.5),
    "wine quality, scikit-learn, 64-32": Case(WINE, partial(with_sklearn, hidden=[64, 32]), "l1", 0.4),
    "moons, scikit-learn, tanh 32-16": Case(
        moons, partial(with_sklearn, hidden=[32, 16], activation="tanh"), "l2", 0.25
    ),
    "bank marketing, torch, 64-32": Case(BANK, partial(with_torch, hidden=[64, 32], epochs=15), "l2", 0.6),
    "wine quality, torch with PGD, 50-50-50": Case(
        WINE, partial(with_torch, hidden=[50, 50, 50], epochs=40, epsilon=0.03), "linf", 0.15
    ),
    "Fashion-MNIST, torch with PGD, 100": Case(
        fashion, partial(with_torch, hidden=[100], epochs=3, epsilon=0.1), "linf", 0.2
    ),
}


def band(count=300):
    """In points of accuracy, over ten ε above 0."""
    for name, case in CASES.items():
        x, y, frozen = case.load()
        x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=count, random_state=0)
        with threadpool_limits(1):  # Threads slow such small networks down, and could change their weights.
            model = case.train(x_train, y_train)
        keys = {"norm": case.norm, "epsilon": {"stop": case.stop, "num": 11}, "frozen": frozen, **UNIT_BOX}
        figures = []
        for certify in ("bounds", "auto"):
            run = advcli.evaluate(model, x_test, y_test, attack="auto", certify=certify, out=SCRATCH / "band", **keys)
            widths = 100 * (curve(run, "worst") - curve(run, "certified"))
            seconds = timings(run.folder)["certify"]
            figures.append(f"{certify}: mean {widths.mean():.1f}, widest {widths.max():.1f}, in {seconds:.1f} s")
        fall = f"{run.accuracy(0):.0%} falls to {run.accuracy(case.stop):.0%}"
        print(f"  {name}, {case.norm} ({fall}). {'; '.join(figures)}", flush=True)
