"""The activations, by the names that layers give them."""

from advcli.models.activations import rectifiers
from advcli.models.activations.protocol import Activation
from advcli.models.activations.relu import LeakyRelu, Relu
from advcli.models.activations.s_shaped import SShaped

ACTIVATIONS: dict[str, Activation] = {
    "relu": Relu(),
    "leaky_relu": LeakyRelu(0.01),  # As in torch and ONNX.
    "tanh": SShaped(scale=1, shift=0),
    "sigmoid": SShaped(0.5, 0.5),
    "gelu": rectifiers.GELU,
    "gelu_tanh": rectifiers.GELU_TANH,
    "silu": rectifiers.SILU,
    "mish": rectifiers.MISH,
    "hard_swish": rectifiers.HARD_SWISH,
    "softplus": rectifiers.SOFTPLUS,
}


def rule_of(activation: str | Activation) -> Activation:
    """One that has settings of its own, such as a PReLU's slopes, has no name and stands for itself."""
    return ACTIVATIONS[activation] if isinstance(activation, str) else activation
