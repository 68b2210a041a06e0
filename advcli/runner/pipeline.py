"""A plan carried out: train, attack, certify, judge, report."""

import pickle
from dataclasses import replace
from pathlib import Path

from advcli.results import Results, RunOutput
from advcli.runner import files, measure, summary
from advcli.runner.auto_sweep import with_sweeps
from advcli.runner.blas import one_blas_thread
from advcli.runner.distances import distance_columns, distributions, measure_distances
from advcli.runner.example_files import examples_npz
from advcli.runner.gates import judge
from advcli.runner.inputs import Inputs
from advcli.runner.measure import Measurement
from advcli.runner.options import Options, Stopwatch
from advcli.runner.plan import Plan
from advcli.runner.proofs import certify
from advcli.runner.self_checks import self_checks
from advcli.runner.successes import all_successes, attacking_classes
from advcli.runner.tasks import task_runner
from advcli.runner.train import train_models
from advcli.runner.transfer import transfer


@one_blas_thread()
def run(plan: Plan, inputs: Inputs, options: Options, stopwatch: Stopwatch, folder: Path | None = None) -> RunOutput:
    """Nothing is written here. With a `folder`, the output includes the files that belong in it."""
    with task_runner(options) as runner:
        with stopwatch.timing("train"):
            models, chosen, notices = train_models(plan, inputs, runner)
        with stopwatch.timing("attack"):
            plan = with_sweeps(plan, inputs, models, runner)
            measurements = [
                Measurement.start(plan, cell, models[cell], inputs.encoded[cell.model]) for cell in plan.cells
            ]
            measure.attack(measurements, runner, options.save_examples)
            transfers, transfer_checks = transfer(measurements, runner, plan.transfer, options.save_examples)
        with stopwatch.timing("certify"):
            certify(measurements, runner, plan.spec.certify)
        fine: list[Measurement] = []
        if plan.spec.distances:
            with stopwatch.timing("distances"):
                fine = measure_distances(measurements, runner, plan.spec.certify, options.save_examples)

    dataset = inputs.dataset
    records = tuple(record for each in measurements for record in summary.records(each, dataset))
    class_records = tuple(record for each in measurements for record in summary.class_records(each, dataset))
    results = Results(
        name=plan.spec.name,
        units={norm: inputs.threats[norm].unit_name for norm in plan.spec.norm},
        records=records,
        overviews=tuple(summary.overview(each, dataset) for each in measurements),
        gates=judge(plan.spec.expect, records, class_records, inputs.gate_classes),
        self_checks=self_checks(measurements, class_records, inputs.misfits) + transfer_checks,
        notices=tuple(dict.fromkeys([*inputs.notices, *notices])),
        spec=files.saved_spec(plan.spec, dataset, folder) if folder else "",
        class_records=class_records,
        columns={norm: summary.column_units(plan, inputs, norm) for norm in plan.spec.norm},
        private=not (options.save_examples or plan.builtin_data),
        attackers=attacking_classes(measurements[0], dataset),
        distances=tuple(distributions(fine)),
        transfers=transfers,
    )
    results = replace(results, successes=tuple(all_successes(results, measurements, dataset)))
    rows = [summary.row_results(each, dataset) for each in measurements]
    if fine:
        rows = [replace(own, distances=distance_columns(each)) for own, each in zip(rows, fine, strict=True)]
    examples = {each.cell: examples_npz(each, dataset) for each in measurements if options.save_examples}
    with stopwatch.timing("report"):
        contents = files.result_files(plan, inputs, chosen, measurements, results, rows, examples) if folder else {}
    return RunOutput(results, contents, pickle.dumps(rows, protocol=4), examples)
