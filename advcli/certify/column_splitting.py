"""Branch and bound over the attacker's discrete choices: which categories change and, under L0, which numbers.

The columns have a fixed order. A node is a list of changes, and covers every move that makes them and changes no other
column before the last of them. It is covered in turn by its leaf, which makes no further choice, and by a child for
each affordable change to a later column. Under L0, to choose a number is to pay for it: it may then take any value.

- CROWN bounds a node. As in `input_splitting`, the whole region's rounding allowance is counted twice.
- A leaf in which no number moves is one point, and a forward pass with the worst rounding decides it.
- Any other leaf is a problem in numbers alone, for the other kinds of splitting.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from advcli.arrays import Flags, Floats, Ints, slices
from advcli.certify.budget import Budget
from advcli.certify.relaxation import BATCH_VALUES, bound_leads, tighten_by_backsubstitution
from advcli.robustness.intervals import first_interval, first_interval_at, relax
from advcli.robustness.layer_bounds import UNDERFLOW, ProofLayer
from advcli.robustness.referee import Referee
from advcli.robustness.rounding import likely_error, worst_error
from advcli.robustness.scores import margin
from advcli.threat.categories import category_moves, spans
from advcli.threat.category_region import affordable, radius_left
from advcli.threat.norms.linf import Linf
from advcli.threat.region import Region

ProveNumbers = Callable[[Referee, Ints, Floats, int, Budget], Floats]
"""Given rows, their radii and a width: 0 for each row that is proved, or else the width that it seems to need."""

ALWAYS_ENUMERATED = 2
"""Under L0, a tree of up to this many changes is never given up for its size."""

ROWS_TOGETHER = 32
"""Enough to fill the batches. When the budget ends, the work on these rows is lost."""

NODES_FOR_EACH_WIDTH = 256
"""A tree that is given up starts afresh, so the first round already allows three changes on a typical table."""

POINTS_FOR_EACH_NODE = 64
"""A bound takes as long as this many forward passes. A node with only a few times as many points below it gets none."""


class Changes(NamedTuple):
    """Nodes of the tree."""

    row: Ints
    categories: Ints
    paid: Flags  # Under L0, the numbers that were chosen.
    used: Floats  # The length of the changes.
    next: Ints  # The first column that can still be chosen.
    leaf_proved: Flags  # The leaf is one point, and safe.

    def take(self, chosen: Ints | Flags | slice) -> Changes:
        return Changes._make(array[chosen] for array in self)


@dataclass(frozen=True, kw_only=True)
class _WithPaidNumbers(Region):
    """For bounds alone: the region of the choices to come, and beside it the box of the numbers already paid for."""

    choices: Region

    def take(self, rows: Ints | slice) -> Self:
        return replace(super().take(rows), choices=self.choices.take(rows))

    def upper_bound(self, functions: Floats) -> Floats:
        return super().upper_bound(functions[..., : self.features]) + self.choices.upper_bound(functions)


def prove(
    prove_numbers: ProveNumbers,
    referee: Referee,
    layers: list[ProofLayer],
    rows: Ints,
    radii: Floats,
    width: int,
    budget: Budget,
) -> Floats:
    """Given `prove_numbers`, a `Splitting` (see `branch_and_bound`)."""
    tree = _Tree(referee, layers, rows, radii, budget)
    needed = np.zeros(len(rows))
    allowed = np.where(tree.l0 & (radii <= ALWAYS_ENUMERATED), np.inf, width * NODES_FOR_EACH_WIDTH)
    batch = max(8, BATCH_VALUES // (referee.problem.network.outputs * referee.problem.perturbed.network.widest))
    for part in slices(len(rows), ROWS_TOGETHER):
        stack = [iter([tree.roots().take(part)])]  # Depth first, a batch of nodes at a time.
        while stack and not budget.exhausted:
            nodes = next(stack[-1], None)
            if nodes is None:
                stack.pop()
                continue
            needed[(needed == 0) & (tree.visited > allowed)] = 2 * width
            nodes = tree.unclosed(nodes.take(needed[nodes.row] == 0))
            leaves = nodes.take(~nodes.leaf_proved)
            if len(leaves.row):
                np.maximum.at(needed, leaves.row, tree.prove_leaves(leaves, prove_numbers, width))
            stack.append(_in_batches(tree.children(nodes.take(needed[nodes.row] == 0)), batch))
        if stack:  # The budget ran out, so none of these rows is proved.
            needed[part] = np.maximum(needed[part], width)
        elif (needed[part] == 0).any():
            budget.last_success = budget.spent
    return needed


def _in_batches(groups: Iterator[Changes], most: int) -> Iterator[Changes]:
    """Small groups are joined, and large ones cut."""

    def batches(waiting: list[Changes]) -> Iterator[Changes]:
        nodes = Changes._make(map(np.concatenate, zip(*waiting, strict=True)))
        return map(nodes.take, slices(len(nodes.row), most))

    waiting: list[Changes] = []
    for group in groups:
        waiting.append(group)
        if sum(len(each.row) for each in waiting) >= most:
            yield from batches(waiting)
            waiting = []
    if waiting:
        yield from batches(waiting)


class _Tree:
    """The columns that can be chosen are, in order: under L0 the numbers or pixels, and then the categories."""

    def __init__(self, referee: Referee, layers: list[ProofLayer], rows: Ints, radii: Floats, budget: Budget) -> None:
        self.referee, self.layers, self.budget = referee, layers, budget
        self.rows, self.radii = rows, radii
        self.problem, self.threat = referee.problem, referee.problem.threat
        self.visited = np.zeros(len(rows))  # Each row's nodes so far.
        self.region = self.problem.region(rows, radii)
        self.room = self.problem.room.take(rows)
        self.first = first_interval(self.problem, layers[0], rows, self.region)
        self.numbers = len(self.threat.movable)
        self.held = np.zeros((len(rows), 0), np.intp) if self.room.held is None else self.room.held
        self.parts = spans(self.threat.categories, self.numbers)
        can_move = (self.region.box.low < 0) | (self.region.box.high > 0)
        self.can_move = np.broadcast_to(can_move, (len(rows), self.region.features))[:, : self.numbers]

        self.l0 = not self.threat.norm.convex
        self.column_of = self.threat.columns[: self.numbers]
        self.first_category = int(self.column_of.max()) + 1 if self.l0 else 0
        # From each column on: the cheapest change, and how many changes there are.
        costs = [1.0] * self.first_category + [column.cost for column in self.threat.categories]
        counts = [1] * self.first_category + [len(column.table) for column in self.threat.categories]
        self.cheapest = np.minimum.accumulate([np.inf, *costs[::-1]])[::-1]
        self.changes = np.cumsum([0, *counts[::-1]])[::-1]

    def roots(self) -> Changes:
        count = len(self.rows)
        return Changes(
            row=np.arange(count),
            categories=self.held,
            paid=np.zeros((count, self.numbers), bool),
            used=np.zeros(count),
            next=np.zeros(count, np.intp),
            leaf_proved=np.zeros(count, bool),
        )

    def unclosed(self, nodes: Changes) -> Changes:
        """The nodes that no bound closes. It is tried only where there are further choices, and more than a few."""
        self.visited += np.bincount(nodes.row, minlength=len(self.rows))
        after_one = self.threat.norm.joined(nodes.used, self.cheapest[nodes.next])
        only_points = nodes.leaf_proved & ~self._can_go_on(nodes.row, after_one, nodes.next)
        few_points = only_points & (self.changes[nodes.next] < 2 * POINTS_FOR_EACH_NODE)
        tried = np.flatnonzero(self._can_go_on(nodes.row, nodes.used, nodes.next) & ~few_points)
        closed = np.zeros(len(nodes.row), bool)
        if len(tried):
            closed[tried] = self._bound(nodes.take(tried)) < 0
        return nodes.take(~closed)

    def _bound(self, nodes: Changes) -> Floats:
        room, row = self.room.take(nodes.row), nodes.row
        later = self.first_category + np.arange(len(self.parts)) >= nodes.next[:, None]
        unpaid = room.only(self.column_of >= nodes.next[:, None]) if self.l0 else room
        region = self.threat.region(unpaid, self._left(row, nodes.used), later)
        if nodes.paid.any():
            radius, box, _ = room.only(nodes.paid).within(self.radii[row])
            region = _WithPaidNumbers(Linf(), radius, box, self.numbers, choices=region)
        terms, error = 2 * self.first.terms[row], 2 * self.first.error[row]
        z = first_interval_at(self._first_layer(nodes), self.layers[0], region, terms, error)
        hidden = relax(self.layers, z, region, tighten_by_backsubstitution)
        self.budget.spend_on_relaxation(len(row), hidden, self.problem.network.outputs)
        self.budget.spend_on_choices(len(row), hidden, self.first_category + len(self.parts))
        leads = bound_leads(self.layers[-1], hidden, region, self.problem.labels[self.rows[row]])
        return np.asarray(leads.bounds.max(axis=1))

    def prove_leaves(self, leaves: Changes, prove_numbers: ProveNumbers, width: int) -> Floats:
        """Each leaf becomes a row of its own, with its categories as they now are. An example goes to the referee."""
        rows, u = self.rows[leaves.row], self._move(leaves)
        problem = self.problem.take(rows)
        x = self.threat.moved(problem.x, u, problem.held)
        threat = replace(self.threat, categories=(), norm=Linf() if self.l0 else self.threat.norm)
        # L0's units keep every move within 1.
        radii = np.ones(len(rows)) if self.l0 else self._left(leaves.row, leaves.used)
        numbers = Referee(replace(problem, threat=threat, x=x, held=None, free=leaves.paid if self.l0 else None))
        self.budget.spend_on_rows(len(rows), self.layers)
        widths = prove_numbers(numbers, np.arange(len(rows)), radii, width, self.budget)
        broken = numbers.broken_at <= radii
        u[:, : self.numbers] = numbers.moves
        self.referee.submit(rows, self.radii[leaves.row], self.region.take(leaves.row), u, broken)
        return np.where(broken, np.inf, widths)

    def children(self, nodes: Changes) -> Iterator[Changes]:
        """A column at a time. Those that are one point and safe are left out."""
        nodes = nodes.take(self._can_go_on(nodes.row, nodes.used, nodes.next))
        start = nodes.next.min(initial=len(self.changes))
        for column in range(start, self.first_category):
            chosen = self.column_of == column
            own = nodes.take((nodes.next <= column) & self.can_move[nodes.row][:, chosen].any(axis=1))
            yield own._replace(paid=own.paid | chosen, used=own.used + 1, next=np.full_like(own.next, column + 1))
        z = self._first_layer(nodes)
        for at in range(max(start - self.first_category, 0), len(self.parts)):
            later = nodes.next <= self.first_category + at
            yield self._category_children(nodes.take(later), z[later], at)

    def _category_children(self, nodes: Changes, z: Floats, at: int) -> Changes:
        """Those that change the category column `at`. `z` is each node's first layer."""
        held = self.held[nodes.row, at]
        following = self.first_category + at + 1
        lengths = self.threat.categories[at].lengths(held)
        used = self.threat.norm.joined(nodes.used[:, None], lengths)
        in_reach = self.region.box.high[nodes.row, self.parts[at]] > 0  # A number may be too far from a bin.
        parent, taken = np.nonzero(in_reach & affordable(used, self.radii[nodes.row, None]))
        row, used = nodes.row[parent], used[parent, taken]

        if self.l0:
            is_point = nodes.paid.sum(axis=1)[parent] == 0
        else:
            is_point = (self.can_move.sum(axis=1)[row] == 0) | (self._left(row, used) == 0)
        weight = self.problem.perturbed.network.layers[0].weight[self.parts[at]]
        z = z - weight[held]
        points = np.flatnonzero(is_point)
        proved = np.zeros(len(row), bool)
        for part in slices(len(points), max(16, BATCH_VALUES // 2 // max(len(layer.bias) for layer in self.layers))):
            own = points[part]
            proved[own] = self._safe(row[own], z[parent[own]] + weight[taken[own]])

        kept = np.flatnonzero(~proved | self._can_go_on(row, used, following))
        children = nodes.take(parent[kept])
        children.categories[:, at] = taken[kept]
        children.next[:] = following
        return children._replace(used=used[kept], leaf_proved=proved[kept])

    def _safe(self, row: Ints, z: Floats) -> Flags:
        """Whether the label wins at each point, by more than the worst rounding.

        The referee's `MarginError` carries each sum's likely error to the margin, so it is scaled up to the worst. The
        ratio of the two is largest for the shortest or the longest sum. It is doubled for the estimate's own rounding.
        """
        network, rows = self.problem.perturbed.network, self.rows[row]
        trace = network.trace(z)
        worst = 2 * max(worst_error(n, z.dtype) / likely_error(n, z.dtype) for n in (1, network.widest))
        self.visited += np.bincount(row, minlength=len(self.rows)) / POINTS_FOR_EACH_NODE
        self.budget.spend_on_points(len(row), self.layers)
        margins = margin(trace.scores, self.problem.labels[rows])
        error = worst * self.referee.error.at(rows, self.radii[row], trace) + UNDERFLOW
        return np.isfinite(margins) & (margins > error)

    def _move(self, nodes: Changes) -> Floats:
        numbers = np.zeros(nodes.paid.shape, self.problem.dtype)
        return category_moves(numbers, self.parts, self.held[nodes.row], nodes.categories)

    def _first_layer(self, nodes: Changes) -> Floats:
        offset = self.first.bias[nodes.row]
        return offset + self._move(nodes) @ self.layers[0].weight.T if self.parts else offset

    def _left(self, row: Ints, used: Floats) -> Floats:
        return radius_left(self.threat.norm, self.radii[row], used)

    def _can_go_on(self, row: Ints, used: Floats, column: Ints | int) -> Flags:
        """Whether the cheapest change from this column on is affordable."""
        return affordable(self.threat.norm.joined(used, np.atleast_1d(self.cheapest[column])), self.radii[row])
