import numpy as np
import pytest
from sample_table import load
from sklearn.datasets import dump_svmlight_file

from advcli.errors import InputError

X = np.array([[0.5, 0, 3], [0, 0, 0], [1, -2.25, 0], [0, 4, 1e-7]])
Y = [1, -1, -1, 1]


@pytest.mark.parametrize("name", ["t.libsvm", "a9a", "t.txt"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_a_file_equals_its_matrix(tmp_path, name, zero_based):
    dump_svmlight_file(X, Y, str(path := tmp_path / name), zero_based=zero_based, comment="by hand")
    dataset = load(path)
    np.testing.assert_array_equal(dataset.x_test, X)
    assert [int(dataset.classes[i]) for i in dataset.y_test] == Y


def test_a_test_file_need_not_mention_every_column(tmp_path):
    dump_svmlight_file(X, Y, str(path := tmp_path / "train"), zero_based=True)
    (test := tmp_path / "test").write_text("+1 1:7\n-1 1:8\n")
    np.testing.assert_array_equal(load(path, test=test).x_test, [[0, 7, 0], [0, 8, 0]])


@pytest.mark.parametrize(
    ("row", "message"),
    [("1 2:1 1:1", "svm:3: "), ("yes 1:1", "svm:3: "), ("1 1:x", "svm:3: "), ("1 9999999:1", "columns")],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (path := tmp_path / "t.svm").write_text(f"1 1:2\n0 2:3\n{row}\n1 1:5\n")
    with pytest.raises(InputError, match=message):
        load(path)
