"""Every feature on inputs small and large, as whole processes: seconds, the largest stage, and peak memory.

ONLY in the environment picks the cases whose name holds it.
"""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.common import SCRATCH, timings
from benchmarks.processes import ADVCLI

FOLDER = SCRATCH / "wide"
MOST_GROWTH = 11
"""How many times as long ten times the rows may take."""

# Tables are named for what `write_table` puts in them.
PLAIN = {"model": ["logistic", "mlp"], "epsilon": {"stop": 1, "num": 11}}
DIGITS = {"dataset": "digits", "epsilon": {"stop": 0.2, "num": 11}}
NORMS = {"epsilon": {"linf": {"stop": 0.5}, "l2": {"stop": 2}, "l1": {"stop": 4}}}
HARDEN = {"alpha": 0.5, "train": {"epsilon": 0.1}}
RULES = {"frozen": [0, 1], "increase_only": [2, 3], "decrease_only": [4], "integer": [5, 6], "bounds": "data"}
L0 = {"norm": "l0", "epsilon": [1, 2, 3], "threat": {"reach": 1}}
CATEGORIES = {"norm": "l1", "epsilon": {"stop": 3, "num": 7}, "threat": {"categories": "all"}}
UNEQUAL_COSTS = {f"c{column}": {"cost": 0.5 + column / 100} for column in range(100)}
ACTIVATIONS = [{"kind": "mlp", "activation": each} for each in ("leaky_relu", "gelu", "tanh")]
NINE_LAYERS = {"model": {"kind": "mlp", "hidden": [100] * 8}}
STUDY = {"epsilon": "auto", "distances": True, "transfer": "pgd"}
LIES = {
    "model": [{"kind": "logistic", "threshold": 0.3}, {"kind": "mlp", "threshold": 0.3}],
    "threat": {"from": "1", "to": "0", "reach": "50%"},
    "expect": [{"epsilon": 0.1, "min": 0.1, "class": "1"}],
}

FEATURES = {
    "defaults": {},
    "`from`, `to`, `reach`, threshold, class gate": LIES,
    "`l0`": L0,
    "`interval` and `trades`": {
        "model": "mlp",
        "alpha": 0.5,
        "train": {"epsilon": 0.1, "attack": ["interval", "trades"]},
    },
    "leaky ReLU, GELU, tanh": {"model": ACTIVATIONS},
    "monotone pipeline": {"model": "monotone.skops"},
    "`epsilon: auto`": {"epsilon": "auto"},
    "`distances`": {"distances": True},
    "`transfer`": {"transfer": "pgd"},
}
"""Each runs on 150 rows, and on two tables of which one has ten times the other's rows."""

LARGE = ("defaults", "`from`, `to`, `reach`, threshold, class gate", "`l0`", "monotone pipeline")
"""For these the larger table has a million rows. For the others it has 100,000, to keep the whole to a few minutes."""

OTHERS = {
    "three norms, column rules": NORMS | {"dataset": "100000x20.csv", "threat": RULES},
    "three norms, hardened": NORMS | HARDEN | {"dataset": "10000x20.xlsx"},
    "10,000 columns": {"dataset": "2000x10000.csv", "epsilon": {"stop": 0.1}},
    "100 classes": {"dataset": "20000x50-100classes.parquet"},
    "100 classes, `l0`, `from`": L0
    | {"dataset": "20000x50-100classes.parquet", "threat": {"from": ["0", "1"], "reach": 1}},
    "9 layers": DIGITS | NINE_LAYERS,
    "9 layers, hardened": DIGITS | NINE_LAYERS | HARDEN,
    "1,000 categories, L1": CATEGORIES | {"dataset": "10000x10-1columns-1000categories.parquet"},
    "1,000 categories, `l0`": {"dataset": "10000x10-1columns-1000categories.parquet"} | L0 | {"epsilon": [1, 2]},
    "100 category columns, unequal costs, L1": CATEGORIES
    | {"dataset": "1000x10-100columns-4categories.parquet", "threat": {"categories": UNEQUAL_COSTS}},
    "targeted attacks": DIGITS
    | {"attack": [{"kind": kind, "target": "least_likely"} for kind in ("fgsm", "bim", "pgd")]},
    "1,000 ε": DIGITS | {"epsilon": {"stop": 0.2, "num": 1000}},
    "20 seeds": {"dataset": "wine", "model": "mlp", "seed": list(range(20))},
    "`certify: exact`": DIGITS | {"dataset": {"name": "digits", "limit": 50}, "model": "mlp", "certify": "exact"},
}

EVALUATE = """
import sys, pandas, skops.io, advcli
x = pandas.read_parquet(sys.argv[1])
y = x.pop("label")
model = skops.io.load("monotone.skops", trusted=skops.io.get_untrusted_types(file="monotone.skops"))
advcli.evaluate(model, x, y, epsilon={"stop": 1, "num": 11}, out="results/case")
"""


def write_table(name):
    """`ROWSxNUMBERS`, and then any of `-Nclasses`, and `-Ncolumns` of `-Ncategories`. Each class is a Gaussian."""
    stem, ending = name.split(".")
    shape, *extras = stem.split("-")
    rows, numbers = map(int, shape.split("x"))
    counts = {each.lstrip("0123456789"): int(each.rstrip("abcdefghijklmnopqrstuvwxyz")) for each in extras}
    classes = counts.get("classes", 2)
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(classes, numbers)) * (0.1 if numbers > 50 else 0.8)
    y = rng.integers(0, classes, rows)
    x = rng.normal(size=(rows, numbers)) + centres[y]
    x[:, 5:7] = np.rint(3 * x[:, 5:7])
    columns = {f"x{position}": values for position, values in enumerate(x.round(4).T)}
    for position in range(counts.get("columns", 0)):
        codes = rng.integers(0, counts["categories"], rows)
        codes = np.where(rng.random(rows) < 0.1, y, codes)  # So that the column says a little of the label.
        columns[f"c{position}"] = np.char.add("k", codes.astype(str))
    frame = pd.DataFrame(columns | {"label": y})
    if ending == "csv":  # Ten times sooner than pandas.
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), FOLDER / name)
    elif ending == "parquet":
        frame.to_parquet(FOLDER / name)
    else:
        frame.to_excel(FOLDER / name, index=False)


def table(name):
    if not (FOLDER / name).exists():
        write_table(name)
    return name


def write_monotone_pipeline():
    import skops.io
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PowerTransformer

    x = pd.read_parquet(FOLDER / table("10000x20.parquet"))
    y = x.pop("label")
    pipeline = make_pipeline(PowerTransformer(), MLPClassifier([64], max_iter=10, random_state=0))
    skops.io.dump(pipeline.fit(x, y), FOLDER / "monotone.skops")


def measured(*command):
    """Seconds and peak MB. A small process starts the command, which would otherwise inherit our own peak."""
    wrapper = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    wrapper += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    ended = subprocess.run(
        [sys.executable, "-c", wrapper, *map(str, command)], cwd=FOLDER, capture_output=True, text=True
    )
    if ended.returncode:
        raise SystemExit(ended.stderr)
    return time.perf_counter() - start, int(ended.stdout) / (1e6 if sys.platform == "darwin" else 976.6)


def show(name, data, command, tenth=None):
    """Print a line of the table for a command that writes results/case. `tenth` is its time on a tenth of the rows."""
    seconds, peak = measured(*command)
    stages = timings(FOLDER / "results/case")
    proofs = stages.get("certify", 0)
    largest = max(stages.keys() - {"total"}, key=stages.get)
    growth = "" if tenth is None else f"{seconds / tenth:.1f}×" + " (too slow)" * (seconds > MOST_GROWTH * tenth)
    cells = name, data, f"{seconds:.1f}", growth, f"{proofs:.1f}", f"{largest}, {stages[largest]:.1f}", f"{peak:.0f}"
    print(f"| {' | '.join(cells)} |", flush=True)
    return seconds


def run_case(name, spec, tenth=None, python=False):
    data = spec["dataset"] if isinstance(spec["dataset"], str) else spec["dataset"]["name"]
    if "." in data:
        table(data)
    if spec.get("model") == "monotone.skops":
        spec = spec | {"dataset": {"path": data, "test": 0.25}}
    (FOLDER / "case.yaml").write_text(json.dumps(PLAIN | spec))
    if python:
        command = sys.executable, "-c", "import advcli; advcli.run('case.yaml', cache=False)"
        return show(f"{name}, by `advcli.run`", data, command, tenth)
    return show(name, data, (*ADVCLI, "run", "case.yaml", "-q", "--no-cache"), tenth)


def run_feature(name, spec):
    run_case(name, spec | {"dataset": "150x20.csv"})
    rows = 100_000 if name in LARGE else 10_000
    ending = "csv" if name == "defaults" else "parquet"
    tenth = run_case(name, spec | {"dataset": f"{rows}x20.{ending}"})
    run_case(name, spec | {"dataset": f"{10 * rows}x20.{ending}"}, tenth)


def run_python():
    run_case("`epsilon: auto`, `distances`, `transfer`", STUDY | {"dataset": "150x20.csv"}, python=True)
    run_case("`l0`", L0 | {"dataset": "150x20.csv"}, python=True)
    run_case("`from`, `to`, `reach`, threshold, class gate", LIES | {"dataset": "1000000x20.parquet"}, python=True)
    tenth = None
    for data in ("10000x20.parquet", "100000x20.parquet"):
        tenth = show(
            "monotone pipeline, by `advcli.evaluate`", data, (sys.executable, "-c", EVALUATE, table(data)), tenth
        )


def run_other_commands():
    """On the results of the last case."""
    shutil.copytree(FOLDER / "results/case", FOLDER / "baseline", dirs_exist_ok=True)
    commands = {"compare": ("compare", "baseline", "results/case", "-q"), "report": ("report", "results/case", "-q")}
    for ending in ("onnx", "skops"):
        (FOLDER / f"model.{ending}").unlink(missing_ok=True)
        commands[f"export model.{ending}"] = "export", "results/case/models/mlp-64.npz", f"model.{ending}"
    for name, arguments in commands.items():
        seconds, peak = measured(*ADVCLI, *arguments)
        print(f"| `{name}` | its results | {seconds:.1f} | | | | {peak:.0f} |", flush=True)
    shutil.rmtree(FOLDER / "baseline")


def wide():
    only = os.environ.get("ONLY", "")
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_monotone_pipeline()
    print("| case | table | seconds | against a tenth of the rows | proofs | largest stage | peak MB |")
    print("|---|---|---|---|---|---|---|")
    for name, spec in FEATURES.items():
        if only in name:
            run_feature(name, spec)
            if name == "defaults":
                run_other_commands()
    for name, spec in OTHERS.items():
        if only in name:
            run_case(name, spec)
    if only in "Python":
        run_python()
