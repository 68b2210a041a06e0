"""L0: at most ε features change, each as far as its box allows.

Units are chosen so that no move is longer than 1, and so the box lies within ± radius as under the other norms. The
ball is not convex. An ascent therefore takes Frank-Wolfe steps in its convex hull, and `project` keeps the features
that have gone furthest.
"""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Flags, Floats, Ints, row_dot, row_sum, safe_divide, slices
from advcli.threat.box import Box
from advcli.threat.lattice import Lattice
from advcli.threat.norms.protocol import Norm

BATCH_VALUES = 200_000
"""Rows × functions × features that are bounded at once, which stay in the cache."""


@dataclass(frozen=True)
class L0(Norm):
    """In a colour image, `pixels` has each feature's pixel, numbered from 0. A pixel's channels count as one."""

    pixels: Ints | None = None
    convex = False

    def columns(self, features: int) -> Ints:
        """The column or pixel that each feature counts as."""
        return np.arange(features) if self.pixels is None else self.pixels

    def length(self, u: Floats) -> Floats:
        return row_sum((self._by_pixel(np.abs(u)) != 0).astype(u.dtype))

    def dual_length(self, g: Floats) -> Floats:
        return np.asarray(self._by_pixel(np.abs(g)).max(axis=1, keepdims=True))

    def joined(self, length: Floats, other: Floats) -> Floats:
        return length + other

    def remaining_radius(self, radius: Floats, used: Floats) -> Floats:
        return radius - used

    def steepest(self, g: Floats, size: Floats) -> Floats:
        return np.sign(g) * self._largest(np.abs(g), size)

    def ascent_step(self, g: Floats, size: Floats, u: Floats, radius: Floats, box: Box) -> Floats:
        return (self.maximise(g, radius, box) - u) * np.minimum(safe_divide(size, radius), 1)

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        """Each move is measured as a share of its room, since units mean nothing here."""
        u = box.clip(u)
        return u * self._largest(safe_divide(np.abs(u), box.extent(u)), radius)

    def textbook_project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        return box.clip(u)

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        extent = box.extent(g)
        return np.sign(g) * extent * self._largest(np.abs(g) * extent, radius)

    def upper_bound(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        """The sum of the largest gains, which is exact."""
        count, features = functions.shape[-2:]
        bounds = np.zeros((len(radius), count), np.result_type(functions, radius))
        live = np.flatnonzero((radius[:, 0] >= 1) & ((box.low < 0) | (box.high > 0)).any(axis=1))
        for part in slices(len(live), max(1, BATCH_VALUES // max(count * features, 1))):
            rows = live[part]
            own = functions if functions.ndim == 2 else functions[rows]
            at_low, at_high = own * box.low[rows, None], own * box.high[rows, None]
            gains = self._by_pixel(np.maximum(at_low, at_high))
            most = min(int(radius[rows].max()), gains.shape[2])
            best = gains.max(axis=2, keepdims=True) if most == 1 else np.sort(gains)[:, :, : -most - 1 : -1]
            affordable = np.arange(1, most + 1) <= radius[rows]
            bounds[rows] = np.einsum("rkm,rm->rk", best, affordable.astype(best.dtype))
        return bounds

    def round(self, u: Floats, radius: Floats, lattice: Lattice) -> Floats:
        return lattice.nearest(u)

    def search_lattice(
        self, g: Floats, targets: Floats, radius: Floats, box: Box, lattice: Lattice
    ) -> tuple[Flags, Floats]:
        corner = self.maximise(g, radius, box)  # The box's corners lie on the lattice.
        return ~(row_dot(g, corner)[:, 0] < targets), corner

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Directions, of which `project` or `maximise` keeps as many features as ε allows."""
        return rng.standard_normal(shape, np.float32)

    def _by_pixel(self, values: Floats) -> Floats:
        """The sum over each pixel's channels, along the last axis."""
        if self.pixels is None:
            return values
        starts = np.r_[0, np.cumsum(np.bincount(self.pixels))[:-1]]
        return np.add.reduceat(values[..., np.argsort(self.pixels, kind="stable")], starts, axis=-1)

    def _largest(self, values: Floats, count: Floats) -> Flags:
        """Which features are in each row's `count` pixels of largest value."""
        values = self._by_pixel(values)
        rows = np.arange(len(values))[:, None]
        most = int(np.clip(count.max(initial=1), 1, values.shape[1]))
        best = np.argpartition(-values, most - 1, axis=1)[:, :most]
        chosen = np.zeros(values.shape, bool)
        best = best[rows, np.argsort(-values[rows, best], axis=1)]
        chosen[rows, best] = np.arange(1, most + 1) <= count
        return chosen if self.pixels is None else chosen[:, self.pixels]
