import threading
import time

import pytest

from advcli.data.threads import in_order, thread_limit


@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_work_keeps_its_order_and_to_its_cores(jobs):
    def work(item):
        time.sleep(0.001)
        return item, threading.get_ident()

    with thread_limit(jobs):
        items, threads = zip(*in_order(work, range(30)), strict=True)
    assert items == tuple(range(30))
    assert len(set(threads)) <= jobs
