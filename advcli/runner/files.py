"""The files of a run's result folder, as bytes."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from advcli.data.dataset import Dataset
from advcli.data.number_rules import default_bounds
from advcli.data.units import default_units
from advcli.digests import digest
from advcli.models.npz import model_digest, to_npz
from advcli.results import Cell, Results
from advcli.row_results import RowResults
from advcli.runner.cache import versions
from advcli.runner.example_files import examples_csv
from advcli.runner.fingerprints import rows_fingerprint, threat_fingerprint
from advcli.runner.illustrations import illustrate
from advcli.runner.inputs import Inputs
from advcli.runner.measure import Measurement
from advcli.runner.plan import Plan
from advcli.spec.dump import dump_spec
from advcli.spec.schema import Spec
from advcli.store.manifest import run_summary
from advcli.store.write_csv import csv_files
from advcli.training.recipe import ChosenSettings


def result_files(
    plan: Plan,
    inputs: Inputs,
    training: Mapping[Cell, ChosenSettings],
    measurements: Sequence[Measurement],
    results: Results,
    rows: Sequence[RowResults],
    examples: Mapping[Cell, bytes],
) -> dict[str, bytes]:
    """All but timings.json."""
    from advcli.report.files import render  # matplotlib takes half a second to import.

    files = csv_files(results, rows) | render(results, illustrate(rows, measurements, results.private))
    stems = {cell: _stem(cell, several_seeds=len(plan.spec.seed) > 1) for cell in plan.cells}
    models = {stems[each.cell]: inputs.loaded.get(each.cell.model, each.model) for each in measurements}
    test_rows = {stem: inputs.encoded[cell.model].test.x for cell, stem in stems.items()}
    trained = [stem for cell, stem in stems.items() if cell.model not in inputs.loaded]
    files |= {f"models/{stem}.npz": to_npz(models[stem]) for stem in dict.fromkeys(trained)}
    files |= {f"examples/{stems[cell]}_{cell.norm}.npz": data for cell, data in examples.items()}
    if examples and inputs.dataset.kind == "table":
        for each in measurements:
            files[f"examples/{stems[each.cell]}_{each.cell.norm}.csv"] = examples_csv(each, inputs.dataset)
    if results.spec:
        files["spec.yaml"] = results.spec.encode()
    chosen_by_stem = {stems[cell]: chosen for cell, chosen in training.items()}  # Cells can share a model.
    run = {
        "versions": versions(),
        "fingerprints": {
            "test_rows": rows_fingerprint(inputs.dataset),
            **_threat_fingerprints(plan, inputs),
            "models": {stem: model_digest(model, test_rows[stem]) for stem, model in models.items()},
        },
        "training": [{"model": stem} | chosen for stem, chosen in chosen_by_stem.items()],
        "certify": plan.spec.certify.kind,
        "effort": plan.spec.certify.effort,
        "attacks": {name: {key: value for key, value in each if key != "name"} for name, each in plan.attacks.items()},
        "linear": sorted({each.cell.model for each in measurements if each.linear}),
    }
    run |= {key: value for key, value in (("distances", plan.spec.distances), ("transfer", plan.transfer)) if value}
    return files | {"run.json": json.dumps(run_summary(results) | run).encode()}


def _threat_fingerprints(plan: Plan, inputs: Inputs) -> dict[str, str]:
    """L0 has one of its own, so that a run can be compared with a baseline that has fewer norms."""
    dataset, threat = inputs.dataset, plan.spec.threat
    keys = {"l0_threat" if norm == "l0" else "threat": inputs.threats[norm] for norm in plan.spec.norm}
    found = {key: threat_fingerprint(dataset, each, threat.from_, threat.to) for key, each in keys.items()}
    return {"threat": found.get("l0_threat", "")} | found


def saved_spec(spec: Spec, dataset: Dataset, folder: Path) -> str:
    """With the defaults that depend on the data filled in. Rows from memory have no spec that could run again."""
    if not (spec.dataset.name or spec.dataset.path):
        return ""
    units = spec.threat.units or (None if spec.norm == ("l0",) else default_units(dataset))
    bounds = spec.threat.bounds or default_bounds(dataset)
    threat = spec.threat.model_copy(update={"units": units, "bounds": bounds})
    data = spec.dataset.model_copy(update={"test": spec.dataset.test or dataset.test_share})
    return dump_spec(spec.model_copy(update={"dataset": data, "threat": threat}), folder)


def _stem(cell: Cell, several_seeds: bool) -> str:
    """A file name for the cell's model, which is safe on every system and differs where the models do."""
    stem = re.sub(r"[^\w.+-]+", "-", cell.model).strip(".-")[:32]
    if stem != cell.model:
        stem += f"-{digest(cell.model)[:8]}"
    if training := cell.training:
        stem += f"_alpha{training.alpha:.12g}_{training.norm}-{training.epsilon:.12g}"
    if cell.train_attack:
        stem += f"_{cell.train_attack}"
    return f"{stem}_seed{cell.seed}" if several_seeds else stem
