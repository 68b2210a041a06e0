"""Proofs that no such point exists: the lower curve. `PROOFS` has the stages of each `certify` in a spec."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from advcli.arrays import Floats
from advcli.certify import branch_and_bound, crown, milp
from advcli.certify.budget import attack_cost
from advcli.models.network import Network
from advcli.robustness.referee import Referee
from advcli.threat.threat import Threat

SMALL_SET = 1_000
"""On up to this many test rows, of up to as many inputs, each row shows in the curve and an exact one is within reach.

On a larger set the last rows are the dearest and show least. So the search's limit falls in proportion to the size,
but not below what the attacks take.
"""


@dataclass(frozen=True)
class Proof:
    """A stage of proving. It is for networks with a hidden layer: `robustness.linear` decides the others.

    `run` takes a referee, whose `broken_at` holds the breaks found so far and which takes any new counterexample; the
    radius to which each row is certified so far; and a budget of work (see `budget`). It gives the new radii.
    """

    run: Callable[[Referee, Floats, float], Floats]
    title: str  # Of its progress bar.
    rows_per_task: int | None = None  # At most. None leaves it to the size of the network.
    work_per_row: float = 0.0  # For each undecided row. A task's rows share theirs, so the hard ones get most.
    work_limits: tuple[float, float] = (0, math.inf)  # For one model under one norm.
    spares_large_runs: bool = False  # Its upper limit is lower on a large test set.
    float64: bool = False
    applies: Callable[[Threat], bool] = lambda threat: True

    def work(self, network: Network, undecided_rows: int, test_rows: int) -> float:
        """The budget for one model under one norm."""
        least, most = self.work_limits
        if self.spares_large_runs:
            size = test_rows * max(network.inputs, SMALL_SET) / SMALL_SET**2
            most = min(most, max(most / size, attack_cost(network, test_rows)))
        return max(least, min(self.work_per_row * undecided_rows, most))


STAGES = {
    "bounds": Proof(crown.certify, "certifying"),
    # Under L0, one and two changed columns are to be exact, so they have a budget of their own that seldom runs out.
    "few columns": Proof(
        branch_and_bound.certify_few_columns,
        "trying pairs of columns",
        work_per_row=0.5,
        work_limits=(20, 200),
        applies=lambda threat: not threat.norm.convex,
    ),
    # At most about ten seconds on two cores.
    "search": Proof(
        branch_and_bound.certify_while_it_pays,
        "closing the band",
        work_per_row=0.1,
        work_limits=(4, 20),
        spares_large_runs=True,
    ),
    # Tasks of about a minute, so that progress shows and an interrupted run loses little.
    "long search": Proof(branch_and_bound.certify, "deciding hard rows", rows_per_task=16, work_per_row=3.5),
    # It pays on a few last rows. Among many, each one's share is too small to start a program.
    "mixed-integer": Proof(
        milp.certify,
        "deciding near-ties",
        rows_per_task=1,
        work_per_row=15,
        work_limits=(40, 150),
        float64=True,
        applies=lambda threat: not threat.discrete,
    ),
}
PROOFS: dict[str, tuple[str, ...]] = {
    "none": (),
    "bounds": ("bounds",),
    "auto": ("bounds", "few columns", "search"),
    "exact": ("bounds", "few columns", "search", "long search", "mixed-integer"),
}
