"""A real Dask scheduler and workers on loopback. Import the `cluster` fixture, or use `running_cluster`."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Cluster:
    """`address` is for --scheduler. `scheduler` and `workers` are processes, each in an empty folder of its own."""

    def __init__(self, folder):
        self.folder, self.processes, self.workers = folder.resolve(), [], []

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count, path=None):
        """Start workers, and wait until they have joined. `path` comes first where they look for modules."""
        options = (self.address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        started = [self._start("worker", *options, path=path) for _ in range(count)]
        wait_for(lambda: all("Registered to" in worker.log.read_text() for worker in started))
        self.workers += started
        return started

    def _start(self, *arguments, path=None):
        home = self.folder / str(len(self.processes))
        home.mkdir()
        folders = (path, Path(__file__).parent, os.environ.get("PYTHONPATH"))
        search = os.pathsep.join(str(folder) for folder in folders if folder)
        environment = os.environ | {"PYTHONPATH": search, "ADVCLI_CACHE": str(home), "ADVCLI_DATA": str(home)}
        with (home / "log").open("w") as log:
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
        process.log = home / "log"
        self.processes.append(process)
        return process


@contextmanager
def running_cluster(folder, workers=2):
    pytest.importorskip("distributed")
    started = Cluster(folder)
    try:
        started.start_scheduler()
        started.add_workers(workers)
        yield started
    finally:
        for process in started.processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started
