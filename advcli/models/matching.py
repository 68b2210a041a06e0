"""Finding a model's columns, categories and labels in a data set."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.dataset import NUMBER, Dataset, find_class, fold, listed
from advcli.data.tables.cells import GAPS
from advcli.data.words import kept_apart, tidy
from advcli.errors import InputError

UNSEEN, MISSING, AMBIGUOUS = -1, -2, -3
"""In place of a position: the name is not there, the cell is empty, or several names differ only in spelling."""

PANDAS_GAPS = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "None")


def match_key(text: str) -> str:
    """`fold`, with true and false as 1 and 0: they are words in a file and numbers in an array."""
    folded = fold(text)
    return {"true": "1", "false": "0"}.get(folded, folded)


def match_columns(names: Sequence[str], needed: Sequence[bool], named: bool, dataset: Dataset) -> list[int | None]:
    if not (named and dataset.named):
        if len(names) != len(dataset.columns):
            raise InputError(
                f"the model takes {len(names):,} columns, but the data has {len(dataset.columns):,}",
                tip="without names on both sides, columns match by position; `dataset.drop` leaves some out",
            )
        return list(range(len(names)))
    exact = {name: place for place, name in enumerate(dataset.columns)}
    loose = _positions(dataset.columns)
    places = [exact[name] if name in exact else loose.get(match_key(name), UNSEEN) for name in names]
    if absent := [name for name, place, need in zip(names, places, needed, strict=True) if need and place < 0]:
        raise InputError(
            f"the model needs the columns {listed(absent)}, which the data lacks",
            tip=f"the data's columns are {listed(dataset.columns)}",
        )
    uses = Counter(place for place, need in zip(places, needed, strict=True) if need)
    if twice := [dataset.columns[place] for place, count in uses.items() if count > 1]:
        raise InputError(f"several of the model's columns match the data's {listed(twice)}")
    return [place if place >= 0 else None for place in places]


def match_labels(classes: Sequence[str], labels: Sequence[str]) -> Ints:
    """The position of each label among a model's classes, or -1."""
    own, known = _positions(labels), _positions(classes)
    exact = {tidy(name): position for position, name in enumerate(classes)}

    def position(label: str) -> int:
        if own[match_key(label)] == AMBIGUOUS:  # The data keep these spellings apart, so they match to the letter.
            return exact.get(tidy(label), UNSEEN)
        if known.get(match_key(label)) != AMBIGUOUS:
            return known.get(match_key(label), UNSEEN)
        if NUMBER.fullmatch(label) and "." in match_key(label) and label in exact:  # Fractions are never merged.
            return exact[label]
        alike = listed([name for name in classes if match_key(name) == match_key(label)])
        raise InputError(
            f"the model's labels {alike} differ only in spelling, and advcli reads them as one",
            tip="list the label's column under `dataset.text`, and test rows of each",
        )

    return np.array([position(label) for label in labels], int)


def match_classes(classes: Sequence[str], dataset: Dataset) -> Ints:
    """The position of each of the data's classes among a model's, which may know a built-in set's by their numbers."""
    by_name = match_labels(classes, dataset.classes)
    return match_labels(classes, dataset.class_codes) if dataset.class_codes and (by_name < 0).all() else by_name


def find_output(label: str, classes: Sequence[str], dataset: Dataset) -> int:
    """The position among a model's classes of one that is given by the data's name for it or by the model's, or −1."""
    if (known := find_class(dataset, label)) is None:
        return int(match_labels(classes, [label])[0])
    return int(match_classes(classes, dataset)[known])


def match_categories(
    categories: Sequence[str], case_sensitive: bool, dataset: Dataset, place: int, cells: Floats
) -> Ints:
    """The position of each cell among a model's categories, or UNSEEN or MISSING."""
    texts = dataset.categories.get(place)
    own, known = _positions(texts or ()), _positions(categories)
    exact = {name: position for position, name in enumerate(categories)}
    loose = {match_key(name): position for name, position in exact.items()}
    missing = loose.get("", loose.get("nan", MISSING))  # An ONNX graph has only strings for a missing category.

    tidied = {tidy(name): position for name, position in exact.items()}
    written = dataset.spellings.get(dataset.columns[place], ())
    merged = kept_apart(list({tidy(spelling) for spelling in written}))

    def position(text: str) -> int:
        if own.get(match_key(text)) == AMBIGUOUS:  # The data keep these spellings apart, so they match to the letter.
            return exact.get(text, tidied.get(text, UNSEEN))
        if case_sensitive and known.get(match_key(text)) == AMBIGUOUS:
            if text in exact and written and fold(text) not in merged:
                return exact[text]
            raise InputError(
                f"the model tells {listed([name for name in categories if match_key(name) == match_key(text)])} apart "
                f"in `{dataset.columns[place]}`, but advcli reads them as one",
                tip=f"list `{dataset.columns[place]}` under `dataset.text`, which keeps spellings apart",
            )
        if text in exact:
            return exact[text]
        # A model that has no category `?` or `NA` was fitted with such cells of a file read as missing.
        return loose.get(match_key(text), missing if match_key(text) in GAPS and not dataset.typed else UNSEEN)

    present = ~np.isnan(cells)
    values, inverse = np.unique(cells[present], return_inverse=True)
    found = [position(str(value) if texts is None else texts[int(value)]) for value in values]
    positions = np.full(len(cells), missing)
    positions[present] = np.array(found, int)[inverse]
    return positions


def check_read_as_text(categories: Sequence[str], dataset: Dataset, place: int, found: Ints) -> None:
    """Refuse a column that was read as numbers, if that lost spellings which the model knows, such as `?` or `10%`."""
    if dataset.typed or place in dataset.categories:
        return
    words = [
        name for name in categories if match_key(name) not in ("", "nan") and not NUMBER.fullmatch(match_key(name))
    ]
    read_as = {word: MISSING if match_key(word) in GAPS else UNSEEN for word in words}
    if lost := [word for word in words if (found == read_as[word]).any()]:
        name = dataset.columns[place]
        raise InputError(
            f"the model takes `{name}` as text, with categories such as {listed(lost[:3])}, but it was read as numbers",
            tip=f"list `{name}` under `dataset.text`; or, so that the attacker can move it, fit the model on numbers",
        )


def loose_matches(categories: Sequence[str], dataset: Dataset, place: int, cells: Floats, found: Ints) -> list[str]:
    """The words that were matched otherwise than the model itself would match them, each with its reading."""
    texts = dataset.categories.get(place)
    if not texts:
        return []
    notes = []
    for code, row in zip(*np.unique(cells, return_index=True), strict=True):
        if np.isnan(code) or found[row] == UNSEEN:
            continue
        text = texts[int(code)]
        reading = "missing" if found[row] == MISSING else tidy(categories[found[row]])
        if tidy(text) != reading and text not in PANDAS_GAPS and not NUMBER.fullmatch(match_key(text)):
            notes.append(f"{text} = {reading}")
    return notes


def as_numbers(dataset: Dataset, place: int, cells: Floats) -> Floats:
    """The cells of a column that a model reads as numbers. A text column will do if it holds such as true and false."""
    if place not in dataset.categories:
        return cells
    texts = dataset.categories[place]
    if words := [text for text in texts if not NUMBER.fullmatch(match_key(text))]:
        raise InputError(
            f"the model reads `{dataset.columns[place]}` as numbers, but it holds text such as {listed(words[:3])}",
            tip="save the whole pipeline, with its encoder, or give the data as the model sees it",
        )
    numbers: Floats = np.array([*(float(match_key(text)) for text in texts), np.nan])
    return numbers[np.nan_to_num(cells, nan=-1).astype(np.intp)]


def other_spellings(categories: Sequence[str], dataset: Dataset, name: str) -> tuple[str, ...]:
    """How else the data's files spell these categories of a column, and whether they leave any cell empty."""
    keys = {"", *map(fold, categories)}
    written = set(dataset.spellings.get(name, ())).difference(categories)
    return tuple(sorted(spelling for spelling in written if fold(spelling) in keys))


def _positions(names: Sequence[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, each in enumerate(map(match_key, names)):
        positions[each] = AMBIGUOUS if each in positions else position
    return positions
