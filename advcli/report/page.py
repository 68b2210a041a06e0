"""report.html: one file, with no script and nothing to fetch."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from advcli.report import examples, headline, successes, tables
from advcli.report.curves import ModelCurves, by_norm, comparison_epsilon
from advcli.report.distances import distance_tables
from advcli.report.glossary import glossary
from advcli.report.plots.boundary import draw_boundaries
from advcli.report.plots.figure import Plot
from advcli.report.plots.tradeoff import heat_maps
from advcli.report.text import evenly_spaced, feature, left_out, number, percent, plain, shareable_notices, split_code
from advcli.results import Results
from advcli.row_results import RowResults

MAX_MODELS = 6  # In each norm, that are shown row by row and class by class.
MAX_EPSILONS = 12  # In a table, which must fit on paper.
MAX_FEATURES = 8
MAX_CLASSES = 12


def page(
    results: Results, models: Sequence[ModelCurves], row_results: Sequence[RowResults], plots: Mapping[str, Plot | None]
) -> str:
    environment = Environment(
        loader=PackageLoader("advcli.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {each.__name__: each for each in (plain, feature, split_code, percent, number, inline_svg)}
    maps, maps_left_out = heat_maps(models)
    return environment.get_template("page.html").render(
        results=results,
        title=headline.title(results),
        warnings=headline.warnings(results),
        answers=headline.answers(results, models),
        checks=headline.other_checks(results),
        gates=tables.gate_tables(results.gates),
        rates=successes.rate_tables(results, models),
        changes=successes.change_tables(models),
        glossary=glossary(results, models),
        how_to_read=headline.how_to_read(models),
        all_exact=all(model.exact for model in models),
        summaries=tables.summary_tables(models),
        medians=distance_tables(results, models),
        maps=maps,
        maps_left_out=maps_left_out,
        sweeps=tables.sweep_tables(results, models, fits=lambda table: len(table.header) <= 1 + MAX_EPSILONS),
        notices=shareable_notices(results),
        **plots,
        **_close_ups(models, row_results),
    )


def _close_ups(models: Sequence[ModelCurves], row_results: Sequence[RowResults]) -> dict[str, Any]:
    """The sections that look at rows, features and classes, for a few models of each norm."""
    rows_of = {rows.cell: rows for rows in row_results}
    shown = []
    for norm, group in by_norm(models).items():
        epsilon = comparison_epsilon(group)
        shown += [(model, norm, epsilon) for model in evenly_spaced(group, MAX_MODELS)]

    sections: dict[str, list[Any]] = defaultdict(list)
    boundaries = []
    for model, norm, epsilon in shown:
        title, shares = model.first_seed_label, model.sensitive_features
        if shares:
            sections["features"].append((title, shares[:MAX_FEATURES]))
        if model.classes and epsilon is not None:
            classes = sorted(model.classes.items(), key=lambda item: item[1].worst(epsilon))
            notes = left_out(MAX_CLASSES, len(classes), "classes, weakest first")
            sections["classes"].append((f"{model.label}, {norm}", epsilon, classes[:MAX_CLASSES], notes))
        if rows := rows_of.get(model.cell):
            boundaries.append((title, rows, epsilon))
            if images := examples.images(rows):
                sections["images"].append((title, images))
            elif rows.examples:
                sections["changes"].append(examples.changed_values(title, rows, [name for name, _ in shares]))
            elif rows.changes:
                sections["changes"].append(examples.mean_changes(title, rows))
    note = f"Showing {len(shown)} of {len(models):,} pairs of model and norm; rows.csv and classes.csv have them all."
    return {
        "sections": sections,
        "boundaries": draw_boundaries(boundaries),
        "models_left_out": [note] if len(shown) < len(models) else [],
    }


def inline_svg(plot: Plot, name: str) -> str:
    """The SVG's content, with ids of its own. matplotlib has escaped the text in it."""
    svg = plot.svg.decode()
    content = svg[svg.index(">", svg.index("<svg")) + 1 : svg.rindex("</svg>")]
    return re.sub(r"<[^>]+>", lambda tag: re.sub(r' id="|href="#|url\(#', rf"\g<0>{name}-", tag[0]), content)
