"""From the spec's `dataset` to rows that are split and ready."""

import re
from dataclasses import replace
from pathlib import Path

from advcli.data.checks import check_default_label, check_labels, check_trainable, idle_columns
from advcli.data.dataset import Dataset, find_column
from advcli.data.files import READABLE_FORMATS
from advcli.data.join import join
from advcli.data.select import drop_columns, keep_classes
from advcli.data.sources.builtin import load_builtin
from advcli.data.sources.npz import read_npz
from advcli.data.split import limited, pooled, split
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

TEST_SHARE = 0.25
TABLE_KEYS = ("label", "header", "skip", "delimiter", "decimal", "sheet", "text", "missing")
UNREAD = re.compile(r"\.(jsonl?|xls|ods|npy|pkl|pickle|feather|h5|mat|zst|tar)")


def load_dataset(
    spec: DatasetSpec, *, needs_training: bool = True, loaded_model: bool = False, jobs: int | None = None
) -> Dataset:
    """`needs_training` says that the run trains a model, and `loaded_model` that it reads one from a file."""
    dataset, has_test = _read(spec, jobs)
    if spec.label is None and dataset.label is not None:
        check_default_label(dataset)
    dataset = keep_classes(dataset, spec.classes)
    check_labels(dataset, training=needs_training, chosen=spec.classes is not None)
    if dataset.label is not None:
        dataset = _without_idle_columns(dataset, spec, loaded_model)
    dataset = _divide(dataset, spec, has_test, needs_training, loaded_model)
    if needs_training:
        check_trainable(dataset)
    # A split's test rows are in a stratified order already, and a given test set is cut where published counts cut it.
    return limited(dataset, spec.limit, spec.split_seed if spec.test == "all" and not has_test else None)


def read_file(
    path: Path, spec: DatasetSpec, training: Dataset | None = None, jobs: int | None = None
) -> tuple[Dataset, bool]:
    """A file's rows, and whether it calls any of them test rows. A test file is matched to the `training` data."""
    suffix = path.suffix.lower()
    if UNREAD.fullmatch(suffix):
        raise InputError(f"{suffix} files cannot be read", str(path), READABLE_FORMATS)
    if suffix == ".npz":
        return read_npz(path)
    from advcli.data.tables.read import read_table  # It imports pyarrow, which arrays do without.

    return read_table(path, spec, training, jobs), False


def _read(spec: DatasetSpec, jobs: int | None) -> tuple[Dataset, bool]:
    if spec.path is None:
        dataset = load_builtin(spec.name or "")
        has_test = bool(len(dataset.y_train))
    else:
        dataset, has_test = read_file(spec.path, spec, jobs=jobs)
    is_table = dataset.label is not None
    if not is_table and (keys := [key for key in TABLE_KEYS if getattr(spec, key) not in (None, ())]):
        raise InputError(f"`dataset.{keys[0]}` applies only to a table in a file", dataset.name, "remove the key")
    if spec.test not in (None, "all") and len(dataset.y_train):
        tip = "remove `dataset.test`; `dataset.limit` evaluates fewer rows"
        raise InputError("these data have a test set of their own", dataset.name, tip)
    if isinstance(spec.test, Path):
        test, _ = read_file(spec.test, spec, dataset if is_table else None, jobs)
        if dataset.named and test.named and not is_table:
            places = [find_column(test.columns, name, str(spec.test)) for name in dataset.columns]
            test = replace(test, x_test=test.x_test[:, places])
        dataset, has_test = join(dataset, test, str(spec.test)), True
    if not is_table and spec.drop:
        dropped = {find_column(dataset.columns, column, "dataset.drop") for column in spec.drop}
        dataset = replace(drop_columns(dataset, dropped), image_shape=None)
    return dataset, has_test


def _without_idle_columns(dataset: Dataset, spec: DatasetSpec, loaded_model: bool) -> Dataset:
    spared = {dataset.file_columns[find_column(dataset.file_columns, column)] for column in spec.text}
    idle = idle_columns(dataset, spared)
    # A loaded model may read any column, so it gets them all.
    outcome = "`dataset.drop` would leave it out" if loaded_model else "it is left out"
    dataset = dataset.noting(*(f"`{dataset.columns[place]}` {reason}; {outcome}" for place, reason in idle.items()))
    return dataset if loaded_model else drop_columns(dataset, idle)


def _divide(dataset: Dataset, spec: DatasetSpec, has_test: bool, needs_training: bool, loaded_model: bool) -> Dataset:
    if spec.test == "all":
        dataset = pooled(dataset)
        if not needs_training:
            return dataset
        notice = "`test: all` trains and tests on the same rows, so accuracy is higher than it would be on new ones"
        return replace(dataset, x_train=dataset.x_test, y_train=dataset.y_test).noting(notice)
    if isinstance(spec.test, float):
        dataset = split(dataset, spec.test, spec.split_seed)
        notice = "the loaded model may have been trained on these test rows, which would flatter it"
        return dataset.noting(notice) if loaded_model and not has_test else dataset
    if has_test:
        if needs_training and not len(dataset.y_train):
            tip = "add `x_train` and `y_train`, or split these rows with `dataset.test: 0.25`"
            raise InputError("there are only test rows, and none to train on", dataset.name, tip)
        return dataset
    if loaded_model:
        tip = "set `dataset.test` to `all` if the model has seen none of these rows, or to the file of its test rows"
        raise InputError("a loaded model may have seen any row, so the spec must say which to test", dataset.name, tip)
    return split(dataset, TEST_SHARE, spec.split_seed)
