"""The median of each model's smallest breaking ε, as a table."""

import math
import statistics
from collections.abc import Sequence

from advcli.report.curves import ModelCurves, by_norm
from advcli.report.tables import MAX_ROWS, TextRow, TextTable
from advcli.report.text import left_out, number, percent, plain, shorten
from advcli.results import Distances, Results

BOUND_NAMES = {"worst": "closest example", "certified": "proved safe up to"}


def distance_tables(results: Results, models: Sequence[ModelCurves]) -> list[TextTable]:
    tables = []
    for norm, group in by_norm(model for model in models if len(model.distances) == len(model.cells)).items():
        rows: list[TextRow] = []
        for model in group[:MAX_ROWS]:
            lines = _lines(model.distances)
            rows += [("" if at else model.label, *line) for at, line in enumerate(lines)]
        header: TextRow = ("model", "method", "25%", "median", "75%")
        notes = ["Among the rows that attack and are right when clean. A dash: too few of them were broken."]
        if any(row[-1] for row in rows):
            header += ("settled %",)
            notes.append("A row is settled when its proof and its closest example are within 1% of each other.")
        if len(group[0].cells) > 1:
            notes.append("The mean over the seeds.")
        notes += left_out(MAX_ROWS, len(group), "models")
        title = f"{norm} smallest ε that breaks a row, in {plain(results.units[group[0].cell.norm])}"
        tables.append(TextTable(title, header, [row[: len(header)] for row in rows], notes))
    return tables


def _lines(seeds: Sequence[Distances]) -> list[TextRow]:
    lines: list[TextRow] = []
    for method in seeds[0].percentiles:
        quartiles = [statistics.fmean(each.percentiles[method][at - 1] for each in seeds) for at in (25, 50, 75)]
        settled = statistics.fmean(each.settled / each.rows for each in seeds)
        cells = [number(value) if math.isfinite(value) else "–" for value in quartiles]
        name = BOUND_NAMES.get(method) or shorten(plain(method), 200)
        lines.append((name, *cells, percent(settled) if method == "certified" else ""))
    return lines
