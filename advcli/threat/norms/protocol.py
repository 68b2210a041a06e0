"""What a norm supplies. Points and gradients are rows; radii and lengths are columns.

Every box given to a norm already lies within ± radius.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.threat.box import Box
from advcli.threat.lattice import Lattice

Pullback = Callable[[Floats], Floats]
"""Given a weight for each row and function, the weighted sum's gradient in the functions."""


class Polytope(NamedTuple):
    """A region for a linear program. A feature's move is the sum of its pieces, and Σ cost × piece ≤ radius."""

    feature: Ints
    low: Floats
    high: Floats
    cost: Floats


class Norm(Protocol):
    convex: ClassVar[bool] = True

    def length(self, u: Floats) -> Floats: ...

    def dual_length(self, g: Floats) -> Floats:
        """The largest g·u at length 1."""

    def joined(self, length: Floats, other: Floats) -> Floats:
        """The length of two moves together, if they are in different columns."""

    def remaining_radius(self, radius: Floats, used: Floats) -> Floats:
        """The most that is left of a ball for moving further outwards from a point of this length."""

    def steepest(self, g: Floats, size: Floats) -> Floats:
        """The step of this length that is best aligned with g. It may overwrite g."""

    def ascent_step(self, g: Floats, size: Floats, u: Floats, radius: Floats, box: Box) -> Floats:
        """The step that an iterative attack takes from u. It may overwrite g."""
        return self.steepest(g, size)

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        """The nearest point of ball ∩ box. It may overwrite u."""

    def textbook_project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        """What the papers' attacks do in place of `project`, where that differs. It may overwrite u."""
        return self.project(u, radius, box)

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        """The point of ball ∩ box with the largest g·u; or if `rough`, a point of it that comes close."""

    def upper_bound(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        """A quick upper bound over ball ∩ box on many linear functions, laid out as for `apply_linear`."""

    def smooth_upper_bound(self, functions: Floats, width: float, radius: float, box: Box) -> tuple[Floats, Pullback]:
        """A convex bound on shared functions, with its kinks rounded off over `width`, for training linear models.

        A box of one row stands for all rows. Only a convex ball has one: over any other, training uses `maximise`.
        """
        raise TypeError(f"{type(self).__name__} has no smooth bound")

    def round(self, u: Floats, radius: Floats, lattice: Lattice) -> Floats:
        """A lattice point near u, in the ball."""

    def search_lattice(
        self, g: Floats, targets: Floats, radius: Floats, box: Box, lattice: Lattice
    ) -> tuple[Flags, Floats]:
        """For each row, whether g·u may reach its target on the lattice, and a point that does if one was found."""

    def polytope(self, low: Floats, high: Floats) -> Polytope | None:
        """One row's region, given its box, if the ball is a polytope."""
        return None

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Random points at length 1."""

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Random points of the unit ball.

        They are uniform in length. Points uniform in volume all lie at the surface, and give an attack noise to undo.
        """
        return self.surface(rng, shape) * rng.random((shape[0], 1), np.float32)


def weighted_sum(weights: Floats, side: Floats) -> Floats:
    """For a pullback: Σ over the rows of weight × one side of the box, for each function and feature."""
    if len(side) == 1:
        weights = weights.sum(axis=0, keepdims=True)
    return np.asarray(weights.T @ side)


def random_signs(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return rng.integers(0, 2, shape, np.int8).astype(np.float32) * 2 - 1
