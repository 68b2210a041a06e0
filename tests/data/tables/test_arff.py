import numpy as np
import pytest
from sample_table import FRAME, assert_is_the_frame, load

from advcli.errors import InputError

HEADER = """% Customers
@relation customers
@attribute age integer
@attribute pay real
@attribute town {'New York',None,Zürich}
@attribute label {no,yes}
@data
"""
ROWS = FRAME.to_csv(index=False, header=False, lineterminator="\n").replace("New York", "'New York'")


def test_a_file_equals_text(tmp_path):
    (path := tmp_path / "t.arff").write_text(HEADER + ROWS, encoding="utf-8")
    assert_is_the_frame(load(path))


def test_nominal_numbers_are_categories_and_a_question_mark_is_missing(tmp_path):
    header = "@relation r\n@attribute 'the plan' {1,2}\n@attribute v numeric\n@attribute y {a,b}\n@data\n"
    (path := tmp_path / "t.arff").write_text(header + "2,?,a\n?,5,b\n1,6,b\n")
    dataset = load(path)
    assert (dataset.columns, dataset.categories) == (("the plan", "v"), {0: ("1", "2")})
    np.testing.assert_array_equal(dataset.x_test, [[1, np.nan], [np.nan, 5], [0, 6]])


@pytest.mark.parametrize("row", ["1,2,Paris,no", "1,2,None", "1,x,None,no", "{0 1, 3 no}", "1,2,None,no,7"])
def test_a_bad_row_is_named(tmp_path, row):
    (path := tmp_path / "t.arff").write_text(f"{HEADER}1,2,None,no\n{row}\n{ROWS}", encoding="utf-8")
    with pytest.raises(InputError, match="arff:9: "):
        load(path)
