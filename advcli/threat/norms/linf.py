"""L∞: each feature may move by ε. The box lies within ± ε, so it is the whole region."""

import numpy as np

from advcli.arrays import Flags, Floats, apply_linear, positive_part, row_dot, row_sum
from advcli.threat.box import Box
from advcli.threat.lattice import Lattice
from advcli.threat.norms.protocol import Norm, Polytope, Pullback, random_signs, weighted_sum


class Linf(Norm):
    def length(self, u: Floats) -> Floats:
        return np.asarray(np.abs(u).max(axis=1, keepdims=True))

    def dual_length(self, g: Floats) -> Floats:
        return row_sum(np.abs(g))

    def joined(self, length: Floats, other: Floats) -> Floats:
        return np.maximum(length, other)

    def remaining_radius(self, radius: Floats, used: Floats) -> Floats:
        return radius

    def steepest(self, g: Floats, size: Floats) -> Floats:
        step = np.sign(g)
        step *= size
        return step

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        return box.clip(u)

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        return box.clip(self.steepest(g, radius))

    def upper_bound(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        if functions.ndim == 2:
            positive = positive_part(functions)
            return box.upper_bound(positive, positive - functions)
        centre, half_width = (box.high + box.low) / 2, (box.high - box.low) / 2
        return apply_linear(np.abs(functions), half_width) + apply_linear(functions, centre)

    def smooth_upper_bound(self, functions: Floats, width: float, radius: float, box: Box) -> tuple[Floats, Pullback]:
        size = np.sqrt(np.square(functions) + width**2)
        slope = functions / size

        def pullback(weights: Floats) -> Floats:
            return (weighted_sum(weights, box.high) * (1 + slope) + weighted_sum(weights, box.low) * (1 - slope)) / 2

        return box.upper_bound((size - width + functions) / 2, (size - width - functions) / 2), pullback

    def round(self, u: Floats, radius: Floats, lattice: Lattice) -> Floats:
        return lattice.nearest(u)

    def search_lattice(
        self, g: Floats, targets: Floats, radius: Floats, box: Box, lattice: Lattice
    ) -> tuple[Flags, Floats]:
        corner = np.copysign(box.extent(g), g)  # The box's corners lie on the lattice.
        return ~(row_dot(g, corner)[:, 0] < targets), corner

    def polytope(self, low: Floats, high: Floats) -> Polytope:
        return Polytope(np.arange(len(low)), low, high, np.zeros(len(low)))

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return random_signs(rng, shape)

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.random(shape, np.float32) * 2 - 1
