from functools import partial

import numpy as np

from advcli.runner.helper import HelperProcess


def test_each_call_gets_its_own_large_arrays():
    """The shared one is sent once. Each of the others is dropped at once, so a later one could take its id."""
    shared = np.arange(20_000.0)
    with HelperProcess() as helper:
        for value in range(10):
            product = helper.run(partial(np.dot, shared, np.full(len(shared), float(value))))
            assert product == value * 19_999 * 20_000 / 2
