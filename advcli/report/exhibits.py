"""What the page shows of single rows: images, changed cells and classes. None of it needs a plot."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from advcli.arrays import Floats
from advcli.report.curves import Subject
from advcli.report.tables import Row, Table, left_out
from advcli.report.text import count, feature, number, numbers, percent, plain
from advcli.results import Example, RowResults

MAX_IMAGES, MAX_SIDE = 6, 96
MAX_CHANGED_ROWS, MAX_CHANGES = 3, 5
MAX_CLASSES = 12
_DOWN, _UP = np.array([0, 114, 178]) / 255, np.array([213, 94, 0]) / 255


@dataclass(frozen=True)
class Triple:
    """The images are data addresses."""

    sample: Example
    clean: str
    perturbation: str
    adversarial: str
    largest: str


@dataclass(frozen=True)
class ClassBar:
    """Shares of the class's test rows. `certified` is None where nothing was tried."""

    name: str
    rows: int
    clean: float
    worst: float
    certified: float | None


def triples(detail: RowResults) -> list[Triple]:
    """Empty unless the model's input is a grey or a colour image."""
    found = []
    for sample in detail.samples[:MAX_IMAGES]:
        clean, adversarial = (_picture(row, detail.image_shape) for row in (sample.clean, sample.adversarial))
        if clean is None or adversarial is None:
            return []
        low, high = min(clean.min(), adversarial.min(), 0), max(clean.max(), adversarial.max(), 1)
        change = adversarial - clean
        largest = float(np.abs(change).max())
        change /= largest or 1
        # White for no change in a grey image, and mid-grey for none in a colour image.
        tinted = 1 - np.abs(change) * (1 - np.where(change > 0, _UP, _DOWN))
        before, after = (_png((image - low) / (high - low)) for image in (clean, adversarial))
        middle = _png(tinted if change.shape[2] == 1 else 0.5 + change / 2)
        found.append(Triple(sample, before, middle, after, number(largest, 2)))
    return found


def _picture(row: Floats, shape: tuple[int, ...] | None) -> Floats | None:
    """As [height, width, 1 or 3], whether the channels came first or last."""
    if shape is None or len(shape) not in (2, 3) or math.prod(shape) != row.size:
        return None
    image = np.atleast_3d(row.reshape(shape).astype(np.float64))
    if image.shape[2] not in (1, 3, 4):
        image = np.moveaxis(image, 0, 2)
    return image[..., :3] if image.shape[2] in (1, 3, 4) else None


def _png(shares: Floats) -> str:
    pixels = np.round(255 * shares).astype(np.uint8)
    image, out = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), io.BytesIO()
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.NEAREST)
    image.save(out, "png")
    return f"data:image/png;base64,{base64.b64encode(out.getvalue()).decode()}"


def changes(subject: Subject, detail: RowResults, carriers: Sequence[str]) -> Table:
    """The cells that the attacker changed in a few rows: the carriers first, then the largest changes."""
    rank = {name: position for position, name in enumerate(carriers)}
    rows: list[Row] = []
    for sample in detail.samples[:MAX_CHANGED_ROWS]:
        clean, adversarial = sample.clean.ravel().tolist(), sample.adversarial.ravel().tolist()
        moved = {at: new - old for at, (old, new) in enumerate(zip(clean, adversarial, strict=True)) if new != old}
        order = sorted(moved, key=lambda at: (rank.get(detail.features[at], len(rank)), -abs(moved[at])))
        before = f"class {sample.label} ({sample.clean_confidence:.0%})"
        after = f"{sample.predicted} ({sample.adversarial_confidence:.0%})"
        more = f"; {MAX_CHANGES} of {count(len(order), 'change')}" if len(order) > MAX_CHANGES else ""
        rows.append((plain(f"Row {sample.row} at ε = {number(sample.epsilon)}: {before} → {after}{more}"),))
        for at in order[:MAX_CHANGES]:
            change = "+" * (moved[at] > 0) + number(moved[at])
            rows.append((feature(detail.features[at]), *numbers([clean[at], adversarial[at]], 5), change))
    return Table(subject.title, ("column", "was", "became", "change"), rows)


def mean_changes(subject: Subject, detail: RowResults) -> Table:
    rows = [
        (feature(change.feature), percent(change.raised), percent(change.lowered), f"{change.size:,.12g}")
        for change in detail.changes
    ]
    return Table(subject.title, ("column", "raised %", "lowered %", "mean change"), rows)


def class_bars(subject: Subject, epsilon: float) -> tuple[list[ClassBar], list[str]]:
    """The classes at one ε, weakest first, and what was left out."""
    at = subject.grid.index(epsilon)
    bars = [
        ClassBar(
            each.name,
            each.rows,
            clean=each.worst.mean(0),
            worst=each.worst.mean(at),
            certified=each.certified.mean(at) if each.certified else None,
        )
        for each in subject.classes
    ]
    bars.sort(key=lambda bar: (bar.worst, bar.certified or 0))
    return bars[:MAX_CLASSES], left_out(MAX_CLASSES, len(bars), "classes, weakest first")
