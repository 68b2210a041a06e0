"""The set of moves that a block of rows may make.

A move is u = δ / unit over the features that can move, never x + δ. Frozen columns then cost nothing, units need no
further thought, and float32 keeps its digits even where a column lies near 1e6.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from advcli.arrays import Flags, Floats, Ints
from advcli.threat.box import Box
from advcli.threat.lattice import Lattice
from advcli.threat.norms.protocol import Norm


@dataclass(frozen=True)
class Region:
    """Ball ∩ box, each row with its own radius. All but `round` and `contains` ignore the lattice."""

    norm: Norm
    radius: Floats
    box: Box
    features: int
    lattice: Lattice | None = None
    one_way: tuple[Flags, Flags] | None = None  # Which features rise and which fall, if not all do both.

    def take(self, rows: Ints | slice) -> Self:
        lattice = None if self.lattice is None else self.lattice.take(rows)
        return replace(self, radius=self.radius[rows], box=self.box.take(rows), lattice=lattice)

    def origin(self) -> Floats:
        return np.zeros((len(self.radius), self.features), self.radius.dtype)

    def sample(self, rng: np.random.Generator) -> Floats:
        u = self.box.clip(self.norm.sample(rng, (len(self.radius), self.features)) * self.radius)
        return u if self.norm.convex else self.project(u)

    def along(self, direction: Floats) -> Floats:
        """A whole ε in a direction of length 1, clipped to the box. Under L0, the point best aligned with it."""
        if not self.norm.convex:
            return self.round(self.maximise(direction))
        return self.round(self.box.clip(direction * self.radius))

    def ascend(self, u: Floats, g: Floats, size: Floats) -> Floats:
        """u plus a steepest step, none of which is spent on a forbidden direction. It may leave the region."""
        if self.one_way:
            g = g * (np.where(g > 0, *self.one_way) | (u != 0))
        step = self.norm.ascent_step(g, size, u, self.radius, self.box)
        step += u
        return step

    def project(self, u: Floats) -> Floats:
        return self.norm.project(u, self.radius, self.box)

    def textbook_project(self, u: Floats) -> Floats:
        return self.norm.textbook_project(u, self.radius, self.box)

    def maximise(self, g: Floats, rough: bool = False) -> Floats:
        return self.norm.maximise(g, self.radius, self.box, rough)

    def upper_bound(self, functions: Floats) -> Floats:
        return self.norm.upper_bound(functions, self.radius, self.box)

    def round(self, u: Floats) -> Floats:
        """A point of the lattice near u, which must be in the convex hull of ball ∩ box."""
        if not self.norm.convex:
            u = self.project(u.copy())
        if self.lattice is None:
            return u
        return self.box.clip(self.norm.round(u, self.radius, self.lattice))

    def contains(self, u: Floats, tolerance: float) -> Flags:
        """Whether each point is finite, in the box, and within a share `tolerance` of the ball and the lattice."""
        inside = (self.norm.length(u) <= self.radius * (1 + tolerance))[:, 0]
        inside &= ((u >= self.box.low) & (u <= self.box.high)).all(axis=1)
        if self.lattice is not None:
            inside &= (np.abs(u - self.lattice.nearest(u)) <= tolerance * np.abs(u)).all(axis=1)
        return inside
