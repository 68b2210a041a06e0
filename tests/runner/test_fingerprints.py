import pytest

from advcli.data.load import load_dataset
from advcli.runner.fingerprints import rows_fingerprint
from advcli.spec.schema import DatasetSpec


@pytest.mark.parametrize("column", ["grade", "y"])
def test_spelling_counts_where_the_data_keep_it_apart(column, tmp_path):
    def fingerprint(cells, text):
        other = "pqpqpq"
        grades, labels = (cells, other) if column == "grade" else (other, cells)
        rows = "".join(f"0.5,{grade},{label}\n" for grade, label in zip(grades, labels, strict=True))
        (path := tmp_path / f"{cells}-{cells.count('A')}.csv").write_text("x,grade,y\n" + rows)
        spec = DatasetSpec(path=path, test="all", text=text)
        return rows_fingerprint(load_dataset(spec, needs_training=False, loaded_model=True))

    assert fingerprint("aaAAbb", text=[]) == fingerprint("AaaaBB", text=[])
    assert fingerprint("aaAAbb", text=[column]) != fingerprint("Aaaabb", text=[column])
    assert fingerprint("aaaabb", text=[column]) == fingerprint("aaaabb", text=[])
