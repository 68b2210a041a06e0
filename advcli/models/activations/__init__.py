"""The activations, by the names that layers give them."""

from advcli.models.activations.protocol import Activation
from advcli.models.activations.relu import Relu
from advcli.models.activations.s_shaped import SShaped

ACTIVATIONS: dict[str, Activation] = {"relu": Relu(), "tanh": SShaped(scale=1, shift=0), "sigmoid": SShaped(0.5, 0.5)}
