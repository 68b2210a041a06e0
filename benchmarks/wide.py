"""Every feature through the command, on inputs small and large: seconds by stage, and peak memory."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from benchmarks.common import SCRATCH, timings
from benchmarks.processes import ADVCLI

FOLDER = SCRATCH / "wide"
BOTH = {"model": ["logistic", "mlp"], "epsilon": {"stop": 1, "num": 11}}
DIGITS = BOTH | {"dataset": "digits", "epsilon": {"stop": 0.2, "num": 11}}
NORMS = {"epsilon": {"linf": {"stop": 0.5}, "l2": {"stop": 2}, "l1": {"stop": 4}}}
HARDEN = {"alpha": [1, 0.5], "train": {"epsilon": 0.1}}
RULES = {"frozen": [0, 1], "increase_only": [2, 3], "decrease_only": [4], "integer": [5, 6], "bounds": "data"}
TARGETED = [{"kind": kind, "target": "least_likely"} for kind in ("fgsm", "bim", "pgd")]
SPECS = {
    "150 rows, three norms": BOTH | NORMS | HARDEN | {"dataset": "iris"},
    "100,000 × 20": BOTH | {"dataset": "100000x20.csv"},
    "1,000,000 × 20": BOTH | {"dataset": "1000000x20.csv"},
    "1,000,000 × 20, Parquet": BOTH | {"dataset": "1000000x20.parquet", "model": "logistic"},
    "10,000 × 20, xlsx": BOTH | {"dataset": "10000x20.xlsx"},
    "100,000 × 20, three norms, hardened": BOTH | NORMS | HARDEN | {"dataset": "100000x20.csv"},
    "100,000 × 20, three norms, column rules": BOTH | NORMS | {"dataset": "100000x20.csv", "threat": RULES},
    "2,000 × 10,000": BOTH | {"dataset": "2000x10000.csv", "epsilon": {"stop": 0.1}},
    "100 classes": BOTH | {"dataset": "20000x50.csv"},
    "9 layers": DIGITS | {"model": {"kind": "mlp", "hidden": [100] * 8}},
    "tanh and sigmoid": DIGITS
    | {"model": [{"kind": "mlp", "hidden": [64, 64], "activation": each} for each in ("tanh", "sigmoid")]},
    "targeted attacks": DIGITS | NORMS | {"attack": TARGETED},
    "1,000 ε": DIGITS | {"epsilon": {"stop": 0.2, "num": 1000}},
    "200 small models": BOTH | {"dataset": "wine", "model": "mlp", "seed": list(range(200))},
    "exact, 50 rows": DIGITS | {"dataset": {"name": "digits", "limit": 50}, "model": "mlp", "certify": "exact"},
}


def write_table(name):
    rows, columns = map(int, name.partition(".")[0].split("x"))
    rng, classes = np.random.default_rng(0), 100 if columns == 50 else 2
    y = rng.integers(0, classes, rows)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(classes, columns))[y] * (0.1 if columns > 50 else 0.8)
    x[:, 5:7] = np.rint(3 * x[:, 5:7])
    frame = pd.DataFrame(x.round(4)).add_prefix("x").assign(label=y)
    write = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[name.partition(".")[2]]
    write(FOLDER / name, index=False)


def measured(*command):
    """Seconds and peak memory. A small process starts the command, which would otherwise inherit our own peak."""
    wrapper = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    wrapper += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", wrapper, *map(str, command)], cwd=FOLDER, stderr=subprocess.DEVNULL
    )
    return f"{time.perf_counter() - start:.2f} s, {int(peak) / (1e6 if sys.platform == 'darwin' else 976.6):.0f} MB"


def wide():
    """ONLY in the environment picks the cases whose name holds it."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for place, (name, spec) in enumerate(SPECS.items()):
        if os.environ.get("ONLY", "") not in name:
            continue
        if "." in str(spec["dataset"]) and not (FOLDER / spec["dataset"]).exists():
            write_table(spec["dataset"])
        (FOLDER / f"{place}.yaml").write_text(json.dumps(spec))
        whole = measured(*ADVCLI, "run", f"{place}.yaml", "-q", "--no-cache")
        stages = timings(FOLDER / f"results/{place}")
        print(f"  {name}: {whole} ({', '.join(f'{stage} {each:.2f}' for stage, each in stages.items())})", flush=True)
    if "ONLY" not in os.environ:
        _other_commands()


def _other_commands():
    for place, name in enumerate(SPECS):
        if name not in ("150 rows, three norms", "1,000,000 × 20", "2,000 × 10,000"):
            continue
        folder, data = FOLDER / f"results/{place}", SPECS[name]["dataset"]
        shutil.copytree(folder, FOLDER / "baseline", dirs_exist_ok=True)
        times = {"compare": measured(*ADVCLI, "compare", "baseline", folder, "-q")}
        times["report"] = measured(*ADVCLI, "report", folder, "-q")
        for ending in ("onnx", "skops"):
            (model := FOLDER / f"model.{ending}").unlink(missing_ok=True)
            times[f"export {ending}"] = measured(*ADVCLI, "export", folder / "models/mlp-64.npz", model)
            settings = (
                "--set",
                f"model={model}",
                "--set",
                "dataset.test=0.25",
                "--set",
                "alpha=1",
                "--set",
                "train={}",
            )
            times[f"load {ending}"] = measured(*ADVCLI, "check", f"{place}.yaml", *settings)
        call = f"import advcli; advcli.run('{place}.yaml', cache=False, out='python')"
        times["advcli.run"] = measured(sys.executable, "-c", call)
        shutil.rmtree(FOLDER / "baseline")
        print(f"  {data}: " + "; ".join(f"{what} {each}" for what, each in times.items()), flush=True)
