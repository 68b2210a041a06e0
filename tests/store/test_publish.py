import errno
import itertools
import json
import os
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest

from advcli.errors import Fault, InputError
from advcli.store import swap
from advcli.store.publish import FolderTaken, check_writable, default_folder, publish, write_file

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

CHANGES = {"os.rename", "os.link", "os.symlink", "os.remove", "os.mkdir", "os.rmdir", "os.setxattr"}
MINE = {"notes.txt": b"mine", "models/mine.npz": b"mine too"}


def run(tag, size=1):
    files = {name: f"{name}\n{tag}\n".encode() * size for name in ("results.csv", "spec.yaml", f"models/{tag}.npz")}
    return files | {"run.json": json.dumps({"name": tag}).encode(), "timings.json": b'{"total": 1.5}'}


def contents(folder):
    """What a reader finds under the visible names."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path.read_bytes() for name, path in found.items() if not name.startswith(".")}


def published(tmp_path, files):
    publish(tmp_path / "reference", files)
    found = contents(tmp_path / "reference")
    shutil.rmtree(tmp_path / "reference")
    return found


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def is_tidy(folder):
    return not any(path.is_symlink() or path.name.startswith(".") for path in folder.rglob("*"))


def fork(work):
    if pid := os.fork():
        return pid
    code = 1
    try:
        work()
        code = 0
    except Fault:
        code = 3
    except KeyboardInterrupt:
        code = 130
    finally:
        os._exit(code)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def refuse(number):
    raise OSError(number, os.strerror(number))


def publish_until(moment, disaster, folder, files):
    """Publish in another process, which meets the disaster just before its nth change to the disk."""

    def work():
        count = itertools.count()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(lambda event, _: event in CHANGES and next(count) == moment and disaster())
        publish(folder, files)
        if next(count) <= moment:
            os._exit(99)

    return exit_code(fork(work))


DISASTERS = {
    "kill -9": (lambda: os.kill(os.getpid(), signal.SIGKILL), {-9}),
    "ctrl-c": (lambda: signal.raise_signal(signal.SIGINT), {130}),
    "no space": (lambda: refuse(errno.ENOSPC), {0, 3}),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # Slow, and only a power cut could tell.


@pytest.mark.parametrize("earlier", [True, False])
@pytest.mark.parametrize("disaster", DISASTERS)
def test_a_disaster_at_any_moment_leaves_one_whole_run(tmp_path, disaster, earlier):
    strike, codes = DISASTERS[disaster]
    mine = MINE if earlier else {}
    old = published(tmp_path, run("old")) | mine if earlier else {}
    new, last = (published(tmp_path, run(tag)) | mine for tag in ("new", "last"))
    folder, outcomes = tmp_path / "out", []
    for moment in itertools.count(step=4 if earlier and disaster != "kill -9" else 1):
        write(folder, old)
        if (code := publish_until(moment, strike, folder, run("new"))) == 99:
            break
        assert code in codes
        assert contents(folder) in ((old, new) if code else (new,))
        outcomes.append(contents(folder) == new)
        publish(folder, run("last"))
        assert contents(folder) == last
        assert is_tidy(tmp_path)
        shutil.rmtree(folder)
    assert False in outcomes
    assert True in outcomes or not earlier


def test_without_links_runs_never_mix_and_a_whole_one_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "symlink_to", lambda *_, **__: refuse(errno.EPERM))
    old, new = (published(tmp_path, run(tag)) | MINE for tag in ("old", "new"))
    folder = tmp_path / "out"
    for moment in itertools.count():
        write(folder, old)
        if publish_until(moment, DISASTERS["kill -9"][0], folder, run("new")) == 99:
            break
        found = contents(folder)
        assert found.items() <= old.items() or found.items() <= new.items()
        assert found in (old, new) or "run.json" not in found
        check_writable(folder)
        assert contents(folder) in (old, new)
        assert is_tidy(tmp_path)
        shutil.rmtree(folder)
    assert contents(folder) == new


def test_a_full_disk_leaves_the_earlier_results(tmp_path):
    def work():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        publish(tmp_path / "out", run("new", size=1000))

    publish(tmp_path / "out", run("old"))
    before = contents(tmp_path)
    assert exit_code(fork(work)) == 3
    assert contents(tmp_path) == before
    assert is_tidy(tmp_path)


def test_runs_at_once_leave_one_whole_result_in_each_folder(tmp_path):
    def work(folder, tag):
        return lambda: [publish(tmp_path / folder, run(f"{tag}{turn % 2}")) for turn in range(10)]

    pids = [fork(work(folder, tag)) for folder in ("out", "out/inner") for tag in "abcd"]
    assert [exit_code(pid) for pid in pids] == [0] * 8
    whole = [published(tmp_path, run(f"{tag}1")) for tag in "abcd"]
    assert contents(tmp_path / "out/inner") in whole
    assert {name: data for name, data in contents(tmp_path / "out").items() if "inner" not in name} in whole
    assert is_tidy(tmp_path)


@pytest.mark.parametrize("name", [".", "link", "dangling"])
def test_the_working_folder_and_links_stay_what_they_are(tmp_path, monkeypatch, name):
    (tmp_path / "work").mkdir()
    (tmp_path / "real").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    Path("link").symlink_to("../real")
    Path("dangling").symlink_to("../later")
    for tag in ("old", "new"):
        check_writable(Path(name))
        publish(Path(name), run(tag))
    assert contents(Path(name)) == published(tmp_path, run("new"))
    assert Path("link").is_symlink() and Path("dangling").is_symlink()


def test_run_json_does_not_depend_on_the_times(tmp_path):
    assert (
        published(tmp_path, run("a"))["run.json"] == published(tmp_path, run("a") | {"timings.json": b"{}"})["run.json"]
    )


@pytest.mark.parametrize("earlier", [True, False])
@pytest.mark.parametrize("name", ["spec.yaml", "run.json", "timings.json", "results.csv"])
def test_a_users_file_is_never_replaced(tmp_path, name, earlier):
    if earlier:
        publish(tmp_path, run("old"))
    (tmp_path / name).write_text('{"mine": "yes"}')
    before = contents(tmp_path)
    for attempt in (check_writable, lambda folder: publish(folder, run("new"))):
        with pytest.raises(InputError, match=rf"(?s){name}: .*--out"):
            attempt(Path())
    assert contents(tmp_path) == before


def test_stale_files_go_unless_edited(tmp_path):
    publish(tmp_path, run("old") | {"examples/a.npz": b"a", "models/b.npz": b"b"})
    (tmp_path / "models/b.npz").write_bytes(b"edited")
    publish(tmp_path, run("new"))
    assert contents(tmp_path) == published(tmp_path, run("new")) | {"models/b.npz": b"edited"}
    assert not (tmp_path / "examples").exists()


def test_nothing_outside_the_folder_is_touched(tmp_path):
    folder = tmp_path / "out"
    publish(folder, run("old"))
    (folder / "models").rename(tmp_path / "kept")
    (folder / "models").symlink_to("../kept")
    with pytest.raises(InputError, match="a folder of its own"):
        publish(folder, run("new"))
    record = json.loads((folder / "run.json").read_bytes())
    assert "models/old.npz" in record["files"]
    publish(folder, {"run.json": b"{}"})
    assert (tmp_path / "kept/old.npz").exists()
    with pytest.raises(ValueError, match="inside"):
        publish(folder, run("new") | {"../escape": b""})


def test_a_partial_checkout_with_crlf_is_still_ours(tmp_path):
    files = published(tmp_path, run("old"))
    write(tmp_path, {name: files[name].replace(b"\n", b"\r\n") for name in ("run.json", "results.csv")})
    check_writable(tmp_path)
    publish(tmp_path, run("new"))
    assert contents(tmp_path) == published(tmp_path, run("new"))


def test_ignored_files_are_still_ours_after_git_restores_the_committed_ones(tmp_path):
    committed = published(tmp_path, run("old"))
    publish(tmp_path, run("new"))
    if swap.digest_when_written(tmp_path / "spec.yaml") is None:
        pytest.skip("this file system has no extended attributes")
    write(tmp_path, {name: committed[name] for name in ("run.json", "results.csv")})
    publish(tmp_path, run("new"))
    assert contents(tmp_path) == published(tmp_path, run("new"))


def test_a_run_may_not_replace_what_it_reads(tmp_path):
    publish(tmp_path, run("old"))
    check_writable(tmp_path, [Path("spec.yaml"), Path("data.csv")])
    with pytest.raises(InputError, match="reads this file"):
        check_writable(tmp_path, [Path("models/old.npz")])


@pytest.mark.parametrize("name", ["file", "file/below", "loop", "x" * 300])
def test_an_impossible_folder_is_found_before_any_work(name):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match="--out"):
        check_writable(Path(name))


def run_into_default(source, overrides=(), text=""):
    folder, owner = default_folder("exp", overrides, source and Path(source), text)
    publish(folder, run("a"), owner)
    return folder


def test_each_spec_keeps_its_own_folder_in_any_clone(tmp_path, monkeypatch):
    write(tmp_path, {"project/a/exp.yaml": b"", "project/b/exp.yaml": b"", "exp.yaml": b""})
    specs = [("a/exp.yaml",), ("b/exp.yaml",), ("../exp.yaml",), (None, (), "one"), (None, (), "two")]
    monkeypatch.chdir("project")
    folders = [run_into_default(*spec) for spec in specs]
    assert folders[0] == Path("results/exp") == run_into_default(Path("b/../a/exp.yaml").absolute())
    assert len(set(folders)) == 5
    assert not any(tmp_path.name.encode() in data for data in contents(Path()).values())
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "clone"))
    assert [run_into_default(folder / "spec.yaml") for folder in folders] == folders
    assert [run_into_default(*spec) for spec in reversed(specs)] == folders[::-1]
    Path("results/exp/spec.yaml").write_text("edited")
    assert run_into_default("results/exp/spec.yaml") not in folders


def test_a_folder_taken_meanwhile_is_not_replaced():
    (folder, first), (same, second) = (default_folder("exp", (), None, text) for text in "ab")
    publish(folder, run("a"), first)
    with pytest.raises(FolderTaken):
        publish(same, run("b"), second)
    assert default_folder("exp", (), None, "b")[0] != folder
    publish(same, run("b"), second, take_over=True)
    assert (folder / "models/b.npz").exists()


def test_out_may_fill_any_of_a_specs_default_folders():
    taken = []
    with pytest.raises(InputError, match="--out"):
        for _ in range(10):
            folder, _ = default_folder("exp", (), None, "mine")
            assert folder not in taken
            publish(folder, run("a"), "another", take_over=True)
            taken.append(folder)
    assert len(taken) > 2


def test_each_set_of_overrides_has_a_safe_name_of_its_own():
    def name(*overrides):
        folder, _ = default_folder("exp", overrides, None)
        assert folder.parent == Path("results")
        assert len(folder.name.encode()) < 130
        assert not set(folder.name) & set(" \\:*?\"'<>|$[]\n")
        return folder.name

    assert name("seed=1", "alpha=0.5") == name("alpha=0.5", "seed=1") == "exp_alpha=0.5_seed=1"
    assert name("name=exp") == "exp"
    assert name("seed=1", "seed=2") != name("seed=2", "seed=1")
    values = ["8/255", "8-255", "8:255", "../../x", "[1, 2]", "$(x)\n", "é" * 200, "é" * 201, "1.", "1", "\udcff"]
    assert len({name(f"epsilon={value}") for value in values}) == len(values)


def test_write_file_replaces_only_ours(tmp_path):
    def ours(data):
        return data.startswith(b"ours")

    for data in (b"ours 1", b"ours 2"):
        write_file(Path("reports/junit.xml"), data, ours)
    Path("mine.xml").write_bytes(b"mine")
    for name in ("mine.xml", "reports", "mine.xml/below"):
        with pytest.raises(InputError, match="another name"):
            write_file(Path(name), b"ours", ours)

    def too_large():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        write_file(Path("reports/junit.xml"), b"ours" * 100, ours)

    assert exit_code(fork(too_large)) == 3
    assert contents(tmp_path) == {"reports/junit.xml": b"ours 2", "mine.xml": b"mine"}
    assert is_tidy(tmp_path)
