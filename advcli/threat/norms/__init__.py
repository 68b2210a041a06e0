"""The norms in which ε can be measured, by their names in a spec."""

from advcli.threat.norms.l0 import L0
from advcli.threat.norms.l1 import L1
from advcli.threat.norms.l2 import L2
from advcli.threat.norms.linf import Linf
from advcli.threat.norms.protocol import Norm

NORMS: dict[str, Norm] = {"linf": Linf(), "l2": L2(), "l1": L1(), "l0": L0()}
