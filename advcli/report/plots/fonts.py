"""Text in figures: the machine's fonts for what matplotlib's own font lacks, such as Chinese, and lines that fit."""

import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

from advcli.report.text import plain

POINTS = 72  # In an inch.


@dataclass(frozen=True)
class _Font:
    name: str
    path: str
    characters: frozenset[int]
    truetype: bool


def families(text: str) -> list[str]:
    """The fonts to draw it with."""
    return ["sans-serif", *(font.name for font in _fallbacks(text))]


def is_truetype(text: str) -> bool:
    """Whether all its fonts have TrueType's outlines, and not PostScript's."""
    return all(font.truetype for font in _fallbacks(text))


@lru_cache(maxsize=1024)
def _fallbacks(text: str) -> list[_Font]:
    """The machine's fonts are searched only if matplotlib's own lacks a character."""
    usual = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    missing = {ord(each) for each in text if not each.isascii() and not usual.get_char_index(ord(each))}
    found = []
    while missing and (able := [font for font in _installed() if font.characters & missing]):
        found.append(font := max(able, key=lambda font: (len(font.characters & missing), font.truetype)))
        missing -= font.characters
        for weight in (400, 700):  # It stands in for bold too, or matplotlib would complain of each title.
            entry = FontEntry(fname=font.path, name=font.name, weight=weight, size="scalable")
            if entry not in font_manager.fontManager.ttflist:
                font_manager.fontManager.ttflist.append(entry)
    return found


@cache
def _installed() -> list[_Font]:
    """The upright, regular faces. matplotlib's own list would lack a font that was installed after it."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):  # A damaged font, or one of bitmaps.
            face = FT2Font(path)
            profile = face.get_sfnt_table("maxp")
            if face.scalable and profile and not re.search("bold|italic|oblique", face.style_name, re.IGNORECASE):
                truetype = profile["version"] == (1, 0)  # It is 0.5 for PostScript's outlines.
                fonts.append(_Font(face.family_name, path, frozenset(face.get_charmap()), truetype))
    return fonts


@lru_cache(maxsize=1024)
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
        bound = text.replace(" = ", "\0=\0")  # A setting stays on one line with its value. Plain text has no NUL.
        lines = "\n".join(textwrap.wrap(bound, characters, break_on_hyphens=False)).replace("\0", " ")
    return lines
