"""results.tex: accuracy against ε as booktabs tables, to be `\\input` where a paper wants them."""

import re
import string
import unicodedata
from collections.abc import Iterator, Sequence

from advcli.report.curves import ModelCurves, by_grid, comparison_epsilon
from advcli.report.tables import TextTable, method_table
from advcli.report.text import evenly_spaced, plain
from advcli.results import Results

MAX_EPSILONS = 6  # With the headline's ε as a seventh, they fill a column of 3.25 inches.
LONGEST_WORD = 32  # A longer one might stick out of the column, so it may break anywhere.

# Each of these prints the same in every font encoding.
_SPELLED = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"${character}$" for character in "<>|"},
    **{"\\": r"$\backslash$", "^": r"\^{}", "~": r"\~{}", "`": r"\`{}", '"': r"\texttt{\char34}"},
    **{"α": r"$\alpha$", "ε": r"$\varepsilon$", "∞": r"$\infty$", "±": r"$\pm$", "…": r"\dots{}"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
# Where `{}` must go: inside a ligature such as --, and before a [ or * that the end of the row above would take.
_JOINS = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)|^(?= *[\[*])")
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def latex(results: Results, models: Sequence[ModelCurves], methods: Sequence[str]) -> str:
    """A table for each norm and grid, with `methods` or else all."""
    lines = [r"% Needs \usepackage{booktabs}. Each table is as wide as the line."]
    for _, group in by_grid(model for model in models if not methods or model.named_curves(methods)):
        epsilons = {*evenly_spaced(group[0].grid, MAX_EPSILONS), comparison_epsilon(group) or group[0].grid[0]}
        lines += _tabular(method_table(results, group, sorted(epsilons), methods))
    return "\n".join(lines) + "\n"


def _tabular(table: TextTable) -> Iterator[str]:
    def across(text: str) -> str:
        """Its box has no width, or the last column would take all the room that is left."""
        box = rf"\makebox[0pt][l]{{\parbox[t]{{\linewidth}}{{\raggedright {text}\strut}}}}"
        return rf"\multicolumn{{{len(table.header)}}}{{@{{}}l}}{{{box}}} \\"

    def cells(row: Sequence[str]) -> str:
        return " & ".join(map(escaped, row)) + r" \\"

    yield r"\par\noindent{\small\setlength{\tabcolsep}{2pt}%"
    yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}l{'r' * (len(table.header) - 1)}@{{}}}}"
    yield from (r"\toprule", across(escaped(table.title)), cells(table.header))
    for row in table.rows:
        if len(row) == 1:
            yield r"\midrule"
            yield across(rf"\textit{{{escaped(row[0])}}}")
        else:
            yield cells(row)
    yield r"\bottomrule"
    yield from (across(rf"\footnotesize {escaped(note)}") for note in table.notes)
    yield r"\end{tabular*}\par}\medskip"


def escaped(text: str) -> str:
    """Text that TeX prints and never runs."""
    words = unicodedata.normalize("NFC", plain(text)).split(" ")
    spelled = " ".join(
        (r"\allowbreak{}" if len(word) > LONGEST_WORD else "").join(map(_character, word)) for word in words
    )
    return _JOINS.sub("{}", spelled).replace(r"L$\infty$", r"L$_\infty$")


def _character(character: str) -> str:
    if character in _SPELLED or character.isascii():
        return _SPELLED.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0] in string.ascii_letters and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    # pdfLaTeX stops at a character that it has no font for. XeLaTeX and LuaLaTeX, which have \Umathchar, take any.
    return rf"{{\ifdefined\Umathchar {character}\else[U+{ord(character):04X}]\fi}}"
