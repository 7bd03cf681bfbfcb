"""Score LightGBM's trees several times faster than LightGBM does.

Walking down a tree is a chain of branches that the processor cannot predict. Instead every split is tested on a
whole block of rows at once, and rules out the leaves on its other side; one bit in a row's 32 survives. That suits
vector instructions, and trees of at most 32 leaves.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife._support.compiled import compiled
from shelflife.learners.read_only import read_only
from shelflife.learners.tree_paths import TIME, Paths, add_steps

MOST_LEAVES = 32
_BLOCK = 256
_DE_BRUIJN = 0x077CB531  # times a single bit, its top five bits tell which bit that was
_SLOTS = np.array([(_DE_BRUIJN << leaf) % 2**32 >> 27 for leaf in range(MOST_LEAVES)])
_NO_CODE = 2.0**30


@dataclass(frozen=True, eq=False)
class Forest:
    """The splits of all trees, tree after tree, and likewise the leaves. Tree `t` adds to output `t % n_outputs`.

    A row goes left if its cell is at most the threshold. A split that has category bits asks instead whether the
    cell's code is among them, and sends missing cells right. At a split on `TIME`, every new row goes right.
    """

    n_outputs: int
    width: int
    starts: Ints  # each tree's root, and the number of splits. A tree has one more leaf than it has splits.
    children: Ints  # left and right, counted within the tree: a later split, or ~leaf
    columns: Ints
    thresholds: Floats
    missing_right: Mask
    category_starts: Ints  # where each split's words begin in `category_bits`, and their number
    category_bits: Array  # 32 codes to a word, lowest bit first
    leaf_values: Floats
    leaf_counts: Ints  # of training rows

    def __post_init__(self) -> None:
        """The compiled loops check no bounds, so a damaged file must stop here."""
        n_splits, sizes, bits = len(self.columns), np.diff(self.starts), self.category_bits
        whole = self.starts, self.children, self.columns, self.category_starts, self.leaf_counts
        if not (
            all(array.dtype == np.int64 for array in whole)
            and (bits.dtype.name, bits.ndim, self.missing_right.dtype.name) == ("uint32", 1, "bool")
            and self.columns.shape == self.thresholds.shape == self.missing_right.shape == (n_splits,)
            and self.children.shape == (n_splits, 2)
            and self.category_starts.shape == (n_splits + 1,)
            and self.leaf_values.shape == self.leaf_counts.shape == (n_splits + len(sizes),)
            and (self.starts[0], self.starts[-1], self.category_starts[-1]) == (0, n_splits, len(bits))
            and (np.diff(self.category_starts, prepend=0) >= 0).all()
            and ((sizes >= 0) & (sizes < MOST_LEAVES)).all()
            and ((self.columns >= TIME) & (self.columns < self.width)).all()
            and (abs(self.children + 0.5) < sizes.repeat(sizes)[:, None] + (self.children < 0)).all()
            and 0 < self.n_outputs <= len(sizes)
            and np.isfinite(self.leaf_values).all()
        ):
            raise ValueError("its trees are malformed")

    @classmethod
    def parse(cls, text: str, *, timed: bool = False, gaps_as_zero: bool = True) -> Self:
        """From LightGBM's text format. If `timed`, its last column is the time.

        A missing value that training never met counts as zero, or else goes the way of most rows.
        """

        def numbers(key: str) -> Floats:
            return np.array(" ".join(re.findall(f"\n{key}=(.*)", text)).split(), dtype=np.float64)

        def integers(key: str) -> Ints:
            return numbers(key).astype(np.int64)

        sizes, flags, thresholds = integers("num_leaves") - 1, integers("decision_type"), numbers("threshold")
        starts, leaf_counts = np.append(0, sizes.cumsum()), integers("leaf_count")
        width, columns = int(integers("max_feature_idx")[0]) + 1 - timed, integers("split_feature")
        children = np.column_stack([integers("left_child"), integers("right_child")])
        by_default = thresholds < 0
        if not gaps_as_zero:
            trees = np.arange(len(sizes)).repeat(sizes)[:, None]
            nodes = starts[trees] + np.where(children < 0, starts[-1] + trees + ~children, children)
            by_default = np.diff(np.append(integers("internal_count"), leaf_counts)[nodes])[:, 0] > 0
        # Flags: 1 is a split on categories, 2 sends missing values left, 8 knows of them.
        words, steps = flags & 1, np.diff(integers("cat_boundaries"))
        words[words > 0] = steps[steps > 0]
        return cls(
            n_outputs=int(integers("num_tree_per_iteration")[0]),
            width=width,
            starts=starts,
            children=children,
            columns=np.where(timed & (columns == width), TIME, columns),
            thresholds=thresholds,
            missing_right=(np.where(flags & 8, ~flags & 2, by_default) | words) > 0,
            category_starts=np.append(0, words.cumsum()),
            category_bits=integers("cat_threshold").astype(np.uint32),
            leaf_values=numbers("leaf_value"),
            leaf_counts=leaf_counts,
        )

    @cached_property
    def paths(self) -> Paths:
        return Paths.of(self.starts, self.children, self.columns, self.leaf_values, self.leaf_counts, _SLOTS)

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
        out = np.zeros((self.n_outputs, len(values)))
        _add_leaves(read_only(values), out, reached, *self._for_loop)
        return out.T

    @cached_property
    def _for_loop(self) -> tuple[Array, ...]:
        sizes, on_time = np.diff(self.starts), self.columns == TIME
        used, columns = np.unique(np.where(on_time, 0, self.columns), return_inverse=True)
        survivors = _survivors(self.children, self.starts[:-1].repeat(sizes))
        survivors[on_time, 0] = survivors[on_time, 1]
        values = np.zeros((len(sizes), MOST_LEAVES))
        trees, leaves = np.nonzero(np.arange(MOST_LEAVES) <= sizes[:, None])
        values[trees, _SLOTS[leaves]] = self.leaf_values
        tests = self.thresholds, self.missing_right, self.category_starts, self.category_bits
        return used, self.starts, columns, *tests, survivors, values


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
    thresholds: Floats,
    missing_right: Mask,
    category_starts: Ints,
    category_bits: Array,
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
                n_words = category_starts[split + 1] - category_starts[split]
                if not (n_words or missing_right[split]):
                    for row in range(count):
                        alive[row] &= right if block[column, row] > threshold else left
                elif not n_words:
                    for row in range(count):
                        alive[row] &= left if block[column, row] <= threshold else right
                else:
                    for row in range(count):
                        listed[row] = 0
                    for index in range(n_words):
                        word, lowest = category_bits[category_starts[split] + index], np.uint32(32 * index)
                        for row in range(count):
                            bit = np.uint32(codes[column, row] - lowest)
                            listed[row] |= np.uint32(word >> (bit & np.uint32(31))) & np.uint32(bit < 32)
                    for row in range(count):
                        alive[row] &= left if listed[row] else right
            if len(reached):
                for row in range(count):
                    reached[tree, first + row] = np.uint32(alive[row] * _DE_BRUIJN) >> np.uint32(27)
                continue
            sums = out[tree % len(out), first : first + count]
            for row in range(count):
                sums[row] += values[tree, np.uint32(alive[row] * _DE_BRUIJN) >> np.uint32(27)]
