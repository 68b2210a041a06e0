"""What the page shows of adversarial examples: their images, or the values that changed."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from advcli.arrays import Floats
from advcli.report.tables import TextRow, TextTable
from advcli.report.text import count, feature, number, numbers, percent, plain
from advcli.row_results import Example, RowResults

MAX_IMAGES, MAX_SIDE = 6, 96
MAX_CHANGED_ROWS, MAX_CHANGES = 3, 5
_BLUE, _ORANGE = np.array([[0, 114, 178], [213, 94, 0]]) / 255


@dataclass(frozen=True)
class ExampleImages:
    """The three images are `data:` addresses."""

    example: Example
    clean: str
    perturbation: str
    adversarial: str
    largest_change: str


def images(rows: RowResults) -> list[ExampleImages]:
    """Empty unless the model's input is a grey or a colour image."""
    found = []
    for example in rows.examples[:MAX_IMAGES]:
        clean, adversarial = (_picture(row, rows.image_shape) for row in (example.clean, example.adversarial))
        if clean is None or adversarial is None:
            return []
        both = np.stack([clean, adversarial])
        low, high = both.min(initial=0), both.max(initial=1)
        change = adversarial - clean
        largest = float(np.abs(change).max())
        change /= largest or 1
        # White for no change in a grey image, and mid-grey for none in a colour image.
        tinted = 1 - np.abs(change) * (1 - np.where(change > 0, _ORANGE, _BLUE))
        before, after = (_png((image - low) / (high - low)) for image in (clean, adversarial))
        middle = _png(tinted if change.shape[2] == 1 else 0.5 + change / 2)
        found.append(ExampleImages(example, before, middle, after, number(largest, 2)))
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


def changed_values(title: str, rows: RowResults, sensitive: Sequence[str]) -> TextTable:
    """The values that the attacker changed in a few rows: the `sensitive` features first, then the largest changes."""
    rank = {name: position for position, name in enumerate(sensitive)}
    lines: list[TextRow] = []
    for example in rows.examples[:MAX_CHANGED_ROWS]:
        clean, adversarial = example.clean.ravel().tolist(), example.adversarial.ravel().tolist()
        moved = {at: new - old for at, (old, new) in enumerate(zip(clean, adversarial, strict=True)) if new != old}
        order = sorted(moved, key=lambda at: (rank.get(rows.features[at], len(rank)), -abs(moved[at])))
        before = f"class {example.label} ({example.clean_confidence:.0%})"
        after = f"{example.predicted} ({example.adversarial_confidence:.0%})"
        changes: list[TextRow] = [(feature(name), plain(was), plain(now), "") for name, was, now in example.categories]
        for at in order:
            change = f"+{number(moved[at])}" if moved[at] > 0 else number(moved[at])
            changes.append((feature(rows.features[at]), *numbers([clean[at], adversarial[at]], 5), change))
        more = f"; {MAX_CHANGES} of {count(len(changes), 'change')}" if len(changes) > MAX_CHANGES else ""
        lines.append((plain(f"Row {example.row} at ε = {number(example.epsilon)}: {before} → {after}{more}"),))
        lines += changes[:MAX_CHANGES]
    return TextTable(title, ("column", "was", "became", "change"), lines)


def mean_changes(title: str, rows: RowResults) -> TextTable:
    lines = [
        (feature(change.feature), percent(change.raised), percent(change.lowered), f"{change.size:,.12g}")
        for change in rows.changes
    ]
    return TextTable(title, ("column", "raised %", "lowered %", "mean change"), lines)
