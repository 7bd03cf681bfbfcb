"""Boxes, the cells of several columns taken together, and partitions simplified by their entropy."""

from collections.abc import Iterable
from math import prod

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.fuzzy.cuts import entropy_of
from shelflife.learners.fuzzy.labelled_rows import WeightedRows

_ROWS_PER_BOX = 5  # with fewer, boxes are pure by chance and every further column looks useless


def cells_of(values: Floats, cuts: Floats) -> Ints:
    """Each value's interval. A missing value is one more cell, after the last."""
    return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))


def category_cuts(n_categories: int) -> Floats:
    """Cuts that give each category code a cell of its own."""
    return np.arange(n_categories - 1) + 0.5


def crossed(boxes: Ints, cells: Ints) -> Ints:
    """Split boxes along one more axis. Their numbers stay below the number of rows."""
    numbers = boxes * (int(cells.max()) + 1) + cells
    return numbers if numbers.max() < len(numbers) else np.unique(numbers, return_inverse=True)[1]


def class_counts(boxes: Ints, training: WeightedRows) -> Floats:
    shape = (int(boxes.max()) + 1, len(training.classes))
    counts = np.bincount(boxes * shape[1] + training.codes, training.weights, prod(shape))
    return np.asarray(counts, dtype=np.float64).reshape(shape)


def simplified(
    training: WeightedRows, ladders: list[list[Floats]], how: str, max_rise: float
) -> list[Floats]:
    """Step each column down its ladder of partitions while the boxes' entropy rises by less than a share.

    Columns take turns, the most telling first. `how` is "joint" (against all earlier columns at once),
    "pairwise" (against each earlier column) or "auto".
    """
    columns = training.features.values.T
    chosen = [ladder[-1] for ladder in ladders]

    def entropy(boxes: Ints) -> float:
        return float(entropy_of(class_counts(boxes, training)).sum())

    def step_down(position: int, contexts: Iterable[Ints]) -> None:
        options = [cells_of(columns[position], cuts) for cuts in ladders[position]]
        rung = len(options) - 1
        for boxes in contexts:
            while rung:
                fine, coarse = (entropy(crossed(boxes, options[at])) for at in (rung, rung - 1))
                if coarse - fine > max_rise * fine + 1e-9:
                    break
                rung -= 1
        chosen[position], cells[position] = ladders[position][rung], options[rung]

    cells = [cells_of(values, cuts) for values, cuts in zip(columns, chosen, strict=True)]
    if how == "auto":
        n_boxes = prod(len(np.unique(axis)) for axis in cells)
        how = "joint" if n_boxes * _ROWS_PER_BOX <= float(training.weights.sum()) else "pairwise"
    order = sorted(range(len(cells)), key=lambda position: entropy(cells[position]))
    boxes = cells[order[0]]
    for turn, position in enumerate(order[1:], 1):
        if how == "joint":
            step_down(position, [boxes])
            boxes = crossed(boxes, cells[position])
        else:
            step_down(position, (cells[earlier] for earlier in order[:turn]))
    return chosen
