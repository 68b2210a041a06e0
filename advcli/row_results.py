"""What a run found row by row. These hold arrays, so a cached run keeps them packed until they are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from advcli.results import Cell

if TYPE_CHECKING:
    from advcli.arrays import Floats, Ints


@dataclass(frozen=True)
class Example:
    """A broken row and its example, as the model's input but for `categories`.

    Confidences are those of `label` and `predicted`.
    """

    row: int
    epsilon: float
    clean: Floats
    adversarial: Floats
    label: str
    predicted: str
    clean_confidence: float
    adversarial_confidence: float
    categories: tuple[tuple[str, str, str], ...] = ()  # Each that changed: its column, what it was and became.


@dataclass(frozen=True)
class FeatureChange:
    """How a model's examples changed one feature: the shares that raised and lowered it, and the mean size."""

    feature: str
    raised: float
    lowered: float
    size: float


@dataclass(frozen=True)
class DecisionBoundary:
    """A two-feature model's decisions on a grid, some test rows, and the outline of the ε-ball round the origin."""

    xs: Floats
    ys: Floats
    decisions: Ints  # [len(ys), len(xs)], positions in the classes.
    points: Floats  # The first test rows.
    epsilon: float
    ball: Floats  # [vertices, 2], in the features' own units.


@dataclass(frozen=True)
class RowResults:
    """A cell row by row. `broken_at` and `certified_to` hold ε, and NaN for none."""

    cell: Cell
    classes: tuple[str, ...]
    features: tuple[str, ...]
    labels: Ints
    broken_at: Floats
    certified_to: Floats
    image_shape: tuple[int, ...] | None = None
    examples: tuple[Example, ...] = ()
    boundary: DecisionBoundary | None = None
    changes: tuple[FeatureChange, ...] = ()  # In place of `examples` and `boundary`, where the rows are private.
    distances: Mapping[str, Floats] = field(default_factory=dict)  # By their columns in rows.csv.
