"""Nothing is lost, and the bytes are the same, whatever happens to the process and wherever the work is done."""

import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from cluster import running_cluster, wait_for
from command import cache_entries, command, contents, finish, in_own_folder, posix_only, started, write_spec  # noqa: F401

import advcli

pytestmark = posix_only

# Market split (Cornuéjols and Dawande, 1999) keeps HiGHS in one call for hours, as a hard row may for minutes.
ENDLESS_SOLVER = """
import advcli.certify
advcli.certify.PROOFS["exact"] = ("bounds", "mixed-integer")
import pathlib, numpy as np, scipy.optimize as optimize
def endless(*arguments, milp=optimize.milp, **options):
    a = np.random.default_rng(0).integers(0, 100, (7, 60))
    split = optimize.LinearConstraint(a, a.sum(axis=1) // 2, a.sum(axis=1) // 2)
    __import__("threading").Timer(0.2, pathlib.Path("solving").touch).start()
    milp(np.zeros(60), integrality=1, bounds=(0, 1), constraints=split)
optimize.milp = endless
"""
DIE_AT_RENAME = """
import os, sys
sys.addaudithook(lambda event, paths: event == "os.rename" and {!r} in str(paths) and os.kill(os.getpid(), 9))
"""


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


def test_the_bytes_depend_on_neither_jobs_nor_the_cache():
    """The wide network is trained in two shards, which run on two threads when a core is free."""
    keys = {"dataset": {"name": "digits", "limit": 24}, "alpha": 0.5, "attack": ["noise", {"kind": "pgd", "steps": 5}]}
    wide = {"kind": "mlp", "hidden": [512, 512]}
    write_spec(model=wide, epsilon=[0.02, 0.1], train={"epochs": 1, "epsilon": 0.05}, **keys)
    command("run", "tiny.yaml", "--jobs", 1, "--no-cache", "--save-examples", "--out", "one")
    assert not cache_entries()
    command("run", "tiny.yaml", "--jobs", 3, "--save-examples", "--out", "three")
    assert contents("three") == contents("one")

    entries = sorted(cache_entries(), key=lambda path: path.stat().st_size)
    for path in (*entries[:-2:2], entries[-1]):  # Some tasks and the whole run go. The model stays.
        path.unlink()
    command("run", "tiny.yaml", "--jobs", 2, "--save-examples", "--out", "two")
    assert contents("two") == contents("one")


def test_ctrl_c_in_training_keeps_the_earlier_results():
    advcli.run(write_spec())
    earlier, entries = contents("results"), cache_entries()
    write_spec(model=["logistic", "mlp"], train={"epochs": 100_000})
    with started("run", "tiny.yaml", "--jobs", 2) as process:
        wait_for(lambda: cache_entries() > entries)
        process.send_signal(signal.SIGINT)
        assert finish(process, 130) == ("", "")
    assert contents("results") == earlier


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_does_not_wait_for_the_solver(jobs):
    keys = {"dataset": {"name": "digits", "limit": 40}, "epsilon": [0.05, 0.1, 0.2], "attack": "noise"}
    write_spec(certify="exact", train={"epochs": 5}, **keys)
    with started("run", "tiny.yaml", "--jobs", jobs, "--json", before=ENDLESS_SOLVER) as process:
        wait_for(Path("solving").exists)
        process.send_signal(signal.SIGINT)
        assert finish(process, 130) == ("", "")
    assert not Path("results").exists()


def test_a_killed_run_leaves_whole_results_and_resumes():
    advcli.run(write_spec(), out="out", cache=False)
    write_spec(seed=list(range(6)))
    advcli.run("tiny.yaml", out="new", cache=False)
    old, new, run = contents("out"), contents("new"), ("run", "tiny.yaml", "--out", "out", "--jobs", 1)
    for count in (1, 9):  # In training, and in the attacks.
        with started(*run) as process:
            wait_for(lambda count=count: len(cache_entries()) >= count)
            process.kill()
            finish(process, -signal.SIGKILL)
        assert contents("out") == old
    finished = {path: path.stat().st_ino for path in cache_entries()}
    for path, left in [("out/.advcli-switch", old), ("out/results.md", old), ("new/results.md", new)]:  # In writing.
        command(*run, before=DIE_AT_RENAME.format(path), code=-signal.SIGKILL)
        assert visible("out") == left
    command(*run)
    assert contents("out") == new and not list(Path().glob(".advcli*"))
    assert {path: path.stat().st_ino for path in finished} == finished  # None was made again.


def test_a_full_disk_is_exit_3_and_loses_nothing():
    advcli.run(write_spec())
    earlier = contents("results")
    write_spec(seed=1)
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    _, err = command("run", "tiny.yaml", before=full, code=3)
    assert err.startswith("error: could not write results/tiny") and contents("results") == earlier


def test_eight_runs_at_once_share_a_cache_and_folders():
    write_spec()
    with ExitStack() as stack:
        runs = [("--set", f"seed={at % 2}", *(("--out", "results/both") if at < 4 else ())) for at in range(8)]
        for process in [stack.enter_context(started("run", "tiny.yaml", *each)) for each in runs]:
            finish(process)
    assert sorted(path.name for path in Path("results").iterdir()) == ["both", "tiny_seed=0", "tiny_seed=1"]
    alone = [
        contents(advcli.run("tiny.yaml", overrides=f"seed={at}", out=f"{at}", cache=False).folder) for at in (0, 1)
    ]
    assert [contents(f"results/tiny_seed={at}") for at in (0, 1)] == alone and contents("results/both") in alone


def test_a_cluster_that_loses_a_worker_gives_the_local_bytes(tmp_path_factory):
    train = {"epochs": 30, "epsilon": 0.2}
    write_spec(model=["logistic", "mlp"], alpha=[1, 0.5], seed=[0, 1, 2], train=train, attack=["pgd", "auto"])
    advcli.run("tiny.yaml", out="local", cache=False)
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        with started("run", "tiny.yaml", "--out", "remote", "--scheduler", cluster.address, "-q") as process:
            wait_for(lambda: cache_entries() or process.poll() is not None)
            cluster.workers[0].kill()
            by_then = len(cache_entries())
            assert finish(process) == ("", "")
        assert by_then < len(cache_entries()) / 2
    assert contents("remote") == contents("local")


def test_an_unreachable_scheduler_is_bad_input_even_if_the_run_is_cached():
    pytest.importorskip("distributed")
    advcli.run(write_spec())
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address, impatient = (
            f"127.0.0.1:{ours.getsockname()[1]}",
            "import advcli.runner.cluster as c; c.CONNECT_SECONDS = 0.2",
        )
        _, err = command("run", "tiny.yaml", "--scheduler", address, before=impatient, code=2)
    assert f"{address}: cannot reach a Dask scheduler" in err and "Traceback" not in err
