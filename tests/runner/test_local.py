import os
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import tasks
from cluster import wait_for
from command import posix_only
from tasks import MATRIX, in_order, products

from advcli.errors import Fault, InputError
from advcli.runner.local import ThisMachine


def python(*arguments):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *arguments], cwd=Path(tasks.__file__).parent, env=environment, **pipes)


def test_results_do_not_depend_on_jobs():
    with ThisMachine(1) as one, ThisMachine(3) as three, ThisMachine(None) as default:
        assert products(one) == products(three) == products(default)
        assert np.allclose(np.frombuffer(products(three)[5], np.float32), 3 * MATRIX @ MATRIX[5], atol=0.01)
        assert list(three.run({})) == []


def test_calls_run_at_once_and_come_back_as_they_finish():
    released = threading.Event()
    with ThisMachine(2) as executor:
        results = executor.run({"slow": partial(released.wait, 60), "quick": partial(int, "7")})
        assert next(results) == ("quick", 7)
        released.set()
        assert list(results) == [("slow", True)]


@pytest.mark.parametrize(("jobs", "count"), [(1, 3), (4, 1)])
def test_serial_work_takes_one_thread(jobs, count):
    with ThisMachine(jobs) as executor:
        assert len(set(in_order(executor, [threading.get_ident] * count))) == 1


def in_a_helper(executor, marker, call):
    """This process is kept busy until a helper has taken the call."""
    return in_order(executor, [partial(tasks.only_elsewhere, os.getpid(), marker, call)] * 2, small=True)


def test_small_calls_also_run_in_a_helper_process_that_ends_with_the_executor(tmp_path):
    with ThisMachine(2) as executor:
        (helper,) = set(in_a_helper(executor, tmp_path / "pid", os.getpid)) - {None}
        assert helper != os.getpid()
        with pytest.raises(InputError, match="no"):
            in_a_helper(executor, tmp_path / "error", partial(tasks.fail, InputError("no")))
    assert not psutil.pid_exists(helper)


def test_a_helper_process_that_dies_is_a_fault(tmp_path):
    with ThisMachine(2) as executor, pytest.raises(Fault, match="helper process died"):
        in_a_helper(executor, tmp_path / "marker", partial(os._exit, 1))


@posix_only
def test_a_script_needs_no_main_guard_and_its_helper_ends_in_mid_task_when_it_is_killed(tmp_path):
    script, marker = tmp_path / "script.py", tmp_path / "marker"
    script.write_text(f"""
import functools, os, pathlib, tasks, time
from advcli.runner.local import ThisMachine
print("started", flush=True)
sleep = functools.partial(time.sleep, 600)
call = functools.partial(tasks.only_elsewhere, os.getpid(), pathlib.Path({str(marker)!r}), sleep)
with ThisMachine(2) as executor:
    tasks.in_order(executor, [call] * 2, small=True)
""")
    process = python(script)
    try:
        wait_for(marker.exists)
        (helper,) = psutil.Process(process.pid).children()
    finally:
        process.kill()
    assert process.communicate() == ("started\n", "")

    def ended():
        try:
            return helper.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(ended)


def test_an_exception_drops_the_rest_and_does_not_wait():
    released, ran, before = threading.Event(), [], set(threading.enumerate())
    calls = [partial(released.wait, 60), partial(tasks.fail, InputError("no")), partial(ran.append, 1)]
    with pytest.raises(InputError, match="no"), ThisMachine(2) as executor:
        in_order(executor, calls)
    threads = set(threading.enumerate()) - before
    assert threads
    released.set()
    for thread in threads:
        thread.join()
    assert ran == []


@posix_only
def test_ctrl_c_ends_the_process_while_tasks_are_inside_blas():
    code = """
import numpy, os, signal, sys
from advcli.runner.options import Options
from advcli.runner.tasks import Task, task_runner
signal.signal(signal.SIGINT, signal.default_int_handler)
def spin(matrix, context):
    os.write(1, b"started\\n")
    while True:
        matrix @ matrix
        context.progress()
try:
    with task_runner(Options(jobs=2)) as runner:
        runner.run("", {fill: Task(spin, (numpy.full((900, 900), fill),)) for fill in (1.0, 2.0)})
except KeyboardInterrupt:
    sys.exit(130)
"""
    process = python("-c", code)
    try:
        assert process.stdout.readline() == process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 130)
    finally:
        process.kill()


def test_blas_has_one_thread_even_if_loaded_in_a_task_and_is_then_restored():
    code = """
import numpy, os, tasks, threadpoolctl
from advcli.runner.blas import one_blas_thread
from advcli.runner.local import ThisMachine
threadpoolctl.threadpool_limits(2)
os.environ["MKL_NUM_THREADS"] = "3"
with one_blas_thread(), ThisMachine(2) as executor:
    print(tasks.in_order(executor, [tasks.blas_threads] * 2))
print(tasks.blas_threads(), "OPENBLAS_NUM_THREADS" in os.environ, os.environ["MKL_NUM_THREADS"])
"""
    assert python("-c", code).communicate() == ("[{1}, {1}]\n{2} False 3\n", "")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_the_default_follows_affinity():
    code = """
import os
from advcli.runner.local import available_cores
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(available_cores())
"""
    assert python("-c", code).communicate()[0] == "1\n"
