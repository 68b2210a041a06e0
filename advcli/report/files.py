"""The files of a result folder that are for people. The same results give the same bytes."""

from collections.abc import Sequence

from advcli.report.curves import model_curves
from advcli.report.markdown import result_blocks
from advcli.report.page import page
from advcli.report.plots.accuracy import draw_accuracy
from advcli.results import Results, RowResults


def render(results: Results, row_results: Sequence[RowResults] = ()) -> dict[str, bytes]:
    models = model_curves(results)
    accuracy = draw_accuracy(results, models)
    return {
        "results.md": ("\n\n".join(result_blocks(results, plot="accuracy.png")) + "\n").encode(),
        "accuracy.png": accuracy.png,
        "accuracy.svg": accuracy.svg,
        "report.html": page(results, models, row_results, accuracy).encode(),
    }
