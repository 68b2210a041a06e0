"""Text in figures: the machine's fonts for what matplotlib's own font lacks, such as Chinese, and lines that fit."""

import textwrap
from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

from advcli.report.text import plain

POINTS = 72  # In an inch.


def families(text: str) -> list[str]:
    """The fonts to draw it with. The machine's are searched only if the first lacks a character."""
    usual = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    missing = frozenset(ord(each) for each in text if not each.isascii() and not usual.get_char_index(ord(each)))
    return ["sans-serif", *(_covering(missing) if missing else ())]


@cache
def _covering(missing: frozenset[int]) -> list[str]:
    found = []
    for path in _installed():
        try:
            font = FT2Font(path)
            if font.scalable and (has := set(filter(font.get_char_index, missing))):
                for weight in (400, 700):  # It stands in for bold too, or matplotlib would complain of each title.
                    entry = FontEntry(fname=path, name=font.family_name, weight=weight, size="scalable")
                    font_manager.fontManager.ttflist.append(entry)
                found.append(font.family_name)
                missing -= has
        except (OSError, RuntimeError):  # A damaged font, or one of bitmaps.
            continue
        if not missing:
            break
    return found


@cache
def _installed() -> list[str]:
    """Plain sans-serif faces first. matplotlib's own list would lack a font that was installed after it."""
    styles = ("serif", "bold", "italic", "light", "thin", "black")
    return sorted(font_manager.findSystemFonts(), key=lambda path: (any(s in path.lower() for s in styles), path))


def text_width(text: str, size: float, weight: str = "normal") -> float:
    """Of its longest line, in inches."""
    font = FontProperties(family=families(text), size=size, weight=weight)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / POINTS


def wrapped(text: str, inches: float, size: float, weight: str = "normal") -> str:
    """The whole text, in lines no wider than `inches`."""
    lines = text = plain(text)
    characters = len(text)
    while characters > 1 and (width := text_width(lines, size, weight)) > inches:
        characters = max(min(int(characters * inches / width), characters - 1), 1)
        lines = "\n".join(textwrap.wrap(text, characters, break_on_hyphens=False))
    return lines
