"""`advcli run` and `advcli check`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from rich.console import Console

from advcli.cli.output import Output
from advcli.cli.process import native_output_dropped
from advcli.errors import InputError
from advcli.report.markdown import result_blocks
from advcli.report.tables import TextTable, plain_table
from advcli.report.terminal import show, show_tables
from advcli.results import NORM_NAMES, Results, describe
from advcli.runner.options import Options
from advcli.runner.plan import Plan, load_plan
from advcli.spec.forms import Problems
from advcli.spec.model import FileSpec
from advcli.store.write_csv import as_written

STDIN = Path("-")


def run_specs(
    sources: Sequence[Path], overrides: Sequence[str], out: Path | None, options: Options, output: Output
) -> bool:
    """Whether every gate passed. All specs and folders are checked before the first is run."""
    from advcli.runner.job import Job, run_job

    plans = _plans(sources, overrides)
    [(name, uses)] = Counter(plan.spec.name.casefold() for plan in plans.values()).most_common(1)
    if out and uses > 1:
        raise InputError(f"two specs are named `{name}`", str(out), "give each its own `name`")
    jobs = []
    for source, plan in plans.items():
        own_out = out / plan.spec.name if out and len(sources) > 1 else out
        jobs.append(Job(plan, None if source == STDIN else source, overrides, own_out))
    for job in jobs[1:]:
        job.destination()
    done: dict[str, Results] = {}
    for job in jobs:
        with native_output_dropped() if job.plan.spec.certify.kind == "exact" else nullcontext():
            finished, folder = run_job(job, options)
        results = finished.results
        output.notices(results.notices)
        if output.tables:
            if done:
                print()
            show(results, Console())
        output.notices([str(folder)], "wrote")
        output.step_summary(result_blocks(results))
        done[str(folder)] = results
    records = (
        as_written(record) | ({"folder": folder} if len(done) > 1 else {})
        for folder, results in done.items()
        for record in results.records
    )
    gates = {folder: results.gates for folder, results in done.items()}
    checks = {folder: results.self_checks for folder, results in done.items()}
    return output.conclude(records, gates, checks, list(done))


def check_specs(sources: Sequence[Path], overrides: Sequence[str], trust_pickle: bool) -> None:
    plans = _plans(sources, overrides)
    problems = Problems()
    for plan in filter(_depends_on_data, plans.values()):
        from advcli.runner.inputs import load_inputs

        with problems.kept():
            inputs = load_inputs(plan, Options(trust_pickle=trust_pickle))
            Output().notices(inputs.notices)
            Output().notices(inputs.misfits, "self-check:")
    problems.raise_any()
    show_tables([_plan_table(source, plan) for source, plan in plans.items()], Console(), first=True)


def _plan_table(source: Path, plan: Plan) -> TextTable:
    spec = plan.spec
    rows = [("dataset", str(spec.dataset.name or spec.dataset.path))]
    for norm, grid in spec.epsilon.items():
        rows.append(("ε", f"{NORM_NAMES[norm]}: " + (f"{len(grid)} values, 0 to {grid[-1]:g}" if grid else "auto")))
    rows.append(("methods", ", ".join(plan.methods) + (" (exact)" if spec.certify.kind == "exact" else "")))
    rows += [("model", describe(cell, seed=False)) for cell in plan.cells if cell.seed == spec.seed[0]]
    rows.append(("seed", ", ".join(map(str, spec.seed))))
    rows.append(("gates", str(len(spec.expect) or "none")))
    return plain_table(f"{'stdin' if source == STDIN else source} is valid", ("name", spec.name), rows)


def _plans(sources: Sequence[Path], overrides: Sequence[str]) -> dict[Path, Plan]:
    plans = {}
    problems = Problems()
    for source in dict.fromkeys(sources):
        with problems.kept():
            plans[source] = load_plan(source, overrides)
    problems.raise_any()
    return plans


def _depends_on_data(plan: Plan) -> bool:
    """Whether only the data can say if the spec is right, as when it names a file, a column or a class."""
    spec = plan.spec
    dataset_keys = {key for key, value in spec.dataset if value not in (None, ())}
    return bool(
        dataset_keys - {"name", "limit", "split_seed"}
        or any(isinstance(model, FileSpec) or model.threshold is not None for model in spec.model)
        or any(attack.target not in (None, "least_likely", "random") for attack in spec.attack)
        or any(gate.class_ is not None for gate in spec.expect)
        or any(value for _, value in spec.threat)
        or isinstance(spec.train.class_weight, dict)
    )
