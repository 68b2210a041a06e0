"""A plan carried out: data → models → attacks and proofs → results → files."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from advcli.data.dataset import Dataset
from advcli.data.rules import default_bounds
from advcli.data.threads import thread_limit
from advcli.data.units import default_units
from advcli.digests import digest
from advcli.models.npz import pack, to_npz
from advcli.results import Cell, Results
from advcli.runner import summary
from advcli.runner.cache import versions
from advcli.runner.cluster import cluster_executor
from advcli.runner.doubts import self_checks
from advcli.runner.execution import local_executor
from advcli.runner.fingerprints import rows_fingerprint, threat_fingerprint
from advcli.runner.fitting import fit_models
from advcli.runner.gates import gate_classes, judge
from advcli.runner.inputs import Inputs, load_inputs
from advcli.runner.measuring import Finding, measure
from advcli.runner.options import Options
from advcli.runner.plan import Plan
from advcli.runner.stage import Workshop
from advcli.spec.dump import dump_spec
from advcli.spec.schema import Spec
from advcli.store.manifest import run_summary
from advcli.store.write_csv import csv_files

ILLUSTRATED = 24
"""Examples and decision boundaries are prepared for this many models under each norm."""


def produce(
    plan: Plan, options: Options, folder: Path | None, load: Callable[[Plan, bool], Inputs] = load_inputs
) -> tuple[Results, dict[str, bytes], dict[str, float]]:
    """The results, the files for `folder` if there is one, and the seconds that each stage took."""
    save, files = options.save_examples, {}
    with local_executor(options.jobs) if options.scheduler is None else cluster_executor(options.scheduler) as executor:
        shop = Workshop(executor, options.open_cache(), options.meter)
        with shop.timed("load"), thread_limit(options.jobs):
            inputs = load(plan, options.trust_pickle)
        results, findings = conduct(plan, inputs, shop, save)
        builtin = load is load_inputs and _is_builtin(plan.spec)
        results = replace(results, private=not (save or builtin))
        if folder:
            with shop.timed("report"):
                if load is load_inputs:  # Values from memory have no spec that could be run again.
                    results = replace(results, spec=dump_spec(settled(plan.spec, inputs.dataset), folder))
                files = result_files(plan, inputs, results, findings, save)
    return results, files, shop.seconds


def conduct(plan: Plan, inputs: Inputs, shop: Workshop, save: bool) -> tuple[Results, list[Finding]]:
    dataset, certify = inputs.dataset, plan.spec.certify != "none"
    class_names = gate_classes(plan, dataset)
    with shop.timed("train"):
        models, notices = fit_models(plan, inputs, shop)
    findings = measure(plan, inputs, models, shop, save)
    records = tuple(record for each in findings for record in summary.records(each, dataset.name, certify))
    class_records = tuple(record for each in findings for record in summary.class_records(each, dataset, certify))
    results = Results(
        name=plan.spec.name,
        unit=inputs.threat.unit_name,
        records=records,
        overviews=tuple(summary.overview(each, inputs.dataset, certify) for each in findings),
        gates=judge(plan, records, class_records, class_names),
        self_checks=self_checks(findings, class_records, inputs.misfits),
        notices=tuple(dict.fromkeys([*inputs.notices, *notices])),
        class_records=class_records,
        columns=tuple(summary.column_units(dataset, inputs.rules, plan.spec.threat.bounds == "data")),
    )
    return results, findings


def _is_builtin(spec: Spec) -> bool:
    return spec.dataset.path is None and not isinstance(spec.dataset.test, Path)


def result_files(plan: Plan, inputs: Inputs, results: Results, findings: list[Finding], save: bool) -> dict[str, bytes]:
    """All of a result folder but timings.json."""
    from advcli.report.files import render  # matplotlib takes half a second to import.

    spec, certify = plan.spec, plan.spec.certify != "none"
    first = [each for each in findings if each.cell.seed == min(spec.seed)]
    shown = {each.cell for norm in spec.norm for each in [f for f in first if f.cell.norm == norm][:ILLUSTRATED]}
    details = [summary.detail(each, inputs.dataset, certify, each.cell in shown, results.private) for each in findings]
    files = csv_files(results, details) | render(results, details)
    stems = {each.cell: _stem(each.cell, len(spec.seed) > 1) for each in findings}
    models = {stem: to_npz(model) for stem, model in {stems[each.cell]: each.model for each in findings}.items()}
    files |= {f"models/{stems[cell]}.npz": models[stems[cell]] for cell in stems if cell.model not in inputs.loaded}
    if save:
        files |= {f"examples/{stems[each.cell]}_{each.cell.norm}.npz": _examples(each) for each in findings}
    if results.spec:
        files["spec.yaml"] = results.spec.encode()
    run = {
        "versions": versions(),
        "fingerprints": {
            "test_rows": rows_fingerprint(inputs.dataset),
            "threat": threat_fingerprint(inputs.dataset, inputs.threat.compared),
            "models": {stem: digest(data) for stem, data in models.items()},
        },
        "certify": spec.certify,
        "attacks": {name: {key: value for key, value in each if key != "name"} for name, each in plan.attacks.items()},
        "linear": sorted({each.cell.model for each in findings if each.linear}),
    }
    return files | {"run.json": json.dumps(run_summary(results) | run).encode()}


def settled(spec: Spec, dataset: Dataset) -> Spec:
    """The spec with the defaults that depend on the data filled in."""
    threat = {
        "units": spec.threat.units or default_units(dataset),
        "bounds": spec.threat.bounds or default_bounds(dataset),
    }
    data = spec.dataset.model_copy(update={"test": spec.dataset.test or dataset.test_share})
    return spec.model_copy(update={"dataset": data, "threat": spec.threat.model_copy(update=threat)})


def _stem(cell: Cell, seeds: bool) -> str:
    """A file name for the cell's model, which is safe on every system and differs where the models do."""
    name = re.sub(r"[^\w.+-]+", "-", cell.model).strip(".-")[:32]
    name += "" if name == cell.model else f"-{digest(cell.model)[:8]}"
    trained = f"_alpha{cell.alpha:.12g}_{cell.train_norm}-{cell.train_epsilon:.12g}" if cell.train_epsilon else ""
    return name + trained + (f"_seed{cell.seed}" if seeds else "")


def _examples(finding: Finding) -> bytes:
    rows = np.array(sorted(finding.examples), np.int64)
    x = np.array([finding.examples[row] for row in rows.tolist()]).reshape(len(rows), finding.model.network.inputs)
    return pack({"row": rows, "epsilon": finding.broken_at[rows], "x": x})
