import shutil
import socket
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tasks
from cluster import running_cluster
from command import contents
from tasks import MATRIX, in_order, products

import advcli
from advcli.errors import Fault, InputError
from advcli.runner import cluster as remote
from advcli.runner.cluster import connected
from advcli.runner.local import ThisMachine


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def test_a_cluster_gives_the_local_results(shared_cluster):
    awkward = ((len, "abc"), {"key": [1]}, None)  # Dask would read the first as a call.
    with connected(shared_cluster.address) as executor, ThisMachine(2) as local:
        assert products(executor) == products(local)
        assert in_order(executor, [partial(tasks.echo, *awkward)]) == [awkward]
        assert in_order(executor, [partial(tasks.blas_threads)] * 2) == [{1}, {1}]
        with pytest.raises(InputError, match="here: bad"):
            in_order(executor, [partial(tasks.fail, InputError("bad", "here"))])


def test_shared_data_goes_once_to_each_worker(shared_cluster):
    from distributed import Client

    with connected(shared_cluster.address) as executor, Client(shared_cluster.address) as observer:
        work = [partial(tasks.count_arrivals, tasks.in_large_array(tasks.Counted()))] * 8
        for _ in range(2):
            assert set(in_order(executor, work)) == {(worker.pid, 1) for worker in shared_cluster.workers}
            observer.amm.run_once()  # Dask's periodic purge of copies.
            time.sleep(0.1)


def test_dying_workers_lose_nothing_and_say_nothing(tmp_path, capfd, monkeypatch):
    with running_cluster(tmp_path, workers=3) as cluster, connected(cluster.address) as executor:
        first, second, only_holder = cluster.workers
        fatal = tasks.in_large_array(tasks.Fatal(first.pid))
        assert in_order(executor, [partial(len, fatal)] * 6) == [len(fatal)] * 6
        assert np.array_equal(in_order(executor, [partial(tasks.die_on, second.pid, MATRIX)] * 6), [MATRIX] * 6)
        assert first.wait(60) == second.wait(60) == -9
        only_holder.kill()
        [late] = cluster.add_workers(1)
        assert in_order(executor, [partial(np.max, MATRIX)]) == [MATRIX.max()]

        monkeypatch.setattr(remote, "ABANDON_SECONDS", 0.5)
        with pytest.raises(Fault, match="every worker"):
            in_order(executor, [partial(tasks.die_on, late.pid, MATRIX)])
        monkeypatch.undo()
        threading.Timer(0.1, cluster.scheduler.kill).start()
        with pytest.raises(Fault, match="lost the scheduler"):
            in_order(executor, [partial(len, MATRIX)])
        with pytest.raises(Fault, match="lost the scheduler"):
            in_order(executor, [partial(len, MATRIX.copy())])
    assert capfd.readouterr().err == ""


def test_missing_and_unlike_workers_are_refused(tmp_path, monkeypatch):
    def refusal():
        with pytest.raises(InputError) as caught, connected(cluster.address):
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
    with pytest.raises(InputError, match=f"numpy {np.__version__}, but"), connected(shared_cluster.address):
        pass


def test_another_dask_is_refused_with_both_versions(shared_cluster, monkeypatch):
    message = f"the scheduler has Dask {pytest.importorskip('distributed').__version__}, but this machine has 2020.1.0"
    monkeypatch.setattr("distributed.__version__", "2020.1.0")
    with pytest.raises(InputError, match=message), connected(shared_cluster.address):
        pass


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{closed}", "127.0.0.1:{silent}", "odd://127.0.0.1:{closed}", " "])
def test_an_unreachable_scheduler_is_bad_input(address, monkeypatch, capfd):
    pytest.importorskip("distributed")
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        address = address.format(closed=closed.getsockname()[1], silent=silent.getsockname()[1])
        with pytest.raises(InputError, match="scheduler"), connected(address):
            pass
    assert capfd.readouterr().err == ""


def test_categories_and_rivals_give_the_same_files_anywhere(shared_cluster, tmp_path):
    rng = np.random.default_rng(0)
    rows = [f"{a},{'pqr'[b]},{'st'[c]},{(a // 4 + b + c) % 3}" for a, b, c in rng.integers(0, (9, 3, 2), (120, 3))]
    (tmp_path / "rows.csv").write_text("\n".join(["a,b,c,y", *rows]))
    threat = {"from": [0, 1], "to": 2, "reach": 1}
    spec = {"dataset": tmp_path / "rows.csv", "model": "mlp", "norm": "l0", "epsilon": [1, 2], "threat": threat}
    local, remote_run = (
        advcli.run(spec, out=tmp_path / name, cache=False, save_examples=True, **options)
        for name, options in (("local", {"jobs": 1}), ("remote", {"scheduler": shared_cluster.address}))
    )
    assert contents(local.folder) == contents(remote_run.folder) and local.accuracy(2) < local.accuracy(0)
