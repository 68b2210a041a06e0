"""advcli as a process, in the test's own folder."""

import csv
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

TINY = {
    "dataset": "iris",
    "model": {"kind": "mlp", "hidden": [8]},
    "epsilon": [0.2, 0.5],
    "train": {"epochs": 30, "learning_rate": 0.03},
}
PASSING, FAILING = {"epsilon": 0.2, "min": 0.3}, {"epsilon": 0.5, "min": 1}

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits or terminals")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"COLUMNS": "80", "TERM": "xterm", "PYTHONUTF8": "1"}.items():
        monkeypatch.setenv(name, value)


def write_spec(path="tiny.yaml", **keys):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(yaml.safe_dump(TINY | keys), encoding="utf-8")
    return path


@contextmanager
def started(*arguments, before="", **options):
    """`before` is Python that runs in the process first."""
    program = ["-c", f"{before}\nfrom advcli.cli import main\nmain()"] if before else ["-m", "advcli"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
    with subprocess.Popen([sys.executable, *program, *map(str, arguments)], encoding="utf-8", **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, code=0, text=None):
    """Stdout and stderr, once the process has ended with `code`. The timeout only turns a hang into a failure."""
    out, err = process.communicate(text, timeout=180)
    assert process.returncode == code, err
    return out, err


def command(*arguments, code=0, text=None, **options):
    with started(*arguments, **options) as process:
        return finish(process, code, text)


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    """All that a result folder holds, but the times."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != "timings.json")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def cache_entries():
    return set(Path(os.environ["ADVCLI_CACHE"]).glob("entries/*.entry"))
