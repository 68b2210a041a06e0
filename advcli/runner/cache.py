"""Finished work, kept on disk under a key made from everything that shaped it."""

import hashlib
import io
import os
import pickle
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import advcli
from advcli.digests import digest

SIZE_LIMIT = 2_000_000_000
LIBRARIES = ("numpy", "scipy", "scikit-learn", "matplotlib")
# These read users' files or write ours, so they belong in a key, but would only make run.json differ between installs.
_OTHER_LIBRARIES = (
    *("chardet", "pyarrow", "python-calamine", "pandas", "joblib", "skops", "onnx", "onnxruntime"),
    *("jinja2", "pillow", "pyyaml"),
)

_NUMPY_BUILDERS = {("numpy", "ndarray"), ("numpy", "dtype"), ("numpy._core.multiarray", "_reconstruct")}
_VALUE_MODULES = (
    "advcli.results",
    "advcli.row_results",
    "advcli.models.network",
    "advcli.runner.task_functions",
)

_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.(entry|[0-9a-f]{16}\.part)")
_CHECKSUM_BYTES = 64
_BLOCK = 4096  # The least that a file takes on disk.
_SLACK = 1 / 16  # The share of the limit that is written between two scans.


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_fingerprint() -> str:
    """A digest of advcli's own source and templates, wherever it is installed and whichever line ends it has."""
    root = Path(advcli.__file__).parent
    files = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        for path in (Path(folder, name) for name in names if not name.startswith(".") and not name.endswith("~")):
            files[path.relative_to(root).as_posix()] = path.read_bytes().replace(b"\r\n", b"\n")
    return digest(*(part for item in sorted(files.items()) for part in item))


@cache
def _installed() -> dict[str, str]:
    """Versions, from the names of the `.dist-info` folders. importlib.metadata takes as long as a cached run may."""
    found: dict[str, str] = {}
    for folder in sys.path:
        with suppress(OSError):
            for entry in os.scandir(folder or "."):
                if entry.name.endswith(".dist-info"):
                    name, _, version = entry.name.removesuffix(".dist-info").partition("-")
                    found.setdefault(name.lower().replace("_", "-"), version)
    return found


def versions() -> dict[str, str]:
    """The versions of advcli, Python and the libraries that shape every result."""
    python = ".".join(map(str, sys.version_info[:3]))
    return {"advcli": advcli.__version__, "python": python} | {name: _version(name) for name in LIBRARIES}


def _version(library: str) -> str:
    if library in _installed():
        return _installed()[library]
    from importlib.metadata import version  # System packages may be installed without a `.dist-info`.

    return version(library)


@cache
def _environment() -> str:
    others = [_installed().get(name, "") for name in _OTHER_LIBRARIES]
    return digest(code_fingerprint(), sys.version, sys.platform, *versions().values(), *others)


def cache_key(*parts: str | bytes) -> str:
    return digest(_environment(), *parts)


class _ValueUnpickler(pickle.Unpickler):
    """Builds only arrays and our own plain values, so that a cache restored from elsewhere cannot name code to run."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _NUMPY_BUILDERS:
            return super().find_class(module, name)
        if module in _VALUE_MODULES and "." not in name and is_dataclass(found := super().find_class(module, name)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a plain value")


def load_value(data: bytes) -> Any:
    return _ValueUnpickler(io.BytesIO(data)).load()


@dataclass(frozen=True)
class Cache:
    """Values under `folder`, which many processes may use at once.

    There are no locks: an entry appears by a rename and carries a checksum, so a reader gets all of it or a miss.
    """

    folder: Path
    limit: int = SIZE_LIMIT

    def get(self, key: str) -> Any:
        """The value, or None."""
        path = self._path(key)
        try:
            with path.open("rb", buffering=0) as file:
                checksum = file.read(_CHECKSUM_BYTES)
                data = file.readall()
        except OSError:
            return None
        if checksum != digest(key, data).encode():
            return None
        with suppress(OSError):
            os.utime(path)  # The time of modification records the last use.
        with suppress(pickle.UnpicklingError):
            return load_value(data)
        return None

    def put(self, key: str, value: object) -> None:
        """Keep the value if that is possible. A full or read-only cache only makes the next run slower."""
        data = pickle.dumps(value, protocol=4)
        if len(data) > self.limit // 2:
            return
        path = self._path(key)
        part = path.with_suffix(f".{os.urandom(8).hex()}.part")
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # Entries hold rows of the user's data.
            self._make_room(path.with_name("tally"), len(data))
            try:
                with part.open("xb") as file:
                    file.writelines((digest(key, data).encode(), data))
                part.replace(path)
            finally:
                part.unlink(missing_ok=True)

    def size(self) -> int:
        """The bytes in all entries. Downloaded data is not counted."""
        return sum(size for _, size, _ in self._entries())

    def clear(self) -> None:
        """Delete the entries, and nothing else."""
        for _, _, path in self._entries():
            path.unlink(missing_ok=True)

    def _make_room(self, tally: Path, incoming: int) -> None:
        """All processes add to `tally`, a byte for each block. Whoever fills it evicts the least recently used."""
        with tally.open("ab", buffering=0) as file:
            file.write(b"." * _blocks(incoming + _CHECKSUM_BYTES))
            if file.tell() * _BLOCK < self.limit * _SLACK:
                return
            file.truncate(0)
        room = self.limit * (1 - _SLACK) - incoming - _CHECKSUM_BYTES
        for _, size, path in sorted(self._entries(), reverse=True):
            room -= _blocks(size) * _BLOCK
            if room < 0:
                path.unlink(missing_ok=True)

    def _entries(self) -> list[tuple[int, int, Path]]:
        """The last use, size and path of each entry, and of each part that a killed process left."""
        found = []
        for path in self.folder.glob("entries/*"):
            if _ENTRY_NAME.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    found.append((status.st_mtime_ns, status.st_size, path))
        return found

    def _path(self, key: str) -> Path:
        return self.folder / "entries" / f"{digest(key)}.entry"


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)
