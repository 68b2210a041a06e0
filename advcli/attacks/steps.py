"""The kinds of step, gradient and start from which `auto` builds its climbs."""

from functools import partial

import numpy as np

from advcli.arrays import Floats
from advcli.attacks.ascent import Advance, Move
from advcli.attacks.scene import steady
from advcli.models.network import Activation, Backstep
from advcli.threat.box import ratio, total
from advcli.threat.region import Region

Span = tuple[float, float]


def blurred(width: float, activation: Activation, z: Floats, delta: Floats) -> Floats:
    """A chain rule that looks beyond the present point, past dead ReLUs and along the flats of saturated units."""
    scale: Floats = width * total(np.abs(z)) / z.shape[1] + 1e-30
    if activation == "relu":
        return delta * (1 + z / (np.abs(z) + scale))
    return steady(activation, z / (1 + scale), delta)


def towards(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    """A Frank-Wolfe step: part of the way to the point of the region that the gradient likes best."""
    step = region.maximise(g, rough=True)
    step -= u
    step *= np.minimum(ratio(size, region.radius), 1)
    step += u
    return region.box.clip(step)


def projected(region: Region, u: Floats, g: Floats, size: Floats) -> Floats:
    """A steepest step, then the true projection onto ball ∩ box."""
    return region.project(region.stride(u, g, size))


def scattered(region: Region, rng: np.random.Generator) -> Floats:
    """Random starts, mostly on the surface, from where climbs end in the most different places."""
    depth = np.minimum(4 * rng.random(region.radius.shape, np.float32), 1)
    return region.box.clip(region.norm.surface(rng, (len(depth), region.features)) * depth * region.radius)


def moves(advance: Advance, count: int, sizes: Span, blur: Span | None = None) -> list[Move]:
    """Steps whose size (a share of ε) and blur both shrink geometrically."""
    rules: list[Backstep] = (
        [partial(blurred, float(width)) for width in np.geomspace(*blur, count)] if blur else [steady] * count
    )
    return [
        Move(float(size), 0.0, advance, rule) for size, rule in zip(np.geomspace(*sizes, count), rules, strict=True)
    ]
