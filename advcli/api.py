"""advcli from Python, for notebooks and test suites."""

import io
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console

from advcli.errors import InputError
from advcli.job import Job, perform, timings_file
from advcli.report.terminal import show
from advcli.results import CELL, Results
from advcli.runner.gates import checked_plan, load_plan
from advcli.runner.options import Options
from advcli.spec.loader import parse_evaluation, parse_normalize, parse_spec
from advcli.spec.scalars import rounded
from advcli.spec.schema import FileSpec, ThreatSpec
from advcli.store.publish import RUN_FILES, SPEC, check_writable, publish


@dataclass(frozen=True, repr=False)
class Run(Results):
    """`records` are the rows of results.csv, ready for `pandas.DataFrame`. Printed, it is the command's table."""

    folder: Path | None = None

    def accuracy(self, epsilon: float, method: str = "worst", **cell: Any) -> float:
        """The lowest accuracy at this ε among the curves that match, such as `model="logistic", alpha=0.5`."""
        wanted = {"epsilon": rounded(float(epsilon)), "method": method, **cell}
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
    source = None if isinstance(spec, Mapping) else Path(spec)
    overrides = [overrides] if isinstance(overrides, str) else overrides
    plan = (
        checked_plan(parse_spec(spec, overrides=overrides))
        if isinstance(spec, Mapping)
        else load_plan(Path(spec), overrides)
    )
    job = Job(plan, source, overrides, None if out is None else Path(out))
    results, folder = perform(job, Options(jobs, cache, save_examples, trust_pickle, scheduler))
    return Run(**vars(results), folder=folder)


def evaluate(
    model: Any,
    x: Any,
    y: Any,
    *,
    epsilon: Any,
    classes: Sequence[Any] | None = None,
    normalize: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    save_examples: bool = False,
    trust_pickle: bool = False,
    **keys: Any,
) -> Run:
    """Attack and certify a fitted scikit-learn estimator, or a model file, on test rows in an array or a data frame.

    `keys` are the spec's: `norm`, `attack`, `certify`, `threat`, `seed`, `expect` and `name`. The threat's own keys,
    such as `units`, `bounds` and `frozen`, may also be given directly. Nothing is written unless `out` names a folder.
    """
    from advcli.data.memory import from_memory
    from advcli.experiment import produce
    from advcli.runner.inputs import FROM_FILE, load_inputs

    start, is_file = time.perf_counter(), isinstance(model, str | PathLike)
    if unused := keys.keys() & {"dataset", "alpha", "train"}:
        raise TypeError(f"evaluate() trains nothing, so it takes no `{min(unused)}`; use advcli.run")
    if threat := {key: keys.pop(key) for key in ThreatSpec.model_fields if key in keys}:
        keys["threat"] = {**(keys.get("threat") or {}), **threat}
    path, labels = Path(model if is_file else "model"), None if classes is None else tuple(map(str, classes))
    file = FileSpec(path=path, classes=labels, normalize=None if normalize is None else parse_normalize(normalize))
    plan = checked_plan(parse_evaluation({"epsilon": epsilon, **keys}, file))
    folder = None if out is None else Path(out)
    if folder:
        check_writable(folder, [path] if is_file else [], [name for name in RUN_FILES if name != SPEC])
    load = partial(load_inputs, dataset=from_memory(x, y), estimator=FROM_FILE if is_file else model)
    results, files, seconds = produce(plan, Options(jobs, False, save_examples, trust_pickle), folder, load)
    if folder:
        publish(folder, files | timings_file(seconds, start))
    return Run(**vars(results), folder=folder)
