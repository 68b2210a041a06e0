"""One spec, from its plan to its published folder. The command and `advcli.run` both come through here.

Nothing heavy is imported until it is clear that the cache cannot answer.
"""

import json
import marshal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from advcli.models.onnx.files import model_files
from advcli.results import Cell, CellSummary, ColumnUnit, Gate, Results, SelfCheck
from advcli.runner.cache import file_digest
from advcli.runner.options import Options
from advcli.runner.plan import Plan
from advcli.spec.dump import dump_spec
from advcli.spec.schema import FileSpec, Spec
from advcli.store.publish import FolderTaken, check_writable, default_folder, publish

STAGES = ("load", "train", "attack", "certify", "report")
_VALUES = {"gates": Gate, "self_checks": SelfCheck, "columns": ColumnUnit}


@dataclass(frozen=True)
class Job:
    """A plan, where its spec came from, and the folder that was asked for, if any."""

    plan: Plan
    source: Path | None = None
    overrides: Sequence[str] = ()
    out: Path | None = None

    def destination(self) -> tuple[Path, str]:
        """The folder and its owner, checked as far as can be before any work."""
        spec = self.plan.spec
        folder, owner = default_folder(spec.name, self.overrides, self.source, repr(spec))
        check_writable(self.out or folder, input_files(spec))
        return self.out or folder, owner


def perform(job: Job, options: Options) -> tuple[Results, Path]:
    while True:
        start, (folder, owner) = time.perf_counter(), job.destination()
        results, files, seconds = _produce(job.plan, folder, options)
        with suppress(FolderTaken):  # Another spec's run got there first. The next choice is another folder.
            publish(folder, files | timings_file(seconds, start), owner, take_over=job.out is not None)
            return results, folder


def timings_file(seconds: dict[str, float], start: float) -> dict[str, bytes]:
    seconds = dict.fromkeys(STAGES, 0.0) | seconds | {"total": time.perf_counter() - start}
    return {
        "timings.json": (json.dumps({key: round(each, 4) for key, each in seconds.items()}, indent=2) + "\n").encode()
    }


def input_files(spec: Spec) -> list[Path]:
    data = [path for path in (spec.dataset.path, spec.dataset.test) if isinstance(path, Path)]
    return data + [path for model in spec.model if isinstance(model, FileSpec) for path in model_files(model.path)]


def _produce(plan: Plan, folder: Path, options: Options) -> tuple[Results, dict[str, bytes], dict[str, float]]:
    cache, key = options.open_cache(), _key(plan.spec, folder, options)
    # A wrong address must show today, not on the day that the cache first misses. Finished tasks are still kept.
    if key and options.scheduler is None and (data := cache.get(key)):
        fields, files = marshal.loads(data)
        return _thawed(fields), files, {}
    from advcli.experiment import produce

    results, files, seconds = produce(plan, options, folder)
    if key and key == _key(plan.spec, folder, options):  # Unless a file changed under us.
        cache.put(key, marshal.dumps((_frozen(results), files)))
    return results, files, seconds


def _key(spec: Spec, folder: Path, options: Options) -> str | None:
    """The cache key of a whole run. The downloaded sets need no part in it, as their checksums are in our source."""
    paths = input_files(spec)
    if options.cache and all(path.is_file() for path in paths):
        with suppress(OSError):  # The loader will say why a file cannot be read.
            settings = dump_spec(spec, folder), repr((options.save_examples, options.trust_pickle))
            return options.open_cache().key("run", *settings, *map(file_digest, paths))
    return None


def _frozen(results: Results) -> dict[str, Any]:
    lists = {name: [asdict(each) for each in getattr(results, name)] for name in ("overviews", *_VALUES)}
    return vars(results) | lists


def _thawed(fields: dict[str, Any]) -> Results:
    overviews = tuple(CellSummary(**each | {"cell": Cell(**each["cell"])}) for each in fields["overviews"])
    values = {name: tuple(kind(**each) for each in fields[name]) for name, kind in _VALUES.items()}
    fields.update(values, overviews=overviews)
    return Results(**fields)
