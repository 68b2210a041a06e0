"""Choose a result folder and write it, whole or not at all, without touching a file that is not ours."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from advcli.digests import digest
from advcli.errors import Fault, InputError, Problem
from advcli.paths import exists
from advcli.store import swap
from advcli.store.manifest import TIMINGS, Manifest, with_manifest
from advcli.store.swap import RUN_JSON

RESULTS = Path("results")
SPEC = "spec.yaml"
REPORT_FILES = (RUN_JSON, "results.csv", "classes.csv", "results.md", "report.html", "accuracy.png", "accuracy.svg")
RUN_FILES = (*REPORT_FILES, SPEC, TIMINGS, "rows.csv")
_LONGEST_NAME = 100  # Bytes. File systems allow 143 or more.
_ELSEWHERE = "choose another folder with --out"


class FolderTaken(InputError):
    """Another spec's run took the folder after `default_folder` chose it. Asking again gives a free one."""


def default_folder(name: str, overrides: Sequence[str], source: Path | None, text: str = "") -> tuple[Path, str]:
    """A run's folder under ./results, and its owner. A spec that is not a file is known by its `text`."""
    if source and source.name == SPEC and not overrides and source.resolve().parent.parent == RESULTS.resolve():
        saved = Manifest.read(RESULTS / source.resolve().parent.name)
        if saved.owns(SPEC):
            return saved.path, str(saved.run.get("owner") or "")
    # Order matters only among the overrides of one section.
    overrides = sorted(overrides, key=lambda override: re.split(r"[.=\[]", override)[0].strip().lower())
    owner = _origin(source, text) + (f" --set {digest(*overrides)[:16]}" if overrides else "")
    safe = _folder_name(name, overrides)
    # --out can put another spec's results into any folder, even one that has this owner's suffix.
    names = [safe, *(f"{safe}-{digest(owner)[:digits]}" for digits in (8, 12, 16))]
    free = [manifest for name in names if not _is_taken(manifest := Manifest.read(RESULTS / name), owner)]
    if not free:
        raise InputError("other specs' results are in this spec's folders", str(RESULTS / safe), _ELSEWHERE)
    return next((manifest for manifest in free if manifest.run), free[0]).path, owner


def _folder_name(name: str, overrides: Sequence[str]) -> str:
    """Safe on every system. Where that loses something, a digest keeps different runs apart."""
    full = "_".join([name, *(override for override in overrides if not override.startswith("name="))])
    safe = re.sub(r"[/\\]", "-", name) + re.sub(r"[^\w.,=+-]+", "-", full.removeprefix(name))
    safe = safe.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore").strip(".-") or "run"
    return safe if safe == full else f"{safe}-{digest(full)[:8]}"


def _origin(source: Path | None, text: str) -> str:
    """Names a spec alike in every clone of a project, and gives away no path outside it."""
    if source is None or not source.is_file():
        return f"stdin {digest(text)[:16]}"
    path, here = source.resolve(), Path.cwd()
    if path.is_relative_to(here):
        return path.relative_to(here).as_posix()
    return f"{path.name} {digest(os.path.relpath(path) if path.drive == here.drive else str(path))[:16]}"


def _is_taken(manifest: Manifest, owner: str) -> bool:
    return bool(manifest.run) and (manifest.run.get("owner") or "") != owner


def check_writable(folder: Path, inputs: Sequence[Path] = (), names: Sequence[str] = RUN_FILES) -> None:
    """Find out before any work whether `publish` would refuse to write `names`, or would replace one of `inputs`."""
    try:
        _check_folder(folder)
        if not folder.exists():
            return
        with swap.locked(folder):
            swap.settle(folder.resolve())
            manifest = Manifest.read(folder)
            _refuse_clashes(manifest, names)
            read = {path.resolve() for path in inputs}
            for name in manifest.names:
                if name != SPEC and (folder / name).resolve() in read and manifest.owns(name):
                    message = "the run reads this file, and its results would replace it"
                    raise InputError(message, str(folder / name), f"copy the file out of the folder, or {_ELSEWHERE}")
    except OSError as error:
        raise InputError(f"cannot write results here: {error.strerror}", str(folder), _ELSEWHERE) from None


def publish(folder: Path, files: Mapping[str, bytes], owner: str | None = None, *, take_over: bool = False) -> None:
    """Make `files` the folder's results. With an `owner`, another's results are replaced only with `take_over`."""
    files = with_manifest(files, owner)
    with _writing(folder):
        _check_folder(folder)
        if swap.create(folder.resolve(), files):
            return
        with swap.locked(folder):
            swap.settle(folder.resolve())
            manifest = Manifest.read(folder)
            if owner is not None and not take_over and _is_taken(manifest, owner):
                raise FolderTaken("another spec's results are now here", str(folder), f"run it again, or {_ELSEWHERE}")
            _refuse_clashes(manifest, files)
            changed = {name: data for name, data in files.items() if not _holds(folder / name, data)}
            stale = [name for name in manifest.names if name not in files and manifest.owns(name)]
            swap.replace(folder.resolve(), changed, stale)


def write_file(path: Path, data: bytes, ours: Callable[[bytes], bool]) -> None:
    """Write one file atomically. A file that is there is replaced only if it is empty or `ours` accepts its bytes."""
    with _writing(path):
        check_file(path, ours)
        if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
            with path.open("ab") as stream:
                stream.write(data)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        part = path.with_name(f".advcli-{digest(path.name)[:16]}.part")
        with swap.locked(path.parent):
            try:
                part.unlink(missing_ok=True)
                swap.write_new(part, data)
                part.replace(path)
            finally:
                part.unlink(missing_ok=True)


def check_file(path: Path, ours: Callable[[bytes], bool]) -> None:
    """Find out before any work whether `write_file` would refuse the path."""
    tip = "choose another name"
    try:
        if path.is_dir():
            raise InputError("this is a folder, not a file", str(path), tip)
        if path.is_file() and (data := path.read_bytes()) and not ours(data):
            raise InputError("advcli did not write this file, so will not replace it", str(path), f"move it, or {tip}")
        if path.is_file() or not exists(path):
            _check_folder(Path(os.path.realpath(path)).parent, tip)
    except OSError as error:
        raise InputError(f"cannot write this file: {error.strerror}", str(path), tip) from None


def _check_folder(folder: Path, tip: str = _ELSEWHERE) -> None:
    real = Path(os.path.realpath(folder))
    nearest = next(path for path in (real, *real.parents) if path.is_symlink() or exists(path))
    if not nearest.is_dir():
        raise InputError(f"`{nearest.name}` is not a folder", str(folder), tip)
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise InputError(f"`{nearest}` is read-only for this user", str(folder), tip)


def _refuse_clashes(manifest: Manifest, names: Iterable[str]) -> None:
    problems: dict[Path, Problem] = {}
    for name in names:
        path = manifest.path / name
        for parent in (manifest.path / parent for parent in Path(name).parents[:-1]):
            if parent.is_symlink() or parent.is_file():
                message = "advcli needs this name for a folder of its own"
                problems[parent] = Problem(message, str(parent), f"move it, or {_ELSEWHERE}")
        if os.path.lexists(path) and not manifest.owns(name):
            if name in manifest.names:
                message = "this file has changed since advcli wrote it, so it will not be replaced"
            else:
                message = "no run.json lists this file as advcli's, so it will not be replaced"
            problems[path] = Problem(message, str(path), f"move or delete it, or {_ELSEWHERE}")
    if problems:
        raise InputError.of(problems.values())


def _holds(path: Path, data: bytes) -> bool:
    return path.exists() and path.stat().st_size == len(data) and path.read_bytes() == data


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Fault(f"could not write {path}: {error.strerror or error}") from error
