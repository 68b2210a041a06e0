"""Whole processes, imports included; and reading a CSV."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

from advcli.data.load import load_dataset
from advcli.spec.schema import DatasetSpec
from benchmarks.common import SCRATCH, report, timed

ADVCLI = (sys.executable, "-m", "advcli")
QUICKSTART = "experiments/quickstart.yaml"
BOUNDS = ("--set", "certify=bounds")  # The default of 0.1.0, so that figures compare across releases.


def seconds(*command, repeats=3):
    return timed(partial(subprocess.run, command, check=True, capture_output=True), repeats)[0]


def quickstart():
    command = (*ADVCLI, "run", QUICKSTART, "--no-cache", "--out")
    with_bounds = seconds(*command, SCRATCH / "quickstart-bounds", *BOUNDS)
    by_default = seconds(*command, SCRATCH / "quickstart")
    epochs = json.loads((SCRATCH / "quickstart/run.json").read_text())["training"][-1]["epochs"]
    theirs = seconds(sys.executable, "-m", "benchmarks.quickstart_torch", SCRATCH, str(epochs))
    for certify, ours in (("bounds", with_bounds), ("auto", by_default)):
        report(f"the six-line spec, {epochs} epochs, certify: {certify}", ours, theirs, "torch and Foolbox")


def startup():
    numpy = seconds(sys.executable, "-c", "import numpy", repeats=20)
    rerun = ("run", QUICKSTART, *BOUNDS, "--out", SCRATCH / "quickstart-bounds")
    for name, arguments in (("a cached rerun", rerun), ("--help", ("--help",)), ("check", ("check", QUICKSTART))):
        ours = seconds(*ADVCLI, *arguments, repeats=20)
        print(f"  {name}: {ours:.3f} s, {ours / numpy:.1f} times the {numpy:.3f} s of importing numpy", flush=True)


def split_by_pandas(path):
    """What `load_dataset` ends with: a matrix and its labels, shuffled and split by class."""
    from sklearn.model_selection import train_test_split

    frame = pd.read_csv(path)
    y = frame.pop("label").to_numpy()
    return train_test_split(frame.to_numpy(), y, stratify=y, random_state=0)


def csv():
    """pandas has its default engine, which on these files is quicker than `engine="pyarrow"`."""
    rng, path = np.random.default_rng(0), SCRATCH / "numbers.csv"
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for rows, columns, digits in ((255_000, 20, 17), (660_000, 20, 4), (1_350, 10_000, 4)):
        frame = pd.DataFrame(rng.normal(size=(rows, columns)).round(digits)).add_prefix("x")
        frame.assign(label=rng.integers(0, 2, rows)).to_csv(path, index=False)
        what = f"{path.stat().st_size / 1e6:.0f} MB, {rows} × {columns}"
        ours = timed(lambda: load_dataset(DatasetSpec(path=path)), 5)[0]
        report(what, ours, timed(lambda: pd.read_csv(path), 5)[0], "pandas.read_csv alone")
        report(what, ours, timed(lambda: split_by_pandas(path), 5)[0], "read_csv, to_numpy and train_test_split")


def crowd():
    """Four runs at once should take no longer than the same four in turn."""
    large = ["--set", "dataset={name: fashion_mnist, limit: 1000}", "--set", "model={kind: mlp, hidden: [256, 128]}"]
    for name, settings in (("digits", []), ("Fashion-MNIST", [*large, "--set", "train.epochs=1"])):
        commands = [
            [*ADVCLI, "run", QUICKSTART, *BOUNDS, "-q", "--no-cache", "--out", SCRATCH / f"crowd-{each}", *settings]
            for each in range(4)
        ]
        in_turn = sum(seconds(*command, repeats=1) for command in commands)
        at_once, codes = timed(lambda each=commands: [run.wait() for run in list(map(subprocess.Popen, each))])
        assert not any(codes)
        report(f"four runs at once, {name}", at_once, in_turn, "in turn")
