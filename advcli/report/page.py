"""report.html: one file, with no script and nothing to fetch."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from advcli.report import exhibits, tables
from advcli.report.answer import answers, other_checks, warnings
from advcli.report.canvas import Drawing
from advcli.report.curves import Subject, by_norm, focus
from advcli.report.plane_plot import draw_planes
from advcli.report.text import feature, keywords, number, percent, plain, thin
from advcli.report.tradeoff import draw_tradeoff, heat_maps
from advcli.results import Results, RowResults

MAX_EXHIBITS = 6  # Models in each norm that are shown row by row.
MAX_COLUMNS = 12  # Of ε in a table, which must fit on paper.
MAX_CARRIERS = 8


def page(results: Results, subjects: Sequence[Subject], details: Sequence[RowResults], accuracy: Drawing) -> str:
    def fits(table: tables.Table) -> bool:
        return len(table.header) <= 1 + MAX_COLUMNS

    maps, maps_left_out = heat_maps(subjects)
    template = _TEMPLATES.get_template("page.html")
    return template.render(
        results=results,
        heading=tables.heading(results),
        answers=answers(results, subjects),
        warnings=warnings(results),
        checks=other_checks(results),
        notices=tables.shared_notices(results),
        reading=tables.reading(subjects),
        gates=tables.gate_tables(results.gates),
        accuracy=accuracy,
        summaries=tables.summary_tables(results, subjects),
        sweeps=tables.accuracy_tables(results, subjects, fits),
        hits=tables.hit_tables(results, subjects, fits),
        tradeoff=draw_tradeoff(subjects),
        maps=maps,
        maps_left_out=maps_left_out,
        spec_lines=results.spec.splitlines(),
        **_classes(subjects),
        **_rows(results, subjects, details),
    )


def _classes(subjects: Sequence[Subject]) -> dict[str, Any]:
    classes = []
    for norm, group in by_norm(subject for subject in subjects if subject.classes).items():
        if (epsilon := focus(group)) is not None:
            shown = [group[at] for at in thin(len(group), MAX_EXHIBITS)]
            classes += [(f"{each.label}, {norm}", epsilon, *exhibits.class_bars(each, epsilon)) for each in shown]
    left_out = f"Showing {len(classes)} of {len(subjects):,} pairs of model and norm; see classes.csv."
    return {"classes": classes, "classes_left_out": [left_out] if len(classes) < len(subjects) else []}


def _rows(results: Results, subjects: Sequence[Subject], details: Sequence[RowResults]) -> dict[str, Any]:
    """The sections that look at single rows, for the first seed of a few models."""
    known = {detail.cell: detail for detail in details}
    shown, images, changes, carriers = [], [], [], []
    for group in by_norm(subject for subject in subjects if subject.cell in known).values():
        epsilon = focus(group)
        carried = {subject.cell: shares for subject, shares in tables.carriers(results, group)}
        for subject in (group[at] for at in thin(len(group), MAX_EXHIBITS)):
            detail, title, shares = known[subject.cell], subject.title, carried.get(subject.cell, ())
            shown.append((subject, detail, epsilon))
            if triples := exhibits.triples(detail):
                images.append((title, triples))
            elif detail.samples:
                changes.append(exhibits.changes(subject, detail, [name for name, _ in shares]))
            elif detail.changes:
                changes.append(exhibits.mean_changes(subject, detail))
            if shares:
                carriers.append((title, shares[:MAX_CARRIERS]))
    left_out = f"Showing {len(shown)} of {len(subjects):,} pairs of model and norm; rows.csv has them all."
    return {
        "images": images,
        "changes": changes,
        "carriers": carriers,
        "planes": draw_planes(shown),
        "rows_left_out": [left_out] if len(shown) < len(subjects) else [],
    }


def _inline(drawing: Drawing, name: str) -> str:
    """The SVG's content, with ids of its own. matplotlib has escaped the text in it."""
    svg = drawing.svg.decode()
    content = svg[svg.index(">", svg.index("<svg")) + 1 : svg.rindex("</svg>")]
    return _TAG.sub(lambda tag: _ID.sub(rf"\g<0>{name}-", tag[0]), content)


_TAG, _ID = re.compile(r"<[^>]+>"), re.compile(r' id="|href="#|url\(#')
_TEMPLATES = Environment(
    loader=PackageLoader("advcli.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {each.__name__.lstrip("_"): each for each in (plain, feature, keywords, percent, number, _inline)}
