"""Proofs that no such point exists: the lower curve. `PROOFS` has the stages of each `certify` in a spec."""

from collections.abc import Callable
from dataclasses import dataclass

from advcli.arrays import Floats
from advcli.certify import crown, milp
from advcli.robustness.referee import Referee
from advcli.threat.threat import Threat


@dataclass(frozen=True)
class Proof:
    """A stage of proving. It is for networks with a hidden layer: `robustness.linear` decides the others.

    `run` takes a referee, whose `broken_at` holds the breaks found so far and which takes any new counterexample, and
    the radius to which each row is certified so far. It gives the new such radii.
    """

    run: Callable[[Referee, Floats], Floats]
    title: str = "certifying"  # Of its progress bar.
    rows_per_task: int | None = None  # None takes the blocks that the attacks take.
    float64: bool = False
    obstacle: Callable[[list[str], Threat], str | None] = lambda activations, threat: None


STAGES = {
    "bounds": Proof(crown.certify),
    "mixed-integer": Proof(milp.certify, "deciding open rows", rows_per_task=1, float64=True, obstacle=milp.obstacle),
}
PROOFS: dict[str, tuple[str, ...]] = {"none": (), "bounds": ("bounds",), "exact": ("bounds", "mixed-integer")}
