"""Opening a user's file: packing, encoding, damage and size."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any, cast

from advcli.data.dataset import listed
from advcli.errors import InputError

PACKED = (".gz", ".bz2", ".xz", ".zip")
# Unicode, and the code page that Windows writes in the West, in Cyrillic, Japanese and Chinese.
# A few names are too little to tell one Latin code page from another, or Korean's from `°C µg`.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp932", "gb18030"),
)
SIGNATURES = {
    b"\x1f\x8b": "gzip data (.gz)",
    b"BZh91AY": "bzip2 data (.bz2)",
    b"\xfd7zXZ": "xz data (.xz)",
    b"PK\x03\x04": "a zip archive (.zip, .xlsx or .npz)",
    b"PAR1\x15": "a Parquet file (.parquet)",
    b"\x93NUMPY": "a single numpy array (.npy)",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook (.xls)",
}
READABLE_FORMATS = (
    "advcli reads delimited text (also as .gz, .bz2, .xz or .zip), .parquet, .xlsx, .arff, LIBSVM and .npz"
)
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
SCAN_BYTES = 1 << 20
SAMPLE_BYTES = 16 << 10


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    size: int  # In bytes, once unpacked.
    has_returns: bool

    @contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        with (
            reading(self.path),
            self.path.open("rb") as raw,
            io.TextIOWrapper(_unpacked(raw, self.path), self.encoding) as text,
        ):
            yield text

    @property
    def notices(self) -> tuple[str, ...]:
        if self.encoding.startswith("utf") or self.encoding == "cp1252":
            return ()
        return (f"{self.path.name} is read as {self.encoding} text; saved as UTF-8, it would need no guess",)


def stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in PACKED else path.stem


@contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turn what a reader raises on a missing, truncated or mislabelled file into an error with the file's name."""
    if not path.is_file():
        raise InputError("this is a folder, not a file" if path.is_dir() else "there is no such file", str(path))
    try:
        yield
    except PermissionError as error:
        raise InputError("the file cannot be read: permission denied", str(path)) from error
    except UnicodeError as error:
        raise InputError("the text is cut short, or mixes encodings", str(path), "save it as UTF-8") from error
    except DAMAGE + damage as error:
        reason = str(error).partition("\n")[0][:200]
        message = f"the file is truncated or damaged, or is not a {path.suffix} file ({reason})"
        raise InputError(message, str(path), "save or copy it again, with the ending of its real format") from error


@cache
def memory_limit(root: Path = Path("/")) -> int:
    """The bytes of memory in this machine, or the limit of this process's container or job if that is lower."""
    import psutil

    limits = [int(psutil.virtual_memory().total)]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # There is no such group, or its limit is `max`.
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    """The memory limits of this process's control group and of each group above it, in cgroup v2 and v1."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:
                    yield root / "sys/fs/cgroup" / folder / "memory.max"
                elif "memory" in controllers.split(","):
                    yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"


def check_fits(size: float, path: Path) -> None:
    """Refuse data that would take more than half of the memory, since a run needs working copies."""
    if size > memory_limit() / 2:
        message = (
            f"the data would take about {size / 1e9:,.1f} GB once unpacked, "
            f"and the limit is half of this machine's memory, {memory_limit() / 2e9:,.1f} GB"
        )
        raise InputError(message, str(path), "save a sample of the rows, or fewer columns")


def check_members(archive: zipfile.ZipFile, path: Path) -> None:
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError("the archive is encrypted", str(path), "save it without a password")
    check_fits(sum(member.file_size for member in archive.infolist()), path)


def inspect_text(path: Path) -> TextFile:
    import chardet

    with reading(path), path.open("rb") as raw:
        size, sample, has_returns = _scan(raw, path)
    if b"\0" not in sample:
        # chardet expects prose. A table's digits and repeats mislead it, so it gets each word once.
        sample = b" ".join(dict.fromkeys(re.findall(rb"[@-\xff]+", sample)))
    encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not a text file", str(path), READABLE_FORMATS)
    return TextFile(path, "utf-8" if encoding == "ascii" else codecs.lookup(encoding).name, size, has_returns)


def _scan(raw: IO[bytes], path: Path) -> tuple[int, bytes, bool]:
    """The unpacked size, the first bytes that can tell one encoding from another, and whether any line ends in CR."""
    stream = _unpacked(raw, path)
    packed_size = path.stat().st_size
    size = 0
    sample = b""
    is_ascii = True
    has_returns = False
    while block := stream.read(SCAN_BYTES):
        if not size:
            sample = block[:SAMPLE_BYTES]
            if kind := next((kind for start, kind in SIGNATURES.items() if block.startswith(start)), None):
                raise InputError(
                    f"this is not text but {kind}", str(path), f"correct the name's ending; {READABLE_FORMATS}"
                )
        if is_ascii and not block.isascii():
            is_ascii = False
            first = len(block) - len(block.lstrip(bytes(range(128))))
            block += stream.read(4096)  # In case that byte is among the block's last.
            sample = block[max(0, first - 256) // 4 * 4 :]  # From a little before it, and not within a UTF-16 unit.
        size += len(block)
        has_returns |= b"\r" in block
        check_fits(size * packed_size / max(raw.tell(), 1), path)
    return size, sample, has_returns


def _unpacked(raw: IO[bytes], path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        archive = zipfile.ZipFile(raw)
        check_members(archive, path)
        # macOS adds hidden files to the archives that it makes.
        names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
        if len(names) != 1:
            message = f"the archive must hold one table, but holds {listed(names) or 'nothing'}"
            raise InputError(message, str(path), "unpack it, and name the table's file")
        return archive.open(names[0])
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    return cast(IO[bytes], openers[suffix](raw)) if suffix in openers else raw
