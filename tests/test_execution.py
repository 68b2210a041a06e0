import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tasks
from cluster import running_cluster

import advcli
from advcli.errors import Fault, InputError
from advcli.runner import cluster as remote
from advcli.runner.cluster import cluster_executor
from advcli.runner.execution import local_executor
from advcli.runner.worker import Worker

MATRIX = np.random.default_rng(0).normal(size=(300, 500)).astype(np.float32)


def python(code, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", code, *arguments], cwd=Path(__file__).parent, env=environment, **pipes
    )


def in_order(executor, work):
    return [result for _, result in sorted(executor.map(work))]


def products(executor):
    matrix = executor.share(MATRIX)
    return in_order(executor, [partial(tasks.product, matrix, column, scale=3) for column in range(8)])


def test_results_do_not_depend_on_jobs():
    with local_executor(1) as one, local_executor(3) as three, local_executor(None) as default:
        assert products(one) == products(three) == products(default)
        assert np.allclose(np.frombuffer(products(three)[5], np.float32), 3 * MATRIX @ MATRIX[5], atol=0.01)
        assert list(three.map([])) == []


def test_tasks_run_at_once_and_come_back_as_they_finish():
    released = threading.Event()
    with local_executor(2) as executor:
        results = executor.map([partial(released.wait, 60), partial(int, "7")])
        assert next(results) == (1, 7)
        released.set()
        assert list(results) == [(0, True)]


@pytest.mark.parametrize(("jobs", "count"), [(1, 3), (4, 1)])
def test_serial_work_takes_one_thread(jobs, count):
    with local_executor(jobs) as executor:
        assert len(set(in_order(executor, [partial(threading.get_ident)] * count))) == 1


def test_light_tasks_also_run_in_a_helper_process_that_ends_with_the_executor():
    with local_executor(2) as executor:
        pids = {pid for _, (pid, _) in executor.map([partial(tasks.count_arrivals, None)] * 20, light=True)}
        with pytest.raises(InputError, match="no"):
            list(executor.map([partial(time.sleep, 0.5), partial(tasks.fail, InputError("no"))], light=True))
    (helper,) = pids - {os.getpid()}
    with pytest.raises(ProcessLookupError):
        os.kill(helper, 0)


def test_a_helper_process_ends_in_the_middle_of_a_task_if_its_parent_does():
    worker = Worker()
    try:
        pickle.dump(partial(time.sleep, 600), worker._process.stdin)
        worker._process.stdin.close()
        assert worker._process.wait(30) == 0
    finally:
        worker.stop()


def test_an_exception_cancels_the_rest_and_does_not_wait():
    released, ran, before = threading.Event(), [], set(threading.enumerate())
    work = [partial(released.wait, 60), partial(tasks.fail, InputError("no")), partial(ran.append, 1)]
    with pytest.raises(InputError, match="no"), local_executor(2) as executor:
        list(executor.map(work))
    threads = set(threading.enumerate()) - before
    assert threads
    released.set()
    for thread in threads:
        thread.join()
    assert ran == []


def test_ctrl_c_ends_the_process_while_tasks_are_inside_blas():
    process = python("""
import numpy, os, signal, sys
from advcli.runner.cache import Cache
from advcli.runner.execution import local_executor
from advcli.runner.stage import Work, Workshop
signal.signal(signal.SIGINT, signal.default_int_handler)
def spin(matrix, hooks):
    os.write(1, b"started\\n")
    while True:
        matrix @ matrix
        hooks.progress()
try:
    with local_executor(2) as executor:
        work = dict.fromkeys("ab", Work(spin, (numpy.ones((900, 900)),), 1, False))
        Workshop(executor, Cache(None)).run("", work, bytes, bytes)
except KeyboardInterrupt:
    sys.exit(130)
""")
    try:
        assert process.stdout.readline() == process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 130)
    finally:
        process.kill()


def test_blas_has_one_thread_even_if_loaded_in_a_task_and_is_then_restored():
    code = """
import functools, numpy, os, tasks, threadpoolctl
from advcli.runner.execution import local_executor
threadpoolctl.threadpool_limits(2)
with local_executor(2) as executor:
    print(dict(sorted(executor.map([functools.partial(tasks.blas_threads)] * 2))))
print(tasks.blas_threads(), "OPENBLAS_NUM_THREADS" in os.environ)
"""
    assert python(code).communicate() == ("{0: {1}, 1: {1}}\n{2} False\n", "")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_the_default_follows_affinity():
    code = """
import os
from advcli.runner.execution import available_cores
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(available_cores())
"""
    assert python(code).communicate()[0] == "1\n"


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def test_a_cluster_gives_the_local_results(shared_cluster):
    awkward = ((len, "abc"), {"key": [1]}, None)  # Dask would read the first as a call.
    with cluster_executor(shared_cluster.address) as executor, local_executor(2) as local:
        assert executor.jobs == 2
        assert products(executor) == products(local)
        assert in_order(executor, [partial(tasks.echo, executor.share(awkward), *awkward)]) == [(awkward, *awkward)]
        assert in_order(executor, [partial(tasks.blas_threads)] * 2) == [{1}, {1}]
        with pytest.raises(InputError, match="here: bad"):
            list(executor.map([partial(tasks.fail, InputError("bad", "here"))]))


def test_shared_data_goes_once_to_each_worker(shared_cluster):
    from distributed import Client

    with cluster_executor(shared_cluster.address) as executor, Client(shared_cluster.address) as observer:
        work = [partial(tasks.count_arrivals, executor.share(tasks.Counted()))] * 8
        for _ in range(2):
            assert set(in_order(executor, work)) == {(worker.pid, 1) for worker in shared_cluster.workers}
            observer.amm.run_once()  # Dask's periodic purge of copies.
            time.sleep(0.1)


def test_dying_workers_lose_nothing_and_say_nothing(tmp_path, capfd, monkeypatch):
    with running_cluster(tmp_path, workers=3) as cluster, cluster_executor(cluster.address) as executor:
        first, second, only_holder = cluster.workers
        value = executor.share("kept")
        fatal = executor.share(tasks.Fatal(first.pid))
        assert in_order(executor, [partial(bool, fatal)] * 6) == [True] * 6
        assert in_order(executor, [partial(tasks.die_on, second.pid, value)] * 6) == ["kept"] * 6
        assert first.wait(60) == second.wait(60) == -9
        only_holder.kill()
        [late] = cluster.add_workers(1)
        assert in_order(executor, [partial(tasks.echo, value)]) == [("kept",)]

        monkeypatch.setattr(remote, "ABANDON_SECONDS", 0.5)
        with pytest.raises(Fault, match="every worker"):
            list(executor.map([partial(tasks.die_on, late.pid, value)]))
        monkeypatch.undo()
        threading.Timer(0.1, cluster.scheduler.kill).start()
        with pytest.raises(Fault, match="lost the scheduler"):
            list(executor.map([partial(tasks.echo, value)]))
        with pytest.raises(Fault, match="lost the scheduler"):
            list(executor.map([partial(tasks.echo, executor.share(1))]))
    assert capfd.readouterr().err == ""


def test_missing_and_unlike_workers_are_refused(tmp_path, monkeypatch):
    def refusal():
        with pytest.raises(InputError) as caught, cluster_executor(cluster.address):
            pass
        return str(caught.value)

    edited = shutil.copytree(Path(advcli.__file__).parent, tmp_path / "edited/advcli")
    (edited / "extra.py").touch()
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent/advcli.py").touch()
    with running_cluster(tmp_path, workers=0) as cluster:
        with monkeypatch.context() as patch:
            patch.setattr(remote, "JOIN_SECONDS", 0)
            assert "no workers" in refusal()
        for folder, message in (("edited", "a worker has advcli source"), ("absent", "cannot load this advcli")):
            [worker] = cluster.add_workers(1, path=tmp_path / folder)
            assert message in refusal()
            worker.kill()
            worker.wait()


def test_another_numpy_is_refused(shared_cluster, monkeypatch):
    monkeypatch.setattr(remote, "versions", lambda: {"numpy": "1.0", "scipy": "1.0"})
    with pytest.raises(InputError, match=f"numpy {np.__version__}, but"), cluster_executor(shared_cluster.address):
        pass


def test_another_dask_is_refused_with_both_versions(shared_cluster, monkeypatch):
    message = f"the scheduler has Dask {pytest.importorskip('distributed').__version__}, but this machine has 2020.1.0"
    monkeypatch.setattr("distributed.__version__", "2020.1.0")
    with pytest.raises(InputError, match=message), cluster_executor(shared_cluster.address):
        pass


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{closed}", "127.0.0.1:{silent}", "odd://127.0.0.1:{closed}", " "])
def test_an_unreachable_scheduler_is_bad_input(address, monkeypatch, capfd):
    pytest.importorskip("distributed")
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        address = address.format(closed=closed.getsockname()[1], silent=silent.getsockname()[1])
        with pytest.raises(InputError, match="scheduler"), cluster_executor(address):
            pass
    assert capfd.readouterr().err == ""
