"""One object for each norm. Points and gradients are rows; radii and lengths are columns.

Every box given here already lies within ±radius, so under L∞ it is the whole region.
"""

from typing import Protocol

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.threat.box import Box, dot, fill, ratio, spend, threshold, total, weigh


class Norm(Protocol):
    order: float
    dual: float

    def length(self, u: Floats) -> Floats: ...

    def steepest(self, g: Floats, size: Floats) -> Floats:
        """The step of this length that is best aligned with g. It may overwrite g."""

    def stride(self, g: Floats, size: Floats, u: Floats, radius: Floats, box: Box) -> Floats:
        """The step that an iterative attack takes from u. It may overwrite g."""

    def confine(self, u: Floats, radius: Floats, box: Box) -> Floats:
        """The projection of the textbook attacks, which under L2 is onto the ball and then the box. Overwrites u."""

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        """The nearest point of ball ∩ box. It may overwrite u."""

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        """The point of ball ∩ box with the largest g·u; or if `rough`, a point of it that comes close."""

    def ceiling(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        """A quick upper bound on many linear functions (see `weigh`). Exact under L∞, and where the box is loose."""

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Random points at length 1."""

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Random points of the unit ball."""

    def pieces(self, low: Floats, high: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        """One row's region for a linear program: each variable's feature, limits, and cost against the radius."""


def _parts(functions: Floats) -> tuple[Floats, Floats]:
    up = np.clip(functions, 0, np.inf)
    return up, up - functions


def _loose(box: Box, radius: Floats) -> bool:
    return box.low.shape[1] == 1 and bool((box.high == radius).all() and (box.low == -radius).all())


def _depth(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Uniform in length. Points uniform in volume all lie at the surface, and start an attack with noise to undo."""
    return rng.random((shape[0], 1), np.float32)


class Linf:
    order, dual = np.inf, 1.0

    def length(self, u: Floats) -> Floats:
        return np.asarray(np.abs(u).max(axis=1, keepdims=True))

    def steepest(self, g: Floats, size: Floats) -> Floats:
        step = np.sign(g)
        step *= size
        return step

    def stride(self, g: Floats, size: Floats, u: Floats, radius: Floats, box: Box) -> Floats:
        return self.steepest(g, size)

    def confine(self, u: Floats, radius: Floats, box: Box) -> Floats:
        return box.clip(u)

    project = confine

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        return box.clip(self.steepest(g, radius))

    def ceiling(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        if functions.ndim == 2:
            return box.ceiling(*_parts(functions))
        return weigh(np.abs(functions), (box.high - box.low) / 2) + weigh(functions, (box.high + box.low) / 2)

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.integers(0, 2, shape, np.int8).astype(np.float32) * 2 - 1

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.random(shape, np.float32) * 2 - 1

    def pieces(self, low: Floats, high: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        return np.arange(len(low)), low, high, np.zeros(len(low))


class L2:
    order, dual = 2.0, 2.0

    def length(self, u: Floats) -> Floats:
        return np.sqrt(dot(u, u))

    def steepest(self, g: Floats, size: Floats) -> Floats:
        squares = dot(g, g)
        if not ((squares > 1e-20) & (squares < 1e20)).all():  # The squares left the range of float32.
            g = g * ratio(1.0, LINF.length(g))
            squares = dot(g, g)
        return g * ratio(size, np.sqrt(squares))

    def stride(self, g: Floats, size: Floats, u: Floats, radius: Floats, box: Box) -> Floats:
        return self.steepest(g, size)

    def confine(self, u: Floats, radius: Floats, box: Box) -> Floats:
        u *= np.minimum(ratio(radius, self.length(u)), 1)
        return box.clip(u)

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        return self.confine(u, radius, box) if _loose(box, radius) else self._along(u, radius, box, 1.0, False)

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        return box.clip(self.steepest(g, radius)) if _loose(box, radius) else self._along(g, radius, box, np.inf, rough)

    def _along(self, v: Floats, radius: Floats, box: Box, furthest: float, rough: bool) -> Floats:
        """Both optima are clip(t v), with t as large as the ball allows."""
        room = box.room(v)
        v = v * (room > 0)
        if furthest > 1:
            v = self.steepest(v, radius)
        v *= np.sqrt(np.minimum(fill(np.square(v), np.square(room, out=room), np.square(radius), rough), furthest))
        return box.clip(v)

    def ceiling(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        up, down = _parts(functions)
        by_box = box.ceiling(up, down)
        squares = Box(np.sign(box.low), np.sign(box.high)).ceiling(np.square(up, out=up), np.square(down, out=down))
        return np.asarray(
            np.minimum(by_box, radius * np.sqrt(squares + functions.shape[-1] * np.finfo(squares.dtype).tiny))
        )

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return self.steepest(rng.standard_normal(shape, np.float32), np.ones(1, np.float32))

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return self.surface(rng, shape) * _depth(rng, shape)

    def pieces(self, low: Floats, high: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        raise ValueError("an L2 ball is not a polytope")


class L1:
    order, dual = 1.0, np.inf

    def length(self, u: Floats) -> Floats:
        return total(np.abs(u))

    def steepest(self, g: Floats, size: Floats) -> Floats:
        step, best = np.zeros_like(g), np.abs(g).argmax(axis=1)[:, None]
        np.put_along_axis(step, best, size * np.sign(np.take_along_axis(g, best, axis=1)), axis=1)
        return step

    def stride(self, g: Floats, size: Floats, u: Floats, radius: Floats, box: Box) -> Floats:
        # What a feature at its bound cannot take goes to the next steepest. The ball's own edge is no bound.
        low, high = box.low - size * (box.low <= -radius), box.high + size * (box.high >= radius)
        return self.maximise(g, size, Box(low - u, high - u))

    def project(self, u: Floats, radius: Floats, box: Box) -> Floats:
        size = np.abs(u)
        size -= threshold(size, box.room(u), radius)
        u = box.clip(np.sign(u) * np.clip(size, 0, np.inf))
        u *= np.minimum(ratio(radius, self.length(u)), 1)  # θ is known only to the rounding of the largest entry.
        return u

    confine = project

    def maximise(self, g: Floats, radius: Floats, box: Box, rough: bool = False) -> Floats:
        return np.sign(g) * spend(np.abs(g), box.room(g), radius)

    def ceiling(self, functions: Floats, radius: Floats, box: Box) -> Floats:
        # Duality: for any θ ≥ 0, f·u ≤ θ radius + the most that the box gives for the part of f beyond θ.
        largest = np.abs(functions).max(axis=-1, keepdims=True)
        bound = radius * largest[..., 0]
        if box.low.shape[1] > 1:
            for theta in (0 * largest, 0.5 * largest, 0.75 * largest):
                up, down = np.clip(functions - theta, 0, np.inf), np.clip(-theta - functions, 0, np.inf)
                bound = np.minimum(bound, radius * theta[..., 0] + box.ceiling(up, down))
        return np.asarray(bound)

    def surface(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        sizes = rng.standard_exponential(shape, np.float32)
        return LINF.surface(rng, shape) * sizes * ratio(1.0, total(sizes))

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return self.surface(rng, shape) * _depth(rng, shape)

    def pieces(self, low: Floats, high: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        zeros = np.zeros(len(low))
        return np.tile(np.arange(len(low)), 2), np.r_[low, zeros], np.r_[zeros, high], np.r_[zeros - 1, zeros + 1]


LINF = Linf()
NORMS: dict[str, Norm] = {"linf": LINF, "l2": L2(), "l1": L1()}
