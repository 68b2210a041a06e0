"""The stage of `transfer`: one attack's examples on each model, tried on every model of the same norm."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from advcli import attacks
from advcli.arrays import Ints
from advcli.results import SelfCheck, Transfer, cell_names, grouped
from advcli.runner.measure import Measurement
from advcli.runner.plan import STRONGEST_ATTACK
from advcli.runner.task_functions import BlockResult
from advcli.runner.tasks import Task, TaskRunner
from advcli.runner.transfer_tasks import ColumnMap, Target, run_transfer


def transfer(
    measurements: Sequence[Measurement], runner: TaskRunner, attack: str | None, save_examples: bool
) -> tuple[tuple[Transfer, ...], tuple[SelfCheck, ...]]:
    """The breaks are added to the measurements, which must have been attacked."""
    if attack is None:
        return (), ()
    tasks, targets = {}, {}
    correct: dict[tuple[Measurement, Measurement], Ints] = {}
    for group in grouped(measurements, attrgetter("cell.norm")).values():
        for source in group:
            correct |= {(source, each): np.full(len(each.grid), (each.broken_at > 0).sum()) for each in group}
            for position, (task, tried_on) in enumerate(_tasks(source, group, attack, save_examples)):
                tasks[source, position], targets[source, position] = task, tried_on
    missed: dict[Measurement, set[int]] = {each: set() for each in measurements}
    for (source, position), results in runner.run("transferring", tasks).items():
        for target, (fooled, found) in zip(targets[source, position], results, strict=True):
            correct[source, target] -= fooled
            target.add(found)
            if target is not source and STRONGEST_ATTACK in target.broken_by:
                missed[target].update(found.rows[found.broken_at < target.broken_by[STRONGEST_ATTACK][found.rows]])
    transfers = []
    for (source, target), counts in correct.items():
        curve = dict(zip(target.grid.tolist(), counts.tolist(), strict=True))
        transfers.append(Transfer(source.cell, target.cell, attack, len(target.broken_at), curve))
    return tuple(transfers), _self_checks({each: len(rows) for each, rows in missed.items()})


def _tasks(
    source: Measurement, group: Sequence[Measurement], name: str, save_examples: bool
) -> Iterator[tuple[Task[list[tuple[Ints, BlockResult]]], list[Measurement]]]:
    """Each task, with the model of each of its targets. Rows that the source gets wrong have examples too."""
    attack = source.inputs.attacks[name]
    rivals, labels = source.threat.rivals, source.inputs.test.y
    rows = np.arange(len(labels)) if rivals is None else np.flatnonzero(rivals[labels].any(axis=1))
    maps = {each: _column_map(source, each) for each in group}
    at_stake = {each: np.isin(np.arange(len(labels)), each.attacked) & (each.broken_at > 0) for each in group}
    for block in source.blocks(rows):
        targets, tried_on = [], []
        for each in group:
            to_beat = each.broken_by.get(STRONGEST_ATTACK, each.broken_at)
            for own in each.blocks(block.rows[at_stake[each][block.rows]]):
                targets.append(Target(own, maps[each], to_beat[own.rows], save_examples or each.explained))
                tried_on.append(each)
        passes = (max(attacks.gradient_steps(attack), 1) + len(group)) * len(source.grid)
        yield Task(run_transfer, (block, attack, source.seed_of(attack), targets), *block.task_size(passes)), tried_on


def _column_map(source: Measurement, target: Measurement) -> ColumnMap | None:
    """Columns are matched through the data's own, and categories by name. Models that share an encoding need none."""
    if source.inputs is target.inputs:
        return None
    theirs, ours = (each.inputs.test.source[each.threat.movable].tolist() for each in (source, target))
    columns = {lookup.rule.name: (len(theirs) + at, lookup.names) for at, lookup in enumerate(source.lookups)}
    categories = []
    for lookup in target.lookups:
        cell, names = columns.get(lookup.rule.name, (-1, ()))
        categories.append((cell, _positions([*names, None], lookup.names)))  # The last is a missing cell.
    return ColumnMap(_positions(ours, theirs), tuple(categories))


def _positions(items: Sequence[object], among: Sequence[object]) -> Ints:
    places = {item: place for place, item in enumerate(among)}
    return np.array([places.get(item, -1) for item in items], np.intp)


def _self_checks(missed: dict[Measurement, int]) -> tuple[SelfCheck, ...]:
    if not (models := sum(rows > 0 for rows in missed.values())):
        return ()
    most = max(missed, key=missed.__getitem__)
    name = cell_names([each.cell for each in missed])[most.cell]
    text = (
        f"Examples made on another model break {missed[most]:,} of the rows that `auto` had left for {name}. "
        "They count in `worst`, but its gradients may mislead, so trust `certified`."
    )
    return (SelfCheck(text).likewise(models - 1),)
