"""The data, the networks and the clock that all rows share."""

import json
import os
import time
from functools import cache
from pathlib import Path

import numpy as np

import advcli
from advcli.data.load import load_dataset
from advcli.models.network import Layer, chain
from advcli.models.npz import from_npz, to_npz
from advcli.spec.schema import DatasetSpec

SCRATCH = Path("build/bench").resolve()
UNIT_BOX = {"units": "raw", "bounds": [0, 1]}
MLP = {"kind": "mlp", "hidden": [256, 128], "name": "net"}
MODELS = {
    "plain": {"dataset": "fashion_mnist", "model": MLP, "train": {"epochs": 4}},
    "hardened": {"dataset": "fashion_mnist", "model": MLP, "alpha": 0.5, "train": {"epochs": 4, "epsilon": 0.1}},
    "pgd-trained": {
        "dataset": "fashion_mnist",
        "model": MLP,
        "alpha": 0.5,
        "train": {"epochs": 4, "epsilon": 0.1, "attack": "pgd"},
    },
    "linear": {"dataset": "mnist", "model": "logistic"},
}
# Where each curve has fallen to about a twentieth.
STOPS = {
    "plain": {"linf": 0.1, "l2": 2.0, "l1": 12.0},
    "hardened": {"linf": 0.3, "l2": 3.0, "l1": 20.0},
    "pgd-trained": {"linf": 0.3, "l2": 3.0},
    "linear": {"linf": 0.05, "l2": 1.0, "l1": 10.0},
}


def timed(work, repeats=1):
    """The least wall-clock time, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def report(what, ours, theirs, peer, remark=""):
    print(f"  {what}: {ours:.3f} s against {theirs:.3f} s ({peer}) = {theirs / ours:.1f}×. {remark}", flush=True)


@cache
def dataset(name):
    return load_dataset(DatasetSpec(name=name))


def rows_for(model, count):
    data = dataset(MODELS[model]["dataset"])
    return data.x_test[:count], data.y_test[:count].astype(np.int64)


def train(name, spec, **options):
    """The folder of a run that does little but train, and its timings."""
    quick = {"epsilon": 0, "attack": "fgsm", "certify": "none"}
    folder = advcli.run(quick | spec, out=SCRATCH / name, **options).folder
    return folder, timings(folder)


def timings(folder):
    return json.loads((folder / "timings.json").read_text())


def data_file(name):
    """A file that is not ours to ship, and that advcli does not download."""
    path = Path(os.environ.get("ADVCLI_DATA", ".")) / name
    if not path.exists():
        raise SystemExit(f"this row needs {name}, in the folder that ADVCLI_DATA names")
    return path


@cache
def model_file(model):
    return next((train(model, MODELS[model])[0] / "models").iterdir())


def network(model):
    return from_npz(model_file(model).read_bytes()).network


def save_torch(module, classes, path):
    """Write a torch ReLU network as a model file."""
    from advcli.models.encoding import ColumnEncoding, Encoding, Model  # Here, so that other rows run on 0.1.0.

    *hidden, last = ((each.weight.detach().numpy().T, each.bias.detach().numpy()) for each in module[::2])
    net = chain([*(Layer(*each, "relu") for each in hidden), Layer(*last)])
    columns = tuple(ColumnEncoding(str(position)) for position in range(net.inputs))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_npz(Model(Encoding(columns, tuple(map(str, classes))), net)))
    return path


def sweep(model, norm, count=10):
    return [round(float(epsilon), 9) for epsilon in np.linspace(0, STOPS[model][norm], count + 1)[1:]]


def evaluate(model, count, norm, epsilons, attack, certify="none", **keys):
    """The whole of `advcli.evaluate`, from the model's file."""
    x, y = rows_for(model, count)
    labels = np.array(dataset(MODELS[model]["dataset"]).classes)[y]
    keys |= {"norm": norm, "epsilon": epsilons, "attack": attack, "certify": certify}
    return advcli.evaluate(model_file(model), x, labels, **UNIT_BOX, **keys)


def curve(run, method):
    return np.array([record["accuracy"] for record in run.records if record["method"] == method])[1:]


def strength(ours, theirs):
    gap = 100 * (ours - theirs)
    return f"Accuracy left, ours less theirs: {gap.mean():+.2f} points on average, {gap.max():+.2f} at most."
