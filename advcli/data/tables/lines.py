"""Text as numbered lines and rows: for judging a layout, and for saying where a fault is."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from advcli.data.files import TextFile
from advcli.data.tables.cells import is_word
from advcli.errors import InputError

DELIMITERS = "\t;|, "
LONGEST_LINE = 16 << 20
LONGEST_QUOTE = 1_000  # lines
# The delimiter and the layout are judged from this many rows, or from fewer long ones.
HEAD_ROWS = 300
FEWEST_HEAD_ROWS = 6
HEAD_CHARACTERS = 200_000


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - list(map(str.strip, self.cells)).count("")


class Chunk(NamedTuple):
    """Whole rows from `line` on, in UTF-8 with plain line ends."""

    line: int
    text: bytes


def chunks(file: TextFile, line: int, size: int) -> Iterator[Chunk]:
    """The file from `line` on, about `size` bytes at a time."""
    with file.open() as decoded:
        as_bytes = file.encoding == "utf-8" and not file.has_returns  # Then decoding would only cost time.
        stream: Any = decoded.buffer if as_bytes else decoded

        def utf8(text: Any) -> bytes:
            return bytes(text) if as_bytes else str(text).removeprefix("\ufeff").encode()

        for _ in range(line - 1):
            if not stream.readline(LONGEST_LINE):
                return
        while text := utf8(stream.read(size)):
            rest = [utf8(stream.readline(LONGEST_LINE))]
            quotes = occurrences(text, b'"') + rest[0].count(b'"')
            while quotes % 2 and rest[-1].endswith(b"\n") and len(rest) < LONGEST_QUOTE:
                rest.append(utf8(stream.readline(LONGEST_LINE)))
                quotes += rest[-1].count(b'"')
            if len(rest[-1]) >= LONGEST_LINE:
                raise InputError(f"a line is longer than {LONGEST_LINE >> 20} MB", str(file.path), "is this a table?")
            text = b"".join([text, *rest])
            yield Chunk(line, text)
            line += occurrences(text, b"\n")


def occurrences(text: bytes, byte: bytes) -> int:
    """`text.count(byte)`, several times faster."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte))) if byte in text else 0


def squeezed(text: str) -> str:
    """Between cells that are set apart by spaces, any run of spaces and tabs counts as one."""
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def rows_of(chunk: Chunk, delimiter: str, path: Path) -> Iterator[Row]:
    """The rows that are not blank."""
    text = squeezed(chunk.text.decode()) if delimiter == " " else chunk.text.decode()
    # Strict, or a quote that is never closed would take in the rows after it. Spaces may follow a closing quote.
    spaces = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
    lines = (spaces.sub('"', each[0]) for each in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = chunk.line
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(line, cells)
            line = chunk.line + reader.line_num
    except csv.Error as error:
        tip = 'close each quote at the end of its cell, and write a quote inside one as ""'
        raise InputError(f"this row's quotes or cells cannot be read ({error})", f"{path}:{line}", tip) from error


def find_delimiter(text: str) -> str:
    count = min(HEAD_ROWS, max(FEWEST_HEAD_ROWS, text.count("\n", 0, HEAD_CHARACTERS) + 1))
    lines = list(islice((each[0] for each in re.finditer(r".+", text) if each[0].strip()), count))
    return max(DELIMITERS, key=lambda delimiter: _fitness(lines, delimiter))


def _fitness(lines: list[str], delimiter: str) -> tuple[bool, bool, int, bool, int]:
    """How well a delimiter cuts the lines, as a key to sort by. Its weightiest part comes first."""
    rows: list[list[str]] = []
    if any(delimiter in line for line in lines):
        with suppress(csv.Error):
            for line in map(squeezed, lines) if delimiter == " " else lines:
                rows += csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    others = re.compile("[" + DELIMITERS.replace(" ", "").replace(delimiter, "") + "]")
    uncut = sum(any(is_word(cell) for cell in cells if others.search(cell)) for cells in rows)
    most_are_even = 2 * count > len(lines)
    few_hold_another = 2 * uncut <= len(rows)
    return most_are_even, few_hold_another, count, delimiter != " ", width
