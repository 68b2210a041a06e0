"""What the tasks of `transfer` run. Each helper process imports this module, so it leaves out `spec` and `data`."""

from dataclasses import dataclass

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.attacks import ATTACKS
from advcli.attacks.settings import Attack, aim
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.runner.task_functions import Block, BlockResult, found_by
from advcli.runner.tasks import TaskContext


@dataclass(frozen=True)
class ColumnMap:
    """Where a source's cells (see `Threat.cells`) hold each of a target's. −1 is for what one of the two lacks."""

    numbers: Ints
    categories: tuple[tuple[int, Ints], ...]  # For each column: its cell, and the target's code for each category.

    def cells(self, cells: Floats, clean: Floats, own: Floats) -> Floats:
        """The target's `own` cells, with the changes that took the source's from `clean` to `cells`."""
        changed, numbers = cells != clean, len(self.numbers)
        result = own.copy()
        np.copyto(result[:, :numbers], cells[:, self.numbers], where=changed[:, self.numbers] & (self.numbers >= 0))
        for at, (cell, codes) in enumerate(self.categories, numbers):
            if cell >= 0:
                taken = codes[cells[:, cell].astype(np.intp)]
                np.copyto(result[:, at], taken, where=changed[:, cell] & (taken >= 0))
        return result


@dataclass(frozen=True)
class Target:
    """Some of the source's rows that another model gets right. Only breaks below `broken_at` are kept."""

    block: Block
    columns: ColumnMap | None
    broken_at: Floats
    save_examples: bool


def run_transfer(
    block: Block, attack: Attack, seed: int, targets: list[Target], context: TaskContext
) -> list[tuple[Ints, BlockResult]]:
    """For each target, how many rows are fooled at each ε, and its breaks."""
    source = block.problem(block.among_rivals.without_last_activation(), context)
    attack, rng = block.aimed(attack), block.rng(seed)
    objective, _ = aim(attack, Referee(source), rng)
    move = ATTACKS[attack.kind].mover(attack, source, objective, rng)
    referees = [Referee(each.block.attack_problem(context)) for each in targets]
    for target, referee in zip(targets, referees, strict=True):
        referee.broken_at = target.broken_at.copy()
    fooled = np.zeros((len(targets), len(block.grid)), np.int64)
    everyone = np.arange(len(block.rows))
    clean = _clean_cells(source)
    translated = any(each.columns for each in targets)
    for at, epsilon in enumerate(block.grid.tolist()[1:], 1):
        radii = np.full(len(everyone), epsilon)
        u = move(everyone, source.region(everyone, radii))
        if objective.towards is not None:
            u[objective.towards == source.labels] = 0
        cells = source.threat.cells(source.x, u.astype(np.float64), source.held, radii) if translated else clean
        for counts, target, referee in zip(fooled, targets, referees, strict=True):
            own = np.searchsorted(block.rows, target.block.rows)
            rows, moves = np.arange(len(own)), u[own]
            if target.columns:
                problem = referee.problem
                wanted = target.columns.cells(cells[own], clean[own], _clean_cells(problem))
                moves = problem.threat.moves(problem.x, wanted, problem.held).astype(problem.dtype)
            region = referee.problem.region(rows, radii[own])
            counts[at] = referee.submit(rows, radii[own], region, moves, np.ones(len(own), bool)).sum()
    return [
        (counts, found_by(referee, target.block, target.broken_at, target.save_examples))
        for counts, target, referee in zip(fooled, targets, referees, strict=True)
    ]


def _clean_cells(problem: RobustnessProblem) -> Floats:
    return problem.threat.cells(problem.x, np.zeros((len(problem.x), problem.threat.features)), problem.held)
