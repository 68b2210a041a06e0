"""A task runs again just when its function or arguments change."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from support import Rules, lr

from advcli.runner.options import Options
from advcli.runner.tasks import Task, task_runner

LARGE = np.arange(100_000.0)
rng = np.random.default_rng(0)


def draw(*arguments):
    """Never the same twice, so that equal results show that the task ran only once."""
    return rng.random()


def draw_otherwise(*arguments):
    return rng.random()


def run(*tasks, title="", **options):
    with task_runner(Options(**{"jobs": 1} | options)) as runner:
        return list(runner.run(title, dict(enumerate(tasks))).values())


def test_equal_values_share_a_result_whatever_the_title_and_the_cost():
    small = np.arange(6.0)
    first = run(Task(draw, (LARGE, small, small, lr(1, 2))), title="one")
    read_only = np.frombuffer(small.tobytes())
    same = LARGE.copy(), read_only, np.repeat(small, 2)[::2], lr(1, 2)
    assert run(Task(draw, same, cost=9, where="elsewhere"), title="another") == first


def test_any_change_to_the_function_or_the_arguments_is_another_task():
    changed = LARGE.copy()
    changed[54_321] += 1
    values = [LARGE, changed, LARGE.reshape(2, -1), LARGE.view(np.int64), 1, 1.0, "1", None, lr(1, 2), lr(1, 2, b=1)]
    values += [Rules.of(2).threat("l1"), Rules.of(2).threat("l2"), Rules.of(2, increase_only=[0]).threat("l2")]
    tasks = [Task(draw, (value,)) for value in values] + [Task(draw_otherwise, (LARGE,))]
    results = [run(task)[0] for task in tasks]
    assert len(set(results)) == len(tasks)
    assert run(*tasks) == results


def test_without_a_cache_equal_tasks_still_run_once_and_nothing_is_kept():
    tasks = [Task(draw, (array, np.arange(3))) for array in (LARGE, LARGE, -LARGE)]
    first, second, other = run(*tasks, cache=False)
    assert first == second != other
    assert first not in run(*tasks)


def threads_used(context):
    used = set()
    context.run_jobs([lambda: used.add(threading.get_ident())] * 2)
    return len(used)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_lone_task_borrows_a_second_core_if_there_is_one(jobs):
    assert run(Task(threads_used, ()), jobs=jobs) == [jobs]


def test_a_helper_process_starts_without_the_spec_or_the_readers():
    code = "import sys, advcli.runner.task_functions; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "advcli.attacks" in loaded
    assert not loaded & {"pydantic", "pyarrow", "scipy", "sklearn"}
