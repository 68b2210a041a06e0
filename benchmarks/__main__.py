import importlib
import sys
import warnings

ROWS = {
    "agreement": "attacks",
    "pgd": "attacks",
    "fgsm": "attacks",
    "auto": "attacks",
    "linear": "attacks",
    "activations": "activations",
    "lies": "lies",
    "distances": "distances",
    "ablation": "ablation",
    "bounds": "bounds",
    "band": "band",
    "marabou": "marabou",
    "eran": "bounds",
    "training": "training",
    "hardening": "training",
    "wider": "training",
    "quickstart": "processes",
    "startup": "processes",
    "csv": "processes",
    "crowd": "processes",
    "wide": "wide",
}
# The first two take a quarter of an hour each, and Marabou needs Python 3.11.
ON_REQUEST = {"eran", "wider", "marabou"}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(ROWS):
        sys.exit(f"unknown rows {sorted(unknown)}; choose from {list(ROWS)}")
    warnings.simplefilter("ignore")
    for row in sys.argv[1:] or [row for row in ROWS if row not in ON_REQUEST]:
        print(f"\n{row}")
        getattr(importlib.import_module(f"benchmarks.{ROWS[row]}"), row)()
