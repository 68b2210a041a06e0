"""Replace some of a folder's files in one atomic step, leaving the folder itself and its other files in place.

Exchanging whole folders would be shorter, but cannot move a mount point, strands a shell that stands in the folder,
and moves the user's own files. Instead:

1. The new files are written to a stage, which then moves into the folder as `SWITCH`.
2. Each name becomes a link to `SWITCH/current/<name>`, while `current` points at the old files.
3. One rename points `current` at the new files.
4. Each link is replaced by the file that it points at.

Only step 3 changes what a name reads as, so a process killed at any moment leaves all of the old or all of the new.
Where there are no links (FAT, Windows), step 2 takes the names away instead, so the two sets still never mix, and
`settle` brings a whole one back. Folders are given to `create`, `replace` and `settle` as resolved paths.
"""

import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from advcli.digests import digest

SWITCH = ".advcli-switch"
RUN_JSON = "run.json"  # The first file to go and the last to arrive, so that it never stands beside half of a set.
_SCRATCH = ".advcli-scratch"
_DIGEST_ATTRIBUTE = "user.advcli.digest"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for sole use of a folder. The system releases the lock when a process dies."""
    if sys.platform == "win32":
        import tempfile

        from filelock import FileLock

        with FileLock(Path(tempfile.gettempdir(), f"advcli-{digest(str(folder.resolve()))}.lock")):
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def content_digest(data: bytes) -> str:
    """A digest that survives git's conversion of line ends."""
    return digest(data.replace(b"\r\n", b"\n"))[:32]


def digest_when_written(path: Path) -> str | None:
    """The `content_digest` that a file had when we wrote it, where the file system keeps such a note."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(path, _DIGEST_ATTRIBUTE).decode(errors="replace")
    return None


def write_new(path: Path, data: bytes) -> None:
    """Create a file, and wait until the disk has it: some file systems report a full disk only then."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        if sys.platform == "linux":
            with suppress(OSError):
                os.setxattr(path, _DIGEST_ATTRIBUTE, content_digest(data).encode())
        os.fsync(file.fileno())


def create(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Make a folder appear with all its files at once. False if it is already there."""
    if folder.exists():
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    stage = _beside(folder)
    with locked(folder.parent):
        if folder.exists():
            return False
        try:
            _remove(stage)
            stage.mkdir()
            for name, data in files.items():
                write_new(stage / name, data)
            stage.rename(folder)
        except OSError:
            if folder.exists():  # Another run has just put its own folder inside this one.
                return False
            raise
        finally:
            _remove(stage)
    return True


def replace(folder: Path, files: Mapping[str, bytes], stale: Collection[str]) -> None:
    """Write `files` and delete `stale`, all or nothing. The caller holds the lock and has called `settle`."""
    switch = folder / SWITCH
    try:
        stage = _stage(folder)
        for name, data in files.items():
            write_new(stage / "new" / name, data)
        linked = _start_at_old(stage)
        stage.rename(switch)
        for name in sorted({*files, *stale}, key=lambda name: (name != RUN_JSON, name)):
            (_link if linked else _withdraw)(folder, name)
        if linked:
            (switch / "next").symlink_to("new", target_is_directory=True)
            (switch / "next").replace(switch / "current")
        else:
            (switch / "current").rename(switch / "old")
    finally:
        settle(folder)


def settle(folder: Path) -> None:
    """Finish a replacement from wherever it stopped, and clear away its leftovers. The caller holds the lock."""
    switch = folder / SWITCH
    _remove(_beside(folder))
    _remove(folder / _SCRATCH)
    if not _is_folder(switch):
        return
    sides = [side for side in (switch / "old", switch / "new", switch / "current") if _is_folder(side)]
    names = {path.relative_to(side).as_posix() for side in sides for path in side.rglob("*") if path.is_file()}
    chosen = switch / ("current" if (switch / "current").exists() else "new")
    for name in sorted(names, key=lambda name: (name == RUN_JSON, name)):
        path, kept = folder / name, (chosen / name).resolve()
        if not (kept.is_relative_to(switch) and path.parent.resolve() == path.parent):
            continue  # A folder from elsewhere may hold links that lead out of it.
        is_link = path.is_symlink() and path.readlink() == _target(name)
        if kept.exists() and (is_link or not os.path.lexists(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            kept.replace(path)
        elif is_link:
            path.unlink()
    for subfolder in {Path(name).parent for name in names} - {Path()}:
        with suppress(OSError):
            (folder / subfolder).rmdir()  # Only if empty.
    switch.rename(folder / _SCRATCH)  # Half of a switch must never be mistaken for a whole one.
    _remove(folder / _SCRATCH)


def _stage(folder: Path) -> Path:
    """An empty folder, outside `folder` if it can move between the two, which it cannot at a mount point."""
    stage = folder / _SCRATCH
    stage.mkdir()
    with suppress(OSError):
        stage.chmod(folder.stat().st_mode)  # A private folder's files stay private outside it.
        return stage.rename(_beside(folder))
    return stage


def _start_at_old(stage: Path) -> bool:
    """Make `current` the place for the old files, and say whether this file system has both kinds of link."""
    try:
        (stage / "probe").touch()
        (stage / "second").hardlink_to(stage / "probe")
        (stage / "old").mkdir()
        if sys.platform != "win32":  # It cannot rename one link to a folder over another.
            (stage / "current").symlink_to("old")
            return True
    except OSError:
        pass
    _remove(stage / "old")
    (stage / "current").mkdir()
    return False


def _link(folder: Path, name: str) -> None:
    path, kept, link = folder / name, folder / SWITCH / "old" / name, folder / SWITCH / "link"
    if path.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        try:
            kept.hardlink_to(path)
        except PermissionError:  # Linux refuses a hard link to another user's file.
            shutil.copy2(path, link)
            link.replace(kept)
    path.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(_target(name))
    link.replace(path)


def _withdraw(folder: Path, name: str) -> None:
    if (folder / name).exists():
        kept = folder / SWITCH / "current" / name
        kept.parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(kept)


def _target(name: str) -> Path:
    return Path("../" * name.count("/"), SWITCH, "current", name)


def _beside(folder: Path) -> Path:
    return folder.parent / f"{_SCRATCH}-{digest(folder.name)[:16]}"


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
