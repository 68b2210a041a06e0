"""A scaler's record tells a slice from a random holdout."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from advcli.data.scalers import ScalerRecord, far_from_training, unlike_training

DRAW = np.random.default_rng(0)
SKEWED = np.exp(2 * DRAW.normal(size=(2000, 20))) * (DRAW.random((2000, 20)) < np.geomspace(0.02, 1, 20))
NORMAL = DRAW.normal(100, 15, (2000, 2))


def records(rows):
    first, median, third = np.quantile(rows, [0.25, 0.5, 0.75], axis=0)
    moments, quartiles = (rows.mean(axis=0), rows.std(axis=0)), (median, third - first)
    ends = (rows.min(axis=0) + rows.max(axis=0)) / 2, np.ptp(rows, axis=0)
    kinds = [("standard", moments), ("robust", quartiles), ("range", ends)]
    kinds += [("standard or robust", moments), ("standard or robust", quartiles)]
    columns, fill = np.arange(rows.shape[1]), np.full(rows.shape[1], np.nan)
    return [ScalerRecord(kind, columns, centre, scale, fill).take(scale > 0) for kind, (centre, scale) in kinds]


@pytest.mark.parametrize("x", [load_breast_cancer().data, SKEWED, NORMAL])
def test_random_holdouts_raise_no_alarm(x):
    for seed in range(20):
        rows = np.random.default_rng(seed).permutation(x)
        for record in records(rows[200:]):
            assert not unlike_training(record, rows[:50]).any()
            assert not unlike_training(record, rows[:200]).any()
            assert not far_from_training(record, rows[:50]).any()


def test_slices_and_other_scales_are_found():
    standard, robust, ends, *either = records(NORMAL)
    for record in (standard, robust, *either):
        assert unlike_training(record, NORMAL[NORMAL[:, 0] > 105]).tolist() == [True, False]
    for record in (standard, robust):
        assert unlike_training(record, NORMAL[abs(NORMAL[:, 1] - 100) < 8]).tolist() == [False, True]
    for record in (standard, robust, ends):
        assert unlike_training(record, (NORMAL - 100) * [4, 1] + 100).tolist() == [True, False]
        assert far_from_training(record, NORMAL * [1, 1000]).tolist() == [False, True]


def test_pixels_that_were_divided_by_255_are_far():
    pixels = DRAW.integers(256, size=(100, 9))
    assert far_from_training(records(pixels)[0], pixels / 255).all()
