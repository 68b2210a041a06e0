"""advcli from Python, for notebooks and test suites."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console

from advcli.errors import InputError
from advcli.report.terminal import show
from advcli.results import CELL, Cell, Record, Results, RunOutput
from advcli.runner.cache import load_value
from advcli.runner.job import Job, run_job
from advcli.runner.options import Options, Stopwatch
from advcli.runner.plan import load_plan, make_plan
from advcli.spec.loader import parse_evaluation, parse_model, parse_spec
from advcli.spec.scalars import rounded
from advcli.spec.threat import ThreatSpec
from advcli.spec.tree import as_typed
from advcli.store.manifest import TIMINGS
from advcli.store.publish import RUN_FILES, SPEC, check_writable, publish


@dataclass(frozen=True, repr=False)
class Run(Results):
    """`records` are the rows of results.csv, ready for `pandas.DataFrame`. Printed, it is the command's table."""

    folder: Path | None = None
    _rows: bytes = field(default=b"", compare=False)
    _examples: Mapping[Cell, bytes] = field(default_factory=dict, compare=False)

    @cached_property
    def rows(self) -> tuple[Record, ...]:
        """The rows of rows.csv: one for each test row under each model and norm."""
        records = []
        for each in load_value(self._rows):
            columns = {"broken_at": each.broken_at, "certified_to": each.certified_to, **each.distances}
            lines = zip(each.labels.tolist(), *map(_or_none, columns.values()), strict=True)
            for row, (label, *values) in enumerate(lines):
                radii = dict(zip(columns, values, strict=True))
                records.append(vars(each.cell) | {"row": row, "label": each.classes[label]} | radii)
        return tuple(records)

    @cached_property
    def examples(self) -> tuple[Record, ...] | None:
        """Each broken row's example `x`, found at `epsilon`. None unless the run had `save_examples=True`."""
        import numpy as np

        records = []
        for cell, data in self._examples.items():
            with np.load(io.BytesIO(data)) as saved:
                for row, epsilon, x in zip(saved["row"].tolist(), saved["epsilon"].tolist(), saved["x"], strict=True):
                    records.append(vars(cell) | {"row": row, "epsilon": epsilon, "x": x})
        return tuple(records) if self._examples else None

    def accuracy(self, epsilon: float, method: str = "worst", **cell: Any) -> float:
        """The lowest accuracy at this ε among the curves that match, such as `model="logistic", alpha=0.5`."""
        wanted = {"epsilon": rounded(float(as_typed(epsilon))), "method": method, **cell}
        if unknown := cell.keys() - set(CELL):
            raise TypeError(f"accuracy() takes {', '.join(CELL)}, not {min(unknown)}")
        found = [each["accuracy"] for each in self.records if wanted.items() <= each.items()]
        if not found:
            raise InputError(f"no result matches {wanted}", tip="the ε must be one of the sweep's")
        return float(min(found))

    def __repr__(self) -> str:
        text = io.StringIO()
        show(self, Console(file=text, width=80, force_jupyter=False, force_terminal=False))
        return text.getvalue() + "".join(f"note: {notice}\n" for notice in self.notices)


def _or_none(radii: Any) -> list[float | None]:
    return [None if math.isnan(radius) else radius for radius in radii.tolist()]


def as_run(output: RunOutput, folder: Path | None) -> Run:
    return Run(**vars(output.results), folder=folder, _rows=output.rows, _examples=output.examples)


def run(
    spec: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    overrides: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    save_examples: bool = False,
    trust_pickle: bool = False,
    scheduler: str | None = None,
) -> Run:
    """`advcli run`, for a spec file or a mapping of the same keys. A failed gate shows in `passed`."""
    overrides = [overrides] if isinstance(overrides, str) else overrides
    folder = None if out is None else Path(out)
    if isinstance(spec, Mapping):
        job = Job(make_plan(parse_spec(spec, overrides=overrides)), None, overrides, folder)
    else:
        job = Job(load_plan(Path(spec), overrides), Path(spec), overrides, folder)
    return as_run(*run_job(job, Options(jobs, cache, save_examples, trust_pickle, scheduler)))


def evaluate(
    model: Any,
    x: Any,
    y: Any,
    *,
    epsilon: Any,
    classes: Sequence[Any] | None = None,
    normalize: Mapping[str, Any] | None = None,
    threshold: float | Mapping[str, Any] | None = None,
    output: str | None = None,
    lowest_wins: bool | None = None,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    save_examples: bool = False,
    trust_pickle: bool = False,
    **keys: Any,
) -> Run:
    """Attack and certify a fitted scikit-learn estimator, or a model file, on test rows in an array or a data frame.

    `keys` are the spec's: `norm`, `attack`, `certify`, `distances`, `threat`, `seed`, `expect` and `name`. The
    threat's own keys, such as `only` and `from_`, may be given directly. Nothing is written unless `out` is given.
    """
    from advcli.data.sources.in_memory import from_memory
    from advcli.runner import pipeline
    from advcli.runner.inputs import FROM_FILE, load_inputs

    stopwatch = Stopwatch()
    options = Options(jobs, cache=False, save_examples=save_examples, trust_pickle=trust_pickle)
    if unused := keys.keys() & {"dataset", "alpha", "train"}:
        raise TypeError(f"evaluate() trains nothing, so it takes no `{min(unused)}`; use advcli.run")
    if keys.get("transfer") is not None:
        raise TypeError("evaluate() takes one model, and `transfer` needs several; use advcli.run")
    if threat := {key.rstrip("_"): keys.pop(key) for key in (*ThreatSpec.model_fields, "from") if key in keys}:
        keys["threat"] = {**(keys.get("threat") or {}), **threat}
    is_file = isinstance(model, str | PathLike)
    about_model = {"normalize": normalize, "threshold": threshold, "output": output, "lowest_wins": lowest_wins}
    file = parse_model(Path(model if is_file else "model"), about_model)
    file = file.model_copy(update={"classes": None if classes is None else tuple(map(str, classes))})
    plan = make_plan(parse_evaluation({"epsilon": epsilon, **keys}, file))
    folder = None if out is None else Path(out)
    if folder:
        check_writable(folder, [file.path] if is_file else [], [name for name in RUN_FILES if name != SPEC])
    with stopwatch.timing("load"):
        inputs = load_inputs(plan, options, from_memory(x, y), FROM_FILE if is_file else model)
    done = pipeline.run(plan, inputs, options, stopwatch, folder)
    if folder:
        publish(folder, done.files | {TIMINGS: stopwatch.as_json()})
    return as_run(done, folder)
