from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from model_samples import dataset_of, numbers

from advcli.errors import InputError
from advcli.models.encoding import ColumnEncoding, Encoding, Model, encode, fit_encoding
from advcli.models.network import Layer, Network

TRAIN = pd.DataFrame({"size": [1, 2, 9, np.nan], "color": ["red", "blue", "red", None]})
ENCODING = fit_encoding(dataset_of(TRAIN, list("abab")))
MODEL = Model(ENCODING, Network((Layer(np.arange(6.0).reshape(3, 2), np.ones(2)),)))


def test_plain_numbers_are_not_copied():
    x, y = numbers()
    dataset = dataset_of(x, y, x_test=x.astype(np.float32))
    encoded = encode(fit_encoding(dataset), dataset, "test")
    assert encoded.x is dataset.x_test
    assert (encoded.source.tolist(), encoded.notices) == ([0, 1, 2, 3, 4], ())


def test_columns_categories_and_labels_match_however_they_are_spelt():
    test = pd.DataFrame({"id": [7, 8, 9], " COLOR": ["Blue ", "green", None], "Size": [np.nan, 100, 4]})
    encoded = encode(ENCODING, dataset_of(test, ["B.", "a", "a"]), "test")
    assert encoded.features == ("size", "color=red", "color=blue")
    assert encoded.x.tolist() == [[2, 0, 1], [100, 0, 0], [4, 0, 0]]
    assert (encoded.y.tolist(), encoded.source.tolist()) == ([1, 0, 0], [2, -1, -1])
    for notice in ("ignores `id`", "never saw: 1", "its categories: 1", "the model fills in: 1"):
        assert notice in "\n".join(encoded.notices)


def test_test_rows_do_not_reach_the_encoding():
    whole = dataset_of(TRAIN, list("abab"))
    encoding = fit_encoding(replace(whole, x_train=whole.x_train[:1]))
    assert encoding.columns == (ColumnEncoding("size", fill=1), ColumnEncoding("color", False, categories=("red",)))


def test_a_fill_value_keeps_its_digits():
    dataset = dataset_of(np.zeros((1, 1)), [0], x_test=np.array([[np.nan]], np.float32))
    assert encode(Encoding((ColumnEncoding("0", fill=1e6 + 0.01),), ("0", "1")), dataset, "test").x.item() == 1e6 + 0.01


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (TRAIN, list("abac"), "hold the labels `c`"),
        (TRAIN[["color"]], list("abab"), "needs the columns `size`"),
        (np.ones((4, 3)), list("abab"), "takes 2 columns, but the data has 3"),
        (TRAIN.assign(size="big"), list("abab"), "reads `size` as numbers"),
    ],
)
def test_data_that_does_not_fit(x, y, message):
    with pytest.raises(InputError, match=message):
        encode(ENCODING, dataset_of(x, y), "test")


def test_categories_that_only_the_model_tells_apart():
    encoding = Encoding(
        (ColumnEncoding("color", False, categories=("Red", "red"), case_sensitive=True),), ("a", "b"), named=True
    )
    with pytest.raises(InputError, match="tells `Red`, `red` apart"):
        encode(encoding, dataset_of(TRAIN, list("abab")), "test")
