"""The files of a result folder that are for people. The same results give the same bytes."""

from collections.abc import Sequence

from advcli.report import markdown
from advcli.report.accuracy_plot import draw_accuracy
from advcli.report.curves import gather
from advcli.report.page import page
from advcli.results import Results, RowResults


def render(results: Results, row_results: Sequence[RowResults] = ()) -> dict[str, bytes]:
    subjects = gather(results)
    accuracy = draw_accuracy(subjects, results.unit)
    return {
        "results.md": markdown.document(results, subjects, plot="accuracy.png").encode(),
        "accuracy.png": accuracy.png,
        "accuracy.svg": accuracy.svg,
        "report.html": page(results, subjects, row_results, accuracy).encode(),
    }
