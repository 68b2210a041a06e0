import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from made_up import NAMES, made_up

from advcli.results import COLUMNS
from advcli.store.write_csv import csv_files


def read(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


def test_results_csv_reads_back():
    results, _ = made_up(grid=(0.0, 1e-7, round(8 / 255, 12)), alphas=[1 / 3, 1.0], attacks=["bim:3"])
    rows = read(csv_files(results)["results.csv"])
    assert tuple(rows[0]) == COLUMNS
    for row, record in zip(rows, results.records, strict=True):
        assert (float(row["epsilon"]), float(row["alpha"])) == (record["epsilon"], record["alpha"])
        assert float(row["accuracy"]) == pytest.approx(record["accuracy"], abs=5e-7) and len(row["accuracy"]) <= 8
        assert [key for key in row if not row[key]] == [key for key in COLUMNS if record[key] is None]


def test_rows_csv_has_every_row():
    results, details = made_up(rows=50, classes=("-1", "1"))
    rows = read(csv_files(results, details)["rows.csv"])
    assert [int(row["row"]) for row in rows] == list(range(50)) * 4
    assert [row["label"] for row in rows] == ["-1", "1"] * 100
    assert [row["train_epsilon"] for row in rows[::50]] == ["0.1", "", "0.1", ""]
    for field in ("broken_at", "certified_to"):
        expected = np.concatenate([getattr(detail, field) for detail in details])
        np.testing.assert_array_equal([float(row[field] or "nan") for row in rows], expected)
        assert sum(row[field] == "" for row in rows) == np.isnan(expected).sum() > 0


@pytest.mark.parametrize("name", [name for name in NAMES if "\udc80" not in name and "\x00" not in name])
def test_names_are_no_formulas_and_read_back(name):
    results, details = made_up(models=[name], alphas=[1.0], classes=(name,), rows=3)
    merged = [record | {"run": name} for record in results.records]
    files = csv_files(replace(results, records=tuple(merged), varying=("run",)), details)
    record, by_class, row = (read(files[f"{stem}.csv"])[0] for stem in ("results", "classes", "rows"))
    for cell in (record["model"], record["run"], by_class["class"], row["model"], row["label"]):
        assert cell.lstrip()[0] not in "=+-@" and cell.removeprefix("'") == name
