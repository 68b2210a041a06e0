"""From the spec's `dataset` to rows that are split and ready."""

from advcli.data.builtin import load_builtin
from advcli.data.dataset import Dataset
from advcli.data.select import keep_classes
from advcli.data.split import limited, split
from advcli.spec.schema import DatasetSpec


def load_dataset(spec: DatasetSpec, *, needs_training: bool = True, loaded_model: bool = False) -> Dataset:
    dataset = keep_classes(load_builtin(spec.name or ""), spec.classes)
    if not len(dataset.y_train):
        dataset = split(dataset, spec.test if isinstance(spec.test, float) else 0.25, spec.split_seed)
    return limited(dataset, spec.limit, None)
