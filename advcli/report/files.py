"""The files of a result folder that come from the results alone. The same results give the same bytes."""

from collections.abc import Sequence

from advcli.report import delimited, markdown
from advcli.report.accuracy_plot import draw_accuracy
from advcli.report.curves import gather
from advcli.report.page import page
from advcli.results import Detail, Results


def render(results: Results, details: Sequence[Detail], varying: Sequence[str] = ()) -> dict[str, bytes]:
    """The files by name. `varying` names the extra keys that tell apart the records of merged runs."""
    subjects = gather(results, varying)
    accuracy = draw_accuracy(subjects, results.unit)
    files = {
        "results.csv": delimited.results_csv(results.records, varying),
        "results.md": markdown.document(results, subjects, varying, plot="accuracy.png").encode(),
        "accuracy.png": accuracy.png,
        "accuracy.svg": accuracy.svg,
        "report.html": page(results, subjects, details, varying, accuracy).encode(),
    }
    if results.class_records:
        files["classes.csv"] = delimited.results_csv(results.class_records, [*varying, "class"])
    if details:
        files["rows.csv"] = delimited.rows_csv(details)
    return files
