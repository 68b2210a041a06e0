"""Which of a table's columns is the label, which are features, and which are known to hold categories."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from advcli.data.dataset import Dataset, find_column, position_names
from advcli.data.sources.examples import NOTES, has_notes
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec


class NeedsKey(InputError):
    """A table that is read once `value` is listed under the key `dataset.<key>`, as `advcli init` then does."""

    def __init__(self, message: str, where: str, tip: str, key: str, value: str) -> None:
        super().__init__(message, where, tip)
        self.key = key
        self.value = value


@dataclass(frozen=True)
class ColumnRoles:
    """Columns go by their position among `names`. A feature in none of the three sets is typed by its cells."""

    names: tuple[str, ...]
    named: bool  # False where the names are only positions.
    label: int
    features: tuple[int, ...]
    verbatim: frozenset[int]  # Listed under `dataset.text`: each spelling is a category.
    categories: frozenset[int] = frozenset()
    numbers: frozenset[int] = frozenset()

    @cached_property
    def used(self) -> tuple[int, ...]:
        return (*self.features, self.label)

    @property
    def used_names(self) -> list[str]:
        return [self.names[column] for column in self.used]

    @cached_property
    def text(self) -> frozenset[int]:
        """The columns whose spellings matter."""
        return self.verbatim | self.categories | {self.label}


def assign_roles(header: Sequence[str], path: Path, spec: DatasetSpec, training: Dataset | None) -> ColumnRoles:
    """A test file takes its columns and their types from the `training` data."""
    names = _numbered_repeats(header)
    named = names != position_names(len(names))
    if training:
        return _as_in_training(names, named, path, spec, training)
    dropped = {find_column(names, column, "dataset.drop") for column in spec.drop}
    if has_notes(header):
        dropped |= set(range(len(names))[-len(NOTES) :])
    kept = [i for i in range(len(names)) if i not in dropped]
    if len(kept) < 2:
        raise InputError("no column is left beside the label", str(path))
    label = kept[-1] if spec.label is None else find_column(names, spec.label, "dataset.label")
    if label in dropped:
        raise InputError(f"`{names[label]}` is the label, so it cannot be dropped", "dataset.drop")
    for name, count in Counter(header[i] for i in kept).most_common(1):
        if count > 1:
            repeat = max(i for i in kept if header[i] == name and i != label)
            tip = f"rename one, or leave it out by its position: `dataset.drop: [{repeat}]`"
            raise NeedsKey(f"{count} columns are named `{name}`", str(path), tip, "drop", names[repeat])
    verbatim = frozenset(find_column(names, column, "dataset.text") for column in spec.text)
    return ColumnRoles(names, named, label, tuple(i for i in kept if i != label), verbatim)


def _as_in_training(
    names: tuple[str, ...], named: bool, path: Path, spec: DatasetSpec, training: Dataset
) -> ColumnRoles:
    if has_notes(names):  # Its header has the positions of columns that have no names.
        named = training.named
    elif not (named and training.named):
        if len(names) != len(training.file_columns):
            message = f"this has {len(names)} columns, but the training data have {len(training.file_columns)}"
            raise InputError(message, str(path), "give both files the same columns, or a header")
        names, named = training.file_columns, training.named
    places = {name: find_column(names, name, str(path)) for name in (training.label or "", *training.columns)}
    label, *features = places.values()
    listed_as_text = (training.file_columns[find_column(training.file_columns, column)] for column in spec.text)
    verbatim = frozenset(places[name] for name in listed_as_text if name in places)
    categories = frozenset(features[i] for i in training.categories)
    return ColumnRoles(names, named, label, tuple(features), verbatim, categories, frozenset(features) - categories)


def _numbered_repeats(header: Sequence[str]) -> tuple[str, ...]:
    """The second `a` is `a.1`, as in pandas."""
    names: dict[str, None] = {}
    taken = set(header)
    repeats = Counter[str]()
    for written in header:
        name = written
        while name in names or (name != written and name in taken):
            repeats[written] += 1
            name = f"{written}.{repeats[written]}"
        names[name] = None
    return tuple(names)
