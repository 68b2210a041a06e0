import hashlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import lr

import advcli
from advcli import results
from advcli.digests import digest
from advcli.runner.cache import LIBRARIES, Cache, cache_key, code_fingerprint, file_digest, versions


def python(code, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.PIPE, **options)


def entries(folder):
    return sorted(folder.rglob("*.entry"))


def test_a_value_comes_back(tmp_path):
    cache = Cache(tmp_path / "new")
    cache.put(cache_key("a"), lr(1, 2))
    assert np.array_equal(cache.get(cache_key("a")).layers[0].weight, [[0, 1], [0, 2]])
    assert cache.get(cache_key("b")) is None


@pytest.mark.parametrize("function", [os.mkdir, results.describe, subprocess.Popen])
def test_an_entry_that_names_anything_but_plain_values_is_a_miss(tmp_path, function):
    Cache(tmp_path).put("key", [function])
    assert entries(tmp_path) and Cache(tmp_path).get("key") is None


def test_digests(tmp_path):
    assert len({digest("ab", "c"), digest("a", "bc"), digest("abc"), digest("abc", ""), digest("\udcff")}) == 5
    (tmp_path / "file").write_bytes(b"abc")
    assert file_digest(tmp_path / "file") == hashlib.sha256(b"abc").hexdigest()


def test_versions_are_the_installed_ones():
    assert [versions()[name] for name in LIBRARIES] == [importlib.metadata.version(name) for name in LIBRARIES]


def test_a_key_follows_code_templates_and_libraries_but_not_their_place(tmp_path):
    def key(folder):
        code = "from advcli.runner.cache import cache_key; print(cache_key('a'))"
        return python(code, cwd=folder).communicate()[0]

    shutil.copytree(Path(advcli.__file__).parent, tmp_path / "one/advcli")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    keys = [key(tmp_path / "one")]
    assert key(tmp_path / "two") == keys[0] != b""
    for name in ("advcli/errors.py", "advcli/report/extra.html", "numpy-9.9.dist-info"):
        with (tmp_path / "one" / name).open("a") as file:
            file.write("\n")
        keys.append(key(tmp_path / "one"))
    assert len(set(keys)) == 4


def test_a_clone_with_windows_line_ends_has_the_same_fingerprint(tmp_path):
    shutil.copytree(Path(advcli.__file__).parent, tmp_path / "advcli")
    for path in (tmp_path / "advcli").rglob("*"):
        if path.suffix in (".py", ".html", ".css"):
            path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8", newline="\r\n")
    code = "from advcli.runner import cache; print(cache.__file__, cache.code_fingerprint(), sep='\\n')"
    place, fingerprint = python(code, cwd=tmp_path, text=True).communicate()[0].splitlines()
    assert Path(place).is_relative_to(tmp_path.resolve())
    assert fingerprint == code_fingerprint()


def test_storage_loads_without_the_numerics():
    code = """
import sys
from advcli.runner import cache
from advcli.store import compare, merge, publish, write_csv
cache.cache_key()
print(*sys.modules)
"""
    loaded = set(python(code, text=True).communicate()[0].split())
    assert "advcli.store.folder" in loaded
    assert not loaded & {"numpy", "yaml", "pydantic", "filelock", "importlib.metadata"}


def test_any_damage_is_a_miss(tmp_path):
    cache = Cache(tmp_path)
    cache.put("key", b"some data")
    [path] = entries(tmp_path)
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert cache.get("key") is None
    cache.put("other", b"other data")
    next(other for other in entries(tmp_path) if other != path).replace(path)
    assert cache.get("key") is None
    cache.put("key", b"mended")
    assert cache.get("key") == b"mended"


def test_an_unusable_or_full_cache_is_only_a_miss(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file")
    cache.put("key", b"data")
    assert (cache.get("key"), cache.size()) == (None, 0)
    code = """
import pathlib, resource, sys
from advcli.runner.cache import Cache
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
cache = Cache(pathlib.Path(sys.argv[1]))
cache.put("key", bytes(5000))
print(cache.get("key"), cache.size())
"""
    assert python(code, tmp_path / "full").communicate()[0] == b"None 0\n"


def test_the_least_recently_used_go_first(tmp_path):
    cache = Cache(tmp_path, limit=400_000)
    for number in range(150):
        for path in entries(tmp_path):  # A second passes.
            os.utime(path, (path.stat().st_mtime - 1,) * 2)
        cache.put(str(number), bytes(8000))
        assert cache.get("0") is not None
        assert cache.size() <= cache.limit
    kept = [number for number in range(1, 150) if cache.get(str(number))]
    assert kept == list(range(kept[0], 150))
    assert len(kept) > 40


def test_clear_deletes_only_entries(tmp_path):
    cache = Cache(tmp_path)
    cache.put("key", bytes(100))
    others = [tmp_path / name for name in ("notes.txt", "entries/mine.entry", "data/mnist.gz")]
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert cache.size() == entries(tmp_path)[0].stat().st_size > 100
    cache.clear()
    assert (cache.get("key"), cache.size()) == (None, 0)
    assert all(path.read_text() == "mine" for path in others)


@pytest.mark.parametrize("killed", [0, 4])
def test_eight_processes_share_a_cache(tmp_path, killed):
    code = """
import pathlib, sys
from advcli.runner.cache import Cache
cache, hits = Cache(pathlib.Path(sys.argv[1]), limit=1_000_000), 0
print(flush=True)
for turn in range(int(sys.argv[2])):
    data = bytes([turn % 30]) * 50_000
    cache.put(str(turn % 30), data)
    found = cache.get(str(turn % 30))
    assert found in (None, data)
    hits += found == data
assert hits
"""
    processes = [python(code, tmp_path, 10**6 if number < killed else 60) for number in range(8)]
    for process in processes[:killed]:
        process.stdout.readline()
        process.kill()
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [-9] * killed + [0] * (8 - killed)
    assert all(Cache(tmp_path).get(str(number)) in (None, bytes([number]) * 50_000) for number in range(30))
