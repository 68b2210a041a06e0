"""Made-up result folders."""

import csv
import io
import json
import math
from pathlib import Path

import yaml

from advcli.results import CELL, COLUMNS
from advcli.store.publish import publish

GRID = (0.0, 0.031372549020, 0.2)
BREAKS = [0.0] * 5 + [0.03] * 15 + [0.2] * 30 + [math.inf] * 50
FGSM = {"kind": "fgsm", "steps": None, "step_size": None, "restarts": None, "target": None}
PGD = FGSM | {"kind": "pgd", "steps": 40, "step_size": "auto", "restarts": 2}
AUTO = FGSM | {"kind": "auto"}
RUN = {
    "format": 1,
    "name": "exp",
    "unit": "pixels",
    "fingerprints": {"test_rows": "aa", "threat": "bb", "models": {}},
    "certify": "bounds",
    "attacks": {"fgsm": FGSM, "pgd": PGD, "auto": AUTO},
    "linear": [],
}


def table(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def save(name, breaks=BREAKS, grid=GRID, models=("mlp",), norm="linf", seed=0, open_rows=1, spec=None, **run):
    """A result folder in which test row i breaks at `breaks[i]`."""
    headers = COLUMNS, (*CELL, "row", "label", "broken_at", "certified_to")
    results, rows = ([[name for name in header if name != "train_attack"]] for header in headers)  # As in format 1.
    for model in models:
        cell = (model, norm, 1.0, None, None, seed)
        for epsilon in grid:
            worst = sum(at > epsilon for at in breaks)
            for method, correct in (("worst", worst), ("certified", worst - open_rows)):
                results.append(
                    ("digits", *cell, method, epsilon, len(breaks), correct, correct / len(breaks), 0, 1, "")
                )
        for row, at in enumerate(breaks):
            rows.append((*cell, row, "x", next((epsilon for epsilon in grid if at <= epsilon), None), None))
    files = {"results.csv": table(results), "rows.csv": table(rows), "run.json": json.dumps(RUN | run).encode()}
    publish(Path(name), files | ({"spec.yaml": yaml.safe_dump(spec).encode()} if spec else {}))
    return Path(name)
