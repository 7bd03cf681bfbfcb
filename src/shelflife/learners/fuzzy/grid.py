"""Choose the columns and edges whose boxes become max-min rules."""

from dataclasses import dataclass
from itertools import combinations
from math import log

import numpy as np
from scipy.special import gammaln

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.fuzzy.boxes import category_cuts, cells_of, class_counts, crossed
from shelflife.learners.fuzzy.labelled_rows import WeightedRows
from shelflife.learners.fuzzy.rule_base import RuleBase

_PAIRED_COLUMNS = 30
_MARGIN = 1.0  # nats by which a change must shorten the description

type Grid = dict[int, tuple[int, ...]]  # for each column in use, which of its edges cut it


@dataclass(frozen=True, eq=False)
class Axis:
    """A column's finest cells: a number's intervals, or categories grouped by the class that they favour."""

    cells: Ints  # the last cell is for missing values
    n_edges: int
    groups: Ints | None  # each category's cell

    def coarsened(self, edges: tuple[int, ...]) -> Ints:
        merged = np.append(np.searchsorted(edges, np.arange(self.n_edges + 1)), len(edges) + 1)
        return merged[self.cells]


def axes_of(model: RuleBase, rows: WeightedRows) -> list[Axis]:
    axes = []
    for sets, values in zip(model.sets, rows.features.values.T, strict=True):
        if sets.column.kind != "category":
            axes.append(Axis(cells_of(values, np.array([e.at for e in sets.edges])), len(sets.edges), None))
            continue
        n_categories = len(sets.column.categories)
        codes = cells_of(values, category_cuts(n_categories))
        counts = np.zeros((n_categories + 2, len(rows.classes)))
        np.add.at(counts, (codes, rows.codes), rows.weights)
        lifts = counts[:n_categories] / rows.class_totals().clip(1e-300)
        groups = np.unique(lifts.argmax(axis=1), return_inverse=True)[1]
        n_edges = int(groups.max(initial=0))
        axes.append(Axis(np.append(groups, [n_edges + 1] * 2)[codes], n_edges, groups))
    return axes


def boxes_of(grid: Grid, axes: list[Axis]) -> Ints:
    boxes: Ints = np.zeros(len(axes[0].cells), np.intp)
    for column, edges in grid.items():
        boxes = crossed(boxes, axes[column].coarsened(edges))
    return boxes


def choose_grid(model: RuleBase, axes: list[Axis], rows: WeightedRows, max_columns: int) -> Grid:
    """Add or take away one edge or column at a time, while the classes get shorter to describe."""
    prior = (len(rows.classes) / 2 * rows.class_totals() / rows.weights.sum()).clip(1e-9)
    whole = {column: tuple(range(axis.n_edges)) for column, axis in enumerate(axes) if axis.n_edges}

    def length(grid: Grid) -> float:
        cost = sum(log(len(axes)) + _choice_cost(axes[column], edges) for column, edges in grid.items())
        return round(cost + _class_length(class_counts(boxes_of(grid, axes), rows), prior), 6)

    def allowed(grid: Grid) -> bool:
        return len(grid) <= max_columns and model.allows(grid)

    def climb(grid: Grid) -> Grid:
        while True:
            options = [grid | {column: edges} for column, edges in whole.items()]
            options += [_toggled(grid, column, edge) for column, edges in whole.items() for edge in edges]
            best = min(filter(allowed, options), key=length, default=grid)
            if length(best) > length(grid) - _MARGIN:
                return grid
            grid = best

    # A pair of columns may tell the classes apart though neither does alone.
    promising = sorted(whole, key=lambda column: length({column: whole[column]}))[:_PAIRED_COLUMNS]
    middles = {column: (len(edges) // 2,) for column, edges in whole.items()}
    pairs = [
        {at: cuts[at] for at in pair} for cuts in (whole, middles) for pair in combinations(promising, 2)
    ]
    return min(climb({}), climb(min(filter(allowed, pairs), key=length, default={})), key=length)


def _toggled(grid: Grid, column: int, edge: int) -> Grid:
    changed = grid | {column: tuple(sorted(set(grid.get(column, ())) ^ {edge}))}
    return {at: edges for at, edges in changed.items() if edges}


def _choice_cost(axis: Axis, edges: tuple[int, ...]) -> float:
    """What it takes to say which edges were chosen, or which group each category went to."""
    return log(axis.n_edges + 1) * (len(edges) if axis.groups is None else len(axis.groups))


def _class_length(counts: Floats, prior: Floats) -> float:
    """Minus the log likelihood of the classes, if each box draws its class shares from a Dirichlet prior."""
    by_class = (gammaln(counts + prior) - gammaln(prior)).sum()
    return float((gammaln(counts.sum(axis=1) + prior.sum()) - gammaln(prior.sum())).sum() - by_class)
