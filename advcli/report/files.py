"""The files of a result folder that are for people. The same results give the same bytes."""

from collections.abc import Collection, Sequence

from advcli.report.curves import model_curves
from advcli.report.latex import latex
from advcli.report.markdown import result_blocks
from advcli.report.page import page
from advcli.report.plots.accuracy import draw_accuracy
from advcli.report.plots.distances import draw_distances
from advcli.report.plots.figure import as_pdf
from advcli.report.plots.tradeoff import draw_tradeoff
from advcli.report.plots.transfer import draw_transfer
from advcli.results import Results
from advcli.row_results import RowResults


def render(
    results: Results, row_results: Sequence[RowResults] = (), methods: Sequence[str] = (), formats: Collection[str] = ()
) -> dict[str, bytes]:
    """`methods` choose the curves of the accuracy plot and of results.tex. `formats` may hold `pdf` and `tex`."""
    models = model_curves(results)
    accuracy = draw_accuracy(results, models, methods)
    plots = {
        "accuracy": accuracy,
        "distances": draw_distances(results, models),
        "transfer": draw_transfer(results),
        "tradeoff": draw_tradeoff(models),
    }
    files = {
        "results.md": ("\n\n".join(result_blocks(results, plot="accuracy.png")) + "\n").encode(),
        "accuracy.png": accuracy.png,
        "accuracy.svg": accuracy.svg,
        "report.html": page(results, models, row_results, plots).encode(),
    }
    if "pdf" in formats:
        files |= {f"{name}.pdf": as_pdf(plot) for name, plot in plots.items() if plot}
    if "tex" in formats:
        files["results.tex"] = latex(results, models, methods).encode()
    return files
