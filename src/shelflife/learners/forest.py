"""Score LightGBM's trees several times faster than LightGBM does.

Walking down a tree is a chain of branches that the processor cannot predict. Instead every split is tested on a
whole block of rows at once, and rules out the leaves on its other side; one bit in a row's 32 survives. That suits
vector instructions, and trees of at most 32 leaves.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.compiled import compiled
from shelflife.learners.read_only import read_only
from shelflife.learners.tree_paths import Paths, add_steps

MOST_LEAVES = 32
_BLOCK = 256
_DE_BRUIJN = 0x077CB531  # times a single bit, its top five bits tell which bit that was
_SLOTS = np.array([(_DE_BRUIJN << leaf) % 2**32 >> 27 for leaf in range(MOST_LEAVES)])
_NO_CODE = 2.0**30
_NAN_LEFT, _NAN_RIGHT, _CATEGORY = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Forest:
    n_outputs: int
    width: int
    arrays: tuple[Array, ...]
    _find_paths: Callable[[], Paths]

    @classmethod
    def parse(cls, text: str, *, timed: bool = False, gaps_as_zero: bool = True) -> Self:
        """From LightGBM's text format. If `timed`, rows lack the last column and lie above all its thresholds."""

        def numbers(key: str) -> Floats:
            return np.array(" ".join(re.findall(f"\n{key}=(.*)", text)).split(), dtype=np.float64)

        def integers(key: str) -> Ints:
            return numbers(key).astype(np.int64)

        leaves, flags, thresholds = integers("num_leaves"), integers("decision_type"), numbers("threshold")
        tree_of_split = np.repeat(np.arange(len(leaves)), leaves - 1)
        starts = np.append(0, np.cumsum(leaves - 1))
        width, split_on = int(integers("max_feature_idx")[0]) + 1 - timed, integers("split_feature")
        on_time = timed & (split_on == width)
        used, columns = np.unique(np.where(on_time, 0, split_on), return_inverse=True)

        children = np.column_stack([integers("left_child"), integers("right_child")])
        by_default = thresholds < 0
        if not gaps_as_zero:
            first = starts[tree_of_split, None]
            places = np.where(
                children < 0, starts[-1] + first + tree_of_split[:, None] + ~children, first + children
            )
            by_default = (
                np.diff(np.append(integers("internal_count"), integers("leaf_count"))[places])[:, 0] > 0
            )
        # Flags: 1 is a split on categories, 2 sends missing values left, 8 knows of them.
        nan_right = np.where(flags & 8, ~flags & 2, by_default) > 0
        kinds = np.where(flags & 1, _CATEGORY, np.where(nan_right, _NAN_RIGHT, _NAN_LEFT))
        # A split on categories has for its threshold an index among its tree's bit sets.
        n_sets, words = integers("num_cat"), integers("cat_threshold").astype(np.uint32)
        steps = np.diff(integers("cat_boundaries"))
        set_starts = np.append(0, np.cumsum(steps[steps > 0]))
        on_categories, word_ranges = kinds == _CATEGORY, np.zeros((len(kinds), 2), dtype=np.int64)
        own = (np.cumsum(n_sets) - n_sets)[tree_of_split[on_categories]] + thresholds[on_categories].astype(
            np.int64
        )
        word_ranges[on_categories] = np.column_stack([set_starts[own], set_starts[own + 1]])

        values = np.zeros((len(leaves), MOST_LEAVES))
        tree_of_leaf, leaf = np.nonzero(np.arange(MOST_LEAVES) < leaves[:, None])
        values[tree_of_leaf, _SLOTS[leaf]] = numbers("leaf_value")
        n_outputs = int(integers("num_tree_per_iteration")[0])
        # The compiled loop checks no bounds, so a damaged file must stop here.
        is_sound = len(columns) == len(kinds) == len(children) == starts[-1] and set_starts[-1] == len(words)
        if not (
            is_sound
            and leaves.max() <= MOST_LEAVES
            and n_outputs > 0
            and np.isfinite(values).all()
            and ((used >= 0) & (used < width)).all()
        ):
            raise ValueError("its trees are malformed")
        survivors = _survivors(children, starts[tree_of_split])
        survivors[on_time, 0] = survivors[on_time, 1]
        arrays = (
            used,
            starts,
            columns.astype(np.int64),
            kinds.astype(np.int64),
            thresholds,
            word_ranges,
            words,
            survivors,
            values,
        )

        def find_paths() -> Paths:
            return Paths.of(
                starts, children, split_on, on_time, numbers("leaf_value"), numbers("leaf_count"), _SLOTS
            )

        return cls(n_outputs, width, arrays, find_paths)

    @cached_property
    def paths(self) -> Paths:
        return self._find_paths()

    def scores(self, values: Floats) -> Floats:
        """The summed leaves: one column of log-odds for two classes, else one column for each class."""
        return self._walked(values, np.empty((0, 0), dtype=np.uint8))

    def contributions(self, values: Floats, toward: Ints, against: Ints) -> Floats:
        """What each column adds to each row's score for one class, less its score for another."""
        paths, out = self.paths, np.zeros(values.shape)
        self._walked(values, reached := np.empty((len(paths.means), len(values)), dtype=np.uint8))
        add_steps(reached, self.n_outputs, toward, against, paths.lengths, paths.columns, paths.changes, out)
        return out

    def _walked(self, values: Floats, reached: Array) -> Floats:
        if values.shape[1] != self.width:
            raise ValueError(f"The trees expect {self.width} columns, got {values.shape[1]}.")
        rows = read_only(values)
        out = np.zeros((self.n_outputs, len(rows)))
        _add_leaves(rows, out, reached, *self.arrays)
        return out.T


def _survivors(children: Ints, first_of_tree: Ints) -> Array:
    """For each split, the leaves that stay possible after going left, and after going right."""
    is_leaf, inner = children < 0, np.where(children < 0, 0, children + first_of_tree[:, None])
    below = np.where(is_leaf, 1 << np.where(is_leaf, ~children, 0), 0)
    for _ in range(MOST_LEAVES):  # one level a round
        below, before = np.where(is_leaf, below, (below[:, 0] | below[:, 1])[inner]), below
        if np.array_equal(below, before):
            break
    return np.ascontiguousarray(~below[:, ::-1]).astype(np.uint32)


@compiled()
def _add_leaves(
    rows: Floats,
    out: Floats,
    reached: Array,
    used: Ints,
    starts: Ints,
    columns: Ints,
    kinds: Ints,
    thresholds: Floats,
    word_ranges: Ints,
    words: Array,
    survivors: Array,
    values: Floats,
) -> None:
    """Or, if `reached` has room, note there the slot of each row's leaf in each tree."""
    size = min(_BLOCK, len(rows))
    block, codes = np.empty((len(used), size)), np.empty((len(used), size), np.uint32)
    alive, listed = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for first in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - first)
        for row in range(count):
            for column in range(len(used)):
                cell = block[column, row] = rows[first + row, used[column]]
                codes[column, row] = cell if 0 <= cell < _NO_CODE else _NO_CODE
        for tree in range(len(values)):
            all_leaves = (2 << (starts[tree + 1] - starts[tree])) - 1
            for row in range(count):
                alive[row] = all_leaves
            for split in range(starts[tree], starts[tree + 1]):
                column, threshold = columns[split], thresholds[split]
                left, right = survivors[split, 0], survivors[split, 1]
                if kinds[split] == _NAN_LEFT:
                    for row in range(count):
                        alive[row] &= right if block[column, row] > threshold else left
                elif kinds[split] == _NAN_RIGHT:
                    for row in range(count):
                        alive[row] &= left if block[column, row] <= threshold else right
                else:
                    # Each word of the bit set covers 32 codes.
                    for row in range(count):
                        listed[row] = 0
                    for index in range(word_ranges[split, 1] - word_ranges[split, 0]):
                        word, lowest = words[word_ranges[split, 0] + index], np.uint32(32 * index)
                        for row in range(count):
                            place = np.uint32(codes[column, row] - lowest)
                            listed[row] |= np.uint32(word >> (place & np.uint32(31))) & np.uint32(place < 32)
                    for row in range(count):
                        alive[row] &= left if listed[row] else right
            if len(reached):
                for row in range(count):
                    reached[tree, first + row] = np.uint32(alive[row] * _DE_BRUIJN) >> np.uint32(27)
                continue
            sums = out[tree % len(out), first : first + count]
            for row in range(count):
                sums[row] += values[tree, np.uint32(alive[row] * _DE_BRUIJN) >> np.uint32(27)]
