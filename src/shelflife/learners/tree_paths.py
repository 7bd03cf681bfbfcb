"""Put a tree's score down to its columns: each split on a row's path gets the change that it made to the mean."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.compiled import compiled

TIME = -1  # in place of a split's column. New rows are later than all that the trees saw, so they go right.


@dataclass(frozen=True, eq=False)
class Paths:
    means: Floats  # of each tree, over its training rows
    lengths: Ints  # the most steps in each tree. Shorter paths are padded, so that loops end predictably.
    columns: Ints  # by tree, slot of a leaf and step
    changes: Floats

    @classmethod
    def of(
        cls, starts: Ints, children: Ints, split_on: Ints, leaves: Floats, counts: Ints, slots: Ints
    ) -> Self:
        """From the arrays of a `Forest`."""
        means, paths = np.empty(len(starts) - 1), []
        for tree, (first, end) in enumerate(pairwise(starts.tolist())):
            splits = list(zip(children[first:end].tolist(), split_on[first:end].tolist(), strict=True))
            root = 0 if splits else -1
            means[tree], _, ways = _below(root, splits, leaves[first + tree :], counts[first + tree :])
            paths.append(ways)
        lengths = np.array([max(map(len, ways.values())) for ways in paths])
        changes = np.zeros((len(paths), len(slots), lengths.max()))
        columns = np.zeros(changes.shape, dtype=np.uint32)
        for tree, ways in enumerate(paths):
            for leaf, way in ways.items():
                at = tree, slots[leaf], slice(len(way))
                columns[at], changes[at] = list(way), list(way.values())
        return cls(means, lengths, columns, changes)

    def usual(self, n_outputs: int) -> Floats:
        return np.asarray(self.means.reshape(-1, n_outputs).sum(axis=0))


def _below(
    node: int, splits: list[tuple[list[int], int]], leaves: Floats, counts: Ints
) -> tuple[float, float, dict[int, dict[int, float]]]:
    """A node's mean and rows, and for each leaf below it what each column changes on the way there."""
    if node < 0:
        return float(leaves[~node]), max(float(counts[~node]), 1e-9), {~node: {}}
    children, column = splits[node]
    sides = [_below(child, splits, leaves, counts) for child in children]
    rows = sides[0][1] + sides[1][1]
    if column == TIME:
        return sides[1][0], rows, sides[1][2]
    mean = sum(value * count for value, count, _ in sides) / rows
    for value, _, ways in sides:
        for way in ways.values():
            way[column] = way.get(column, 0.0) + value - mean
    return mean, rows, sides[0][2] | sides[1][2]


@compiled()
def add_steps(
    reached: Array,
    n_outputs: int,
    toward: Ints,
    against: Ints,
    lengths: Ints,
    columns: Ints,
    changes: Floats,
    out: Floats,
) -> None:
    """`reached` has each row's slot in each tree. With one output, the trees score the second class."""
    for first in range(0, len(out), 256):
        for tree in range(len(reached)):
            code = tree % n_outputs if n_outputs > 1 else 1
            for row in range(first, min(first + 256, len(out))):
                sign = (toward[row] == code) * 1.0 - (against[row] == code)
                slot = reached[tree, row]
                for step in range(lengths[tree] if sign else 0):
                    out[row, columns[tree, slot, step]] += sign * changes[tree, slot, step]
