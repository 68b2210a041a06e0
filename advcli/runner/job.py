"""One spec, from its plan to its published folder. The command and `advcli.run` both come through here.

Nothing heavy is imported until it is clear that the cache cannot answer.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from advcli.models.onnx.files import model_files
from advcli.places import cache_folder
from advcli.results import RunOutput
from advcli.runner.cache import Cache, cache_key, file_digest
from advcli.runner.options import Options, Stopwatch
from advcli.runner.plan import Plan
from advcli.spec.dump import dump_spec
from advcli.spec.model import FileSpec
from advcli.spec.schema import Spec
from advcli.store.manifest import TIMINGS
from advcli.store.publish import FolderTaken, check_writable, default_folder, publish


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
        check_writable(self.out or folder, _input_files(spec))
        return self.out or folder, owner


def run_job(job: Job, options: Options) -> tuple[RunOutput, Path]:
    cache = Cache(cache_folder())
    while True:
        stopwatch = Stopwatch()
        folder, owner = job.destination()
        key = _run_key(job.plan.spec, folder, options)
        # A scheduler's wrong address must show today, not on the day that the cache first misses.
        output = cache.get(key) if key and options.scheduler is None else None
        if output is None:
            from advcli.runner import pipeline
            from advcli.runner.inputs import load_inputs

            with stopwatch.timing("load"):
                inputs = load_inputs(job.plan, options)
            output = pipeline.run(job.plan, inputs, options, stopwatch, folder)
            if key and key == _run_key(job.plan.spec, folder, options):  # Unless a file changed under us.
                cache.put(key, output)
        with suppress(FolderTaken):  # Another spec's run got there first. The next choice is another folder.
            publish(folder, output.files | {TIMINGS: stopwatch.as_json()}, owner, take_over=job.out is not None)
            return output, folder


def _input_files(spec: Spec) -> list[Path]:
    data = [path for path in (spec.dataset.path, spec.dataset.test) if isinstance(path, Path)]
    return data + [path for model in spec.model if isinstance(model, FileSpec) for path in model_files(model.path)]


def _run_key(spec: Spec, folder: Path, options: Options) -> str | None:
    """The cache key of a whole run. The downloaded sets need no part in it, as their checksums are in our source."""
    paths = _input_files(spec)
    if options.cache and all(path.is_file() for path in paths):
        with suppress(OSError):  # The loader will say why a file cannot be read.
            settings = repr((options.save_examples, options.trust_pickle))
            return cache_key("run", dump_spec(spec, folder), settings, *map(file_digest, paths))
    return None
