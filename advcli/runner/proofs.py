"""The proof stages: each raises the radius to which the undecided rows are certified."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from advcli.certify import PROOFS, STAGES
from advcli.robustness.problem import block_rows
from advcli.robustness.search import undecided
from advcli.runner.measure import Measurement
from advcli.runner.task_functions import SENT_VALUES, BlockResult, run_proof
from advcli.runner.tasks import Task, TaskRunner
from advcli.spec.schema import CertifySpec

SEARCH_TASKS = 4
"""More tasks would use more cores, but each has its own budget, which then does less for the hardest rows."""

FEWEST_ROWS = 8
"""For a task of a search. With fewer, its batches of nodes are so small that Python's own time outweighs them."""


def certify(measurements: Sequence[Measurement], runner: TaskRunner, method: CertifySpec) -> None:
    networks = [each for each in measurements if each.reports_certified and not each.linear]
    for stage in PROOFS[method.kind]:
        tasks = {
            (each, position): task
            for each in networks
            for position, task in enumerate(_proof_tasks(each, stage, method.effort))
        }
        for (each, _), found in runner.run(STAGES[stage].title, tasks).items():
            each.add(found)


def _proof_tasks(measurement: Measurement, stage: str, effort: float) -> Iterator[Task[BlockResult]]:
    proof, network = STAGES[stage], measurement.model.network
    certified_to, broken_at = measurement.certified_to, measurement.broken_at
    rows = undecided(measurement.grid, certified_to, broken_at)
    if not (len(rows) and proof.applies(measurement.threat)):
        return
    work_per_row = effort * proof.work(network, len(rows), len(measurement.attacked)) / len(rows)
    most = proof.rows_per_task
    if work_per_row:
        # Hard rows tend to lie together, so they are dealt out. A search is mostly Python, so it wants a process.
        rows = np.random.default_rng(0).permutation(rows)
        rows_for_each_task = max(math.ceil(len(rows) / SEARCH_TASKS), FEWEST_ROWS)
        most = min(most or block_rows(network), rows_for_each_task)
    for block in measurement.blocks(rows, most):
        cost, small = block.task_size(1)
        arguments = block, stage, certified_to[block.rows], broken_at[block.rows], work_per_row * len(block.rows)
        yield Task(run_proof, arguments, cost, small or (work_per_row > 0 and block.x.size <= SENT_VALUES))
