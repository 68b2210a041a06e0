"""The exact `l0` curve on adult, against trying every changed row through the pipeline's own `predict`."""

import time

import advcli
from benchmarks.common import data_file, report
from tests.real_tables import categories, fewest_changes, fit, radii, table


def cpu_timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def lies(enumerated=300):
    """The eight category columns can change. Enumeration is slow, so it is timed on the first rows and scaled up."""
    x_train, y_train, x, y = table(data_file("tables"), "adult")
    model, values = fit("logistic", x_train, y_train), categories(x_train, x)

    def exact():
        return advcli.evaluate(model, x, y, norm="l0", epsilon=[1, 2, 3], only=list(values), jobs=1)

    ours, run = min((cpu_timed(exact) for _ in range(3)), key=lambda each: each[0])
    theirs, fewest = cpu_timed(lambda: fewest_changes(model, x[:enumerated], y[:enumerated], values, 3))
    differ = (radii(run)[:enumerated] != fewest).sum()
    remark = f"CPU time; the enumeration is scaled up from {enumerated} rows, of which {differ} differ."
    report(f"{len(x):,} rows, 1 to 3 columns", ours, theirs * len(x) / enumerated, "predict", remark)
