"""CROWN's backward pass (Zhang et al., 2018): a linear function of a layer's outputs, bounded by one of the move.

Where a coefficient c is positive, c σ(z) ≤ c × (the upper line at z). Where it is negative, the lower line does the
same. That leaves a linear function of z = W a + b, and so of the outputs a of the layer below; and so on, down to u.
Each layer adds |c| × its `output_error` for rounding, which `layer_bounds` derives.
"""

import numpy as np

from advcli.arrays import Floats, apply_linear, positive_part
from advcli.robustness.layer_bounds import LayerBounds, underflow_error, unless_overflowed
from advcli.threat.region import Region


def backsubstitute(layers: list[LayerBounds], coefficients: Floats) -> tuple[Floats, Floats]:
    """Functions and constants with coefficients·(the last layer's outputs) ≤ functions·u + constants.

    The coefficients are laid out as for `apply_linear`.
    """
    constants = np.zeros(1, coefficients.dtype)
    for layer in reversed(layers):
        lines = layer.lines
        positive = positive_part(coefficients)
        negative = coefficients - positive
        above = lines.upper_slope * layer.bias + lines.upper_offset + layer.output_error
        below = lines.lower_slope * layer.bias + lines.lower_offset - layer.output_error
        constants = constants + apply_linear(positive, above) + apply_linear(negative, below)
        on_inputs = positive * lines.upper_slope[:, None]
        on_inputs += negative * lines.lower_slope[:, None]
        rows, count, units = on_inputs.shape
        coefficients = on_inputs.reshape(rows * count, units) @ layer.weight
        coefficients = coefficients.reshape(rows, count, layer.weight.shape[1])
    return coefficients, constants


def upper_bound(layers: list[LayerBounds], region: Region, coefficients: Floats) -> Floats:
    functions, constants = backsubstitute(layers, coefficients)
    return unless_overflowed(region.upper_bound(functions) + constants + underflow_error(layers, region.radius))
