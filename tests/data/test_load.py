"""Built-in sets, splits, .npz files and data in memory."""

import gzip
import hashlib
import os
import subprocess
import sys
import threading
import zipfile
from decimal import Decimal
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import datasets

from advcli.data.dataset import find_class, find_column, fold
from advcli.data.load import load_dataset
from advcli.data.sources import mnist
from advcli.data.sources.in_memory import from_memory
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec


def load(*, training=True, loaded=False, **keys):
    return load_dataset(DatasetSpec(**keys), needs_training=training, loaded_model=loaded)


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return save


@pytest.mark.parametrize(
    "group",
    [("1", "1.0", " +1", "1e0"), ("New York", "new  york "), (">50K", ">50k."), ("é", "e\u0301"), ("0", "-0.0")],
)
def test_spellings_of_one_name_fold_alike(group):
    assert len({fold(each) for each in group}) == 1


def test_different_names_stay_apart():
    names = ["1", "10", "-1", "0.1", "9007199254740992", "9007199254740993", "x2", "x²", ".", ""]
    assert len({fold(name) for name in names}) == len(names)


def test_columns_are_found_by_name_or_position():
    columns = ("Age", "income", "0")
    assert [find_column(columns, each) for each in (" age", 1, -1, "0", "1")] == [0, 1, 2, 2, 1]
    with pytest.raises(InputError, match="did you mean `income`"):
        find_column(columns, "incme")
    with pytest.raises(InputError, match="from 0 to 2"):
        find_column(columns, 3)


@pytest.mark.parametrize("name", ["digits", "iris", "wine", "breast_cancer"])
def test_built_in_sets_equal_scikit_learns(name):
    ours, theirs = load(name=name, test="all", training=False), getattr(datasets, f"load_{name}")()
    np.testing.assert_array_equal(ours.x_test, theirs.data / (16 if name == "digits" else 1))
    np.testing.assert_array_equal(ours.y_test, theirs.target)
    assert ours.columns == tuple(theirs.feature_names)
    assert ours.classes == tuple(map(str, theirs.target_names))
    assert len(ours.x_train) == 0


def test_moons_are_scikit_learns_arcs_with_noise():
    ours, (x, y) = load(name="moons", test="all"), datasets.make_moons(1000, shuffle=False)
    np.testing.assert_array_equal(ours.y_test, y)
    assert np.std(ours.x_test - x) == pytest.approx(0.15, abs=0.01)
    assert "same rows" in ours.notices[0]


def test_loading_imports_no_heavy_library():
    code = (
        "import sys; from advcli.data.load import load_dataset, DatasetSpec; load_dataset(DatasetSpec(name='digits'));"
        "sys.exit(bool({'sklearn', 'pandas', 'pyarrow', 'scipy', 'pooch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_built_in_class_goes_by_name_or_number():
    dataset = load(name="iris", classes=("2", "Versicolor"))
    assert dataset.classes == ("versicolor", "virginica")
    assert [find_class(dataset, label) for label in ("1", "2", "0")] == [0, 1, None]
    assert len(dataset.y_train) + len(dataset.y_test) == 100
    with pytest.raises(InputError, match="`rose`"):
        load(name="iris", classes=("rose", "setosa"))


def test_a_split_is_a_stratified_partition(npz):
    y = np.repeat([0, 1, 2, 3], [280, 80, 39, 1])
    path = npz(x=np.column_stack([np.arange(400), y]), y=y)
    dataset = load(path=path)
    assert np.bincount(dataset.y_test, minlength=4).tolist() == [70, 20, 10, 0]
    assert sorted([*dataset.x_train[:, 0], *dataset.x_test[:, 0]]) == list(range(400))
    np.testing.assert_array_equal(dataset.x_train[:, 1], dataset.y_train)
    assert "only one row" in dataset.notices[0]
    assert set(load(path=path, split_seed=1).x_test[:, 0]) != set(dataset.x_test[:, 0])
    for test in (None, "all"):
        assert np.bincount(load(path=path, test=test, limit=10).y_test).tolist() == [7, 2, 1]


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("no", "yes"), (9.0, 10.0), (False, True), (b"a", b"b")])
def test_the_labels_names_change_nothing(npz, labels):
    x, y = np.arange(80.0).reshape(40, 2), np.arange(40) % 3 % 2
    plain, named = load(path=npz(x=x, y=y)), load(path=npz(x=x, y=np.array(labels)[y]))
    np.testing.assert_array_equal(named.x_test, plain.x_test)
    np.testing.assert_array_equal(named.y_test, plain.y_test)


def test_a_given_test_set_is_cut_at_its_first_rows(npz):
    x, y = np.arange(120, dtype=np.uint8).reshape(10, 3, 4), np.arange(10) % 2
    path = npz(x_train=x[:6], y_train=y[:6], x_test=x[6:], y_test=y[6:])
    dataset = load(path=path, limit=2, loaded=True)
    assert (dataset.image_shape, dataset.bytes_valued, dataset.x_test.dtype) == ((3, 4), True, np.float32)
    np.testing.assert_array_equal(dataset.x_test, x[6:8].reshape(2, 12))
    with pytest.raises(InputError, match="of their own"):
        load(path=path, test=0.5)


def test_a_loaded_model_needs_to_be_told_its_test_rows(npz):
    with pytest.raises(InputError, match="may have seen any row"):
        load(name="iris", training=False, loaded=True)
    path = npz(x_test=np.eye(4), y_test=[0, 1, 0, 1])
    assert load(path=path, training=False, loaded=True).x_train.shape == (0, 4)
    with pytest.raises(InputError, match="none to train on"):
        load(path=path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.array([{}, {}]), "y": [0, 1]}, "Python objects"),
        ({"a": [1]}, "holds `a`"),
        ({"x": np.eye(3), "y": [0, 1]}, "3 rows"),
        ({"x": [[1], [np.inf]], "y": [0, 1]}, "infinite"),
        ({"x": np.eye(2), "y": [0, np.nan]}, "no label"),
        ({"x": np.eye(30), "y": np.linspace(0, 1, 30)}, "continuous"),
        ({"x_train": np.eye(2), "y_train": [0, 1], "x_test": np.eye(3), "y_test": [0, 1, 0]}, "shape"),
        ({"x_train": np.eye(2), "y_train": [0, 1], "x_test": np.eye(2), "y_test": [0, 2]}, "no training row has: `2`"),
    ],
)
def test_a_bad_npz_says_why(npz, arrays, message):
    with pytest.raises(InputError, match=message):
        load(path=npz(**arrays))


def test_an_array_too_large_for_memory_is_refused_from_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        for name in ("x.npy", "y.npy"):
            with archive.open(name, "w") as member:
                np.lib.format.write_array_header_1_0(
                    member, {"descr": "<f4", "fortran_order": False, "shape": (10**14,)}
                )
    with pytest.raises(InputError, match="once unpacked"):
        load(path=tmp_path / "huge.npz")


def test_an_array_in_memory_keeps_its_values_and_is_not_written_to():
    x = np.array([[0.1, np.nan], [1e6 + 0.01, 2]])
    x.flags.writeable = False
    dataset = from_memory(x, [[0, 1], [1, 0]])
    np.testing.assert_array_equal(dataset.x_test, x)
    assert (dataset.kind, dataset.y_test.tolist(), len(dataset.x_train)) == ("array", [1, 0], 0)
    assert from_memory([[1, "a"], [None, "b"]], ["10", "9"]).classes == ("9", "10")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_keep_names_gaps_and_categories(library):
    cells = {"n": [1, None, 3], "town": ["b", "a", None], "flag": [True, False, None], "code": ["2", "1", "2"]}
    if library == "pandas":
        frame = pd.DataFrame(cells, index=[7, 5, 6]).astype({"n": "Int64", "code": "category"})
        y = pd.Series(["yes", "no", "yes"], dtype="category")
    else:
        frame, y = pl.DataFrame(cells).cast({"code": pl.Categorical}), pl.Series(["yes", "no", "yes"])
    dataset = from_memory(frame, y)
    assert (dataset.kind, dataset.columns, dataset.classes) == ("table", tuple(cells), ("no", "yes"))
    assert dataset.categories == {1: ("a", "b"), 3: ("1", "2")}
    np.testing.assert_array_equal(dataset.x_test, [[1, 1, 1, 1], [np.nan, 0, 0, 0], [3, np.nan, np.nan, 1]])
    assert from_memory(frame["n"], y).columns == ("n",)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder with a tiny MNIST, served on loopback in place of the real address."""
    served = tmp_path / "served" / "mnist"
    served.mkdir(parents=True)
    contents = [bytes(16) + b"\x33" * 784 * 10, bytes(8) + bytes(range(10))] * 2
    for name, data in zip(mnist.FILES, contents, strict=True):
        (served / f"{name}.gz").write_bytes(gzip.compress(data))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    checksums = tuple(hashlib.md5(data).hexdigest() for data in contents)
    source = mnist.ImageSet(f"http://127.0.0.1:{server.server_port}/", tuple("0123456789"), checksums)
    monkeypatch.setitem(mnist.SOURCES, "mnist", source)
    monkeypatch.setenv("ADVCLI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("ADVCLI_DATA", raising=False)
    yield served
    server.shutdown()
    server.server_close()


def test_mnist_is_downloaded_once(mirror):
    assert (load(name="mnist").x_test == np.float32(0.2)).all()
    for file in mirror.iterdir():
        file.unlink()
    assert load(name="mnist").y_train.tolist() == list(range(10))


def test_the_data_folder_comes_before_a_download(mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("ADVCLI_DATA", str(mirror.parent))
    assert load(name="mnist").image_shape == (28, 28)
    assert not (tmp_path / "cache").exists()


def test_a_wrong_download_is_refused_and_not_kept(mirror, tmp_path):
    (mirror / f"{mnist.FILES[0]}.gz").write_bytes(gzip.compress(b"other"))
    with pytest.raises(InputError, match="checksum"):
        load(name="mnist")
    assert not list((tmp_path / "cache").rglob("*.gz"))


def test_a_failed_download_says_which_files_go_where(mirror, tmp_path):
    (mirror / f"{mnist.FILES[0]}.gz").unlink()
    with pytest.raises(InputError) as error:
        load(name="mnist")
    assert all(part in str(error.value) for part in (*mnist.FILES, str(tmp_path / "cache" / "data" / "mnist")))


@pytest.mark.parametrize(
    ("name", "first", "mean"), [("mnist", [7, 2, 1], 0.1307), ("fashion_mnist", [9, 2, 1], 0.2860)]
)
def test_the_real_image_sets_have_their_published_values(name, first, mean):
    folder = Path(os.environ.get("ADVCLI_DATA", "absent")) / name
    if not all(any(folder.glob(f"{file}*")) for file in mnist.FILES):
        pytest.skip(f"$ADVCLI_DATA/{name} is absent")
    dataset = load(name=name, limit=3)
    assert (dataset.x_train.shape, dataset.x_train.dtype, dataset.y_test.tolist()) == ((60_000, 784), np.float32, first)
    assert dataset.x_train.mean() == pytest.approx(mean, abs=1e-4)


def test_first_rows_that_are_unlike_the_rest_are_refused(npz):
    for shares, limit in (((0.4, 0.6), 1000), ((0.4, 0.6), 20), ((0.99, 0.01), 1500), ((0.1,) * 10, 300)):
        y = np.repeat(np.arange(len(shares)), np.multiply(shares, 2300).astype(int))
        with pytest.raises(InputError, match="unlike the rest"):
            load(path=npz(x_test=y[:, None], y_test=y), limit=limit, training=False)
        for seed in range(20):
            shuffled = np.random.default_rng(seed).permutation(y)
            assert len(load(path=npz(x_test=y[:, None], y_test=shuffled), limit=limit, training=False).y_test) == limit


@pytest.mark.parametrize("limit", [300, 1000, 2000])
def test_the_first_rows_of_mnist_are_accepted(limit):
    if not (Path(os.environ.get("ADVCLI_DATA", "absent")) / "mnist").exists():
        pytest.skip("$ADVCLI_DATA/mnist is absent")
    assert len(load(name="mnist", limit=limit).y_test) == limit


def test_plain_arrays_do_without_arrow():
    code = (
        "import sys; from advcli.data.sources.in_memory import from_memory;"
        "from_memory([[1, 2.5], [3, 4]], ['a', 'b']); sys.exit('pyarrow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_labels_in_memory_stay_as_their_owner_spelt_them():
    assert from_memory(np.eye(4), ["a", "A", "1.1", "1.10"]).classes == ("1.1", "1.10", "A", "a")


def test_objects_that_are_numbers_can_move():
    cells = {"mixed": [True, 2.5, None], "exact": [Decimal("0.70"), None, Decimal(62)], "text": ["1", 2, ""]}
    frame = pd.DataFrame(cells).assign(sparse=pd.arrays.SparseArray([0.0, 1, 0]), huge=[2**70, 1, 2], none=None)
    dataset = from_memory(frame, [0, 1, 0])
    assert dataset.categories == {2: ("", "1", "2")}
    expected = [[1, 0.7, 1, 0, 2.0**70, np.nan], [2.5, np.nan, 2, 1, 1, np.nan], [np.nan, 62, 0, 0, 2, np.nan]]
    np.testing.assert_array_equal(dataset.x_test, expected)
