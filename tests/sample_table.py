"""A small table that the tests of each file format share."""

import numpy as np
import pandas as pd

from advcli.data.load import load_dataset
from advcli.spec.schema import DatasetSpec

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": RANDOM.integers(18, 80, 60),
        "pay": RANDOM.uniform(-3000, 9000, 60).round(2),
        "town": RANDOM.choice(["New York", "None", "Zürich"], 60),
        "label": RANDOM.choice(["no", "yes"], 60),
    }
)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")


def load(path, test="all", **keys):
    return load_dataset(DatasetSpec(path=path, test=test, **keys))


def assert_is_the_frame(dataset, columns=("age", "pay", "town")):
    assert (dataset.columns, dataset.classes) == (columns, ("no", "yes"))
    assert dataset.categories == {2: ("New York", "None", "Zürich")}
    np.testing.assert_array_equal(dataset.x_test[:, :2], FRAME[["age", "pay"]])
    np.testing.assert_array_equal(dataset.x_test[:, 2], pd.factorize(FRAME.town, sort=True)[0])
    np.testing.assert_array_equal(dataset.y_test, FRAME.label == "yes")
