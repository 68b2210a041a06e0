import warnings

import numpy as np
import pytest

from advcli.data.matrix import narrowed, span


@pytest.mark.parametrize("shape", [(1, 1), (5000, 1), (1234, 7), (103, 20), (9, 3000)])
def test_the_span_is_numpys_with_gaps_skipped(shape):
    random = np.random.default_rng(0)
    x = random.normal(size=shape)
    x[random.random(shape) < 0.3] = np.nan
    x[-1, 0] = 100  # In the rows that fill no long row.
    x[:, 1:2] = np.nan
    with warnings.catch_warnings(action="ignore"):
        expected = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    np.testing.assert_array_equal(span([x]), expected)
    np.testing.assert_array_equal(span([part for part in np.array_split(x, 3) if len(part)]), expected)


@pytest.mark.parametrize("last", [0.1, 1e300, 2.0**24 + 1])
def test_one_cell_that_float32_cannot_hold_keeps_all_in_float64(last):
    x = np.full((40_000, 10), 0.5)
    x[0, 0] = np.nan
    assert narrowed(x).dtype == np.float32
    x[-1, -1] = last
    assert narrowed(x) is x
